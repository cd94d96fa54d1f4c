import CVarve

/// A growable run of bytes that keeps its memory when emptied, so that hot paths allocate nothing. Whatever makes it
/// grow throws `.tooLarge` if there is no memory, and then leaves it as it was.
@usableFromInline
package struct ByteBuffer: ~Copyable {
  @usableFromInline package internal(set) var count: Int
  @usableFromInline package internal(set) var capacity: Int
  @usableFromInline var start: UnsafeMutableRawPointer

  @inlinable @_transparent
  package init() {
    count = 0
    capacity = 0
    start = UnsafeMutableRawPointer(mutating: .nowhere)
  }

  @inlinable
  deinit {
    if capacity > 0 { varve_free(start) }
  }

  /// The contents, valid until the buffer next grows.
  @inlinable @_transparent
  package var bytes: RawBytes { RawBytes(start: start, count: count) }

  package var array: [UInt8] { Array(bytes) }

  /// The contents from `offset` on, valid until the buffer next grows.
  @inlinable @_transparent
  package func bytes(from offset: Int) -> RawBytes { Bytes(start: start, count: count).dropping(offset).buffer }

  @inlinable
  package subscript(offset: Int) -> UInt8 {
    @_transparent get {
      assert(offset >= 0 && offset < count)
      return UnsafeRawPointer(start).u8(offset)
    }
    @_transparent set {
      assert(offset >= 0 && offset < count)
      start.set(u8: newValue, offset)
    }
  }

  @inlinable @_transparent
  package mutating func removeAll() { count = 0 }

  @inlinable @_transparent
  package mutating func truncate(to newCount: Int) {
    assert(newCount >= 0)
    if newCount < count { count = newCount }
  }

  /// Empties the buffer, and gives back its memory if one large value made it grow.
  @inlinable @_transparent
  package mutating func reset(keepingAtMost limit: Int = 0x10_0000) {
    if capacity > limit { self = ByteBuffer() } else { count = 0 }
  }

  @inlinable @_transparent
  package mutating func append(_ byte: UInt8) throws {
    try reserve(1)
    start.set(u8: byte, count)
    count &+= 1
  }

  /// Appends bytes that do not lie in this buffer.
  @inlinable @_transparent
  package mutating func append(bytes: Bytes) throws {
    try reserve(bytes.count)
    (start + count).copyMemory(from: bytes.start, byteCount: bytes.count)
    count &+= bytes.count
  }

  @inlinable @_transparent
  package mutating func append(_ bytes: RawBytes) throws { try append(bytes: Bytes(bytes)) }

  @inlinable
  package mutating func append(contentsOf array: [UInt8]) throws {
    try array.withUnsafeBytes { try append($0) }
  }

  /// Appends the low `byteCount` bytes of `word`, least significant first.
  @inlinable @_transparent
  package mutating func append(littleEndian word: UInt64, byteCount: Int = 8) throws {
    assert(byteCount >= 0 && byteCount <= 8)
    try reserve(8)
    start.set(u64: word, count)
    count &+= byteCount
  }

  /// Appends the low `byteCount` bytes of `word`, most significant first.
  @inlinable @_transparent
  package mutating func append(bigEndian word: UInt64, byteCount: Int = 8) throws {
    try append(
      littleEndian: word.byteSwapped &>> UInt64(truncatingIfNeeded: 64 &- 8 &* byteCount), byteCount: byteCount)
  }

  /// Opens a gap of `gapCount` bytes at `offset`, for the caller to fill.
  package mutating func insertGap(_ gapCount: Int, at offset: Int) throws {
    let moved = count - offset
    try reserve(gapCount)
    count += gapCount
    overwrite(at: offset + gapCount, with: bytes(from: offset).slice(0..<moved))
  }

  /// Replaces bytes with others, which may lie in this buffer.
  @inlinable
  package mutating func overwrite(at offset: Int, with source: RawBytes) {
    assert(offset >= 0 && offset + source.count <= count)
    (start + offset).copyMemory(from: Bytes(source).start, byteCount: source.count)
  }

  /// Complements every byte from `offset` on, which reverses the order of self-delimiting keys.
  package mutating func invert(from offset: Int) {
    for position in offset..<count { self[position] = ~self[position] }
  }

  /// Makes room for `extra` more bytes, or returns false if there is no memory for them.
  package mutating func tryToReserve(_ extra: Int) -> Bool {
    guard capacity - count < extra else { return true }
    // A large buffer grows gently, since a memory cap counts what is never touched too.
    let newCapacity = max(128, count + extra, capacity + (capacity < 16 << 20 ? capacity : capacity / 4))
    guard let moved = varve_reallocate(capacity > 0 ? start : nil, newCapacity) else { return false }
    (start, capacity) = (moved, newCapacity)
    return true
  }

  @inlinable @_transparent
  mutating func reserve(_ extra: Int) throws {
    if capacity &- count < extra { try grow(extra) }
  }

  @usableFromInline @inline(never)
  mutating func grow(_ extra: Int) throws {
    guard !tryToReserve(extra) else { return }
    throw VarveError(.tooLarge, "A row, a key or a text takes \(count + extra) bytes, and memory ran out. Split it up.")
  }
}
