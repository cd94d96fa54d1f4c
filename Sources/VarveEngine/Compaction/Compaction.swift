// One compaction, as steps: rewrite a snapshot into a staged file, checkpoint that, copy the commits made meanwhile,
// and then, holding the write lock, copy the last few and rename.
//
// Until the rename the old file is the store and is not touched. The new file is synced before the rename and holds
// every commit, so whichever of the two a power cut leaves has all that were acknowledged as durable. The new
// generation syncs the directory before it acknowledges one of its own.

final class Compaction: Job {
  private enum Phase {
    case rewriting(Rewrite)
    case checkpointing, catchingUp, switching, switched
  }

  private(set) var fraction: Double = 0

  private let engine: Engine
  private let throttle: Throttle
  /// Held to the end, so that it is this job, not a writer, that pays for unmapping and freeing the old file.
  private let old: Generation
  private let new: Generation
  private let allowanceBytes: Int
  private var phase: Phase
  /// How far the old log has been copied.
  private var copied: LogPosition
  private var checkpoint: CheckpointWriter.Draft?
  private var checkpointFailure: (any Error)?

  init(_ engine: Engine, of snapshot: RetainedSnapshot, throttle: Throttle) throws {
    self.engine = engine
    self.throttle = throttle
    old = snapshot.generation
    copied = snapshot.version.position
    allowanceBytes = MaintenancePolicy(engine.options).allowanceBytes(for: snapshot.version)
    let file = try engine.place.stage(isPrivate: true)
    do {
      try file.adoptAccess(of: old.file)
      let rewrite = try Rewrite(of: snapshot, into: file, in: engine.place, options: engine.options)
      new = rewrite.output
      phase = .rewriting(rewrite)
    } catch {
      engine.place.discard(file)
      throw error
    }
    throttle.engage(creditBytes: allowanceBytes / 2)
  }

  var hasSwitched: Bool {
    if case .switched = phase { true } else { false }
  }

  func step() throws -> Bool {
    switch phase {
    case .rewriting(let rewrite):
      let before = rewrite.fraction
      if try !rewrite.step() { phase = .checkpointing }
      fraction = 0.9 * rewrite.fraction
      throttle.advance(creditBytes: Int((rewrite.fraction - before) * Double(allowanceBytes / 2)))
    case .checkpointing:
      stageCheckpoint()
      phase = .catchingUp
      throttle.advance(creditBytes: 0)
    case .catchingUp:
      try catchUp()
    case .switching:
      try switchOver()
    case .switched:
      try finish()
      return false
    }
    return true
  }

  func cancel() {
    if let checkpoint { new.checkpoints.discard(checkpoint) }
    if !hasSwitched { engine.place.discard(new.file) }
  }

  /// Written ahead of the switch, so that a kill soon after it does not cost a full replay.
  private func stageCheckpoint() {
    guard MaintenancePolicy(engine.options).deservesCheckpoint(logEnd: new.builder.log.committed.end) else { return }
    do { checkpoint = try new.checkpoints.draft(Version(capturing: new)) } catch { checkpointFailure = error }
  }

  /// Writers earn a third of what is copied, so the gap shrinks however fast they are.
  private func catchUp() throws {
    let (start, frameBytes) = (copied.end, engine.options.tuning.frameBytes)
    let target = try engine.versions.publishedEnd
    try copyCommits(upTo: target, stoppingAfter: start + frameBytes)
    throttle.advance(creditBytes: (copied.end - start) / 3)
    fraction += (0.99 - fraction) * Double(copied.end - start) / Double(max(1, target - start))
    guard copied.end == target else { return }
    try new.syncUnshared()
    if try engine.versions.publishedEnd - copied.end <= frameBytes { phase = .switching }
  }

  private func switchOver() throws {
    engine.writeLock.lock()
    defer { engine.writeLock.unlock() }
    if let ticket = old.syncer.outstandingTicket { try old.syncer.wait(for: ticket, publishingTo: engine.versions) }
    try old.syncer.checkHealth()
    let end = old.builder.log.committed.end
    // A long commit may have held the lock meanwhile. It is copied with the lock released.
    guard end - copied.end <= 4 * engine.options.tuning.frameBytes else {
      phase = .catchingUp
      return
    }
    try copyCommits(upTo: end, stoppingAfter: end)
    try new.file.adoptAccess(of: old.file)
    try new.syncAndSeal()
    guard try engine.place.names(old.file) else {
      throw VarveError(.io, "Cannot compact \(engine.place.path): the file was moved or removed while it was open.")
    }
    try engine.place.publish(new.file, replacing: true)
    phase = .switched
    new.builder.log.stopBuffering()
    engine.install(new)
    throttle.release()
  }

  private func finish() throws {
    try new.syncer.syncCommits(publishingTo: engine.versions)
    if let draft = checkpoint.take() {
      try new.checkpoints.publish(draft)
    } else {
      // The old one is of no use now, and holds deleted keys.
      try engine.place.checkpoint.remove()
    }
    if let checkpointFailure { throw checkpointFailure }
  }

  /// Frames are copied as they are. Only rewrites use dictionaries, so no record here names one.
  private func copyCommits(upTo end: Int, stoppingAfter stop: Int) throws {
    let reader = FrameReader(old.file, salt: old.header.salt, limit: end)
    let builder = new.builder
    while copied.end < min(end, stop) {
      let frame = try reader.requireFrame(after: copied)
      builder.begin(commit: frame.header.commit, microseconds: frame.header.microseconds)
      try builder.append(encoded: frame.payload)
      try builder.writeFrame(isLast: frame.header.isLast)
      copied = frame.position
    }
    builder.index.editor.releaseRetired()
  }
}
