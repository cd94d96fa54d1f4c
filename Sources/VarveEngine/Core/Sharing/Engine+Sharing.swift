// Taking turns with other processes, and following their commits.

extension Engine {
  /// Runs `body` while no other process can write, and with all their commits read. A store that is not shared has
  /// that at all times.
  @inline(__always)
  func inTurn<R>(for purpose: Turn.Purpose, _ body: () throws -> R) throws -> R {
    guard let sharing, !settings.isReadOnly else { return try body() }
    try enterTurn(sharing, for: purpose)
    defer { leaveTurn(sharing) }
    return try body()
  }

  /// Makes every commit visible that another process has returned from. Returns whether any was new.
  @discardableResult @inline(never)
  func follow() throws -> Bool {
    guard let sharing, !sharing.turn.isCaughtUp, !sharing.followLock.isHeldByThisThread, !isInForkedChild else {
      return false
    }
    if let refusal = sharing.refusal { throw refusal }
    let snapshot = try retainLatest()
    guard try snapshot.generation.look(past: snapshot.version.position, in: place).finding != .nothing else {
      return false
    }
    _ = consume snapshot
    return try following(sharing) { observer, hasChanged in
      if sharing.turn.isCaughtUp { return }
      // A writer may trim or withdraw what is being read, so only a failure that repeats is one.
      for attemptsLeft in (0..<3).reversed() {
        do {
          return try WriteSession.begin(on: self).follow(sharing, observer: observer, hasChanged: &hasChanged)
        } catch {
          if attemptsLeft == 0 || ![.io, .corrupt].contains(VarveError(error).kind) { throw error }
        }
      }
    }
  }

  func startWatching() throws {
    guard settings.tuning.maintenance == .thread else { return }
    try sharing?.startWatching(place) { [self] in
      do { try follow() } catch {
        // Live queries and feeds would wait for ever. Woken, they read, meet the same failure, and throw it.
        sharing?.observer?.storeDidChange()
        commitWaiters.wake()
      }
      return try? versions.publishedEnd
    }
  }

  /// The latest state, once it is on the disk. A turn shows that its commits will not be withdrawn, and that no other
  /// process's sync has lost them. A reader who can get none must still be served, and syncs the file as it is.
  func retainSyncedBesideWriters() throws -> RetainedSnapshot {
    do {
      return try inTurn(for: .errand) {
        let snapshot = try retainLatest()
        try makeDurable(snapshot.generation)
        return snapshot
      }
    } catch let error as VarveError where error.kind == .suspended || error.kind == .locked {
      let snapshot = try retainLatest()
      try snapshot.generation.syncer.prepare()
      try snapshot.generation.syncer.syncFile()
      return snapshot
    }
  }

  /// Whether a job that began on this generation still has a store to work for.
  func isCurrent(_ generation: Generation) -> Bool { (try? RetainedSnapshot(of: versions))?.generation === generation }

  @inline(never)
  private func enterTurn(_ sharing: Sharing, for purpose: Turn.Purpose) throws {
    try refuseInForkedChild()
    let deadline = SuspendingClock.now + settings.lockTimeout
    try sharing.turn.enter(for: purpose) {
      let file = try TurnClock.retry(until: deadline) { try tryTurn(sharing) }
      guard let file else { throw place.timeoutError }
      return file
    }
  }

  @inline(never)
  private func leaveTurn(_ sharing: Sharing) {
    guard sharing.turn.leave(finish: { sharing.observer?.finishTurn() }) else { return }
    (try? RetainedSnapshot(of: versions))?.generation.syncer.distrustUnsynced()
    settings.tuning.afterTurn?()
  }

  /// Returns the store's file, locked and read to its end, or nil if another process has the lock.
  private func tryTurn(_ sharing: Sharing) throws -> StoreFile? {
    if let refusal = sharing.refusal { throw refusal }
    for _ in 0..<StorePlace.raceLimit {
      let generation = try RetainedSnapshot(of: versions).generation
      guard try generation.file.tryLock() else { return nil }
      var isReady = false
      defer { if !isReady { generation.file.handle.unlock() } }
      try following(sharing) { observer, hasChanged in
        let session = try WriteSession.begin(on: self)
        try session.follow(
          sharing, observer: observer, hasChanged: &hasChanged, isLocked: session.generation === generation)
        // The last holder may have renamed a rewrite over the file that we locked.
        isReady = session.generation === generation
        if isReady { sharing.turn.noteCaughtUp() }
      }
      if isReady { return generation.file }
    }
    return nil
  }

  /// Runs `body` under the follow lock, and tells of what it changed afterwards.
  @discardableResult
  private func following(_ sharing: Sharing, _ body: ((any SharingObserver)?, _ hasChanged: inout Bool) throws -> Void)
    throws -> Bool
  {
    let observer = sharing.observer
    var hasChanged = false
    defer {
      if hasChanged {
        observer?.storeDidChange()
        commitWaiters.wake()
      }
    }
    do { try sharing.followLock.withLock { try body(observer, &hasChanged) } } catch let error as VarveError
      where error.kind == .schemaMismatch
    {
      (sharing.refusal, hasChanged) = (error, true)
      throw error
    }
    return hasChanged
  }
}

extension StorePlace {
  var timeoutError: VarveError {
    VarveError(
      .locked,
      "Another process has kept \(path) locked for longer than `lockTimeout`. It may be in a long write, be stopped, "
        + "or have opened the store without `isShared`. Try again.")
  }
}
