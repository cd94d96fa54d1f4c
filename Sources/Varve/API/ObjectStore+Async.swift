#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

// Async forms of released blocking calls have names of their own. An overload would be chosen inside async code, where
// programs call the blocking form without `await`.
extension ObjectStore {
  /// Runs several reads against one moment of the store, on a background thread.
  ///
  /// `body` has the caller's task-locals, priority and cancellation.
  ///
  /// - Throws: `CancellationError` from a scan, if the task is cancelled.
  nonisolated(nonsending) public func read<R: Sendable>(_ body: @escaping @Sendable (ObjectContext) throws -> R)
    async throws -> R
  {
    try await database.reads.runRead { [database] cancellation in
      try database.storage.read { snapshot in
        let context = ObjectContext(database: database, source: .reading(snapshot.view), cancellation: cancellation)
        defer { context.expire() }
        return try body(context)
      }
    }
  }

  /// Runs `body` on a background thread while no other save can, then saves its edits.
  ///
  /// `body` has the caller's task-locals, priority and cancellation. Cancelling stops nothing by itself: to give the
  /// edits up, call `Task.checkCancellation()` in `body`.
  @discardableResult
  nonisolated(nonsending) public func write<R: Sendable>(_ body: @escaping @Sendable (ObjectContext) throws -> R)
    async throws -> R
  {
    try await database.writes.run { try self.writeNow(body) }
  }

  /// Opens the store at `path`, or creates it, on a background thread.
  ///
  /// The arguments are those of ``init(path:entities:migrations:options:seed:)``, and `options.migrationProgress`
  /// reports on migrations. These and `seed` are one save, so once they have begun, cancelling stops them only where
  /// their own closures check for it.
  ///
  /// - Throws: `CancellationError`, with no file touched, if the task is cancelled already.
  nonisolated(nonsending) public static func open(
    path: String, entities: [any Entity.Type], migrations: [Migration] = [], options: Options = Options(),
    seed: (@Sendable (ObjectContext) throws -> Void)? = nil
  ) async throws -> ObjectStore {
    try await runAlone {
      try ObjectStore(path: path, entities: entities, migrations: migrations, options: options, seed: seed)
    }
  }

  /// Opens the store at a file URL on a background thread. See ``open(path:entities:migrations:options:seed:)``.
  nonisolated(nonsending) public static func open(
    url: URL, entities: [any Entity.Type], migrations: [Migration] = [], options: Options = Options(),
    seed: (@Sendable (ObjectContext) throws -> Void)? = nil
  ) async throws -> ObjectStore {
    try await runAlone {
      try ObjectStore(url: url, entities: entities, migrations: migrations, options: options, seed: seed)
    }
  }

  /// Does ``compact(progress:)`` on a background thread, which also calls `progress`.
  ///
  /// - Throws: `CancellationError`, with the store as it was, if the task is cancelled.
  nonisolated(nonsending) public func compactInBackground(progress: (@Sendable (Double) -> Void)? = nil) async throws {
    try await Self.runAlone { try self.storage.compact(reporting: Self.stoppingWhenCancelled(progress)) }
  }

  /// Does ``changeEncryption(to:progress:)`` on a background thread, which also calls `progress`.
  ///
  /// - Throws: `CancellationError`, with the store as it was, if the task is cancelled.
  nonisolated(nonsending) public func changeEncryptionInBackground(
    to encryption: Encryption?, progress: (@Sendable (Double) -> Void)? = nil
  ) async throws {
    try await Self.runAlone {
      try self.storage.changeEncryption(to: encryption, reporting: Self.stoppingWhenCancelled(progress))
    }
  }

  /// Does ``backup(to:progress:)`` on a background thread, which also calls `progress`.
  ///
  /// - Throws: `CancellationError`, leaving no file at `path`, if the task is cancelled.
  nonisolated(nonsending) public func backupInBackground(to path: String, progress: (@Sendable (Double) -> Void)? = nil)
    async throws
  {
    try await Self.runAlone { try self.storage.backup(to: path, reporting: Self.stoppingWhenCancelled(progress)) }
  }

  /// Does ``verify(progress:)`` on a background thread, which also calls `progress`.
  ///
  /// - Throws: `CancellationError` if the task is cancelled.
  nonisolated(nonsending) public func verifyInBackground(progress: (@Sendable (Double) -> Void)? = nil) async throws
    -> VerifyReport
  {
    try await Self.runAlone { try self.verify(reporting: Self.stoppingWhenCancelled(progress)) }
  }

  /// Gives long work a thread of its own, so that it takes no turn from reads or saves.
  nonisolated(nonsending) private static func runAlone<R: Sendable>(_ body: @escaping @Sendable () throws -> R)
    async throws -> R
  {
    try Task.checkCancellation()
    return try await BlockingPool(width: 1).run(body)
  }

  private static func stoppingWhenCancelled(_ progress: ((Double) -> Void)?) -> (Double) throws -> Void {
    { fraction in
      progress?(fraction)
      // At 1 the work is done, and there is nothing left to stop.
      if fraction < 1 { try Task.checkCancellation() }
    }
  }
}
