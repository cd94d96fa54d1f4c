/// A growable list of trivial values, with no reference count and no copy on write. Growth moves the elements.
// Inlinable reads destroy a `ValueBuffer`, and the optimizer crashes unless it may inline this type's deinit there.
@usableFromInline
struct RawList<Element: BitwiseCopyable>: ~Copyable {
  /// Dangling, but aligned, until the first growth.
  private(set) var start: UnsafeMutablePointer<Element> = UnsafeMutablePointer(bitPattern: 64).unsafelyUnwrapped
  private(set) var capacity: Int = 0
  var count: Int = 0

  @usableFromInline
  deinit {
    if capacity > 0 { start.deallocate() }
  }

  var elements: UnsafeBufferPointer<Element> { UnsafeBufferPointer(start: start, count: count) }

  subscript(index: Int) -> Element {
    @inline(__always) unsafeAddress {
      assert(index >= 0 && index < count)
      return UnsafePointer(start + index)
    }
    @inline(__always) nonmutating unsafeMutableAddress {
      assert(index >= 0 && index < count)
      return start + index
    }
  }

  /// Makes room for `extra` more elements and returns where they go. `count` is the caller's to advance.
  @inline(__always)
  mutating func reserve(_ extra: Int) -> UnsafeMutablePointer<Element> {
    if count + extra > capacity { grow(to: count + extra) }
    return start + count
  }

  @inline(__always)
  mutating func append(_ element: Element) {
    reserve(1).initialize(to: element)
    count &+= 1
  }

  @inline(__always)
  mutating func popLast() -> Element? {
    guard count > 0 else { return nil }
    count &-= 1
    return start[count]
  }

  mutating func assign(_ source: UnsafeBufferPointer<Element>) {
    count = 0
    if let first = source.baseAddress { reserve(source.count).update(from: first, count: source.count) }
    count = source.count
  }

  /// Empties the list, and frees its memory if it has room for more than `limit` elements.
  mutating func removeAll(keepingAtMost limit: Int) {
    if capacity > limit { self = RawList() } else { count = 0 }
  }

  @inline(never)
  private mutating func grow(to needed: Int) {
    let newCapacity = max(needed, capacity + capacity / 2, 256 / MemoryLayout<Element>.stride)
    let moved = UnsafeMutablePointer<Element>.allocate(capacity: newCapacity)
    if capacity > 0 {
      moved.update(from: start, count: count)
      start.deallocate()
    }
    start = moved
    capacity = newCapacity
  }
}

typealias ByteList = RawList<UInt8>

extension RawList where Element == UInt8 {
  var bytes: Bytes { Bytes(start: start, count: count) }

  @inline(__always)
  mutating func append(bytes: Bytes) {
    UnsafeMutableRawPointer(reserve(bytes.count)).copyMemory(from: bytes.start, byteCount: bytes.count)
    count &+= bytes.count
  }

  mutating func append(zeros: Int) {
    reserve(zeros).update(repeating: 0, count: zeros)
    count += zeros
  }

  mutating func append(integer: some FixedWidthInteger) {
    withUnsafeBytes(of: integer.littleEndian) { append(bytes: Bytes($0)) }
  }
}
