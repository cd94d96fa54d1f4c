/// A filter made ready for one run on one thread.
final class Matcher {
  private enum Kind {
    case all, any, not, term
    case closure(@Sendable (AnyObject) throws -> Bool)
  }

  private let kind: Kind
  private let children: [Matcher]
  private let term: TermMatcher?
  /// Whether any part must decode every row that it sees.
  let decodesRows: Bool

  init(_ node: FilterNode, source: RowSource) {
    func matchers(_ nodes: [FilterNode]) -> [Matcher] { nodes.map { Matcher($0, source: source) } }
    switch node {
    case .all(let nodes): (kind, children, term) = (.all, matchers(nodes), nil)
    case .any(let nodes): (kind, children, term) = (.any, matchers(nodes), nil)
    case .not(let node): (kind, children, term) = (.not, matchers([node]), nil)
    case .term(let test): (kind, children, term) = (.term, [], TermMatcher(test, source: source))
    case .closure(let body): (kind, children, term) = (.closure(body), [], nil)
    }
    decodesRows = if case .closure = kind { true } else { term?.isComputed ?? children.contains(where: \.decodesRows) }
  }

  @inline(__always)
  func matches(_ cursor: RowCursor) throws -> Bool {
    if let term { return try term.matches(cursor) }
    return try combine(cursor)
  }

  private func combine(_ cursor: RowCursor) throws -> Bool {
    switch kind {
    case .all, .term: try children.allSatisfy { try $0.matches(cursor) }
    case .any: try children.contains { try $0.matches(cursor) }
    case .not: try !children[0].matches(cursor)
    case .closure(let body): try body(cursor.boxedObject())
    }
  }
}

/// Tests one term on stored bytes where it can, then on the one decoded field, and only then on the decoded row.
private final class TermMatcher {
  private enum Method: UInt8 {
    /// An integer or a floating-point number, by `bounds`.
    case number
    /// A string, against the one whose NFC bytes are `text`.
    case text
    case key, elementKey, search
    /// By the term's closure. Short values, such as the cases of an enum, are remembered.
    case decoded
  }

  let isComputed: Bool
  private let term: Term
  private let reader: FieldReader
  private let catalog: ShapeCatalog
  private let method: Method
  private let intervals: [KeyInterval]
  private let bounds: (least: UInt64, greatest: UInt64)
  private let text: [UInt8]
  @exclusivity(unchecked) private var key: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var verdicts: [(tag: UInt8, payload: [UInt8], holds: Bool)] = []

  init(_ term: Term, source: RowSource) {
    let field = source.storedField(of: term.property)
    let reader = FieldReader(property: term.property, field: field, codec: source.table.codec)
    let intervals = term.keys?.intervals ?? []
    var (method, bounds, text) = (Method.decoded, (UInt64(1), UInt64(0)), [UInt8]())
    if term.search != nil {
      method = .search
    } else if let keys = term.keys, keys.strength == .exact {
      method = keys.isOnElement ? .elementKey : .key
      if method == .key, intervals.count == 1, let only = intervals.first {
        if let numbers = Self.numberBounds(only, family: reader.valueClass.family) {
          (method, bounds) = (.number, numbers)
        } else if only.lower.first == KeyEncoding.Mark.string, only.isPoint, !only.lower.contains(1) {
          (method, text) = (.text, Array(only.lower.dropFirst().dropLast()))
        }
      }
    }
    self.term = term
    self.reader = reader
    self.intervals = intervals
    self.method = method
    self.bounds = bounds
    self.text = text
    catalog = source.table.codec.catalog
    isComputed = field == nil
  }

  func matches(_ cursor: RowCursor) throws -> Bool {
    guard let value = try reader.stored(in: cursor.row) else { return try term.holds(reader, cursor) }
    switch method {
    case .number:
      guard let bits = value.int64.map(Self.orderedBits) ?? value.double.map(KeyEncoding.orderedBits) else {
        return try hasKey(value)
      }
      return bits >= bounds.least && bits <= bounds.greatest
    case .text:
      guard value.isString else { return false }
      if text.withUnsafeBytes({ value.payload.hasSameBytes(as: $0) }) { return true }
      return try !value.payload.isASCII && hasKey(value)
    case .key:
      return try hasKey(value)
    case .elementKey:
      guard value.isList else { return try term.holds(reader, cursor) }
      var elements = ValueReader(value.payload)
      while !elements.isAtEnd {
        if try hasKey(elements.next()) { return true }
      }
      return false
    case .search:
      return value.isString && term.search?.matches(utf8: value.payload) == true
    case .decoded:
      return try decodedMatches(value, at: cursor)
    }
  }

  @inline(never)
  private func hasKey(_ value: EncodedValue) throws -> Bool {
    key.removeAll()
    try KeyEncoding.append(value, to: &key, catalog: catalog)
    return intervals.holds(key.bytes)
  }

  @inline(never)
  private func decodedMatches(_ value: EncodedValue, at cursor: RowCursor) throws -> Bool {
    for index in verdicts.indices where verdicts[index].tag == value.tag {
      if verdicts[index].payload.withUnsafeBytes(value.payload.hasSameBytes) { return verdicts[index].holds }
    }
    let holds = try term.holds(reader, cursor)
    if verdicts.count < 16 && value.count <= 32 { verdicts.append((value.tag, Array(value.payload), holds)) }
    return holds
  }

  @inline(__always)
  private static func orderedBits(of integer: Int64) -> UInt64 { UInt64(bitPattern: integer) ^ 1 << 63 }

  /// The interval as a closed range of ordered bits, if its ends can be said that way.
  private static func numberBounds(_ interval: KeyInterval, family: ValueClass.Family) -> (UInt64, UInt64)? {
    guard family == .integer || family == .real, let lower = firstBits(atOrAbove: interval.lower),
      let upper = firstBits(atOrAbove: interval.upper)
    else { return nil }
    return lower < upper ? (UInt64(lower), UInt64(upper - 1)) : (1, 0)
  }

  /// The least ordered bits whose key is not below `bound`, which is a key, or a key and then 0xFF. 2⁶⁴ if none is.
  private static func firstBits(atOrAbove bound: [UInt8]) -> UInt128? {
    guard let mark = bound.first, mark > KeyEncoding.Mark.true else { return 0 }
    guard mark != 0xFF else { return 1 << 64 }
    guard let end = bound.withUnsafeBytes({ KeyEncoding.end(ofKeyAt: 0, in: $0) }) else { return nil }
    let isNegative = mark <= KeyEncoding.Mark.negative
    let word = bound[1..<end].reduce(isNegative ? UInt64.max : 0) { $0 << 8 | UInt64($1) }
    let step: UInt128 = end < bound.count ? 1 : 0
    if mark == KeyEncoding.Mark.real { return UInt128(word) + step }
    guard end <= 9, (Int64(bitPattern: word) < 0) == isNegative else { return nil }
    return UInt128(orderedBits(of: Int64(bitPattern: word))) + step
  }
}

extension RowSource {
  /// Probes a property. If no object of its type can be made up, the first real one serves.
  func storedField(of property: any AnyProperty) -> StoredField? {
    property.storedField {
      let cursor = makeCursor()
      var object: AnyObject?
      // An error here leaves the probe unsure, and the query itself reports it.
      try? view.scan(.all, in: table.keyspace, reversed: false) { _, row in
        cursor.move(to: row)
        object = try cursor.boxedObject()
        return false
      }
      return object
    }
  }

  func makeCursor() -> RowCursor { RowCursor(codec: table.codec, type: table.model.type) }
}
