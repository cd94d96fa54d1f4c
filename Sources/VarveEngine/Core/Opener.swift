/// Opens or creates a store's file. No byte changes until the whole log has been accepted.
struct Opener {
  struct Opened {
    var generation: Generation
    /// What followed the last whole commit. A writable open has erased it.
    var unfinishedTail: DroppedTail?
  }

  let place: StorePlace
  let settings: Settings
  /// Whether a writer may be changing the file, so that nothing may be repaired.
  private var isBesideWriters: Bool

  init(place: StorePlace, settings: Settings) {
    self.place = place
    self.settings = settings
    isBesideWriters = settings.isReadOnly
  }

  /// A shared store waits for its turn, and lets the lock go again.
  func open() throws -> Opened {
    guard settings.isShared, !settings.isReadOnly else { return try openAtOnce() }
    let opened = try TurnClock.retry(until: .now + settings.lockTimeout) { () throws -> Opened? in
      do { return try openAtOnce() } catch let error as VarveError where error.kind == .locked { return nil }
    }
    guard let opened else { throw place.timeoutError }
    opened.generation.file.handle.unlock()
    return opened
  }

  /// For a shared store whose file has been replaced. It takes no lock.
  func openBesideWriters() throws -> Opened {
    var opener = self
    opener.isBesideWriters = true
    guard let file = try place.open(settings.isReadOnly ? .read : .write) else { throw missing }
    do { return try opener.load(file) } catch let error as VarveError
      where [.wrongKey, .keyRequired].contains(error.kind)
    {
      throw VarveError(
        error.kind, "Another process has changed the encryption of \(place.path). Open it again, with the new one.")
    }
  }

  private func openAtOnce() throws -> Opened {
    try requireKnownFormat()
    if settings.isReadOnly {
      guard let file = try place.open(.read) else { throw missing }
      return try load(file)
    }
    for _ in 0..<StorePlace.raceLimit {
      let existing = try place.openLocked()
      if let existing, try !settings.createsIfMissing || existing.size() > 0 { return try load(existing) }
      guard settings.createsIfMissing else { throw missing }
      if let generation = try create(replacing: existing) { return Opened(generation: generation) }
    }
    throw place.lockedError
  }

  /// Nobody else can see a store in memory, so its file needs no staging and no lock.
  func createInMemory() throws -> Opened {
    try requireKnownFormat()
    let file = StoreFile(handle: try place.fileSystem.open(place.path, .create(isPrivate: true)), path: place.path)
    return Opened(generation: try Generation.create(file, in: place, settings: settings.forOwnFiles()).generation)
  }

  private func requireKnownFormat() throws {
    guard settings.format < 1 else { return try settings.keyring.validate(forFormat: settings.format) }
    throw VarveError(.invalid, "There is no format \(settings.format). Set `maximumFormat` to 1 or more, or to nil.")
  }

  private var missing: VarveError { VarveError(.notFound, "There is no store at \(place.path). Check the path.") }

  /// Nil if someone else created the store first. `empty` stays locked until it has been replaced.
  private func create(replacing empty: StoreFile?) throws -> Generation? {
    defer { extendLifetime(empty) }
    try place.refuseSidecarName()
    let file = try place.stage(isPrivate: empty != nil)
    var isPublished = false
    defer { if !isPublished { place.discard(file) } }
    if let empty { try file.adoptAccess(of: empty) }
    let generation = try Generation.create(file, in: place, settings: settings).generation
    try file.sync()
    isPublished = try place.publish(file, replacing: empty != nil)
    return isPublished ? generation : nil
  }

  private func load(_ locked: StoreFile) throws -> Opened {
    let header = try FileHeader(reading: locked)
    let file = try header.unlock(locked, with: settings.keyring, in: place.fileSystem)
    let (log, baseFile) = (
      LogSource(file: file, header: header, tuning: settings.tuning),
      SegmentFile(baseOf: file, header: header, settings: settings)
    )
    if settings.keepsCheckpoint, let checkpoint = Checkpoint(beside: log, base: baseFile, in: place, settings: settings)
    {
      // A checkpoint must never be why a store is refused, so a full replay has the last word.
      do { return try load(log, baseFile: baseFile, from: checkpoint) } catch let error as VarveError
        where error.kind == .corrupt
      {}
    }
    return try load(log, baseFile: baseFile, from: nil)
  }

  private func load(_ log: LogSource, baseFile: SegmentFile?, from checkpoint: Checkpoint?) throws -> Opened {
    let (file, header) = (log.file, log.header)
    let seals = try Seals(reading: file, salt: header.salt)
    let index =
      checkpoint?.index
      ?? IndexWriter(pageBytes: settings.tuning.pageBytes, hashSeed: header.hashSeed, baseFile: baseFile)
    var recovery = Recovery(
      file, salt: header.salt, from: checkpoint?.position ?? header.start,
      syncedEnd: max(seals.end, checkpoint?.syncedEnd ?? header.logStart))
    let early =
      isBesideWriters
      ? nil
      : try EarlyRepair(
        of: file, salt: header.salt, from: recovery.position, syncedEnd: recovery.claimedEnd, tuning: settings.tuning)
    defer { early?.wait() }
    let sink: Recovery.Sink = { try index.replay($0, of: file) }
    if isBesideWriters { try recovery.replayRacing(into: sink) } else { try recovery.replayLocked(into: sink) }
    if let checkpoint { try recovery.checkUnclaimedFrames(upTo: checkpoint.position) }
    // The first commit was synced with the base, whatever has become of the seals that say so.
    guard recovery.position.end > header.logStart || !header.hasBase else {
      throw file.corrupt("the commit at offset \(header.logStart), which describes its base, cannot be read")
    }
    if !isBesideWriters { try cleanUp(after: recovery, early) }
    // Another process may have been saving a plain checkpoint while the store was encrypted.
    if !isBesideWriters, header.isEncrypted, checkpoint == nil { try? place.checkpoint.remove() }
    let end = recovery.position.end
    let generation = Generation(
      file, in: place, header: header, baseFile: baseFile, seals: seals, index: index, position: recovery.position,
      syncedEnd: isBesideWriters ? min(recovery.claimedEnd, end) : end,
      fileSize: recovery.isClean && !isBesideWriters ? recovery.fileSize : end, checkpoint: checkpoint,
      settings: settings)
    if isBesideWriters { generation.mappableEnd = min(recovery.claimedEnd, end) }
    let tail = recovery.contentEnd > end ? DroppedTail(offset: end, byteCount: recovery.contentEnd - end) : nil
    return Opened(generation: generation, unfinishedTail: tail)
  }

  /// Removes what the last writer left unfinished.
  private func cleanUp(after recovery: Recovery, _ early: EarlyRepair?) throws {
    if !recovery.isClean {
      try recovery.repair(after: early)
      // Reopening is how a commit in doubt is settled, so what this open shows must survive a power cut.
      try place.syncDirectory()
    }
    // What cannot be removed is never read, and the job that needs the name reports it.
    _ = try? place.removeAbandonedStaging()
    _ = try? place.checkpoint.removeAbandonedStaging()
  }
}
