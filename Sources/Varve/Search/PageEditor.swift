/// Merges changes of postings, given in their order, into the pages of a search index. One thread uses it.
///
/// It opens the page that a change falls in, and copies its postings to new pages with the changes among them.
/// A page is always stored under its last posting, so no key keeps a term that has gone.
final class PageEditor {
  /// A page is ended once it has this many bytes.
  private static var pageBytes: Int { 640 }

  private let keyspace: Keyspace

  // The page that is open, and its first posting that has not been copied.
  @exclusivity(unchecked) private var isOpen: Bool = false
  /// Whether no page follows the open one, which therefore takes every further change.
  @exclusivity(unchecked) private var isLast: Bool = false
  @exclusivity(unchecked) private var oldKey: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var oldPage: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var oldRuns: SearchBytes = SearchBytes(Bytes(start: nil, count: 0))
  @exclusivity(unchecked) private var oldPostings: SearchBytes = SearchBytes(Bytes(start: nil, count: 0))
  @exclusivity(unchecked) private var oldTerm: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var old: (document: Int, counts: Bytes)?

  // The term whose postings are being set.
  @exclusivity(unchecked) private var newTerm: Bytes = Bytes(start: nil, count: 0)
  /// Whether its further postings all fall in the open page, and after every stored one of that term.
  @exclusivity(unchecked) private var isPastStored: Bool = false
  /// Whether `term` is known to be that of the postings that are being appended.
  @exclusivity(unchecked) private var isInRun: Bool = false

  // The page that is being made.
  @exclusivity(unchecked) private var limit: Int = pageBytes
  @exclusivity(unchecked) private var page: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var term: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var postings: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var lastDocument: Int = 0
  @exclusivity(unchecked) private var key: ByteBuffer = ByteBuffer()

  init(keyspace: Keyspace) { self.keyspace = keyspace }

  /// Moves on to a term, whose bytes must stay valid until the next.
  @inline(__always)
  func begin(_ term: Bytes) { (newTerm, isPastStored, isInRun) = (term, false, false) }

  /// Sets a posting of that term, or for empty `counts` removes it.
  @inline(__always)
  func set(document: Int, counts: Bytes, in transaction: inout Transaction) throws {
    if !isPastStored { try seek(document, in: &transaction) }
    if !counts.isEmpty { try append(newTerm, document: document, counts: counts, in: &transaction) }
  }

  /// Writes what is left of the open page.
  func finish(in transaction: inout Transaction) throws {
    while old != nil { try copyRun(before: .max, in: &transaction) }
    try endPage(in: &transaction)
    isOpen = false
  }

  /// Copies the stored postings that come before one of `newTerm`, and passes over that one.
  private func seek(_ document: Int, in transaction: inout Transaction) throws {
    if !isOpen || !isLast {
      try makeKey(newTerm, document: document)
      if isOpen && key.bytes.order(comparedTo: oldKey.bytes) > 0 {
        try finish(in: &transaction)
        try makeKey(newTerm, document: document)
      }
      if !isOpen { try openPage(in: &transaction) }
    }
    var order = 0
    while let oldDocument = old?.document {
      order = oldTerm.bytes.order(comparedTo: newTerm)
      if order > 0 || (order == 0 && oldDocument > document) { break }
      if order == 0 && oldDocument == document {
        try advance()
      } else {
        try copyRun(before: order < 0 ? .max : document, in: &transaction)
      }
    }
    isPastStored = old == nil ? isLast : order > 0
  }

  /// Copies the next stored posting, and those after it in its run as far as a document.
  private func copyRun(before end: Int, in transaction: inout Transaction) throws {
    isInRun = false
    defer { isInRun = false }
    while let (document, counts) = old, document < end {
      try append(oldTerm.bytes, document: document, counts: counts, in: &transaction)
      let endsRun = oldPostings.isAtEnd
      try advance()
      if endsRun { return }
    }
  }

  /// Takes the page for `key` out of the index: the first that ends at or after it, or else the last.
  private func openPage(in transaction: inout Transaction) throws {
    let view = try transaction.view()
    oldKey.removeAll()
    oldPage.removeAll()
    oldTerm.removeAll()
    func take(_ key: Bytes, _ page: Bytes) throws -> Bool {
      try oldKey.append(key)
      try oldPage.append(page)
      return false
    }
    try view.scan(KeyRange(lower: key.array, upper: nil), in: keyspace, reversed: false, take)
    isLast = oldKey.count == 0
    if isLast {
      try view.scan(KeyRange(lower: [SearchIndex.Prefix.page], upper: nil), in: keyspace, reversed: true, take)
    }
    if oldKey.count > 0 { try transaction.delete(key: oldKey.bytes, in: keyspace) }
    // A page may grow a good way before it is split, so that one more posting never makes a page of its own.
    limit = oldPage.count < 3 * Self.pageBytes / 2 && !isLast ? 2 * Self.pageBytes : Self.pageBytes
    (oldRuns, oldPostings) = (SearchBytes(oldPage.bytes), SearchBytes(Bytes(start: nil, count: 0)))
    isOpen = true
    try advance()
  }

  @inline(__always)
  private func advance() throws {
    var previous = old?.document ?? 0
    if oldPostings.isAtEnd {
      guard let run = try oldRuns.run(term: &oldTerm) else {
        old = nil
        return
      }
      (oldPostings, previous) = (SearchBytes(run), 0)
    }
    old = (previous + (try oldPostings.number()), try oldPostings.encodedCounts())
  }

  @inline(__always)
  private func append(_ term: Bytes, document: Int, counts: Bytes, in transaction: inout Transaction) throws {
    if page.count &+ postings.count >= limit { try endPage(in: &transaction) }
    if !isInRun { try enterRun(of: term) }
    try postings.append(number: document - lastDocument)
    if counts.count == 1 { try postings.append(counts[0]) } else { try postings.append(counts) }
    lastDocument = document
  }

  private func enterRun(of next: Bytes) throws {
    isInRun = true
    guard !next.hasSameBytes(as: term.bytes) else { return }
    try endRun()
    try page.append(string: next, after: term.bytes)
    term.removeAll()
    try term.append(next)
    lastDocument = 0
  }

  private func endRun() throws {
    guard postings.count > 0 else { return }
    try page.append(number: postings.count)
    try page.append(postings.bytes)
    postings.removeAll()
  }

  private func endPage(in transaction: inout Transaction) throws {
    guard page.count > 0 else { return }
    try endRun()
    try makeKey(term.bytes, document: lastDocument)
    try transaction.put(key: key.bytes, value: page.bytes, in: keyspace)
    page.removeAll()
    term.removeAll()
    (isInRun, limit) = (false, Self.pageBytes)
  }

  @inline(__always)
  private func makeKey(_ term: Bytes, document: Int) throws {
    key.removeAll()
    try key.append(SearchIndex.Prefix.page)
    try key.append(term)
    try key.append(0)
    try key.append(bigEndian: UInt64(document), byteCount: 4)
  }
}
