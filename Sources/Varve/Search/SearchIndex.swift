/// An entity's full-text index. FORMAT.md has its layout.
///
/// Each row is a document with a number that it keeps for life. A posting says how often a term occurs in each property
/// of one document. All postings form one sequence, by term and then by document, which is cut into small pages.
/// A save rewrites the pages of the terms that it changes, so its cost does not depend on the size of the index, and
/// deleted text is gone from the index at once. Positions are not stored: a phrase is checked against the rows.
struct SearchIndex: Sendable {
  /// The first byte of each kind of key.
  enum Prefix {
    static var totals: UInt8 { 0 }
    static var lengths: UInt8 { 1 }
    static var ids: UInt8 { 2 }
    static var page: UInt8 { 3 }
  }

  /// The first byte of a term that is not a word. No word starts with one.
  enum TermMark {
    /// Before an id key. The term's one posting gives the row's document number.
    static var id: UInt8 { 1 }
    /// Before two joined characters of a script without spaces.
    static var pair: UInt8 { 2 }
  }

  struct Totals: Equatable {
    var nextDocument: Int = 0
    var documentCount: Int = 0
    var wordCount: Int = 0
  }

  static var lengthsPerBlock: Int { 128 }
  static var idsPerBlock: Int { 32 }
  static var documentLimit: Int { Int(UInt32.max) }

  let definition: IndexDefinition
  let rule: SearchRule
  let keyspace: Keyspace

  /// Nil for an index of another kind.
  init?(_ definition: IndexDefinition, keyspace: Keyspace) {
    guard let rule = definition.rule.search else { return nil }
    self.definition = definition
    self.rule = rule
    self.keyspace = keyspace
  }

  static func blockKey(_ prefix: UInt8, number: Int) -> [UInt8] {
    withUnsafeBytes(of: UInt32(truncatingIfNeeded: number).bigEndian) { [prefix] + $0 }
  }

  func totals(in view: StoreView) throws -> Totals {
    guard let bytes = try value(for: [Prefix.totals], in: view) else { return Totals() }
    return try bytes.withUnsafeBytes { bytes in
      var reader = SearchBytes(bytes)
      let totals = try Totals(nextDocument: reader.number(), documentCount: reader.number(), wordCount: reader.number())
      guard totals.nextDocument <= Self.documentLimit, totals.documentCount <= totals.nextDocument else {
        throw VarveError.damagedSearchIndex
      }
      return totals
    }
  }

  func value(for key: [UInt8], in view: StoreView) throws -> [UInt8]? {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    return try key.withUnsafeBytes { try view.value(for: $0, in: keyspace, buffer: &buffer).map { Array($0) } }
  }

  /// Visits the postings of a term, or of every term that starts with it, a run at a time.
  func forEachRun(of term: [UInt8], isPrefix: Bool, in view: StoreView, _ body: (_ postings: Bytes) throws -> Void)
    throws
  {
    var current = ByteBuffer()
    try term.withUnsafeBytes { term in
      // A page's key is that of its last posting, so the first page that can hold the term is the first after it.
      try view.scan(KeyRange(lower: [Prefix.page] + term, upper: nil), in: keyspace, reversed: false) { _, page in
        var runs = SearchBytes(page)
        current.removeAll()
        while let postings = try runs.run(term: &current) {
          let found = current.bytes
          let order = (isPrefix ? found.slice(0..<min(found.count, term.count)) : found).order(comparedTo: term)
          if order > 0 { return false }
          if order == 0 { try body(postings) }
        }
        return true
      }
    }
  }

  /// The number of a stored row's document.
  func document(for idKey: Bytes, in view: StoreView) throws -> Int? {
    var document: Int?
    try forEachRun(of: [TermMark.id] + idKey, isPrefix: false, in: view) { postings in
      var reader = SearchBytes(postings)
      document = try reader.number()
    }
    return document
  }
}

extension Table {
  /// Nil if the entity has no `.fullText` rule, or a read-only store lacks its index.
  var searchIndex: SearchIndex? { wordIndex.flatMap { SearchIndex($0.definition, keyspace: $0.keyspace) } }
}

extension IndexDefinition {
  /// For a `.fullText` rule, visits each string of the row, with the position of its property.
  func forEachText(ofRow row: Bytes, _ body: (_ property: Int, _ text: Bytes) throws -> Void) throws {
    // The row's key holds the strings in NFC. What a key escapes are control characters, which part words anyway.
    try forEachKey(ofRow: row) { key, _ in
      var (offset, property, depth) = (0, 0, 0)
      while offset < key.count {
        let mark = key[offset]
        var end = offset + 1
        if mark >= KeyEncoding.Mark.array && mark <= KeyEncoding.Mark.record {
          depth += 1
        } else if mark == KeyEncoding.Mark.end {
          depth -= 1
        } else {
          end = KeyEncoding.end(ofKeyAt: offset, in: key) ?? key.count
          if mark == KeyEncoding.Mark.string { try body(property, key.slice(offset + 1..<end - 1)) }
        }
        if depth == 0 { property += 1 }
        offset = end
      }
    }
  }
}

extension WordList {
  /// Visits the term of each word, and of each pair of joined ones. `scratch` holds the latter.
  @inline(__always)
  func forEachTerm(scratch: inout ByteBuffer, _ body: (Bytes) throws -> Void) throws {
    for position in words.indices {
      try body(self[position])
      guard words[position].isJoinedToNext else { continue }
      scratch.removeAll()
      try scratch.append(SearchIndex.TermMark.pair)
      try scratch.append(pair(at: position))
      try body(scratch.bytes)
    }
  }
}

extension VarveError {
  static var damagedSearchIndex: VarveError {
    VarveError(
      .corrupt, "A search index is damaged. Remove the `.fullText` rule for one launch, and it will be built again.")
  }
}
