// What background jobs ask of the engine. They do their long work on snapshots and staged files, and come here for the
// moment that needs a session.

extension Engine {
  func requireWritable() throws { try WriteSession.begin(on: self).requireWritable() }

  /// Copies the last commits to a compaction's log, and makes that the store. Returns false, with nothing done, if
  /// more than `limitBytes` of them are left: those should be copied while writers go on.
  ///
  /// Until the rename the old file is the store and is not touched. The new file is synced before the rename and holds
  /// every commit, so whichever of the two a power cut leaves has all that were acknowledged as durable. The new
  /// generation syncs the folder before it acknowledges one of its own.
  ///
  /// `erases` is set if no other file may keep what the old one held. `keyring` is set if the encryption changes, and is
  /// what the new file was made with.
  func switchOver(
    to staged: StagedLog, copyingRestOf reader: CommitReader, limitBytes: Int, erases: Bool, keyring: Keyring?
  ) throws -> Bool {
    // Other processes cannot be paced, so a shared store copies all that is left.
    try inTurn(for: .upkeep) {
      try switchInTurn(
        to: staged, reader: reader, limitBytes: sharing == nil ? limitBytes : .max, erases: erases, keyring: keyring)
    }
  }

  private func switchInTurn(
    to staged: StagedLog, reader: CommitReader, limitBytes: Int, erases: Bool, keyring: Keyring?
  )
    throws -> Bool
  {
    let session = try WriteSession.begin(on: self)
    let (old, new) = (session.generation, staged.generation)
    guard reader.window.file.handle === old.file.handle else { throw overtakenError }
    try old.publisher.waitForAll(publishingTo: versions)
    try old.syncer.checkHealth()
    reader.window.limit = session.builder.log.committed.end
    guard reader.window.limit - reader.position.end <= limitBytes else { return false }
    try staged.copyFrames(from: reader)
    assert(staged.builder.log.committed.isAfterSameCommit(as: session.builder.log.committed))
    try new.file.adoptAccess(of: old.file)
    try staged.syncAndSeal()
    try session.requireOwnFile()
    try new.syncer.prepare()
    if erases { try removeCheckpointForGood() }
    try place.publish(new.file, replacing: true)
    if let keyring { settings.keyring.adopt(keyring) }
    session.install(staged.handOver())
    sharing?.turn.move(to: new.file)
    return true
  }

  /// No crash may leave keys beside the store that have been erased from it, or that it now encrypts in another way.
  /// A checkpoint that another process is writing goes too, since the switch overtakes it.
  private func removeCheckpointForGood() throws {
    try place.checkpoint.removeStaging()
    try place.checkpoint.remove()
    try place.syncDirectory()
  }

  /// For a job whose generation a shared store has left behind.
  var overtakenError: VarveError {
    VarveError(.locked, "Another process has compacted or changed \(place.path) meanwhile. Try again.")
  }

  /// Records in the file how far it is synced.
  func seal() throws {
    try inTurn(for: .upkeep) {
      let session = try WriteSession.begin(on: self)
      try session.requireOwnFile()
      try session.writeSeal(syncedEnd: session.generation.syncer.durableEnd)
    }
  }

  /// Gives the disk back the zeros ahead of the writer.
  func trimTail() throws {
    try inTurn(for: .upkeep) {
      let session = try WriteSession.begin(on: self)
      // After a failed sync it no longer follows other processes, whose commits may lie where it left zeros.
      try session.generation.syncer.checkHealth()
      let log = session.builder.log
      guard !log.hasFragment, log.allocatedEnd > log.committed.end else { return }
      try session.requireOwnFile()
      try log.trim()
    }
  }

  /// Sets the trees aside for a checkpoint, and returns the store as of that moment.
  func setTreesAside() throws -> RetainedSnapshot {
    try republish { $0.setTreesAside() }
  }

  /// Lets runs take the place of the frozen trees and the runs that a snapshot has.
  func replaceLayers(of snapshot: RetainedSnapshot, with saved: RunStacks) throws {
    _ = try republish(onlyIn: snapshot.generation) { $0.replaceLayers(of: snapshot.view.index, with: saved) }
  }

  /// Lets go of what only earlier versions still hold, without waiting for the next commit to do so.
  func reclaimVersions() throws {
    let session = try WriteSession.begin(on: self)
    versions.reclaim(into: session.builder.index)
  }

  /// Publishes the latest commit again, with its index arranged in another way.
  private func republish(onlyIn expected: Generation? = nil, _ rearrange: (IndexWriter) -> Void) throws
    -> RetainedSnapshot
  {
    let session = try WriteSession.begin(on: self)
    let (generation, builder) = (session.generation, session.builder)
    guard generation === expected ?? generation else { throw overtakenError }
    try generation.publisher.waitForAll(publishingTo: versions)
    // After a failed sync the index holds commits that readers must never see.
    try generation.syncer.checkHealth()
    try session.indexBacklog()
    versions.reclaim(into: builder.index)
    rearrange(builder.index)
    versions.publishLatest(of: generation, with: builder)
    return try RetainedSnapshot(of: versions)
  }

  /// What is wrong with the accounting of the index's pages, in words. See `PageAudit`.
  func auditPages() throws -> [String] {
    let session = try WriteSession.begin(on: self)
    let index = session.builder.index
    var audit = PageAudit()
    audit.add(index.editor.arena)
    audit.addRetired(index.editor.retired.elements)
    audit.addReachable(in: index.view)
    versions.enterPages(in: &audit)
    return audit.faults
  }
}
