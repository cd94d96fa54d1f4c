extension QueryRun {
  /// Offers the sorter the stored rows that can be among the first, for a request that first sorts by the relevance to
  /// one search. It takes the matches best first, so only their ids, and the rows that need a test, are read.
  func addStoredMatches(rankedBy search: SearchMatcher, to sorter: Sorter) throws {
    let (needed, sign) = (request.neededCount, request.sortKeys[0].isDescending ? 1.0 : -1.0)
    let (cursor, program, pending) = (cursor, storedMatcher?.program ?? .everything, source.pending)
    let hasOtherFilter = request.filter?.conjuncts.count != 1
    let readsRows = hasOtherFilter || !request.sortKeys.dropFirst().allSatisfy(\.isIDKey)
    var unread = try search.scoredMatches()
    if let start = request.start {
      let startScore = try start.row.withUnsafeBytes(search.score)
      unread.removeAll { sign * $0.value > sign * startScore }
    }
    var value = ByteBuffer()
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    cursor.move(to: Bytes(start: nil, count: 0))
    var (found, wanted, threshold) = (0, needed, Double.infinity)
    // Each round takes the next best matches, with all of their ties, and four times as many as the last.
    while found < needed, threshold > -.infinity {
      let ceiling = threshold
      threshold = Self.score(ranking: wanted, among: unread, sign: sign, below: ceiling)
      wanted = wanted > .max / 4 ? .max : 4 * wanted
      for match in unread where sign * match.value >= threshold && sign * match.value < ceiling {
        try source.cancellation?.check()
        let idKey = try search.idKey(of: match.document)
        if pending?.shadows(idKey) == true { continue }
        if readsRows { cursor.move(to: try source.listedRow(for: idKey, buffer: &buffer)) }
        guard try !hasOtherFilter || program.matches(idKey, at: cursor) else { continue }
        value.removeAll()
        try value.append(relevance: match.value)
        if try sorter.add(idKey, at: cursor, firstValue: value.bytes) { found += 1 }
      }
    }
  }

  /// The signed score at this rank among those below `ceiling`, or minus infinity if there are fewer.
  private static func score(ranking rank: Int, among matches: [PostingList.Entry], sign: Double, below ceiling: Double)
    -> Double
  {
    guard rank <= matches.count else { return -.infinity }
    var (best, least): ([Double], Double) = ([], -.infinity)
    func prune() {
      best.sort(by: >)
      best.removeLast(best.count - rank)
      least = best[rank - 1]
    }
    for match in matches where sign * match.value > least && sign * match.value < ceiling {
      best.append(sign * match.value)
      if best.count > 2 * rank + 16 { prune() }
    }
    if best.count >= rank { prune() }
    return least
  }
}

extension ByteBuffer {
  /// Appends bytes that sort as the score does.
  mutating func append(relevance score: Double) throws { try append(bigEndian: KeyEncoding.orderedBits(of: score)) }
}

extension FilterNode {
  /// The searches that count toward relevance, which are those outside any `!` and any relationship.
  var rankedSearches: [TextSearch] {
    var (found, waiting): ([TextSearch], [FilterNode]) = ([], [self])
    while let node = waiting.popLast() {
      switch node.kind {
      case .and(let left, let right), .or(let left, let right): waiting += [right, left]
      case .search(let search): found.append(search)
      case .not, .term, .closure, .relation, .refused: break
      }
    }
    return found
  }
}

extension Request {
  /// The search whose index can give the order: the only one that counts, if every result must match it.
  var leadingSearch: TextSearch? {
    guard sortKeys.first?.isRelevance == true, let filter, filter.rankedSearches.count == 1 else { return nil }
    for case .search(let search) in filter.conjuncts.map(\.kind) { return search }
    return nil
  }
}
