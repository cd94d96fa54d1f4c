/// Collects decoded objects in raw memory. Code that does not know their type at compile time would look up the type
/// of an `Array` at every `append`.
struct ObjectBuffer<E>: ~Copyable {
  private var start: UnsafeMutablePointer<E>
  private var capacity: Int
  private var count: Int = 0

  init(expecting count: Int?) {
    capacity = max(1, min(count ?? 8, 128))
    start = .allocate(capacity: capacity)
  }

  deinit { start.deinitialize(count: count).deallocate() }

  @inline(__always)
  mutating func append(_ make: () throws -> E) rethrows {
    if count == capacity { grow() }
    (start + count).initialize(to: try make())
    count &+= 1
  }

  /// `initialize` must leave a whole element, or nothing if it throws.
  @inline(__always)
  mutating func appendInPlace(_ initialize: (UnsafeMutableRawPointer) throws -> Void) rethrows {
    if count == capacity { grow() }
    try initialize(UnsafeMutableRawPointer(start + count))
    count &+= 1
  }

  mutating func takeArray() -> [E] {
    let (start, count) = (start, count)
    // An array with no capacity is shared by all threads, and must not be written to.
    guard count > 0 else { return [] }
    self.count = 0
    return Array(unsafeUninitializedCapacity: count) { elements, initializedCount in
      elements.baseAddress?.moveInitialize(from: start, count: count)
      initializedCount = count
    }
  }

  @inline(never)
  private mutating func grow() {
    capacity *= capacity < 8192 ? 4 : 2
    let larger = UnsafeMutablePointer<E>.allocate(capacity: capacity)
    larger.moveInitialize(from: start, count: count)
    start.deallocate()
    start = larger
  }
}
