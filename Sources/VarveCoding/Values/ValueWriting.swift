#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Writes tagged values. Each value has one encoding, the shortest.
extension ByteBuffer {
  @_transparent
  package mutating func appendValue(_ value: Bool) throws { try append(value ? Tag.true : Tag.false) }

  @_transparent
  package mutating func appendValue(integer value: Int64) throws {
    try appendInteger(bits: UInt64(truncatingIfNeeded: value < 0 ? -1 &- value : value), isNegative: value < 0)
  }

  package mutating func appendValue(wide value: Int128) throws {
    try appendValue(wide: UInt128(value < 0 ? ~value : value), isNegative: value < 0)
  }

  package mutating func appendValue(wide bits: UInt128, isNegative: Bool = false) throws {
    if let narrow = UInt64(exactly: bits) { return try appendInteger(bits: narrow, isNegative: isNegative) }
    try append(isNegative ? Tag.wideNegative : Tag.widePositive)
    try append(littleEndian: UInt64(truncatingIfNeeded: bits))
    try append(littleEndian: UInt64(bits >> 64))
  }

  package mutating func appendValue(_ value: Float) throws {
    try append(Tag.float)
    try append(littleEndian: UInt64(value.bitPattern), byteCount: 4)
  }

  @_transparent
  package mutating func appendValue(_ value: Double) throws {
    try append(Tag.double)
    try append(littleEndian: value.bitPattern)
  }

  package mutating func appendValue(_ value: Date) throws {
    try append(Tag.date)
    try append(littleEndian: value.timeIntervalSinceReferenceDate.bitPattern)
  }

  package mutating func appendValue(_ value: UUID) throws {
    try append(Tag.uuid)
    try withUnsafeBytes(of: value.uuid) { try append($0) }
  }

  package mutating func appendValue(_ value: ObjectID<Never>) throws {
    try append(Tag.objectID)
    try append(bigEndian: value.high)
    try append(bigEndian: value.low)
  }

  package mutating func appendValue(_ value: String) throws {
    var value = value
    try value.withUTF8 { try appendString(Bytes(RawBytes($0))) }
  }

  @_transparent
  mutating func appendString(_ utf8: Bytes) throws {
    if utf8.count < 128 {
      try append(Tag.shortString | UInt8(truncatingIfNeeded: utf8.count))
    } else {
      try append(Tag.string)
      try appendVarint(utf8.count)
    }
    try append(bytes: utf8)
  }

  package mutating func appendValue(_ value: Data) throws {
    try append(Tag.data)
    try appendVarint(value.count)
    try value.withUnsafeBytes { try append($0) }
  }

  package mutating func appendValue(_ value: Decimal) throws {
    let start = try beginContainer(Tag.decimal)
    try DecimalParts(value).append(to: &self)
    try endContainer(at: start)
  }

  /// Marks the value at `start` as `.some`, if it could be taken for nil.
  @_transparent
  package mutating func wrapValue(at start: Int) throws {
    guard self[start] <= Tag.wrapped else { return }
    self[count - 1] = Tag.wrapped
    try append(Tag.null)
  }

  package mutating func appendVarint(_ value: Int) throws {
    try append(0)
    try setVarint(value, at: count - 1)
  }

  /// Replaces the one-byte placeholder at `offset`, moving what follows if the number needs more room.
  @_transparent
  package mutating func setVarint(_ value: Int, at offset: Int) throws {
    if value < 128 { self[offset] = UInt8(truncatingIfNeeded: value) } else { try setLongVarint(value, at: offset) }
  }

  /// Starts a value that has a length, and returns the offset of its payload.
  @_transparent
  package mutating func beginContainer(_ tag: UInt8) throws -> Int {
    try append(littleEndian: UInt64(tag), byteCount: 2)
    return count
  }

  @_transparent
  package mutating func endContainer(at payloadStart: Int) throws {
    try setVarint(count - payloadStart, at: payloadStart - 1)
  }

  /// Sorts the values in `range` by their bytes, in runs of `valuesPerEntry`, so that hash order never shows.
  mutating func sortEntries(in range: Range<Int>, valuesPerEntry: Int) throws {
    try Array(bytes.slice(range)).withUnsafeBytes { copy in
      var reader = ValueReader(draft: copy)
      var entries: [RawBytes] = []
      while !reader.isAtEnd {
        let entryStart = reader.position
        for _ in 0..<valuesPerEntry { _ = try reader.next() }
        entries.append(RawBytes(start: entryStart, count: reader.position - entryStart))
      }
      entries.sort { $0.order(comparedTo: $1) < 0 }
      var offset = range.lowerBound
      for entry in entries {
        overwrite(at: offset, with: entry)
        offset += entry.count
      }
    }
  }

  /// Ends an array, a set or a dictionary, whose payload is all that lies from `payloadStart` on.
  mutating func endCollection(_ tag: UInt8, at payloadStart: Int) throws {
    if tag != Tag.array { try sortEntries(in: payloadStart..<count, valuesPerEntry: tag == Tag.set ? 1 : 2) }
    try endContainer(at: payloadStart)
  }

  @_transparent
  private mutating func appendInteger(bits: UInt64, isNegative: Bool) throws {
    if bits < 64 && !isNegative { return try append(Tag.smallInteger | UInt8(truncatingIfNeeded: bits)) }
    let byteCount = 8 &- (bits | 1).leadingZeroBitCount / 8
    try append((isNegative ? Tag.negative : Tag.positive) &+ UInt8(truncatingIfNeeded: byteCount &- 1))
    try append(littleEndian: bits, byteCount: byteCount)
  }

  private mutating func setLongVarint(_ value: Int, at offset: Int) throws {
    let extraBytes = (Int.bitWidth - value.leadingZeroBitCount - 1) / 7
    try insertGap(extraBytes, at: offset + 1)
    for index in 0...extraBytes {
      self[offset + index] = UInt8(value >> (7 * index) & 0x7F) | (index < extraBytes ? 0x80 : 0)
    }
  }
}
