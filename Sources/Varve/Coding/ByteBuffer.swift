/// Bytes that belong to someone else, and are valid only for as long as the lender says.
package typealias Bytes = UnsafeRawBufferPointer

/// A growable run of bytes that keeps its memory when emptied, so that hot paths allocate nothing.
struct ByteBuffer: ~Copyable {
  private(set) var count: Int = 0
  private var capacity: Int = 0
  private var start: UnsafeMutableRawPointer = UnsafeMutableRawPointer(mutating: .nowhere)

  init() {}

  deinit {
    if capacity > 0 { start.deallocate() }
  }

  /// The contents, valid until the buffer next grows.
  var bytes: Bytes { Bytes(start: start, count: count) }
  var array: [UInt8] { Array(bytes) }

  /// The contents from `offset` on, valid until the buffer next grows.
  func bytes(from offset: Int) -> Bytes { Bytes(start: start + offset, count: count - offset) }

  subscript(offset: Int) -> UInt8 {
    get {
      assert(offset < count)
      return start.load(fromByteOffset: offset, as: UInt8.self)
    }
    set {
      assert(offset < count)
      start.storeBytes(of: newValue, toByteOffset: offset, as: UInt8.self)
    }
  }

  mutating func removeAll() { count = 0 }

  @inline(__always)
  mutating func truncate(to newCount: Int) { count = min(count, newCount) }

  /// Empties the buffer, and gives back its memory if one large value made it grow.
  mutating func reset() {
    if capacity > 1 << 20 { self = ByteBuffer() } else { count = 0 }
  }

  @inline(__always)
  mutating func append(_ byte: UInt8) {
    reserve(1)
    start.storeBytes(of: byte, toByteOffset: count, as: UInt8.self)
    count &+= 1
  }

  /// Appends bytes that do not lie in this buffer.
  @inline(__always)
  mutating func append(_ bytes: Bytes) {
    guard let source = bytes.baseAddress else { return }
    reserve(bytes.count)
    (start + count).copyMemory(from: source, byteCount: bytes.count)
    count &+= bytes.count
  }

  mutating func append(contentsOf array: [UInt8]) {
    array.withUnsafeBytes { append($0) }
  }

  /// Appends the low `byteCount` bytes of `word`, least significant first.
  @inline(__always)
  mutating func append(littleEndian word: UInt64, byteCount: Int = 8) {
    reserve(8)
    start.storeBytes(of: word.littleEndian, toByteOffset: count, as: UInt64.self)
    count &+= byteCount
  }

  /// Appends the low `byteCount` bytes of `word`, most significant first.
  @inline(__always)
  mutating func append(bigEndian word: UInt64, byteCount: Int = 8) {
    append(littleEndian: word.byteSwapped >> (64 &- 8 &* byteCount), byteCount: byteCount)
  }

  /// Opens a gap of `gapCount` bytes at `offset`.
  mutating func insertGap(_ gapCount: Int, at offset: Int) {
    reserve(gapCount)
    (start + offset + gapCount).copyMemory(from: start + offset, byteCount: count - offset)
    count += gapCount
  }

  /// Complements every byte from `offset` on, which reverses the order of self-delimiting keys.
  mutating func invert(from offset: Int) {
    for position in offset..<count { self[position] = ~self[position] }
  }

  @inline(__always)
  private mutating func reserve(_ extra: Int) {
    if capacity &- count < extra { grow(extra) }
  }

  @inline(never)
  private mutating func grow(_ extra: Int) {
    let newCapacity = max(128, capacity * 2, count + extra)
    let newStart = UnsafeMutableRawPointer.allocate(byteCount: newCapacity, alignment: 8)
    newStart.copyMemory(from: start, byteCount: count)
    if capacity > 0 { start.deallocate() }
    start = newStart
    capacity = newCapacity
  }
}

extension UnsafeRawPointer {
  /// The start of an empty run of bytes. It is never read.
  @inline(__always)
  static var nowhere: UnsafeRawPointer { UnsafeRawPointer(bitPattern: 8).unsafelyUnwrapped }
}

extension UnsafeRawBufferPointer {
  /// Negative, zero or positive, as these bytes sort before, with or after `other`.
  @inline(__always)
  func order(comparedTo other: Bytes) -> Int {
    let shared = Swift.min(count, other.count)
    var offset = 0
    while offset &+ 8 <= shared {
      let left = loadUnaligned(fromByteOffset: offset, as: UInt64.self)
      let right = other.loadUnaligned(fromByteOffset: offset, as: UInt64.self)
      if left != right { return left.bigEndian < right.bigEndian ? -1 : 1 }
      offset &+= 8
    }
    while offset < shared {
      if self[offset] != other[offset] { return self[offset] < other[offset] ? -1 : 1 }
      offset &+= 1
    }
    return count &- other.count
  }

  @inline(__always)
  func hasSameBytes(as other: Bytes) -> Bool { count == other.count && order(comparedTo: other) == 0 }

  @inline(__always)
  func slice(_ range: Range<Int>) -> Bytes { Bytes(rebasing: self[range]) }

  @inline(__always)
  var isASCII: Bool {
    var seen: UInt64 = 0
    var offset = 0
    while offset &+ 8 <= count {
      seen |= loadUnaligned(fromByteOffset: offset, as: UInt64.self)
      offset &+= 8
    }
    while offset < count {
      seen |= UInt64(self[offset])
      offset &+= 1
    }
    return seen & 0x8080_8080_8080_8080 == 0
  }
}
