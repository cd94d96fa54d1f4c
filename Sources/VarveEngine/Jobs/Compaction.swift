/// One compaction, as steps: rewrite a snapshot into a staged file, copy the commits made meanwhile,
/// and then have the engine copy the last few and switch files. A rewrite that comes out larger is thrown away.
final class Compaction: Job {
  private enum Phase {
    case rewriting(Rewrite)
    case catchingUp, switching, switched
  }

  /// Whether a caller of `compact()` is waiting for it.
  let isRequested: Bool
  /// Why it ended early, for that caller.
  var failure: (any Error)?
  /// It reaches 1 when the files have been switched.
  private(set) var fraction: Double = 0
  /// Once it is done, the store's log holds nothing to reclaim up to here.
  private(set) var baseEnd: Int
  /// Whether the log's keys have gone to the base.
  private(set) var hasMerged: Bool = false

  private let engine: Engine
  private let pacer: Pacer
  /// Held to the end, so that it is this job, not a writer, that pays for unmapping and freeing the old file.
  private let old: Generation
  /// How far the old log has been copied.
  private let reader: CommitReader
  private let size: IndexSize
  private let allowanceBytes: Int
  private let file: StoreFile
  private let erases: Bool
  /// Set if it changes the store's encryption.
  private let keyring: Keyring?
  /// Set once the rewrite is done.
  private var new: StagedLog?
  private var phase: Phase

  init(
    _ engine: Engine, of snapshot: RetainedSnapshot, pacer: Pacer, isRequested: Bool, erases: Bool = false,
    keyring: Keyring? = nil
  ) throws {
    let (position, room) = (snapshot.version.position, snapshot.measureRoom(settings: engine.settings))
    // Compression may yet make it fit, but only a caller who asks may fill the disk to find out.
    if let room, !room.fitsCopy, !isRequested {
      throw VarveError(
        .diskFull,
        "Cannot compact \(engine.place.path): that needs \(room.copyBytes) bytes, and its disk has \(room.freeBytes) "
          + "free. Delete data from the store, or free some space.")
    }
    self.engine = engine
    self.pacer = pacer
    self.isRequested = isRequested
    self.erases = erases
    self.keyring = keyring
    old = snapshot.generation
    size = snapshot.version.size
    baseEnd = position.end
    reader = CommitReader(old.file, salt: old.header.salt, after: position, limit: position.end)
    allowanceBytes = JobPolicy(engine.settings).allowanceBytes(for: size, in: room)
    do { file = try engine.place.stage(isPrivate: true) } catch let error as VarveError where error.kind == .locked {
      throw VarveError(.locked, "Another process is compacting \(engine.place.path). Try again when it has finished.")
    }
    do {
      try file.adoptAccess(of: old.file)
      let settings = engine.settings.forOwnFiles(encryptedBy: keyring)
      phase = .rewriting(try Rewrite(of: snapshot, into: file, in: engine.place, settings: settings, erases: erases))
    } catch {
      engine.place.discard(file)
      throw error
    }
    // Writers get half their allowance now, and half during the rewrite.
    pacer.limitLog(creditBytes: allowanceBytes / 2)
    engine.diskSignals.isCompacting = true
  }

  var hasSwitched: Bool {
    if case .switched = phase { true } else { false }
  }

  /// About how much it has yet to copy.
  var remainingBytes: Int {
    let behind = hasSwitched ? 0 : ((try? engine.versions.publishedEnd) ?? 0) - reader.position.end
    switch phase {
    case .rewriting(let rewrite): return behind + Int((1 - rewrite.fraction) * Double(size.liveBytes))
    case .catchingUp, .switching, .switched: return behind
    }
  }

  func step() throws -> Bool {
    // A checkpoint that has fallen due must wait, and writers must not wait for it.
    if pacer.isLimitingPages { pacer.freePages() }
    switch phase {
    case .rewriting(let rewrite):
      return try advance(rewrite)
    case .catchingUp:
      if let new { try catchUp(new) }
    case .switching:
      guard let new else { return false }
      let limitBytes = 4 * engine.settings.tuning.frameBytes
      let isDone = try engine.switchOver(
        to: new, copyingRestOf: reader, limitBytes: limitBytes, erases: erases, keyring: keyring)
      phase = isDone ? .switched : .catchingUp
      if hasSwitched {
        fraction = 1
        pacer.freeLog()
      }
    case .switched:
      try finish()
      engine.diskSignals.isCompacting = false
      return false
    }
    return true
  }

  func cancel() {
    if !hasSwitched { engine.place.discard(file) }
    // A caller may hold on to this job, which must not keep the snapshot.
    if case .rewriting = phase { phase = .catchingUp }
    engine.diskSignals.isCompacting = false
    pacer.freeLog()
  }

  /// Returns false if there is nothing to gain.
  private func advance(_ rewrite: Rewrite) throws -> Bool {
    let isDone = try !rewrite.step()
    // A rewrite may start again, and then earns nothing until it has got as far.
    let advanced = max(0, 0.9 * rewrite.fraction - fraction)
    fraction += advanced
    pacer.earn(logBytes: Int(advanced / 0.9 * Double(allowanceBytes / 2)))
    guard isDone, let output = rewrite.output else { return true }
    let end = output.builder.log.committed.end
    // Going back to an older format is worth any size.
    guard end <= rewrite.worthwhileEnd || output.generation.header.format < old.header.format else {
      cancel()
      return false
    }
    (new, baseEnd, hasMerged, phase) = (output, end, rewrite.packsEveryKeyspace, .catchingUp)
    return true
  }

  /// Writers earn a third of what is copied, so the gap shrinks however fast they are.
  private func catchUp(_ new: StagedLog) throws {
    let (start, frameBytes) = (reader.position.end, engine.settings.tuning.frameBytes)
    let target = try engine.versions.publishedEnd
    guard engine.sharing == nil || engine.isCurrent(old) else { throw engine.overtakenError }
    reader.window.limit = target
    try new.copyFrames(from: reader, stoppingAfter: start + frameBytes)
    let end = reader.position.end
    pacer.earn(logBytes: (end - start) / 3)
    fraction += (0.99 - fraction) * Double(end - start) / Double(max(1, target - start))
    guard end == target else { return }
    try new.syncUnshared()
    if try engine.versions.publishedEnd - end <= frameBytes { phase = .switching }
  }

  private func finish() throws {
    do { try new?.generation.syncer.syncCommits() } catch  where keyring != nil {
      throw VarveError(
        .outcomeUnknown,
        "\(engine.place.path) has its new encryption, but a power cut could still undo that, so keep both keys. \(error)"
      )
    }
    // The old one is of no use now, and holds deleted keys.
    try engine.place.checkpoint.remove()
  }
}
