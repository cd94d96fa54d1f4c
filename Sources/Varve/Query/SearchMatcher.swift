#if canImport(Darwin)
  import Darwin
#else
  import Glibc
#endif

/// One search, made ready for one run on one thread. It can test and score a row from its text, or find and score all
/// stored matches through the index. Both ways give the same bits, so an unsaved row ranks as it will once saved.
///
/// Scores are BM25, with the constants of SQLite's FTS5.
final class SearchMatcher {
  /// What BM25 knows of all the rows that the context sees.
  private struct Statistics {
    let meanLength: Double
    /// For each clause, its inverse document frequency times how often the search names it.
    let rarities: [Double]

    /// What one clause adds to the score of a row.
    @inline(__always)
    func score(rarity: Double, count: Double, length: Int) -> Double {
      let (k1, b) = (1.2, 0.75)
      return rarity * (count * (k1 + 1) / (count + k1 * (1 - b + b * Double(length) / meanLength)))
    }
  }

  let search: TextSearch
  /// Nil if a read-only store lacks it. Then every row is read.
  let index: SearchIndex?
  private let source: RowSource
  private let definition: IndexDefinition
  private let rule: SearchRule
  private let clauses: [SearchClause]
  private let list: WordList
  private let documents: DocumentTable?
  /// The weighted count of each clause in the row that was read last.
  @exclusivity(unchecked) private var counts: [Double]
  /// How often each clause occurs in one string.
  @exclusivity(unchecked) private var occurrences: [Int]
  private lazy var finder: ClauseFinder = ClauseFinder(clauses)
  private var knownKeys: KeyCondition?
  private var knownPostings: [PostingList]?
  private var knownStatistics: Statistics?

  init(_ search: TextSearch, source: RowSource) throws {
    guard let definition = source.table.mapping.indexes.first(where: { $0.rule.search != nil }),
      let rule = definition.rule.search
    else {
      throw VarveError(.invalid, "\(source.table.name) cannot be searched. Add a `.fullText` rule to its rules.")
    }
    self.search = search
    self.source = source
    self.definition = definition
    self.rule = rule
    index = source.table.searchIndex
    clauses = try search.clauses(stemming: rule.stemming)
    list = WordList(stemming: rule.stemming)
    documents = index.map(DocumentTable.init)
    counts = clauses.map { _ in 0 }
    occurrences = clauses.map { _ in 0 }
  }

  /// Whether the index has been asked for the ids of the matches.
  var hasKeys: Bool { knownKeys != nil }

  func matches(_ row: Bytes) throws -> Bool {
    guard !clauses.isEmpty else { return false }
    _ = try read(row, clauses: clauses.indices)
    return search.kind == .anyWord ? counts.contains { $0 > 0 } : !counts.contains(0)
  }

  func score(of row: Bytes) throws -> Double {
    let statistics = try statistics()
    let length = try read(row, clauses: clauses.indices)
    var score = 0.0
    for (rarity, count) in zip(statistics.rarities, counts) where count > 0 {
      score += statistics.score(rarity: rarity, count: count, length: length)
    }
    return score
  }

  /// The id keys of the matches, saved or not. Nil without an index.
  func keys() throws -> KeyCondition? {
    guard index != nil, knownKeys == nil else { return knownKeys }
    var points: [KeyInterval] = []
    for entry in try storedMatches().entries {
      let idKey = try idKey(of: entry.document)
      if source.pending?.shadows(idKey) != true { points.append(KeyInterval(point: Array(idKey))) }
    }
    try source.pending?.forEachRow { idKey, row in
      if try matches(row) { points.append(KeyInterval(point: Array(idKey))) }
      return true
    }
    knownKeys = KeyCondition(intervals: points.normalized, strength: .exact)
    return knownKeys
  }

  /// The stored matches with their scores, those that the context has edited included.
  func scoredMatches() throws -> [PostingList.Entry] {
    let matches = try storedMatches()
    guard let documents, !matches.entries.isEmpty else { return [] }
    let (statistics, view) = (try statistics(), source.view)
    let lengths = try matches.entries.map { try documents.length(of: $0.document, in: view) }
    var scored = matches.entries.map { PostingList.Entry(document: $0.document, value: 0) }
    for (rarity, postings) in zip(statistics.rarities, try postings()) {
      matches.forEachShared(with: postings) { match, posting in
        scored[match].value += statistics.score(
          rarity: rarity, count: postings.entries[posting].value, length: lengths[match])
      }
    }
    return scored
  }

  /// Valid until the next call.
  func idKey(of document: Int) throws -> Bytes {
    guard let idKey = try documents?.idKey(of: document, in: source.view), !idKey.isEmpty else {
      throw VarveError.damagedSearchIndex
    }
    return idKey
  }

  /// Sets `counts` for one clause or for all, and returns the row's number of words.
  private func read(_ row: Bytes, clauses positions: Range<Int>) throws -> Int {
    var length = 0
    for position in positions { counts[position] = 0 }
    try definition.forEachText(ofRow: row) { property, text in
      try list.read(text)
      length += list.words.count
      var found: [Int] = []
      finder.forEachOccurrence(in: list, only: positions.count == 1 ? positions.first : nil) { clause, _ in
        if occurrences[clause] == 0 { found.append(clause) }
        occurrences[clause] += 1
      }
      for clause in found { counts[clause] += rule.weights[property] * Double(exchange(&occurrences[clause], with: 0)) }
    }
    return length
  }

  private func storedMatches() throws -> PostingList {
    let lists = try postings()
    guard lists.count > 1, let index else { return lists.first ?? PostingList() }
    guard search.kind == .anyWord else {
      let ascending = lists.sorted { $0.entries.count < $1.entries.count }
      return ascending.dropFirst().reduce(ascending[0]) { $0.intersection($1) }
    }
    return PostingList(summing: lists.flatMap(\.entries), documentLimit: try index.totals(in: source.view).nextDocument)
  }

  /// For each clause, the stored documents that have it.
  private func postings() throws -> [PostingList] {
    if let knownPostings { return knownPostings }
    guard let index else { return [] }
    // Any edit can change every score, so a live search depends on all rows.
    source.footprint?.add(.all, of: nil, in: source.table, includesRows: true)
    let limit = try index.totals(in: source.view).nextDocument
    let lists = try clauses.indices.map { try postings(ofClause: $0, in: index, documentLimit: limit) }
    knownPostings = lists
    return lists
  }

  private func postings(ofClause position: Int, in index: SearchIndex, documentLimit: Int) throws -> PostingList {
    let (clause, terms) = (clauses[position], clauses[position].terms)
    var candidates: PostingList?
    var seen: Set<[UInt8]> = []
    for (number, term) in terms.enumerated() where candidates?.entries.isEmpty != true && seen.insert(term).inserted {
      try source.cancellation?.check()
      let isPrefix = clause.endsInPrefix && number == terms.count - 1
      let list = try PostingList(
        of: term, isPrefix: isPrefix, in: index, view: source.view, documentLimit: documentLimit)
      candidates = candidates?.intersection(list) ?? list
    }
    guard terms.count > 1 else { return candidates ?? PostingList() }
    // The index knows that the terms occur, and only the row whether they follow one another.
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    var found = PostingList()
    for entry in candidates?.entries ?? [] {
      try source.cancellation?.check()
      let idKey = try idKey(of: entry.document)
      guard let row = try source.storedRow(for: idKey, buffer: &buffer) else { throw VarveError.damagedSearchIndex }
      _ = try read(row, clauses: position..<position + 1)
      if counts[position] > 0 {
        found.entries.append(PostingList.Entry(document: entry.document, value: counts[position]))
      }
    }
    return found
  }

  private func statistics() throws -> Statistics {
    if let knownStatistics { return knownStatistics }
    let totals = try index?.totals(in: source.view) ?? SearchIndex.Totals()
    var (rowCount, wordCount) = (totals.documentCount, totals.wordCount)
    var rowCounts = index == nil ? clauses.map { _ in 0 } : try postings().map(\.entries.count)
    func count(_ row: Bytes, sign: Int = 1) throws -> Bool {
      rowCount += sign
      wordCount += sign * (try read(row, clauses: clauses.indices))
      for position in counts.indices where counts[position] > 0 { rowCounts[position] += sign }
      return true
    }
    if index == nil { try source.scanRows(.all, reversed: false) { try count($1) } }
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    try source.pending?.forEachShadowedKey { idKey in
      if let row = try source.storedRow(for: idKey, buffer: &buffer) { _ = try count(row, sign: -1) }
    }
    try source.pending?.forEachRow { try count($1) }
    let rarities = zip(clauses, rowCounts).map { clause, count in
      let rarity = log((Double(rowCount - count) + 0.5) / (Double(count) + 0.5))
      return Double(clause.repeatCount) * (rarity > 0 ? rarity : 1e-6)
    }
    let statistics = Statistics(meanLength: Double(max(1, wordCount)) / Double(max(1, rowCount)), rarities: rarities)
    knownStatistics = statistics
    return statistics
  }
}

extension SearchClause {
  /// The terms that a document must have for the clause to occur in it. If there is just one, that suffices.
  fileprivate var terms: [[UInt8]] {
    words.indices.compactMap { position in
      if words[position].isJoinedToNext {
        return [SearchIndex.TermMark.pair] + words[position].bytes + words[position + 1].bytes
      }
      return position > 0 && words[position - 1].isJoinedToNext ? nil : words[position].bytes
    }
  }
}
