// The life of a write, and of the store.
//
// Locks are taken in this order: close, job (in `Maintenance`), write, then the syncer's. A write holds the write lock
// from `begin` until its last frame is in the file, and waits for its sync after letting go, which is what lets
// other writers join that sync. Readers take none of them.

// Unchecked: the write lock guards the variables.
final class Engine: @unchecked Sendable {
  let place: StorePlace
  let options: KeyValueStore.Options
  /// In memory: nothing outlives the store, so closing has nothing to preserve.
  let isEphemeral: Bool
  let versions: VersionList
  let writeLock: OwnedLock = OwnedLock()
  let sideHashDemand: SideHashDemand

  private let closeLock: Lock = Lock()
  /// Nil once closing has finished.
  @exclusivity(unchecked) private var generation: Generation?
  @exclusivity(unchecked) private var isClosing: Bool = false

  init(_ generation: Generation, place: StorePlace, options: KeyValueStore.Options, isEphemeral: Bool) {
    self.generation = generation
    self.place = place
    self.options = options
    self.isEphemeral = isEphemeral
    versions = VersionList(path: place.path)
    sideHashDemand = SideHashDemand(options.tuning)
    generation.sideHashDemand = sideHashDemand
    versions.replaceAll(with: generation)
  }

  // MARK: Writing

  /// Takes the write lock. Follow with `commit` or `abandon`.
  func begin() throws -> Generation {
    try refuseInsideWrite("start another")
    writeLock.lock()
    do {
      let generation = try writableGeneration()
      let builder = generation.builder
      versions.reclaim(into: builder.index)
      builder.begin(commit: builder.log.committed.commit + 1, microseconds: place.fileSystem.now())
      return generation
    } catch {
      writeLock.unlock()
      throw error
    }
  }

  func commit(_ durability: Durability, telling maintenance: Maintenance) throws {
    let generation = generation.unsafelyUnwrapped
    let (builder, syncer) = (generation.builder, generation.syncer)
    if builder.log.isEmpty, builder.failure == nil {
      // It may have read commits that are not synced yet, and its caller will act on what it read.
      let ticket = syncer.outstandingTicket
      writeLock.unlock()
      if let ticket { try syncer.wait(for: ticket, publishingTo: versions) }
      return
    }
    let start = builder.log.committed.end
    let isDurable = durability.isSynced && !isEphemeral
    do { try builder.writeFrame(isLast: true, isSynced: isDurable) } catch { throw abandon(because: error) }
    let retiredBytes = maintenance.pacer.cost(of: builder.index.editor.retired.elements)
    let version = versions.append(capturing: generation)
    let byteCount = version.position.end - start
    let isWorkDue = maintenance.noteCommit(version, of: generation)
    let ticket = syncer.submit(version, isDurable: isDurable, to: versions)
    writeLock.unlock()
    if let ticket { try syncer.wait(for: ticket, publishingTo: versions) }
    maintenance.pace(afterCommitOf: byteCount, retiredBytes: retiredBytes, isWorkDue: isWorkDue)
  }

  /// Undoes the write and lets go of the lock. Returns the error to throw, which is the caller's own if it was that.
  func abandon(because cause: any Error) -> any Error {
    let generation = generation.unsafelyUnwrapped
    let (builder, syncer) = (generation.builder, generation.syncer)
    let isOurs = builder.failure != nil && cause is VarveError
    var error = cause
    builder.rollBack(to: versions.tip)
    if builder.log.hasFragment {
      // A write that reported failure may still have left the whole commit, so it must be gone from the disk before
      // anyone is told that nothing was stored.
      do {
        try syncer.checkHealth()
        try builder.log.trim()
        try syncer.syncFile(publishingTo: versions)
      } catch let failure {
        let unknown = syncer.fail(failure)
        if isOurs { error = unknown }
      }
    }
    let ticket = syncer.outstandingTicket
    writeLock.unlock()
    if let ticket { try? syncer.wait(for: ticket, publishingTo: versions) }
    return error
  }

  @inline(__always)
  func refuseInsideWrite(_ action: StaticString) throws {
    guard writeLock.isHeldByThisThread else { return }
    throw VarveError(
      .invalid,
      "A write to \(place.path) is under way on this thread, so it cannot \(action). Use its transaction, or wait until it returns."
    )
  }

  /// Call with the write lock held.
  @inline(__always)
  func writableGeneration() throws -> Generation {
    guard !isClosing, let generation else { throw versions.closedError }
    guard !options.isReadOnly else {
      throw VarveError(.readOnly, "\(place.path) was opened read-only. Open it without that option to change it.")
    }
    try generation.syncer.checkHealth()
    return generation
  }

  /// Call with the write lock held, and no commit awaiting a sync.
  func install(_ replacement: Generation?) {
    let old = generation
    generation = replacement
    replacement?.sideHashDemand = sideHashDemand
    versions.replaceAll(with: replacement)
    old?.file.handle.unlock()
  }

  /// Publishes the latest commit again, with a new side hash for a keyspace, and returns both.
  func addSideHash(slot: Int) throws -> (SideHash, RetainedSnapshot)? {
    writeLock.lock()
    defer { writeLock.unlock() }
    guard !isClosing, let generation else { return nil }
    // After a failed sync the index holds commits that readers must never see.
    if let ticket = generation.syncer.outstandingTicket {
      try? generation.syncer.wait(for: ticket, publishingTo: versions)
    }
    let index = generation.builder.index
    guard (try? generation.syncer.checkHealth()) != nil, slot < index.trees.count,
      sideHashDemand.wouldServe(index.trees[slot]),
      let table = SideHash(keyCount: index.trees[slot].count, seed: place.fileSystem.random())
    else { return nil }
    versions.reclaim(into: index)
    index.setSideHash(table, slot: slot)
    versions.publish(versions.append(capturing: generation))
    return (table, try RetainedSnapshot(of: versions))
  }

  // MARK: Following another writer

  func refresh() throws -> Bool {
    try refuseInsideWrite("refresh")
    writeLock.lock()
    defer { writeLock.unlock() }
    guard !isClosing, let generation else { throw versions.closedError }
    guard options.isReadOnly else { return false }
    let (builder, known) = (generation.builder, generation.builder.log.committed)
    let salt = generation.header.salt
    guard try place.names(generation.file), try generation.file.holds(known, salt: salt) else {
      let opened = try Opener(place: place, options: options).open().generation
      install(opened)
      return opened.builder.log.committed.commit != known.commit || opened.header.storeID != generation.header.storeID
    }
    let sealedEnd = try Seals(reading: generation.file, salt: salt).end
    var recovery = Recovery(generation.file, salt: salt, from: known, syncedEnd: sealedEnd)
    versions.reclaim(into: builder.index)
    do { try recovery.replayRacing(into: builder.index) } catch {
      builder.rollBack(to: versions.tip)
      throw error
    }
    guard recovery.position.end > known.end else { return false }
    builder.log.advance(to: recovery.position)
    versions.publish(versions.append(capturing: generation))
    return true
  }

  // MARK: Closing

  func close(finishing maintenance: Maintenance) throws {
    try refuseInsideWrite("close the store")
    try maintenance.refuseInsideJob("close the store")
    closeLock.lock()
    defer { closeLock.unlock() }
    let wasClosed = writeLock.withLock {
      defer { isClosing = true }
      return isClosing
    }
    if wasClosed { return }
    defer { writeLock.withLock { install(nil) } }
    maintenance.finish()
    guard !isEphemeral, !options.isReadOnly, let generation = writeLock.withLock({ generation }) else { return }
    do { try settle(generation) } catch {
      // After a failed sync, the news is only that commits which were acknowledged as buffered may be lost.
      let acknowledgedEnd = try versions.publishedEnd
      if VarveError(error).kind != .outcomeUnknown || acknowledgedEnd > generation.syncer.durableEnd { throw error }
    }
  }

  /// Leaves the log synced, sealed and without its tail. A store that was only read is left untouched.
  private func settle(_ generation: Generation) throws {
    let log = generation.builder.log
    let end = log.committed.end
    // Even an untouched log may owe its name to a rename that the last process did not live to sync.
    try generation.syncer.syncCommits(publishingTo: versions)
    guard generation.seals.end < end || log.highWater > end || generation.seals.isChanged else { return }
    try generation.seals.write(syncedEnd: end, to: generation.file)
    if log.highWater > end { try log.trim() }
    try generation.syncer.syncFile(publishingTo: versions)
  }
}
