/// Reads one sort key from row after row. One thread uses it.
final class SortKeyReader {
  private let key: SortKey
  /// The searches whose scores make the value, for relevance.
  private let searches: [SearchMatcher]
  /// Nil for the id key and for relevance.
  private let field: FieldReader?
  /// Set for a key through a reference.
  private let targets: Targets?

  /// Finds the target of each row.
  private final class Targets {
    let source: RowSource
    let references: ReferenceReader
    let cursor: RowCursor
    @exclusivity(unchecked) var key: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) var buffer: ValueBuffer = ValueBuffer()

    init(_ reference: Reference, of referrers: RowSource) throws {
      source = try referrers.source(of: reference.target)
      references = ReferenceReader(reference, in: referrers)
      cursor = source.makeCursor()
    }

    func find(at referrer: RowCursor) throws -> RowCursor? {
      guard try references.hasTarget(at: referrer, key: &key, where: { _ in true }),
        let row = try source.row(for: key.bytes, buffer: &buffer)
      else { return nil }
      cursor.move(to: row)
      return cursor
    }
  }

  init(_ key: SortKey, source: RowSource, searches: [SearchMatcher] = []) throws {
    self.searches = searches
    let targets = try key.reference.map { try Targets($0, of: source) }
    self.key = key
    self.targets = targets
    field = key.property.map { (targets?.source ?? source).reader(for: $0) }
  }

  /// A cursor on the row that has the value: the given one, or for a key through a reference its target, if any.
  @inline(__always)
  func holder(ofValueAt cursor: RowCursor) throws -> RowCursor? {
    guard let targets else { return cursor }
    return try targets.find(at: cursor)
  }

  /// The same for a bookmark, whose target may be one that it remembers. The cursor is valid inside `body`.
  func withHolder<R>(
    ofValueAt cursor: RowCursor, in bookmark: EncodedBookmark, position: Int, _ body: (RowCursor?) throws -> R
  ) throws -> R {
    guard let targets, let rows = bookmark.targetRows else { return try body(holder(ofValueAt: cursor)) }
    guard let row = rows[position] else { return try body(nil) }
    return try row.withUnsafeBytes { row in
      targets.cursor.move(to: row)
      return try body(targets.cursor)
    }
  }

  /// Appends bytes that sort as the value does, least first. For a type with its own order they say only whether it
  /// is nil, and the value is returned in a box.
  @inline(__always)
  func appendValue(at holder: RowCursor?, idKey: Bytes, to rank: inout ByteBuffer) throws -> AnyObject? {
    guard let field else {
      if key.isRelevance, let holder {
        try rank.append(relevance: try searches.reduce(0) { try $0 + $1.score(of: holder.row) })
      } else {
        try rank.append(idKey)
      }
      return nil
    }
    guard let holder else {
      try rank.append(KeyEncoding.Mark.null)
      return nil
    }
    if let ownOrder = key.ownOrder {
      let box = try ownOrder.read(field, holder)
      try rank.append(box == nil ? KeyEncoding.Mark.null : KeyEncoding.Mark.true)
      return box
    }
    let start = rank.count
    try field.appendKey(at: holder, to: &rank)
    try key.form?.rewriteKey(in: &rank, from: start)
    return nil
  }
}
