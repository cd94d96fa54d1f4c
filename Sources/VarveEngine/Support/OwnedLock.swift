import Synchronization

/// A lock that knows its holder, so that a nested call can throw where it would deadlock.
final class OwnedLock: Sendable {
  private let mutex: Lock = Lock()
  private let owner: Atomic<UInt> = Atomic(0)

  var isHeldByThisThread: Bool { owner.load(ordering: .relaxed) == currentThreadID() }

  func lock() {
    mutex.lock()
    owner.store(currentThreadID(), ordering: .relaxed)
  }

  func tryLock() -> Bool {
    guard mutex.tryLock() else { return false }
    owner.store(currentThreadID(), ordering: .relaxed)
    return true
  }

  func unlock() {
    owner.store(0, ordering: .relaxed)
    mutex.unlock()
  }

  func withLock<R>(_ body: () throws -> R) rethrows -> R {
    lock()
    defer { unlock() }
    return try body()
  }
}
