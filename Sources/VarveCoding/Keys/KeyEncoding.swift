#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Turns values into keys. Equal values give equal keys, keys sort as their values do, and no key is a prefix of
/// another, so keys can be joined. Every query compares in this order, with an index or without.
@usableFromInline
package enum KeyEncoding {
  /// The first byte of a key. FORMAT.md has the table.
  @usableFromInline
  package enum Mark {
    @inlinable @_transparent package static var end: UInt8 { 0x00 }
    @inlinable @_transparent package static var null: UInt8 { 0x01 }
    @inlinable @_transparent package static var wrapped: UInt8 { 0x02 }
    @inlinable @_transparent package static var `false`: UInt8 { 0x03 }
    @inlinable @_transparent package static var `true`: UInt8 { 0x04 }
    /// Less the byte count.
    @inlinable @_transparent package static var negative: UInt8 { 0x2F }
    /// Plus the byte count.
    @inlinable @_transparent package static var positive: UInt8 { 0x30 }
    @inlinable @_transparent package static var real: UInt8 { 0x50 }
    @inlinable @_transparent package static var decimalNaN: UInt8 { 0x51 }
    @inlinable @_transparent package static var decimalNegative: UInt8 { 0x52 }
    @inlinable @_transparent package static var decimalZero: UInt8 { 0x53 }
    @inlinable @_transparent package static var decimalPositive: UInt8 { 0x54 }
    @inlinable @_transparent package static var string: UInt8 { 0x60 }
    @inlinable @_transparent package static var data: UInt8 { 0x61 }
    @inlinable @_transparent package static var uuid: UInt8 { 0x62 }
    @inlinable @_transparent package static var objectID: UInt8 { 0x63 }
    @inlinable @_transparent package static var array: UInt8 { 0x70 }
    @inlinable @_transparent package static var set: UInt8 { 0x71 }
    @inlinable @_transparent package static var dictionary: UInt8 { 0x72 }
    @inlinable @_transparent package static var record: UInt8 { 0x73 }
  }

  /// An index entry holds a field key and an id key, and must fit the engine's limit.
  package static var idKeyLimit: Int { 512 }

  /// Keys hold names and not shape numbers, so one codec serves every store.
  private static let scratch: RowCodec = RowCodec(scratchFor: "A key")

  package static func idKey<ID: Encodable>(_ id: ID, userInfo: UserInfo = .none) throws -> [UInt8] {
    var buffer = ByteBuffer()
    try appendID(id, to: &buffer, userInfo: userInfo)
    return buffer.array
  }

  package static func idKey(untyped id: StoredValue) throws -> [UInt8] {
    var value = ByteBuffer()
    try id.append(to: &value, catalog: scratch.catalog, level: 0)
    var buffer = ByteBuffer()
    try append(EncodedValue(parsing: value.bytes), to: &buffer, catalog: scratch.catalog)
    try checkIDKey(byteCount: buffer.count)
    return buffer.array
  }

  package static func appendID<ID: Encodable>(_ id: ID, to buffer: inout ByteBuffer, userInfo: UserInfo = .none) throws
  {
    // Normalizing shrinks text to a third at most, so a far longer id is refused before it is copied.
    if ID.self == String.self, case let count = (reinterpret(id) as String).utf8.count, count > 4 * idKeyLimit {
      try checkIDKey(byteCount: count)
    }
    let start = buffer.count
    try append(typed: id, to: &buffer, userInfo: userInfo)
    do {
      try checkIDKey(byteCount: buffer.count - start)
    } catch {
      buffer.truncate(to: start)
      throw error
    }
  }

  /// Appends the key of any `Encodable` value.
  package static func append<T>(typed value: T, to buffer: inout ByteBuffer, userInfo: UserInfo = .none) throws {
    switch TypeTraits.of(T.self).pointee.kind {
    case .int:
      try append(integer: Int64(reinterpret(value) as Int), to: &buffer)
    case .string:
      var string: String = reinterpret(value)
      try string.withUTF8 { try append(utf8: RawBytes($0), to: &buffer) }
    case .objectID:
      let id: ObjectID<Never> = reinterpret(value)
      try buffer.append(Mark.objectID)
      try buffer.append(bigEndian: id.high)
      try buffer.append(bigEndian: id.low)
    case .uuid:
      try buffer.append(Mark.uuid)
      try withUnsafeBytes(of: (reinterpret(value) as UUID).uuid) { try buffer.append($0) }
    default:
      let codec =
        userInfo.isEmpty ? scratch : RowCodec(scratchFor: "A key", catalog: scratch.catalog, userInfo: userInfo)
      try codec.withEncoder { try append($0.encodeValueForKey(value), to: &buffer, catalog: scratch.catalog) }
    }
  }

  package static func append(_ value: EncodedValue, to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int = 0)
    throws
  {
    if value.isString { return try append(utf8: Bytes(start: value.start, count: value.count), to: &buffer) }
    if let integer = value.int64 { return try append(integer: integer, to: &buffer) }
    switch value.tag {
    case Tag.null: try buffer.append(Mark.null)
    case Tag.wrapped:
      for _ in 0..<value.count { try buffer.append(Mark.wrapped) }
      try buffer.append(Mark.null)
    case Tag.false: try buffer.append(Mark.false)
    case Tag.true: try buffer.append(Mark.true)
    case Tag.float, Tag.double, Tag.date:
      try buffer.append(Mark.real)
      try buffer.append(bigEndian: orderedBits(of: value.double ?? .nan))
    case Tag.uuid, Tag.objectID:
      try buffer.append(value.tag == Tag.uuid ? Mark.uuid : Mark.objectID)
      try buffer.append(value.payload)
    case Tag.data:
      try buffer.append(Mark.data)
      for byte in value.payload { try appendEscaped(byte, to: &buffer) }
      try buffer.append(Mark.end)
    case Tag.decimal: try appendDecimal(value, to: &buffer)
    case Tag.array, Tag.set, Tag.dictionary, Tag.record:
      try appendContainer(value, to: &buffer, catalog: catalog, level: level + 1)
    default: try appendWideInteger(value, to: &buffer)
    }
  }

  /// Bits that sort as the number does. Both zeros are one value, and every NaN is one value, above infinity.
  @inlinable @_transparent
  package static func orderedBits(of number: Double) -> UInt64 {
    if number.isNaN { return .max }
    let bits = number == 0 ? 0 : number.bitPattern
    return bits >> 63 == 0 ? bits | 1 << 63 : ~bits
  }

  /// The least key that is above every key that starts with `prefix`.
  package static func successor(of prefix: [UInt8]) -> [UInt8]? {
    guard let last = prefix.lastIndex(where: { $0 != 0xFF }) else { return nil }
    return prefix[..<last] + [prefix[last] + 1]
  }

  /// The offset after the key that starts at `offset`, or nil if the key is cut short or malformed.
  package static func end(ofKeyAt offset: Int, in bytes: RawBytes) -> Int? {
    let key = Bytes(bytes)
    var (offset, openContainers) = (offset, 0)
    while offset < key.count {
      let mark = key.start.u8(offset)
      offset &+= 1
      if mark == Mark.wrapped { continue }
      if mark == Mark.string || mark == Mark.data {
        guard let terminator = key.firstOffset(of: Mark.end, from: offset) else { return nil }
        offset = terminator &+ 1
      } else if mark >= Mark.negative &- 16 && mark <= Mark.positive &+ 16 {
        offset &+= Int(mark <= Mark.negative ? Mark.negative &- mark : mark &- Mark.positive)
      } else if mark >= Mark.array && mark <= Mark.record {
        openContainers &+= 1
      } else if mark == Mark.end && openContainers > 0 {
        openContainers &-= 1
      } else {
        guard let end = end(ofOtherKey: mark, from: offset, in: key) else { return nil }
        offset = end
      }
      if openContainers == 0 { return offset <= key.count ? offset : nil }
    }
    return nil
  }

  @_transparent
  private static func end(ofOtherKey mark: UInt8, from offset: Int, in key: Bytes) -> Int? {
    switch mark {
    case Mark.null, Mark.false, Mark.true, Mark.decimalNaN, Mark.decimalZero: offset
    case Mark.real: offset + 8
    case Mark.uuid, Mark.objectID: offset + 16
    case Mark.decimalPositive: key.firstOffset(of: Mark.end, from: offset + 2).map { $0 + 1 }
    case Mark.decimalNegative: key.firstOffset(of: ~Mark.end, from: offset + 2).map { $0 + 1 }
    default: nil
    }
  }

  /// An id key as the id would print, for messages.
  package static func describe(_ key: [UInt8]) -> String {
    let mark = key.first ?? Mark.end
    let number = key.dropFirst().reduce(UInt128(0)) { $0 << 8 | UInt128($1) }
    switch mark {
    case Mark.positive...Mark.positive + 16: return String(number)
    case Mark.negative - 8...Mark.negative where key.count == 1 + Int(Mark.negative - mark):
      return String(Int128(number) - 1 << (8 * (key.count - 1)))
    case Mark.string: return String(decoding: key.dropFirst().dropLast(), as: UTF8.self)
    case Mark.objectID: return ObjectID<Never>(bits: number).description
    case Mark.uuid where key.count == 17:
      return key.withUnsafeBytes {
        EncodedValue(start: ($0.baseAddress ?? .nowhere) + 1, count: 16, tag: Tag.uuid).text
      }
        ?? ""
    default: return "0x" + key.map { String(0x100 + Int($0), radix: 16).dropFirst() }.joined()
    }
  }

  private static func checkIDKey(byteCount: Int) throws {
    guard byteCount > idKeyLimit else { return }
    throw VarveError(.tooLarge, "An id takes \(byteCount) bytes as a key, and the limit is \(idKeyLimit). Shorten it.")
  }

  @_transparent
  private static func append(integer: Int64, to buffer: inout ByteBuffer) throws {
    let byteCount = 8 &- (integer < 0 ? -1 &- integer : integer).leadingZeroBitCount / 8
    try buffer.append(
      integer < 0
        ? Mark.negative &- UInt8(truncatingIfNeeded: byteCount) : Mark.positive &+ UInt8(truncatingIfNeeded: byteCount))
    try buffer.append(bigEndian: UInt64(truncatingIfNeeded: integer), byteCount: byteCount)
  }

  private static func appendWideInteger(_ value: EncodedValue, to buffer: inout ByteBuffer) throws {
    let (isNegative, bits) = value.wideInteger ?? (false, 0)
    let byteCount = 16 - bits.leadingZeroBitCount / 8
    try buffer.append(isNegative ? Mark.negative - UInt8(byteCount) : Mark.positive + UInt8(byteCount))
    for index in (0..<byteCount).reversed() {
      try buffer.append(UInt8(truncatingIfNeeded: (isNegative ? ~bits : bits) >> (8 * index)))
    }
  }

  package static func append(utf8: RawBytes, to buffer: inout ByteBuffer) throws {
    try append(utf8: Bytes(utf8), to: &buffer)
  }

  @_transparent
  private static func append(utf8: Bytes, to buffer: inout ByteBuffer) throws {
    try buffer.append(Mark.string)
    if KeyText.isPlain(utf8) {
      try buffer.append(bytes: utf8)
    } else {
      try appendNormalized(utf8.repairedText, to: &buffer)
    }
    try buffer.append(Mark.end)
  }

  @inline(never)
  private static func appendNormalized(_ text: String, to buffer: inout ByteBuffer) throws {
    for byte in KeyText.normalized(text) { try appendEscaped(byte, to: &buffer) }
  }

  /// Frees the zero byte to end the key: 00 becomes 01 01, and 01 becomes 01 02.
  @_transparent
  private static func appendEscaped(_ byte: UInt8, to buffer: inout ByteBuffer) throws {
    if byte < 2 { try buffer.append(1) }
    try buffer.append(byte < 2 ? byte + 1 : byte)
  }

  private static func appendDecimal(_ value: EncodedValue, to buffer: inout ByteBuffer) throws {
    guard let parts = DecimalParts(value.payload) else { throw VarveError.damagedRow("a Decimal is malformed") }
    guard parts.mantissa != 0 else { return try buffer.append(parts.isNegative ? Mark.decimalNaN : Mark.decimalZero) }
    try buffer.append(parts.isNegative ? Mark.decimalNegative : Mark.decimalPositive)
    let start = buffer.count
    var digits = UInt64(exactly: parts.mantissa).map { String($0) } ?? String(parts.mantissa)
    try digits.withUTF8 { digits in
      try buffer.append(bigEndian: UInt64(0x8000 + Int(parts.exponent) + digits.count), byteCount: 2)
      let last = digits.lastIndex { $0 != UInt8(ascii: "0") } ?? 0
      try buffer.append(RawBytes(digits).slice(0..<last + 1))
    }
    try buffer.append(Mark.end)
    if parts.isNegative { buffer.invert(from: start) }
  }

  private static func appendContainer(
    _ value: EncodedValue, to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int
  ) throws {
    if try needsLargeStack(at: level, or: .rowNestedTooDeeply) {
      return try onLargeStack { try appendContainer(value, to: &buffer, catalog: catalog, level: level) }
    }
    guard value.tag == Tag.array else { return try appendUnordered(value, to: &buffer, catalog: catalog, level: level) }
    var reader = ValueReader(inside: value)
    try buffer.append(Mark.array)
    while !reader.isAtEnd { try append(reader.next(), to: &buffer, catalog: catalog, level: level) }
    try buffer.append(Mark.end)
  }

  /// A record is keyed by its fields in name order, less those that are nil, so that reordering its fields or adding
  /// an optional one changes no key.
  private static func appendUnordered(
    _ value: EncodedValue, to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int
  ) throws {
    var reader = ValueReader(inside: value)
    var names = value.tag == Tag.record ? try catalog.shape(numbered: reader.varint()).names[...] : []
    var entries: [[UInt8]] = []
    var entry = ByteBuffer()
    while !reader.isAtEnd {
      entry.removeAll()
      let element = try reader.next()
      if let name = names.popFirst() {
        if element.isNull { continue }
        try append(typed: name, to: &entry)
      }
      try append(element, to: &entry, catalog: catalog, level: level)
      if value.tag == Tag.dictionary { try append(reader.next(), to: &entry, catalog: catalog, level: level) }
      entries.append(entry.array)
    }
    entries.sort { $0.lexicographicallyPrecedes($1) }
    try buffer.append(Mark.array + (value.tag - Tag.array))
    for entry in entries { try buffer.append(contentsOf: entry) }
    try buffer.append(Mark.end)
  }
}
