#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// The first byte of a stored value. FORMAT.md has the table.
enum Tag {
  static var null: UInt8 { 0x00 }
  /// `.some` around a nil. No other value needs a wrapper, so a required field can become optional.
  static var wrapped: UInt8 { 0x01 }
  static var `false`: UInt8 { 0x02 }
  static var `true`: UInt8 { 0x03 }
  static var float: UInt8 { 0x04 }
  static var double: UInt8 { 0x05 }
  static var date: UInt8 { 0x06 }
  static var uuid: UInt8 { 0x07 }
  static var objectID: UInt8 { 0x08 }
  static var wideNegative: UInt8 { 0x09 }
  static var widePositive: UInt8 { 0x0A }
  /// Plus the byte count less one.
  static var positive: UInt8 { 0x10 }
  /// Plus the byte count less one. The bytes hold the complement of the value.
  static var negative: UInt8 { 0x18 }
  static var string: UInt8 { 0x20 }
  static var data: UInt8 { 0x21 }
  static var decimal: UInt8 { 0x22 }
  static var array: UInt8 { 0x23 }
  static var set: UInt8 { 0x24 }
  static var dictionary: UInt8 { 0x25 }
  static var record: UInt8 { 0x26 }
  /// Plus a value below 64.
  static var smallInteger: UInt8 { 0x40 }
  /// Plus a byte count below 128.
  static var shortString: UInt8 { 0x80 }
}

enum CodingLimits {
  /// Records and collections inside one another, the row included.
  static var nesting: Int { 128 }
  /// Calls into `Codable` inside one another. Optionals and wrappers add calls but no nesting.
  static var recursion: Int { 4 * nesting }
}

/// One value inside a row. Its payload is known to lie within the row, and to have the length that its tag demands.
struct EncodedValue {
  var start: UnsafeRawPointer
  var count: Int
  var tag: UInt8

  static var null: EncodedValue { EncodedValue(start: .nowhere, count: 0, tag: Tag.null) }

  var payload: Bytes { Bytes(start: start, count: count) }
  var isNull: Bool { tag == Tag.null }
  var isString: Bool { tag >= Tag.shortString || tag == Tag.string }
  var isList: Bool { tag == Tag.array || tag == Tag.set }
  var isReal: Bool { tag >= Tag.float && tag <= Tag.date }
  var isInteger: Bool {
    tag & 0xC0 == Tag.smallInteger || tag & 0xF0 == Tag.positive || tag == Tag.wideNegative || tag == Tag.widePositive
  }

  /// The value with one level of `.some` taken off.
  var unwrapped: EncodedValue {
    guard tag == Tag.wrapped else { return self }
    return EncodedValue(start: start + 1, count: count - 1, tag: start.load(as: UInt8.self))
  }

  var bool: Bool? { tag == Tag.true ? true : tag == Tag.false ? false : nil }

  @inline(__always)
  var string: String? { isString ? String(decoding: payload, as: UTF8.self) : nil }

  /// The value if it is an integer that fits 64 signed bits.
  @inline(__always)
  var int64: Int64? {
    if tag & 0xC0 == Tag.smallInteger { return Int64(tag & 0x3F) }
    guard tag & 0xF0 == Tag.positive else { return nil }
    let bits = Int64(truncatingIfNeeded: word)
    return bits < 0 ? nil : tag < Tag.negative ? bits : ~bits
  }

  /// The sign of an integer, and its value or, if negative, the complement of its value.
  var wideInteger: (isNegative: Bool, bits: UInt128)? {
    if tag & 0xC0 == Tag.smallInteger { return (false, UInt128(tag & 0x3F)) }
    if tag & 0xF0 == Tag.positive { return (tag >= Tag.negative, UInt128(word)) }
    guard tag == Tag.wideNegative || tag == Tag.widePositive else { return nil }
    return (tag == Tag.wideNegative, UInt128(littleEndian: start.loadUnaligned(as: UInt128.self)))
  }

  @inline(__always)
  func integer<Integer: FixedWidthInteger>(as type: Integer.Type) -> Integer? {
    if let value = int64 { return Integer(exactly: value) }
    guard let (isNegative, bits) = wideInteger, let value = Integer(exactly: bits) else { return nil }
    return !isNegative ? value : Integer.isSigned ? ~value : nil
  }

  var float: Float? {
    tag == Tag.float ? Float(bitPattern: UInt32(littleEndian: start.loadUnaligned(as: UInt32.self))) : nil
  }

  /// A double, a float widened, or a date as seconds since 2001.
  @inline(__always)
  var double: Double? {
    guard tag == Tag.double || tag == Tag.date else { return float.map(Double.init) }
    return Double(bitPattern: UInt64(littleEndian: start.loadUnaligned(as: UInt64.self)))
  }

  var decimal: Decimal? { tag == Tag.decimal ? DecimalParts(payload)?.decimal : nil }

  var uuid: UUID? { tag == Tag.uuid ? UUID(uuid: start.loadUnaligned(as: UUIDBytes.self)) : nil }

  var objectID: ObjectID<Never>? {
    guard tag == Tag.objectID else { return nil }
    return ObjectID(
      high: UInt64(bigEndian: start.loadUnaligned(as: UInt64.self)),
      low: UInt64(bigEndian: start.loadUnaligned(fromByteOffset: 8, as: UInt64.self)))
  }

  /// What kind of value this is, for messages.
  var kindName: String {
    if isString { return "a string" }
    if isInteger { return "an integer" }
    switch tag {
    case Tag.null, Tag.wrapped: return "nil"
    case Tag.false, Tag.true: return "a Bool"
    case Tag.float, Tag.double: return "a floating-point number"
    case Tag.date: return "a Date"
    case Tag.uuid: return "a UUID"
    case Tag.objectID: return "an ObjectID"
    case Tag.data: return "Data"
    case Tag.decimal: return "a Decimal"
    case Tag.record: return "a record"
    default: return "a collection"
    }
  }

  /// A payload of one to eight bytes, as a little-endian number.
  @inline(__always)
  private var word: UInt64 {
    var result: UInt64 = 0
    var offset = count
    while offset > 0 {
      offset &-= 1
      result = result &<< 8 | UInt64(start.load(fromByteOffset: offset, as: UInt8.self))
    }
    return result
  }
}

private typealias UUIDBytes = (
  UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8, UInt8
)

extension EncodedValue {
  /// A row is a record's payload, with no tag or length.
  init(row: Bytes) {
    self.init(start: row.baseAddress ?? .nowhere, count: row.count, tag: Tag.record)
  }

  /// The first value in `bytes`.
  init(parsing bytes: Bytes) throws {
    var reader = ValueReader(bytes)
    self = try reader.next()
  }
}

/// Steps through values laid end to end. Every read of stored bytes is bounded here.
struct ValueReader {
  private(set) var position: UnsafeRawPointer
  private let end: UnsafeRawPointer
  private let sizes: UnsafePointer<Int8>

  // By tag, or -1 where the tag does not tell. A table, since tags vary from row to row and branches on them miss.
  // Safe to share: it never changes once it is made.
  nonisolated(unsafe) private static let payloadSizes: UnsafePointer<Int8> = {
    let sizes = UnsafeMutablePointer<Int8>.allocate(capacity: 256)
    for tag in UInt8.min...UInt8.max {
      sizes[Int(tag)] =
        switch tag {
        case Tag.null, Tag.false, Tag.true, Tag.smallInteger..<Tag.shortString: 0
        case Tag.float: 4
        case Tag.double, Tag.date: 8
        case Tag.uuid, Tag.objectID, Tag.wideNegative, Tag.widePositive: 16
        case Tag.positive..<Tag.string: Int8(tag & 7) + 1
        case Tag.shortString...: Int8(tag & 0x7F)
        default: -1
        }
    }
    return UnsafePointer(sizes)
  }()

  @inline(__always)
  init(_ bytes: Bytes) {
    sizes = Self.payloadSizes
    position = bytes.baseAddress ?? .nowhere
    end = position + bytes.count
  }

  var isAtEnd: Bool { position == end }

  @inline(__always)
  mutating func next() throws -> EncodedValue {
    let tag = try byte()
    var count = Int(sizes[Int(tag)])
    if count < 0 {
      count =
        tag >= Tag.string && tag <= Tag.record
        ? try varint() : try Self.wrappedCount(tag: tag, rest: Bytes(start: position, count: end - position))
    }
    guard count <= end - position else { throw VarveError.damagedRow("a value runs past its end") }
    defer { position += count }
    return EncodedValue(start: position, count: count, tag: tag)
  }

  /// The next value with its tag and length.
  mutating func nextBytes() throws -> Bytes {
    let start = position
    _ = try next()
    return Bytes(start: start, count: position - start)
  }

  /// A number below 2³⁵, seven bits a byte, least significant first.
  @inline(__always)
  mutating func varint() throws -> Int {
    var result = 0
    var shift = 0
    repeat {
      let next = try byte()
      result |= Int(next & 0x7F) &<< shift
      if next < 0x80 { return result }
      shift &+= 7
    } while shift < 35
    throw VarveError.damagedRow("a length is too long")
  }

  /// How many values are left.
  func remainingCount() throws -> Int {
    var copy = self
    var count = 0
    while !copy.isAtEnd {
      _ = try copy.next()
      count += 1
    }
    return count
  }

  @inline(__always)
  private mutating func byte() throws -> UInt8 {
    guard position < end else { throw VarveError.damagedRow("it ends early") }
    defer { position += 1 }
    return position.load(as: UInt8.self)
  }

  @inline(never)
  private static func wrappedCount(tag: UInt8, rest: Bytes) throws -> Int {
    guard tag == Tag.wrapped else { throw VarveError.damagedRow("it holds the unknown tag \(tag)") }
    guard let last = rest.prefix(CodingLimits.nesting).firstIndex(where: { $0 != Tag.wrapped }), rest[last] == Tag.null
    else { throw VarveError.damagedRow("an optional is malformed") }
    return last + 1
  }
}

extension VarveError {
  @inline(never)
  static func damagedRow(_ cause: String) -> VarveError {
    VarveError(.corrupt, "A stored row is damaged: \(cause). Restore the store from a backup, or salvage it.")
  }

  /// `error`, with the entity's name added if it reports damage.
  @inline(never)
  static func reading(_ entityName: String, _ error: any Error) -> any Error {
    guard let error = error as? VarveError, error.kind == .corrupt else { return error }
    return VarveError(.corrupt, "Cannot read \(entityName). \(error.description)")
  }

  static var rowNestedTooDeeply: VarveError { damagedRow("it nests more than \(CodingLimits.nesting) levels deep") }

  static var valueNestedTooDeeply: VarveError {
    VarveError(
      .tooLarge, "A value nests more than \(CodingLimits.nesting) levels deep. Flatten it, or break its cycle.")
  }
}
