import CVarve

/// Borrowed bytes. It is like `UnsafeRawBufferPointer`, but never nil, so no access has to test for that.
@usableFromInline
package struct Bytes: BitwiseCopyable {
  @usableFromInline package var start: UnsafeRawPointer
  @usableFromInline package var count: Int

  @inlinable @_transparent
  package static var empty: Bytes { Bytes(start: .nowhere, count: 0) }

  @inlinable @_transparent
  package init(start: UnsafeRawPointer, count: Int) {
    self.start = start
    self.count = count
  }

  @inlinable @_transparent
  package init(_ buffer: UnsafeRawBufferPointer) {
    self.init(start: buffer.baseAddress ?? .nowhere, count: buffer.count)
  }

  @inlinable @_transparent
  package var buffer: UnsafeRawBufferPointer { UnsafeRawBufferPointer(start: start, count: count) }

  @inlinable @_transparent
  package func slice(_ offset: Int, count length: Int) -> Bytes {
    assert(offset >= 0 && length >= 0 && offset + length <= count)
    return Bytes(start: start + offset, count: length)
  }

  @inlinable @_transparent
  package func dropping(_ length: Int) -> Bytes { slice(length, count: count &- length) }

  @inlinable @_transparent
  package func crc(seed: UInt32 = 0) -> UInt32 { varve_crc32c(seed, start, count) }

  /// Negative, zero or positive, in byte order.
  @inlinable @_transparent
  package func compare(_ other: Bytes) -> Int {
    let order = start.compare(other.start, count: count < other.count ? count : other.count)
    return order != 0 ? order : count &- other.count
  }

  @inlinable @inline(__always)
  package func sharedPrefix(with other: Bytes) -> Int {
    let limit = count < other.count ? count : other.count
    var shared = 0
    while shared &+ 8 <= limit {
      let difference = start.u64(shared) ^ other.start.u64(shared)
      if difference != 0 { return shared &+ difference.trailingZeroBitCount &>> 3 }
      shared &+= 8
    }
    while shared < limit, start.u8(shared) == other.start.u8(shared) { shared &+= 1 }
    return shared
  }

  /// The offset of the first `byte` from `offset` on.
  @inlinable @_transparent
  package func firstOffset(of byte: UInt8, from offset: Int) -> Int? {
    guard offset < count, let found = varve_find_byte(start + offset, byte, count &- offset) else { return nil }
    return found - start
  }

  /// The offset of the last byte that is not zero.
  @inlinable
  package var lastNonZero: Int? {
    var end = count
    while end >= 8, start.u64(end &- 8) == 0 { end &-= 8 }
    while end > 0, start.u8(end &- 1) == 0 { end &-= 1 }
    return end > 0 ? end - 1 : nil
  }
}

/// A CRC32C over two numbers, as the seed that binds a checksum to its file and its place there.
@inlinable @_transparent
package func crcSeed(_ salt: UInt64, _ place: Int) -> UInt32 {
  withUnsafeBytes(of: (salt, UInt64(place))) { Bytes($0).crc() }
}
