import Synchronization

/// Decides who takes the steps of background work, and when: a thread that lives only while there is work, the writer
/// itself, a caller of `compact()`, or a simulation. `JobRunner` knows what the next step is.
///
/// The job lock is held for steps alone. A progress closure or an error handler runs between them, under no lock.
final class Scheduler: Sendable {
  /// Writers have paused when the log has grown by less than this many bytes in this many milliseconds.
  private static var pause: (bytes: Int, milliseconds: Int) { (256 << 10, 50) }

  let history: JobHistory

  private let engine: Engine
  private let mode: Tuning.Maintenance
  private let pacer: Pacer
  private let runner: JobRunner
  private let thread: BackgroundThread = BackgroundThread()
  private let isClosing: Atomic<Bool> = Atomic(false)
  /// The thread that is in `compact()`, or 0. That thread takes the steps, so the background leaves them to it.
  private let compactingThread: Atomic<UInt> = Atomic(0)

  init(_ engine: Engine, onError: (@Sendable (VarveError) -> Void)?) {
    self.engine = engine
    mode = engine.settings.tuning.maintenance
    history = JobHistory(onError: onError)
    pacer = Pacer()
    runner = JobRunner(engine, pacer: pacer, history: history)
  }

  // MARK: For writers

  /// Reclaims space first, if the commit might otherwise find none.
  @inline(__always)
  func prepareForWrite() {
    if engine.sharing?.hasReopened.exchange(false, ordering: .relaxed) == true { runner.forgetPostponements() }
    if engine.diskSignals.isLow { makeRoom() }
  }

  /// Starts the work that a commit has made due, and slows its writer to the pace of that work. Hold no lock.
  @inline(__always)
  func pace(after receipt: CommitReceipt) {
    if receipt.logBytes == 0 || mode == .manual { return }
    if let footprint = receipt.footprint, runner.mayHaveWork(footprint) || receipt.foundDiskScarce {
      startWork(for: footprint)
    }
    if pacer.isLimitingPages || pacer.isLimitingLog, !isCompactingOnThisThread { pacer.pay(for: receipt) }
  }

  @inline(never)
  private func makeRoom() {
    guard !engine.isInForkedChild, !engine.writeLock.isHeldByThisThread, !isCompactingOnThisThread else { return }
    // Only a shortage is worth waiting for a compaction. One that is still starting shows only by holding the lock.
    func reclaim() {
      if !isStopped, !(engine.diskSignals.isCompacting && runner.findsAmpleRoom()) { runner.makeRoom() }
    }
    if !runner.withLockIfFree(reclaim), !runner.findsAmpleRoom() { runner.withLock(reclaim) }
    history.tellErrors()
  }

  @inline(never)
  private func startWork(for footprint: Footprint) {
    // Writers are limited from the moment that a compaction is due, since another job may have to finish first.
    if runner.isCompactionDue(footprint), !pacer.isLimitingLog {
      pacer.limitLog(creditBytes: runner.policy.allowanceBytes(for: footprint.size) / 2)
    }
    if runner.isCheckpointDue(footprint), !pacer.isLimitingLog, !pacer.isLimitingPages {
      pacer.limitPages(creditBytes: runner.policy.pageAllowanceBytes)
    }
    if mode == .thread, runner.hasUrgentWork(footprint) { thread.endNap() }
    if runner.mayHaveWork(footprint) || hasWork { wake() }
  }

  // MARK: For callers

  /// Returns false if there was nothing to do.
  func step() -> Bool {
    defer { history.tellErrors() }
    return !engine.writeLock.isHeldByThisThread && takeStep(writersHavePaused: true)
  }

  /// Compacts on the caller's thread, after whatever job is under way. With a keyring, the store changes over to that.
  func compact(erases: Bool = false, keyring: Keyring? = nil, progress: ((Double) throws -> Void)?) throws {
    try engine.refuseInForkedChild()
    try engine.refuseInsideWrite("compact the store")
    try refuseInsideCompaction("start another")
    defer {
      _ = compactingThread.compareExchange(expected: currentThreadID(), desired: 0, ordering: .sequentiallyConsistent)
      history.tellErrors()
      // Commits made meanwhile may have left enough dead bytes for another.
      if mode != .manual, hasWork { wake() }
    }
    let compaction = try runner.withLock {
      try engine.inTurn(for: .errand, engine.requireWritable)
      compactingThread.store(currentThreadID(), ordering: .sequentiallyConsistent)
      return try runner.startRequestedCompaction(erases: erases, keyring: keyring)
    }
    do {
      while let fraction = try runner.withLock({ try runner.step(compaction) }) {
        if fraction < 1 { try progress?(fraction) }
      }
    } catch {
      runner.withLock { runner.cancel(compaction) }
      // Another thread may have finished it, and the caller must not believe that the old key still holds.
      guard keyring != nil, runner.withLock({ compaction.hasSwitched }) else { throw error }
      if let failure = runner.withLock({ compaction.failure.map { VarveError($0) } }) { throw failure }
    }
    try? progress?(1)
  }

  func close(mergingImport: Bool) throws {
    try engine.refuseInsideWrite("close the store")
    try refuseInsideCompaction("close the store")
    defer {
      // A forked child has the handle of a thread that it lacks, and must not release that.
      if engine.isInForkedChild { _ = Unmanaged.passRetained(thread) } else { history.tellErrors() }
    }
    try engine.close { mayWrite in
      isClosing.store(true, ordering: .sequentiallyConsistent)
      thread.stop()
      runner.withLock { runner.finishForClosing(mayWrite: mayWrite, mergingImport: mergingImport) }
    }
  }

  func suspend() throws {
    try engine.refuseInsideWrite("suspend the store")
    try refuseInsideCompaction("suspend the store")
    defer { history.tellErrors() }
    try engine.suspend { mayWrite in
      runner.withLock { runner.finishForClosing(mayWrite: mayWrite, mergingImport: false) }
    }
  }

  private var isCompactingOnThisThread: Bool {
    // Relaxed: a thread asks only whether it stored its own id, and it always sees its own stores.
    compactingThread.load(ordering: .relaxed) == currentThreadID()
  }

  private func refuseInsideCompaction(_ action: String) throws {
    guard isCompactingOnThisThread else { return }
    throw VarveError(.invalid, "\(engine.place.path) is being compacted on this thread, so it cannot \(action).")
  }

  // MARK: In the background

  private var isStopped: Bool {
    isClosing.load(ordering: .sequentiallyConsistent) || engine.sharing?.turn.isActive == false
  }

  private var leavesStepsToOthers: Bool {
    isStopped || compactingThread.load(ordering: .sequentiallyConsistent) != 0
  }

  /// A limit that a late writer set counts as work, since only a step lifts it.
  private var hasWork: Bool { !leavesStepsToOthers && (pacer.isLimitingLog || pacer.isLimitingPages || runner.hasWork) }

  private func takeStep(writersHavePaused: Bool) -> Bool {
    runner.withLock { !leavesStepsToOthers && runner.step(writersHavePaused: writersHavePaused) }
  }

  /// For the background thread. It does what is urgent, and then waits for the pause that the rest needs.
  private func work() {
    var writersHavePaused = false
    while true {
      while takeStep(writersHavePaused: exchange(&writersHavePaused, with: false)) {
        if history.hasUntoldErrors { thread.runOwnersCode(history.tellErrors) }
      }
      guard hasWork, let end = try? engine.versions.publishedEnd else { return }
      writersHavePaused =
        thread.nap(milliseconds: Self.pause.milliseconds)
        && (try? engine.versions.publishedEnd) ?? end < end + Self.pause.bytes
    }
  }

  private func wake() {
    if mode == .thread {
      wakeThread()
    } else {
      // Whoever holds the job lock looks for more work after letting go.
      while hasWork, runner.withLockIfFree({ while !leavesStepsToOthers, runner.step(writersHavePaused: true) {} }) {}
    }
    history.tellErrors()
  }

  private func wakeThread() {
    if engine.isInForkedChild { return }
    do {
      try thread.wake { [self] in
        work()
      } hasWork: { [self] in
        hasWork
      }
    } catch {
      pacer.freeLog()
      pacer.freePages()
      history.note(error)
    }
  }
}
