import VarveEngine

/// Ships in rounds on one thread, and lets others wait for a round or ask how it goes. Nothing here is on a save's path.
// Unchecked: the thread in `run` owns the shipper and the pruner, and `lock` guards the other variables.
package final class Replicator: @unchecked Sendable {
  /// What other threads can see.
  struct Progress {
    var shippedCommit: UInt64?
    /// When the last round that succeeded began. Every commit before that is in the replica.
    var caughtUpAt: ContinuousClock.Instant = .now
    var shippingError: VarveError?
    var pruningError: VarveError?
    /// Set once it has ended. Success says that it shipped everything first.
    var outcome: Result<Void, VarveError>?
  }

  private static var longestBackoff: Duration { .seconds(10) }

  private let shipper: Shipper
  private var pruner: Pruner
  private let store: KeyValueStore?
  private let interval: Duration
  private let cancellation: Cancellation
  private let lock: Lock = Lock()
  private let changed: Condition = Condition()
  private var state: Progress = Progress()
  private var waiters: [@Sendable (VarveError?) -> Void] = []
  private var isFinishing: Bool = false
  private var threadID: UInt = 0

  /// With a `store`, it ends once that is closed and shipped.
  init(
    _ log: ReplicaLog, path: String, in fileSystem: any FileSystem, store: KeyValueStore?, interval: Duration,
    retentionMicroseconds: Int64, cancellation: Cancellation
  ) throws {
    shipper = try Shipper(
      log, path: path, in: fileSystem, writer: store, retentionMicroseconds: retentionMicroseconds,
      cancellation: cancellation)
    pruner = Pruner(log, retentionMicroseconds: retentionMicroseconds)
    (self.store, self.interval, self.cancellation) = (store, interval, cancellation)
  }

  var progress: Progress { lock.withLock { state } }
  package var shippedCommit: UInt64? { progress.shippedCommit }

  // MARK: On the shipping thread

  /// Ships until it is finished, stopped or fenced off. `goesOn` hears of each new failure, and says whether to try again.
  /// A failure to delete old objects ends nothing, and goes to `warn`.
  package func run(after goesOn: (VarveError) -> Bool, warn: (VarveError) -> Void) throws {
    lock.withLock { threadID = currentThreadID() }
    let outcome = runRounds(after: goesOn, warn: warn)
    shipper.leave()
    let unserved = lock.withLock {
      state.outcome = outcome
      changed.broadcast()
      return exchange(&waiters, with: [])
    }
    for waiter in unserved { waiter(outcome.failure) }
    try outcome.get()
  }

  /// One round, with all the deleting that is due, for a caller that has no use for `run`.
  package func shipOnce() throws {
    try ship()
    try prune(isThorough: true)
  }

  private func runRounds(after goesOn: (VarveError) -> Bool, warn: (VarveError) -> Void) -> Result<Void, VarveError> {
    var pause = interval
    while true {
      let (served, isLast) = lock.withLock { (exchange(&waiters, with: []), isFinishing) }
      let (began, isClosed, before) = (ContinuousClock.now, store?.isClosed ?? false, progress)
      let failure = Self.failure { try ship() }
      for waiter in served { waiter(failure) }
      if cancellation.isCancelled { return .failure(Cancellation.error) }
      if let failure {
        if isLast { return .failure(failure) }
        let isWanted = failure.description == before.shippingError?.description || goesOn(failure)
        // After a close, only an outage is worth waiting out.
        if !isWanted || failure.kind == .fenced || (isClosed && failure.kind != .io) { return .failure(failure) }
        pause = max(interval, min(pause * 2, Self.longestBackoff))
      } else {
        if let error = Self.failure({ try prune(isThorough: isLast) }), !cancellation.isCancelled { warn(error) }
        if isLast || isClosed { return .success(()) }
        pause = interval
      }
      rest(until: failure == nil ? began + pause : .now + pause, wasClosed: isClosed)
    }
  }

  private func ship() throws {
    let began = ContinuousClock.now
    let failure = Self.failure { try shipper.ship() }
    lock.withLock {
      state.shippedCommit = shipper.tip?.last.commit
      if failure == nil { state.caughtUpAt = began }
      if !cancellation.isCancelled { state.shippingError = failure }
    }
    if let failure { throw failure }
  }

  private func prune(isThorough: Bool) throws {
    guard let tip = shipper.tip else { return }
    do {
      repeat {
        if try pruner.step(after: tip) { lock.withLock { state.pruningError = nil } }
      } while isThorough && pruner.hasWork
    } catch {
      if !cancellation.isCancelled { lock.withLock { state.pruningError = Self.varveError(error) } }
      throw error
    }
  }

  private func rest(until deadline: ContinuousClock.Instant, wasClosed: Bool) {
    // Nothing tells of a store's close, so a long rest looks for that now and then.
    while case let left = ContinuousClock.now.duration(to: deadline), left > .zero,
      store?.isClosed ?? false == wasClosed
    {
      let isCalled = lock.withLock {
        if !waiters.isEmpty || isFinishing { return true }
        _ = changed.wait(lock, seconds: 0, milliseconds: Int(min(left / .milliseconds(1) + 1, 500)))
        return false
      }
      if isCalled { return }
    }
  }

  private static func failure(_ body: () throws -> Void) -> VarveError? {
    do { try body() } catch { return varveError(error) }
    return nil
  }

  private static func varveError(_ error: any Error) -> VarveError {
    error as? VarveError ?? VarveError(.io, "\(error)")
  }

  // MARK: On other threads

  /// Calls `done` after the next round that begins, with its failure.
  package func afterNextRound(_ done: @escaping @Sendable (VarveError?) -> Void) {
    let outcome = lock.withLock {
      if state.outcome == nil { waiters.append(done) }
      changed.broadcast()
      return state.outcome
    }
    if let outcome { done(outcome.failure) }
  }

  /// Has `run` end after one more round.
  package func finish() {
    lock.withLock {
      isFinishing = true
      changed.broadcast()
    }
  }

  /// Breaks off what `run` is doing, and waits for it to end, unless that is this thread.
  func stop() {
    cancellation.cancel()
    finish()
    lock.withLock {
      while state.outcome == nil, threadID != currentThreadID() { changed.wait(lock) }
    }
  }
}

extension Result {
  fileprivate var failure: Failure? { if case .failure(let error) = self { error } else { nil } }
}
