/// Opens or creates a store's file. Nothing is written until the whole log has been accepted.
struct Opener {
  struct Opened {
    var generation: Generation
    var droppedTail: DroppedTail?
  }

  let place: StorePlace
  let options: KeyValueStore.Options

  func open() throws -> Opened {
    if options.isReadOnly {
      guard let file = try place.open(.read) else { throw missing }
      return try load(file)
    }
    for _ in 0..<StorePlace.raceLimit {
      let existing = try place.openLocked()
      if let existing, try !options.createsIfMissing || existing.size() > 0 { return try load(existing) }
      guard options.createsIfMissing else { throw missing }
      if let generation = try create(replacing: existing) { return Opened(generation: generation) }
    }
    throw place.lockedError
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
    let generation = try Generation(creating: file, in: place, options: options)
    try file.sync()
    isPublished = try place.publish(file, replacing: empty != nil)
    return isPublished ? generation : nil
  }

  private func load(_ file: StoreFile) throws -> Opened {
    let header = try FileHeader(reading: file)
    if options.keepsCheckpoint, let checkpoint = Checkpoint(beside: file, in: place, header: header, options: options) {
      // A checkpoint must never be why a store is refused, so a full replay has the last word.
      do { return try load(file, header: header, from: checkpoint) } catch let error as VarveError
        where error.kind == .corrupt
      {}
    }
    return try load(file, header: header, from: nil)
  }

  private func load(_ file: StoreFile, header: FileHeader, from checkpoint: Checkpoint?) throws -> Opened {
    let seals = try Seals(reading: file, salt: header.salt)
    let index = IndexWriter(pageBytes: options.tuning.pageBytes)
    checkpoint?.restore(into: index)
    let start = checkpoint?.manifest.position ?? LogPosition()
    var recovery = Recovery(file, salt: header.salt, from: start, syncedEnd: max(seals.end, start.end))
    var (fileSize, droppedTail): (Int, DroppedTail?)
    if options.isReadOnly {
      // What follows the last whole commit may be a writer's next one, so nothing is reported as dropped.
      try recovery.replayRacing(into: index)
      (fileSize, droppedTail) = (recovery.position.end, nil)
    } else {
      try recovery.replayLocked(into: index)
      let end = recovery.position.end
      if !recovery.isClean {
        try recovery.repair()
        // Reopening is how a commit in doubt is settled, so what this open shows must survive a power cut.
        try place.syncDirectory()
      }
      fileSize = recovery.isClean ? recovery.fileSize : end
      droppedTail = recovery.contentEnd > end ? DroppedTail(offset: end, byteCount: recovery.contentEnd - end) : nil
      // What cannot be removed is never read, and the job that needs the name reports it.
      _ = try? place.removeAbandonedStaging()
      _ = try? place.checkpoint.removeAbandonedStaging()
    }
    let generation = Generation(
      file, in: place, header: header, seals: seals, index: index, position: recovery.position, fileSize: fileSize,
      checkpoint: checkpoint, options: options)
    return Opened(generation: generation, droppedTail: droppedTail)
  }
}
