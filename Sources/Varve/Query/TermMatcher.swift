/// Tests one term on stored bytes where it can, then on the one decoded field, and only then on the decoded row.
final class TermMatcher {
  private enum Method: UInt8 {
    /// An integer or a floating-point number, by `bounds`.
    case number
    /// A string, against the one whose NFC bytes are `text`.
    case text
    case key, elementKey, pattern
    /// By the term's closure. Short values, such as the cases of an enum, are remembered.
    case decoded
  }

  let isComputed: Bool
  private let term: Term
  private let pattern: TextPattern?
  private let reader: FieldReader
  private let catalog: ShapeCatalog
  private let method: Method
  private let intervals: [KeyInterval]
  private let bounds: (least: UInt64, greatest: UInt64)
  /// `reader` again, for the path that must count no references.
  private let unretainedReader: Unmanaged<FieldReader>
  @exclusivity(unchecked) private var text: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var key: ByteBuffer = ByteBuffer()
  /// For each value remembered: the verdict, the tag, the payload's length and the payload.
  @exclusivity(unchecked) private var verdicts: ByteBuffer = ByteBuffer()

  init(_ term: Term, source: RowSource) throws {
    let field = source.storedField(of: term.property)
    let reader = FieldReader(property: term.property, field: field, codec: source.table.codec)
    let keys = term.keys(in: source)
    let intervals = keys?.intervals ?? []
    var (method, bounds, text) = (Method.decoded, (UInt64(1), UInt64(0)), [UInt8]())
    pattern = term.pattern
    if pattern != nil {
      method = .pattern
    } else if let keys, keys.strength == .exact {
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
    unretainedReader = .passUnretained(reader)
    catalog = source.table.codec.catalog
    isComputed = field == nil
    try self.text.append(contentsOf: text)
  }

  /// A quicker way to the same answer for most of the rows that fail.
  var screen: RowScreen? {
    switch method {
    case .number where bounds.least > bounds.greatest: nil
    case .number where reader.valueClass.family == .integer:
      RowScreen(wanting: .integer(least: bounds.least, greatest: bounds.greatest), of: reader)
    case .number: RowScreen(wanting: .real(least: bounds.least, greatest: bounds.greatest), of: reader)
    case .text where reader.valueClass.family == .string:
      RowScreen(wanting: .text(VarveBase.Bytes(text.bytes)), of: reader)
    default: nil
    }
  }

  func matches(_ cursor: RowCursor) throws -> Bool {
    guard let value = try unretainedReader.borrow({ try $0.stored(in: cursor.row) }) else {
      return try holds(at: cursor)
    }
    switch method {
    case .number:
      guard let bits = value.int64.map(Self.orderedBits) ?? value.double.map(KeyEncoding.orderedBits) else {
        return try hasKey(value)
      }
      return bits >= bounds.least && bits <= bounds.greatest
    case .text:
      guard value.isString else { return false }
      return try value.payload.hasSameBytes(as: text.bytes) || (!value.payload.isASCII && hasKey(value))
    case .key: return try hasKey(value)
    case .elementKey: return try value.isList ? hasElement(value) : holds(at: cursor)
    case .pattern: return try value.isString && isFound(in: value)
    case .decoded: return try decodedMatches(value, at: cursor)
    }
  }

  // The rest is out of line, which keeps its reference counting out of the common cases above.

  @inline(never)
  private func holds(at cursor: RowCursor) throws -> Bool { try term.holds(reader, cursor) }

  @inline(never)
  private func isFound(in value: EncodedValue) throws -> Bool {
    try pattern?.matches(utf8: value.payload, scratch: &key) == true
  }

  @inline(never)
  private func hasElement(_ list: EncodedValue) throws -> Bool {
    var elements = ValueReader(list.payload)
    while !elements.isAtEnd {
      if try hasKey(elements.next()) { return true }
    }
    return false
  }

  @inline(never)
  private func hasKey(_ value: EncodedValue) throws -> Bool {
    key.removeAll()
    try KeyEncoding.append(value, to: &key, catalog: catalog)
    return intervals.holds(key.bytes)
  }

  @inline(never)
  private func decodedMatches(_ value: EncodedValue, at cursor: RowCursor) throws -> Bool {
    var offset = 0
    while offset < verdicts.count {
      let end = offset &+ 3 &+ Int(verdicts[offset &+ 2])
      if verdicts[offset &+ 1] == value.tag && value.payload.hasSameBytes(as: verdicts.bytes.slice(offset &+ 3..<end)) {
        return verdicts[offset] == 1
      }
      offset = end
    }
    let holds = try holds(at: cursor)
    if verdicts.count < 256 && value.count <= 32 {
      try verdicts.append(contentsOf: [holds ? 1 : 0, value.tag, UInt8(value.count)])
      try verdicts.append(value.payload)
    }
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
