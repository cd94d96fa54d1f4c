import Synchronization

/// Bounds the memory that a checkpoint's snapshot keeps alive. Writers pay for each of its pages that they replace, and
/// the checkpoint earns their credit as it saves pages.
final class CheckpointPacer: Sendable {
  let throttle: Throttle = Throttle()
  /// The serial of the version being saved.
  private let serial: Atomic<UInt64> = Atomic(0)

  /// A sixth of the index at once and a sixth as it is saved. A small index is not worth a wait.
  func begin(saving version: Version) {
    serial.store(version.serial, ordering: .relaxed)
    throttle.engage(creditBytes: max(1 << 20, version.whole.pageBytes / 6))
  }

  func advance(savedBytes: Int) { throttle.advance(creditBytes: savedBytes / 6) }

  func end() { throttle.release() }

  /// What a commit owes for the pages that it has retired. Call with the write lock held.
  @inline(__always)
  func cost(of retired: UnsafeBufferPointer<RetiredPage>) -> Int {
    guard throttle.isEngaged else { return 0 }
    let serial = serial.load(ordering: .relaxed)
    return retired.reduce(0) { $1.birth <= serial ? $0 &+ Page.bytes(inClass: $1.sizeClass) : $0 }
  }
}
