import Synchronization

/// Holds writers to the pace of a job. They spend credit by the byte, and it earns credit as it advances.
// Unchecked: `lock` guards the variables.
final class Throttle: @unchecked Sendable {
  /// A job that takes no step for this long holds nobody until it takes one.
  private static var patienceSeconds: Int { 1 }

  private let engaged: Atomic<Bool> = Atomic(false)
  private let credit: Atomic<Int> = Atomic(0)
  private let lock: Lock = Lock()
  private let advanced: Condition = Condition()
  private var isStalled: Bool = false

  var isEngaged: Bool { engaged.load(ordering: .relaxed) }

  /// Does nothing if it is engaged already.
  func engage(creditBytes: Int) {
    lock.withLock {
      if isEngaged { return }
      credit.store(creditBytes, ordering: .relaxed)
      isStalled = false
      engaged.store(true, ordering: .relaxed)
    }
  }

  func advance(creditBytes: Int) {
    lock.withLock {
      credit.wrappingAdd(creditBytes, ordering: .relaxed)
      isStalled = false
      advanced.broadcast()
    }
  }

  func release() {
    lock.withLock {
      engaged.store(false, ordering: .relaxed)
      advanced.broadcast()
    }
  }

  /// Returns once the bytes are paid for. Hold no other lock.
  func spend(_ byteCount: Int) {
    guard credit.wrappingSubtract(byteCount, ordering: .relaxed).newValue < 0 else { return }
    lock.withLock {
      while isEngaged, !isStalled, credit.load(ordering: .relaxed) < 0 {
        if !advanced.wait(lock, seconds: Self.patienceSeconds) { isStalled = true }
      }
    }
  }
}
