import Synchronization

/// Keeps one generation's checkpoint file. A checkpoint appends its new runs and a manifest, and never overwrites a run
/// that another process may be reading. When the runs that were merged away would be most of the file, the live ones
/// move to a new file that is renamed over it.
// Unchecked: the variables belong to the holder of the job lock.
final class CheckpointWriter: @unchecked Sendable {
  let log: LogSource
  private let place: StorePlace
  private let mapsFile: Bool
  /// Relaxed: other threads use it only to judge whether a checkpoint is due, and the job looks again under its lock.
  private let coveredEnd: Atomic<Int>
  /// The published file, if it can be added to.
  private var published: SegmentFile?

  init(for log: LogSource, in place: StorePlace, resuming checkpoint: Checkpoint?, mapsFile: Bool) {
    self.log = log
    self.place = place
    self.mapsFile = mapsFile
    coveredEnd = Atomic(checkpoint?.position.end ?? log.header.logStart)
    published = checkpoint?.isWritable == true ? checkpoint?.segments : nil
  }

  /// How far into the log the published checkpoint reaches. Any thread may ask.
  var end: Int { coveredEnd.load(ordering: .relaxed) }

  /// The size of whatever file has the checkpoint's name. Any thread may ask.
  var fileBytes: Int { (try? place.checkpoint.open(.read)?.size()) ?? 0 }

  /// Begins to save the frozen trees of an index. Follow with `publish` or `discard`.
  func draft(_ state: IndexState) throws -> CheckpointDraft {
    let seed = UInt32(truncatingIfNeeded: place.fileSystem.random())
    let runs = state.view.catalog.takeUnretainedValue().stacks.values.flatMap(\.runs)
    let liveBytes = runs.reduce(0) { $0 + $1.run.byteCount }
    // It is taken, so that a file is added to again only once this draft has been published.
    if let old = published.take(), let size = try? old.file.size(), size >= old.end,
      size <= 2 * liveBytes + 4 * log.tuning.checkpointFloorBytes,
      runs.allSatisfy({ !$0.isDamaged && $0.run.file.file.handle === old.file.handle }),
      (try? place.checkpoint.names(old.file)) == true, (try? old.file.tryLock()) == true
    {
      // Processes that share a store add to one checkpoint, so its end is known only under its lock.
      do {
        try old.file.adoptAccess(of: log.file)
        return CheckpointDraft(state, log: log, appendingTo: old, at: try old.file.size(), checksumSeed: seed)
      } catch {
        old.file.handle.unlock()
        throw error
      }
    }
    let staged = try place.checkpoint.stage(isPrivate: true)
    do { try staged.adoptAccess(of: log.file) } catch {
      place.checkpoint.discard(staged)
      throw error
    }
    return CheckpointDraft(state, log: log, into: staged, checksumSeed: seed)
  }

  /// Makes a finished draft the one that an open finds, and returns its runs.
  func publish(_ draft: CheckpointDraft, syncedEnd: Int) throws -> RunStacks {
    defer { discard(draft) }
    let (header, segments) = try draft.writeManifest(syncedEnd: syncedEnd, mapsFile: mapsFile)
    let stacks = try draft.stacks(in: segments)
    try header.write(to: draft.file)
    if draft.isNewFile { try place.checkpoint.publish(draft.file, replacing: true) }
    published = segments
    coveredEnd.store(draft.position.end, ordering: .relaxed)
    return stacks
  }

  func discard(_ draft: CheckpointDraft) {
    if draft.isNewFile { place.checkpoint.discard(draft.file) } else { draft.file.handle.unlock() }
  }

  /// Moves the runs of an index into memory and removes the file, to give its room back to a full disk. That room is
  /// free once the returned runs have replaced the others, and no snapshot has those.
  func surrender(_ state: IndexState) throws -> RunStacks {
    let draft = CheckpointDraft(state, log: log, into: try .inMemory(named: log.file.path), checksumSeed: 0)
    while try draft.step() {}
    let segments = try draft.writeManifest(syncedEnd: log.header.logStart, mapsFile: true).segments
    let stacks = try draft.stacks(in: segments)
    try place.checkpoint.remove()
    published = nil
    coveredEnd.store(log.header.logStart, ordering: .relaxed)
    return stacks
  }
}
