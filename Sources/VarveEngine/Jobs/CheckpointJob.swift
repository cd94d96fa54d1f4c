/// Moves the trees of recent changes out of memory: sets them aside, writes them to the checkpoint as runs, and lets
/// the runs take their place. It waits for no sync, so it keeps up with a writer that the disk cannot.
///
/// If it fails the trees stay frozen, so it is this job that must be started again.
final class CheckpointJob: Job {
  private let engine: Engine
  private let pacer: Pacer
  /// Its own trees are empty, so it keeps no page alive that later commits replace.
  private let snapshot: RetainedSnapshot
  private var draft: CheckpointDraft?

  init(_ engine: Engine, pacer: Pacer) throws {
    self.engine = engine
    self.pacer = pacer
    snapshot = try engine.setTreesAside()
  }

  /// Whether a shared store has moved on to another generation, whose trees are not this job's.
  var isOvertaken: Bool { engine.sharing != nil && !engine.isCurrent(snapshot.generation) }

  func step() throws -> Bool {
    let generation = snapshot.generation
    if isOvertaken {
      cancel()
      return false
    }
    guard let draft else {
      draft = try generation.checkpoints.draft(snapshot.version.indexState)
      pacer.limitPages(creditBytes: JobPolicy(engine.settings).pageAllowanceBytes)
      return true
    }
    if try draft.step() {
      pacer.noteProgress()
      return true
    }
    // In a turn, so that it cannot bring back the keys of a file that another process has compacted away.
    let saved = try engine.inTurn(for: .upkeep) {
      guard engine.isCurrent(generation) else { throw engine.overtakenError }
      return try generation.checkpoints.publish(draft, syncedEnd: generation.syncer.durableEnd)
    }
    self.draft = nil
    try engine.replaceLayers(of: snapshot, with: saved)
    pacer.freePages()
    return false
  }

  /// Ends the job another way: the runs go to memory, and the checkpoint's file is removed.
  func surrender() throws {
    try engine.replaceLayers(of: snapshot, with: snapshot.generation.checkpoints.surrender(snapshot.version.indexState))
  }

  func cancel() {
    if let draft = draft.take() { snapshot.generation.checkpoints.discard(draft) }
    pacer.freePages()
  }
}
