extension SearchIndex {
  /// Whether the index is what the rows call for. To need no memory, it compares sums of hashes of both sides' terms.
  func agrees(with rows: Keyspace, in view: StoreView) throws -> Bool {
    do {
      return try expectedDigest(of: rows, in: view) == storedDigest(in: view)
    } catch let error as VarveError where error.description == VarveError.damagedSearchIndex.description {
      return false
    }
  }

  func audit(of table: Table, in view: StoreView) throws -> Damage? {
    guard try !agrees(with: table.keyspace, in: view) else { return nil }
    return Damage(
      "The search index of \(table.name) disagrees with the objects. Remove the `.fullText` rule for one launch, and "
        + "the index will be built again.")
  }

  private static func hash(_ term: Bytes, document: Int, property: Int) -> Int {
    var hasher = Hasher()
    hasher.combine(bytes: term)
    hasher.combine(document &* 64 &+ property)
    return hasher.finalize()
  }

  /// Throws unless each row has its document, and the totals are right.
  private func expectedDigest(of rows: Keyspace, in view: StoreView) throws -> Int {
    let (list, table, stored) = (WordList(stemming: rule.stemming), DocumentTable(self), try totals(in: view))
    var (digest, totals) = (0, Totals(nextDocument: stored.nextDocument))
    var scratch = ByteBuffer()
    try view.scan(.all, in: rows, reversed: false) { idKey, row in
      guard let document = try document(for: idKey, in: view), document < stored.nextDocument,
        try table.idKey(of: document, in: view).hasSameBytes(as: idKey)
      else { throw VarveError.damagedSearchIndex }
      digest &+= ([TermMark.id] + idKey).withUnsafeBytes { Self.hash($0, document: document, property: 0) }
      var length = 0
      try definition.forEachText(ofRow: row) { property, text in
        try list.read(text)
        length += list.words.count
        try list.forEachTerm(scratch: &scratch) { digest &+= Self.hash($0, document: document, property: property) }
      }
      guard try table.length(of: document, in: view) == length else { throw VarveError.damagedSearchIndex }
      totals.documentCount += 1
      totals.wordCount += length
      return true
    }
    guard totals == stored else { throw VarveError.damagedSearchIndex }
    return digest
  }

  /// Throws unless the postings ascend, and each page is stored under its last.
  private func storedDigest(in view: StoreView) throws -> Int {
    var digest = 0
    var previous: [UInt8] = []
    var term = ByteBuffer()
    try view.scan(KeyRange(lower: [Prefix.page], upper: nil), in: keyspace, reversed: false) { key, page in
      var runs = SearchBytes(page)
      term.removeAll()
      while let run = try runs.run(term: &term) {
        var (postings, document) = (SearchBytes(run), 0)
        repeat {
          document &+= try postings.number()
          let place = [Prefix.page] + term.array + Self.blockKey(0, number: document)
          guard previous.lexicographicallyPrecedes(place) else { throw VarveError.damagedSearchIndex }
          previous = place
          try postings.counts(propertyCount: rule.weights.count) { property, count in
            digest &+= count &* Self.hash(term.bytes, document: document, property: property)
          }
        } while !postings.isAtEnd
      }
      guard key.elementsEqual(previous) else { throw VarveError.damagedSearchIndex }
      return true
    }
    return digest
  }
}
