import Synchronization

/// Bounds the memory that a job's snapshot keeps alive, to a sixth of the index. Writers pay for each of its pages that
/// they replace, and the job earns their credit as it works through those pages.
final class SnapshotPacer: Sendable {
  let throttle: Throttle = Throttle()
  /// The serial of the version that the job holds.
  private let serial: Atomic<UInt64> = Atomic(0)

  /// Half the credit comes at once. A small index is not worth a wait.
  func begin(holding version: Version) {
    serial.store(version.serial, ordering: .relaxed)
    throttle.engage(creditBytes: max(1 << 20, version.whole.pageBytes / 12))
  }

  func advance(pageBytes: Int) { throttle.advance(creditBytes: pageBytes / 12) }

  func end() { throttle.release() }

  /// What a commit owes for the pages that it has retired. Call with the write lock held.
  @inline(__always)
  func cost(of retired: UnsafeBufferPointer<RetiredPage>) -> Int {
    guard throttle.isEngaged else { return 0 }
    let serial = serial.load(ordering: .relaxed)
    return retired.reduce(0) { $1.birth <= serial ? $0 &+ Page.bytes(inClass: $1.sizeClass) : $0 }
  }
}
