import Synchronization

/// The idle encoders or decoders of the process, as raw pointers.
///
/// Coders live in raw memory because `Codable` copies a container for every field, and counting references at each
/// copy would take as long as all the other work. They are never freed, so a container that outlives its row points at
/// no freed memory. There are only as many as were ever in use at once, and a new store finds them warm.
///
/// Unchecked because the pointers never change, and lead to atomics and a mutex.
struct CoderPool: @unchecked Sendable {
  private typealias Slot = Atomic<UnsafeMutableRawPointer?>

  /// Threads mostly get a slot to themselves, on a cache line of its own.
  private static var slotBits: Int { 4 }
  private static var slotSpacing: Int { 16 }

  private let slots: UnsafeMutablePointer<Slot> = .allocate(capacity: slotSpacing << slotBits)
  private let others: UnsafeMutablePointer<Locked<[UInt]>> = .allocate(capacity: 1)

  init() {
    for slot in 0..<1 << Self.slotBits { (slots + slot * Self.slotSpacing).initialize(to: Atomic(nil)) }
    others.initialize(to: Locked([]))
  }

  @inline(__always)
  func take() -> UnsafeMutableRawPointer? { ownSlot.pointee.exchange(nil, ordering: .acquiring) ?? takeOther() }

  @inline(__always)
  func put(_ coder: UnsafeMutableRawPointer) {
    if let displaced = ownSlot.pointee.exchange(coder, ordering: .acquiringAndReleasing) { putOther(displaced) }
  }

  @inline(__always)
  private var ownSlot: UnsafeMutablePointer<Slot> {
    let hash = UInt64(currentThreadID()) &* 0x9E37_79B9_7F4A_7C15
    return slots + Int(truncatingIfNeeded: hash >> (64 - Self.slotBits)) &* Self.slotSpacing
  }

  @inline(never)
  private func takeOther() -> UnsafeMutableRawPointer? {
    UnsafeMutableRawPointer(bitPattern: others.pointee.withLock { $0.popLast() ?? 0 })
  }

  @inline(never)
  private func putOther(_ coder: UnsafeMutableRawPointer) {
    let address = UInt(bitPattern: coder)
    others.pointee.withLock { $0.append(address) }
  }
}

extension UnsafeMutablePointer where Pointee: ~Copyable {
  /// Moves `value` to memory that is never freed.
  init(forever value: consuming Pointee) {
    self = .allocate(capacity: 1)
    initialize(to: value)
  }
}

/// An element of a list in raw memory.
protocol Linked {
  var next: UnsafeMutablePointer<Self>? { get set }
}

extension Linked {
  /// The first element that is wanted. One found far down moves to the head, so that those in use stay near it.
  @inline(__always)
  static func find(in head: inout UnsafeMutablePointer<Self>?, where isWanted: (UnsafeMutablePointer<Self>) -> Bool)
    -> UnsafeMutablePointer<Self>?
  {
    guard var previous = head, !isWanted(previous) else { return head }
    var distance = 0
    while let element = previous.pointee.next {
      distance &+= 1
      if isWanted(element) {
        if distance > 3 { (previous.pointee.next, element.pointee.next, head) = (element.pointee.next, head, element) }
        return element
      }
      previous = element
    }
    return nil
  }
}

/// A keyed container that is made once and handed out for ever.
struct KeptContainer {
  private let box: UnsafeRawPointer

  init<Container>(_ container: Container) { box = UnsafeRawPointer(Unmanaged.passRetained(Box(container)).toOpaque()) }

  /// The container, whose type the caller must know.
  @inline(__always)
  func get<Container>() -> Container {
    Unmanaged<Box<Container>>.fromOpaque(box)._withUnsafeGuaranteedRef { $0.copy() }
  }

  private final class Box<Container> {
    private let container: Container

    init(_ container: Container) { self.container = container }

    /// Out of line, the container's type comes from the box. Inlined, the runtime would look it up each time.
    @inline(never)
    func copy() -> Container { container }
  }
}

/// Tells apart the things that pooled coders remember, where an address could be used again. Never zero.
func nextSerial() -> Int { lastSerial.add(1, ordering: .relaxed).newValue }

private let lastSerial: Atomic<Int> = Atomic(0)
