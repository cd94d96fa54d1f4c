import Synchronization

/// Chooses a store's next job and takes its steps, one job at a time. It owns the job lock.
// Unchecked: `lock` guards the variables.
final class JobRunner: @unchecked Sendable {
  let policy: JobPolicy

  private let engine: Engine
  private let pacer: Pacer
  private let history: JobHistory
  private let lock: OwnedLock = OwnedLock()
  private var job: (any Job)?
  /// One that failed, and whose trees are still frozen.
  private var unfinishedCheckpoint: CheckpointJob?
  private var hasMadeRoomBefore: Bool = false
  private var hasCompactionFailed: Bool = false
  /// A job is not started before the log reaches these, after a failure or for want of new garbage.
  /// Relaxed: they are stored under the lock, and whoever acts on a reading looks again under it.
  private let nextCompactionEnd: Atomic<Int> = Atomic(0)
  private let nextMergeEnd: Atomic<Int> = Atomic(0)
  private let nextCheckpointEnd: Atomic<Int> = Atomic(0)

  init(_ engine: Engine, pacer: Pacer, history: JobHistory) {
    self.engine = engine
    self.pacer = pacer
    self.history = history
    policy = JobPolicy(engine.settings)
  }

  func withLock<R>(_ body: () throws -> R) rethrows -> R {
    assert(!engine.writeLock.isHeldByThisThread, "the job lock comes before the write lock")
    return try lock.withLock(body)
  }

  /// Returns false if the lock was taken.
  func withLockIfFree(_ body: () -> Void) -> Bool {
    guard lock.tryLock() else { return false }
    defer { lock.unlock() }
    body()
    return true
  }

  /// For when another process has replaced the log, whose old offsets then mean nothing.
  func forgetPostponements() {
    nextCompactionEnd.store(0, ordering: .relaxed)
    nextMergeEnd.store(0, ordering: .relaxed)
    nextCheckpointEnd.store(0, ordering: .relaxed)
  }

  // MARK: What is due. Any thread may ask.

  /// Judges by a commit's own figures, without a system call.
  @inline(__always)
  func mayHaveWork(_ store: Footprint) -> Bool {
    hasUrgentWork(store) || hasWorkForPause(store)
  }

  @inline(__always)
  func hasUrgentWork(_ store: Footprint) -> Bool { isCompactionDue(store) || isCheckpointDue(store) }

  var hasWork: Bool {
    guard let snapshot = healthySnapshot else { return false }
    return mayHaveWork(snapshot.footprint) || isCompactionDue(snapshot)
  }

  /// Work that would only slow a burst of writes, and that the burst would soon undo.
  @inline(__always)
  private func hasWorkForPause(_ store: Footprint) -> Bool { isMergeDue(store) || isSyncDue(store) }

  @inline(__always)
  private func isMergeDue(_ store: Footprint) -> Bool {
    policy.wantsMerge(store)
      && store.logEnd >= max(nextMergeEnd.load(ordering: .relaxed), nextCompactionEnd.load(ordering: .relaxed))
  }

  @inline(__always)
  private func isSyncDue(_ store: Footprint) -> Bool {
    policy.wantsSync(store) && store.logEnd >= nextCheckpointEnd.load(ordering: .relaxed)
  }

  @inline(__always)
  func isCompactionDue(_ store: Footprint) -> Bool {
    policy.wantsCompaction(store) && store.logEnd >= nextCompactionEnd.load(ordering: .relaxed)
  }

  private func isCompactionDue(_ snapshot: RetainedSnapshot) -> Bool {
    let store = snapshot.footprint
    if isCompactionDue(store) { return true }
    guard store.logEnd >= nextCompactionEnd.load(ordering: .relaxed),
      let room = snapshot.measureRoom(settings: engine.settings)
    else { return false }
    return policy.wantsEarlyCompaction(store, in: room)
  }

  @inline(__always)
  func isCheckpointDue(_ store: Footprint) -> Bool {
    policy.wantsCheckpoint(store) && store.logEnd >= nextCheckpointEnd.load(ordering: .relaxed)
  }

  /// A merge only saves room, so it takes none that commits need.
  private func isWorthMerging(_ snapshot: RetainedSnapshot) -> Bool {
    policy.wouldMergeMostKeys(of: snapshot.view.index)
      && snapshot.measureRoom(settings: engine.settings)?.isScarce != true
  }

  /// Withdraws the signal of a low disk if it is not. It needs no lock.
  func findsAmpleRoom() -> Bool {
    guard engine.diskSignals.refusedBytes == 0, let (_, room) = measure(), room?.isLow != true else { return false }
    engine.diskSignals.isLow = false
    return true
  }

  private var healthySnapshot: RetainedSnapshot? {
    guard !engine.settings.isReadOnly, let snapshot = try? RetainedSnapshot(of: engine.versions),
      !snapshot.generation.syncer.hasFailed
    else { return nil }
    return snapshot
  }

  // MARK: Steps. Hold the lock.

  /// Takes a step of the job under way, or starts the one that is due. Returns false if there is neither.
  func step(writersHavePaused: Bool) -> Bool {
    lock.assertHeld()
    if job != nil {
      stepJob()
      return true
    }
    dropOvertakenCheckpoint()
    let snapshot = healthySnapshot
    if let snapshot, isCompactionDue(snapshot) {
      startCompaction(of: snapshot)
      return true
    }
    pacer.freeLog()
    defer { if !(job is CheckpointJob) { pacer.freePages() } }
    guard let snapshot, case let store = snapshot.footprint else { return false }
    if writersHavePaused, isMergeDue(store) {
      if isWorthMerging(snapshot) { startCompaction(of: snapshot) } else { postpone(nextMergeEnd) }
    } else if isCheckpointDue(store) {
      startCheckpoint(of: snapshot)
    } else if writersHavePaused, isSyncDue(store) {
      pacer.freePages()
      sync(snapshot.generation)
    } else {
      return false
    }
    return true
  }

  /// Its failure is for the caller of `step(_:)` to throw.
  func startRequestedCompaction(erases: Bool, keyring: Keyring?) throws -> Compaction {
    finishJob()
    let compaction = try Compaction(
      engine, of: engine.retainLatest(), pacer: pacer, isRequested: true, erases: erases, keyring: keyring)
    job = compaction
    return compaction
  }

  /// Takes a step of a requested compaction, unless another thread has ended it. Returns how far it is, or nil once it
  /// is done.
  func step(_ compaction: Compaction) throws -> Double? {
    if job === compaction { stepJob() }
    if let failure = compaction.failure { throw failure }
    return job === compaction ? compaction.fraction : nil
  }

  /// One that has switched files is finished instead.
  func cancel(_ compaction: Compaction) {
    guard job === compaction else { return }
    if compaction.hasSwitched { return finishJob() }
    job.take()?.cancel()
    compaction.failure =
      engine.sharing?.turn.isActive == false ? Turn.suspendedError(at: engine.place.path) : engine.versions.closedError
  }

  /// Compacts at once if the next commit might otherwise find no room, or if earlier runs have left far too much.
  func makeRoom() {
    // After a failed sync the commit will be refused, and so would the switch to a compacted file.
    guard healthySnapshot != nil else { return }
    let isFirstWrite = !exchange(&hasMadeRoomBefore, with: true)
    if job is Compaction { finishJob() }
    surrenderCheckpoint(ifFreeBytesAreBelow: engine.diskSignals.refusedBytes)
    guard let (store, room) = measure() else { return }
    let signals = engine.diskSignals
    let refusedBytes = signals.refusedBytes
    signals.isLow = room?.isLow == true
    // After a failure, only a commit that was refused is worth another try.
    let needsRoom = room.map { policy.wantsCompactionNow(store, in: $0, refusedBytes: refusedBytes) } ?? false
    guard needsRoom && (refusedBytes > 0 || !hasCompactionFailed) || (isFirstWrite && policy.isCompactionOverdue(store))
    else { return }
    finishJob()
    if room?.fitsCopy == false { giveBackSpareBytes(wanted: room.map { $0.copyBytes - $0.freeBytes } ?? 0) }
    guard let snapshot = try? engine.retainLatest(), snapshot.measureRoom(settings: engine.settings)?.fitsCopy != false
    else { return }
    signals.refusedBytes = 0
    startCompaction(of: consume snapshot)
    finishJob()
  }

  /// Ends all work, in a time that does not grow with the log: only a short compaction is seen through. Then brings
  /// the checkpoint up to date, which writes the keys that have changed.
  func finishForClosing(mayWrite: Bool, mergingImport: Bool) {
    defer {
      pacer.freeLog()
      pacer.freePages()
      // A store that is only suspended still has those trees frozen.
      if engine.sharing?.turn.isActive != false { unfinishedCheckpoint = nil }
    }
    let limit = mayWrite ? engine.settings.tuning.closingCompactionBytes : -1
    let merges =
      mayWrite && mergingImport
      && healthySnapshot.map { snapshot in
        isMergeDue(snapshot.footprint) && isWorthMerging(snapshot)
          && policy.wantsClosingMerge(snapshot.footprint, openedEnd: snapshot.generation.openedEnd)
      } == true
    if let compaction = job as? Compaction {
      if compaction.remainingBytes > limit, !merges { cancel(compaction) }
    } else if !mayWrite || merges {
      unfinishedCheckpoint = job as? CheckpointJob ?? unfinishedCheckpoint
      job.take()?.cancel()
    }
    finishJob()
    guard mayWrite else { return }
    if let snapshot = healthySnapshot, case let store = snapshot.footprint,
      (store.size.liveBytes <= limit && isCompactionDue(store)) || (merges && isMergeDue(store))
    {
      startCompaction(of: snapshot)
    }
    finishJob()
    // The first may be one that was left unfinished, and ends earlier in the log.
    for _ in 0..<(unfinishedCheckpoint == nil ? 1 : 2) {
      if let snapshot = healthySnapshot,
        policy.deservesCheckpoint(snapshot.footprint) || snapshot.view.index.hasDamagedRuns
      {
        startCheckpoint(of: snapshot)
      }
      finishJob()
    }
  }

  private func measure() -> (Footprint, DiskRoom?)? {
    guard healthySnapshot != nil, let snapshot = try? engine.retainLatest() else { return nil }
    return (snapshot.footprint, snapshot.measureRoom(settings: engine.settings))
  }

  /// Frees the zeros ahead of the writer, and the checkpoint too if that makes up what is wanted.
  private func giveBackSpareBytes(wanted: Int) {
    guard let snapshot = healthySnapshot, let size = try? snapshot.generation.file.size() else { return }
    let stillWanted = wanted - (size - snapshot.version.position.end)
    try? engine.trimTail()
    let fileBytes = snapshot.generation.checkpoints.fileBytes
    _ = consume snapshot
    if stillWanted > 0, fileBytes + FileHeader.blockBytes >= stillWanted {
      surrenderCheckpoint(ifFreeBytesAreBelow: .max)
    }
  }

  /// The log can always stand in for the checkpoint, so its room is the way out of a disk that something else has filled.
  private func surrenderCheckpoint(ifFreeBytesAreBelow wanted: Int) {
    guard let checkpoints = healthySnapshot?.generation.checkpoints, checkpoints.fileBytes > 0,
      let freeBytes = checkpoints.log.file.handle.freeBytes(), freeBytes - FileHeader.blockBytes < wanted
    else { return }
    finishJob()
    dropOvertakenCheckpoint()
    do {
      // A run must have every change up to the commit that it names, so the trees are set aside as for any checkpoint.
      unfinishedCheckpoint = try unfinishedCheckpoint ?? CheckpointJob(engine, pacer: pacer)
      try unfinishedCheckpoint?.surrender()
      unfinishedCheckpoint = nil
      try engine.reclaimVersions()
    } catch {
      report(error)
    }
  }

  /// It can never be finished, and it keeps the room of a file that has been replaced.
  private func dropOvertakenCheckpoint() {
    if unfinishedCheckpoint?.isOvertaken == true { unfinishedCheckpoint = nil }
  }

  private func sync(_ generation: Generation) {
    do {
      try engine.inTurn(for: .upkeep) {
        try generation.syncer.syncCommits()
        try engine.seal()
      }
    } catch {
      postpone(nextCheckpointEnd)
      report(error)
    }
  }

  private func startCompaction(of snapshot: RetainedSnapshot) {
    assert(job == nil)
    do { job = try Compaction(engine, of: snapshot, pacer: pacer, isRequested: false) } catch {
      noteFailedCompaction()
      report(error)
    }
  }

  private func startCheckpoint(of snapshot: RetainedSnapshot) {
    assert(job == nil)
    guard policy.hasRoomForCheckpoint(of: snapshot.version.size, in: snapshot.measureRoom(settings: engine.settings))
    else { return postpone(nextCheckpointEnd) }
    do { job = try unfinishedCheckpoint.take() ?? CheckpointJob(engine, pacer: pacer) } catch {
      postpone(nextCheckpointEnd)
      report(error)
    }
  }

  private func finishJob() {
    while job != nil { stepJob() }
  }

  private func stepJob() {
    lock.assertHeld()
    guard let running = job else { return }
    var failure: (any Error)?
    do { if try running.step() { return } } catch {
      running.cancel()
      failure = error
    }
    job = nil
    if let compaction = running as? Compaction {
      conclude(compaction, failure: failure)
    } else if let failure {
      unfinishedCheckpoint = running as? CheckpointJob
      postpone(nextCheckpointEnd)
      report(failure)
    }
  }

  private func conclude(_ compaction: Compaction, failure: (any Error)?) {
    let isDone = failure == nil || compaction.hasSwitched
    if isDone {
      hasCompactionFailed = false
      nextCompactionEnd.store(compaction.baseEnd + 1, ordering: .relaxed)
      // Keys that stayed in the log gained nothing by the base, and would not the next time either.
      nextMergeEnd.store(compaction.hasMerged ? 0 : 2 * compaction.baseEnd, ordering: .relaxed)
      nextCheckpointEnd.store(0, ordering: .relaxed)
      if compaction.hasSwitched { unfinishedCheckpoint = nil }
      history.noteCompaction()
    }
    guard let failure else { return }
    // Once the files are switched, all that can fail is removing the checkpoint, or a sync, which puts commits in doubt.
    if compaction.isRequested, !isDone || VarveError(failure).kind == .outcomeUnknown {
      compaction.failure = failure
    } else {
      if isDone { postpone(nextCheckpointEnd) } else { noteFailedCompaction() }
      report(failure)
    }
  }

  /// In a shared store it is no failure that another process is doing the work, or has done it.
  private func report(_ error: any Error) {
    if engine.sharing == nil || ![.locked, .suspended].contains(VarveError(error).kind) { history.note(error) }
  }

  private func noteFailedCompaction() {
    hasCompactionFailed = true
    postpone(nextCompactionEnd)
    pacer.freeLog()
  }

  /// The wait grows with the log, so that a lasting fault costs a constant share of the writing.
  private func postpone(_ nextEnd: borrowing Atomic<Int>) {
    let end = (try? engine.versions.publishedEnd) ?? 0
    nextEnd.store(end + max(end / 4, engine.settings.tuning.compactionSlackBytes, 1), ordering: .relaxed)
  }
}
