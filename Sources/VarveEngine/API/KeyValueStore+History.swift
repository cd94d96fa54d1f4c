extension KeyValueStore {
  /// Says how much history to keep from now on. The choice is stored in the store, and making it again writes nothing.
  ///
  /// History begins when it is turned on. Turning it off drops it, and every token expires.
  ///
  /// - Throws: `.invalid` for a negative limit.
  public func setHistory(_ retention: HistoryRetention) throws {
    if let limits = retention.limits, limits.bytes < 0 || limits.microseconds < 0 {
      throw VarveError(.invalid, "A limit on the history of \(path) is negative. Use zero or more, or `.off`.")
    }
    try write { transaction in
      guard let limits = retention.limits else {
        transaction.history = nil
        return try HistoryRecorder.stop(in: transaction.session)
      }
      if let history = transaction.history, try HistoryState(of: engine.versions.tip) != nil {
        history.newLimits = limits
      } else {
        transaction.history = nil
        try HistoryRecorder.start(within: limits, in: transaction.session)
      }
    }
    engine.commitWaiters.wake()
  }

  /// How much history the store keeps.
  public func historyRetention() throws -> HistoryRetention {
    HistoryRetention(limits: try HistoryReader(retainSnapshot())?.state.limits)
  }

  /// The place after the latest commit. Buffered commits are synced first, so that no crash can take the place away.
  ///
  /// - Throws: `.invalid` if history is off.
  public func historyToken() throws -> HistoryToken {
    let history = try requireHistory(in: syncedSnapshot())
    return history.token(for: history.state.newest)
  }

  /// The first commits after `token`, oldest first. Those that changed nothing are not in history.
  ///
  /// - Throws: `.historyExpired` or `.historyDiverged`, if the store cannot say what has happened since `token`.
  public func history(after token: HistoryToken, limit: Int = .max) throws -> [KeyValueCommit] {
    guard limit >= 0 else { throw VarveError(.invalid, "The limit on commits to read is negative. Use zero or more.") }
    let history = try HistoryReader(syncedSnapshot(), after: token)
    var commits: [KeyValueCommit] = []
    while commits.count < limit, let header = try history.header(after: (commits.last?.token ?? token).commitNumber) {
      commits.append(try KeyValueCommit(header, in: history))
    }
    return commits
  }

  /// Every commit after `token`, those to come included.
  public func historyFeed(after token: HistoryToken) -> HistoryFeed<KeyValueCommit> {
    HistoryFeed(of: self, after: token) { try self.history(after: $0, limit: 1).first.map { ($0, $0.token) } }
  }

  /// Reads the store as it was at `token`. Time and memory follow the changes since then.
  ///
  /// - Throws: `.historyExpired` or `.historyDiverged`, as ``history(after:limit:)`` does.
  public func read<R>(asOf token: HistoryToken, _ body: (borrowing Snapshot) throws -> R) throws -> R {
    let past = try retainPast(at: token, keepsLaterKeyspaces: false)
    defer { extendLifetime(past) }
    return try body(Snapshot(past.view))
  }

  /// The place after the last commit that was made by this time.
  ///
  /// - Throws: `.historyExpired` if history begins later, and `.invalid` if it is off.
  public func historyToken(asOfMicrosecondsSince1970 time: Int64) throws -> HistoryToken {
    let history = try requireHistory(in: syncedSnapshot())
    return history.token(for: try history.mark(asOf: time))
  }

  /// Forgets all that came before `token`, and rewrites the store, so that no file of it holds a value that was
  /// overwritten or deleted by then. If it throws, or the process dies, call it again.
  ///
  /// `token` itself stays good. One that has expired is no error here.
  ///
  /// - Throws: `.historyDiverged` if the token is not from this store's history.
  public func eraseHistory(before token: HistoryToken) throws {
    try write { transaction in
      do {
        _ = try HistoryReader(retainSnapshot(), after: token)
      } catch let error as VarveError where error.kind == .historyExpired {}
      transaction.history?.lastToDrop = token.commitNumber
    }
    try scheduler.compact(erases: true, progress: nil)
  }

  package func retainPast(at token: HistoryToken, keepsLaterKeyspaces: Bool) throws -> PastSnapshot {
    try PastSnapshot(
      of: HistoryReader(retainSnapshot(), after: token), at: token.mark, keepsLaterKeyspaces: keepsLaterKeyspaces,
      pageBytes: engine.settings.tuning.pageBytes)
  }

  /// Drops the commits that have grown too old since the last write.
  func expireHistory() throws {
    guard try read({ $0.view.index.keepsHistory }) else { return }
    try write { $0.history?.lastToDrop = 0 }
  }

  /// A token is given out only for a commit that is on the disk.
  private func syncedSnapshot() throws -> RetainedSnapshot {
    let snapshot = try retainSnapshot()
    if snapshot.generation.syncer.isDurable(upTo: snapshot.version.position.end) { return snapshot }
    if isShared, !engine.settings.isReadOnly { return try engine.retainSyncedBesideWriters() }
    try sync()
    return snapshot
  }

  private func requireHistory(in snapshot: RetainedSnapshot) throws -> HistoryReader {
    guard let history = try HistoryReader(snapshot) else {
      throw VarveError(.invalid, "\(path) keeps no history. Turn it on with `setHistory(.keep(for:upToBytes:))`.")
    }
    return history
  }
}
