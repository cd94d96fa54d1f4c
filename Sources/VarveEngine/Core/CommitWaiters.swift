/// Wakes those who follow a store's history, after a commit that may have added to it, and at the close.
final class CommitWaiters: Sendable {
  // Every store makes this list. Holding a continuation directly, or in a dictionary, would have the runtime build
  // those generic types in each process's first open and close, whether or not anyone follows.
  private let alarms: Locked<[Alarm]> = Locked([])

  private final class Alarm: Sendable {
    let ring: @Sendable () -> Void

    init(ring: @escaping @Sendable () -> Void) { self.ring = ring }
  }

  /// Rings its alarm at every wake for as long as it is kept.
  final class Registration: Sendable {
    private let waiters: CommitWaiters
    private let alarm: Alarm

    init(_ continuation: AsyncStream<Void>.Continuation, among waiters: CommitWaiters) {
      let alarm = Alarm { continuation.yield() }
      self.waiters = waiters
      self.alarm = alarm
      waiters.alarms.withLock { $0.append(alarm) }
    }

    deinit {
      let alarm = alarm
      waiters.alarms.withLock { $0.removeAll { $0 === alarm } }
    }
  }

  /// Waking a task can run its executor, so hold no lock.
  func wake() {
    for alarm in alarms.withLock({ $0 }) { alarm.ring() }
  }
}
