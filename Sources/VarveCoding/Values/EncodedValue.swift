// Tags, values and their reader share a file because a debug build inlines nothing from another file of a module.

/// The first byte of a stored value. FORMAT.md has the table.
@usableFromInline
package enum Tag {
  @inlinable @_transparent package static var null: UInt8 { 0x00 }
  /// `.some` around a nil. No other value needs a wrapper, so a required field can become optional.
  @inlinable @_transparent package static var wrapped: UInt8 { 0x01 }
  @inlinable @_transparent package static var `false`: UInt8 { 0x02 }
  @inlinable @_transparent package static var `true`: UInt8 { 0x03 }
  @inlinable @_transparent package static var float: UInt8 { 0x04 }
  @inlinable @_transparent package static var double: UInt8 { 0x05 }
  @inlinable @_transparent package static var date: UInt8 { 0x06 }
  @inlinable @_transparent package static var uuid: UInt8 { 0x07 }
  @inlinable @_transparent package static var objectID: UInt8 { 0x08 }
  @inlinable @_transparent package static var wideNegative: UInt8 { 0x09 }
  @inlinable @_transparent package static var widePositive: UInt8 { 0x0A }
  /// A nil that `encodeIfPresent` was given, in a draft of a row. It is never stored.
  @inlinable @_transparent static var omitted: UInt8 { 0x0F }
  /// Plus the byte count less one.
  @inlinable @_transparent package static var positive: UInt8 { 0x10 }
  /// Plus the byte count less one. The bytes hold the complement of the value.
  @inlinable @_transparent package static var negative: UInt8 { 0x18 }
  @inlinable @_transparent package static var string: UInt8 { 0x20 }
  @inlinable @_transparent package static var data: UInt8 { 0x21 }
  @inlinable @_transparent package static var decimal: UInt8 { 0x22 }
  @inlinable @_transparent package static var array: UInt8 { 0x23 }
  @inlinable @_transparent package static var set: UInt8 { 0x24 }
  @inlinable @_transparent package static var dictionary: UInt8 { 0x25 }
  @inlinable @_transparent package static var record: UInt8 { 0x26 }
  /// Plus a value below 64.
  @inlinable @_transparent package static var smallInteger: UInt8 { 0x40 }
  /// Plus a byte count below 128.
  @inlinable @_transparent package static var shortString: UInt8 { 0x80 }
}

/// One value inside a row. Its payload is known to lie within the row, and to have the length that its tag demands.
@usableFromInline
package struct EncodedValue {
  @usableFromInline package let start: UnsafeRawPointer
  @usableFromInline package let count: Int
  @usableFromInline package let tag: UInt8

  @inlinable @_transparent
  package init(start: UnsafeRawPointer, count: Int, tag: UInt8) {
    self.start = start
    self.count = count
    self.tag = tag
  }

  /// A row is a record's payload, with no tag or length.
  @inlinable @_transparent
  package init(row: RawBytes) { self.init(start: Bytes(row).start, count: row.count, tag: Tag.record) }

  /// The first value in `bytes`.
  @inlinable
  package init(parsing bytes: RawBytes) throws {
    var reader = ValueReader(bytes)
    self = try reader.next()
  }

  @inlinable @_transparent
  package static var null: EncodedValue { EncodedValue(start: .nowhere, count: 0, tag: Tag.null) }

  @inlinable @_transparent package var payload: RawBytes { RawBytes(start: start, count: count) }
  @inlinable @_transparent package var isNull: Bool { tag == Tag.null }
  @inlinable @_transparent package var isString: Bool { tag >= Tag.shortString || tag == Tag.string }
  @inlinable @_transparent package var isList: Bool { tag == Tag.array || tag == Tag.set }
  @inlinable @_transparent package var isReal: Bool { tag >= Tag.float && tag <= Tag.date }
  /// Whether it is a collection or a record.
  @inlinable @_transparent package var holdsValues: Bool { tag >= Tag.array && tag <= Tag.record }

  @inlinable @_transparent
  package var isInteger: Bool {
    tag & 0xC0 == Tag.smallInteger || tag & 0xF0 == Tag.positive || tag == Tag.wideNegative || tag == Tag.widePositive
  }

  /// The value with one level of `.some` taken off.
  @inlinable @_transparent
  package var unwrapped: EncodedValue {
    tag == Tag.wrapped ? EncodedValue(start: start + 1, count: count &- 1, tag: start.u8(0)) : self
  }

  @inlinable @_transparent
  package var bool: Bool? { tag == Tag.true ? true : tag == Tag.false ? false : nil }

  @inlinable @_transparent
  package var string: String? { isString ? Bytes(start: start, count: count).repairedText : nil }

  /// The value if it is an integer that fits 64 signed bits.
  @inlinable @_transparent
  package var int64: Int64? {
    if tag & 0xC0 == Tag.smallInteger { return Int64(truncatingIfNeeded: tag & 0x3F) }
    guard tag & 0xF0 == Tag.positive else { return nil }
    let bits = Int64(truncatingIfNeeded: word)
    return bits < 0 ? nil : tag < Tag.negative ? bits : -1 &- bits
  }

  /// The sign of an integer, and its value or, if negative, the complement of its value.
  @inlinable
  package var wideInteger: (isNegative: Bool, bits: UInt128)? {
    if tag & 0xC0 == Tag.smallInteger { return (false, UInt128(tag & 0x3F)) }
    if tag & 0xF0 == Tag.positive { return (tag >= Tag.negative, UInt128(word)) }
    guard tag == Tag.wideNegative || tag == Tag.widePositive else { return nil }
    return (tag == Tag.wideNegative, UInt128(start.u64(8)) << 64 | UInt128(start.u64(0)))
  }

  @inlinable @_transparent
  package func integer<Integer: FixedWidthInteger>(as type: Integer.Type) -> Integer? {
    if let value = int64 { return Integer(exactly: value) }
    guard let (isNegative, bits) = wideInteger, let value = Integer(exactly: bits) else { return nil }
    return !isNegative ? value : Integer.isSigned ? ~value : nil
  }

  @inlinable
  package var float: Float? { tag == Tag.float ? Float(bitPattern: start.u32(0)) : nil }

  /// A double, a float widened, or a date as seconds since 2001.
  @inlinable @_transparent
  package var double: Double? {
    tag == Tag.double || tag == Tag.date ? Double(bitPattern: start.u64(0)) : float.map(Double.init)
  }

  /// A payload of one to eight bytes, as a little-endian number.
  @inlinable @_transparent
  var word: UInt64 {
    var result: UInt64 = 0
    var offset = count
    while offset > 0 {
      offset &-= 1
      result = result &<< 8 | UInt64(truncatingIfNeeded: start.u8(offset))
    }
    return result
  }
}

/// Steps through values laid end to end. Every read of stored bytes is bounded here.
@usableFromInline
package struct ValueReader {
  @usableFromInline package internal(set) var position: UnsafeRawPointer
  @usableFromInline let end: UnsafeRawPointer
  @usableFromInline let sizes: UnsafePointer<Int8>

  // Safe to share: the tables never change once they are made.
  @usableFromInline nonisolated(unsafe) package static let storedSizes: UnsafePointer<Int8> = payloadSizes(
    inDraft: false)
  nonisolated(unsafe) private static let draftSizes: UnsafePointer<Int8> = payloadSizes(inDraft: true)

  @inlinable @_transparent
  init(start: UnsafeRawPointer, count: Int, sizes: UnsafePointer<Int8>) {
    position = start
    end = start + count
    self.sizes = sizes
  }

  @inlinable @_transparent
  package init(_ bytes: RawBytes) { self.init(start: Bytes(bytes).start, count: bytes.count, sizes: Self.storedSizes) }

  /// Reads what a collection or a record holds.
  @inlinable @_transparent
  package init(inside value: EncodedValue) {
    self.init(start: value.start, count: value.count, sizes: Self.storedSizes)
  }

  /// In a draft, `Tag.omitted` is a value too.
  @_transparent
  init(inside value: EncodedValue, isDraft: Bool) {
    self.init(start: value.start, count: value.count, sizes: isDraft ? Self.draftSizes : Self.storedSizes)
  }

  /// Reads what an encoder has just written.
  init(draft bytes: RawBytes) { self.init(inside: EncodedValue(row: bytes), isDraft: true) }

  @inlinable @_transparent
  package var isAtEnd: Bool { position == end }

  @inlinable @_transparent
  package mutating func next() throws -> EncodedValue {
    let tag = try byte()
    var count = Int(truncatingIfNeeded: sizes[Int(truncatingIfNeeded: tag)])
    if count < 0 {
      count =
        tag >= Tag.string && tag <= Tag.record
        ? try varint() : try Self.wrappedCount(tag: tag, rest: RawBytes(start: position, count: end - position))
    }
    guard count <= end - position else { throw VarveError.damagedRow("a value runs past its end") }
    position += count
    return EncodedValue(start: position - count, count: count, tag: tag)
  }

  /// The value after `skipped` others.
  @inlinable @_transparent
  package mutating func next(skipping skipped: Int) throws -> EncodedValue {
    var remaining = skipped
    while true {
      let value = try next()
      if remaining == 0 { return value }
      remaining &-= 1
    }
  }

  /// The next value with its tag and length.
  package mutating func nextBytes() throws -> RawBytes {
    let start = position
    _ = try next()
    return RawBytes(start: start, count: position - start)
  }

  /// A number below 2³⁵, seven bits a byte, least significant first.
  @inlinable @_transparent
  package mutating func varint() throws -> Int {
    var result = 0
    var shift = 0
    repeat {
      let next = try byte()
      result |= Int(truncatingIfNeeded: next & 0x7F) &<< shift
      if next < 0x80 { return result }
      shift &+= 7
    } while shift < 35
    throw VarveError.damagedRow("a length is too long")
  }

  /// How many values are left.
  @inlinable
  package func remainingCount() throws -> Int {
    var copy = self
    var count = 0
    while !copy.isAtEnd {
      _ = try copy.next()
      count += 1
    }
    return count
  }

  @inlinable @_transparent
  mutating func byte() throws -> UInt8 {
    guard position < end else { throw VarveError.damagedRow("it ends early") }
    position += 1
    return position.u8(-1)
  }

  @usableFromInline @inline(never)
  static func wrappedCount(tag: UInt8, rest: RawBytes) throws -> Int {
    guard tag == Tag.wrapped else { throw VarveError.damagedRow("it holds the unknown tag \(tag)") }
    guard let last = rest.prefix(CodingLimits.nesting).firstIndex(where: { $0 != Tag.wrapped }), rest[last] == Tag.null
    else { throw VarveError.damagedRow("an optional is malformed") }
    return last + 1
  }

  /// By tag, or -1 where the tag does not tell. It is a table because tags vary from row to row, and branches on them
  /// would be mispredicted.
  private static func payloadSizes(inDraft isDraft: Bool) -> UnsafePointer<Int8> {
    let sizes = UnsafeMutablePointer<Int8>.allocate(capacity: 256)
    for tag in UInt8.min...UInt8.max {
      sizes[Int(tag)] =
        switch tag {
        case Tag.null, Tag.false, Tag.true, Tag.smallInteger..<Tag.shortString: 0
        case Tag.omitted where isDraft: 0
        case Tag.float: 4
        case Tag.double, Tag.date: 8
        case Tag.uuid, Tag.objectID, Tag.wideNegative, Tag.widePositive: 16
        case Tag.positive..<Tag.string: Int8(tag & 7) + 1
        case Tag.shortString...: Int8(tag & 0x7F)
        default: -1
        }
    }
    return UnsafePointer(sizes)
  }
}
