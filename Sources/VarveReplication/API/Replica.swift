import VarveEngine

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A copy of a store in S3 or in a folder, which a thread of its own keeps up to date.
///
///     let replica = try store.replicate(to: .s3("s3://bucket/prefix"))
///     try await replica.flush()
///
/// Saves never wait for it. It goes on until ``stop()``, or until the store is closed and its last commit is shipped,
/// whether or not you keep this object.
public final class Replica: Sendable {
  /// How often commits are shipped, and for how long they can be restored.
  public struct Options: Sendable {
    /// The time from one upload to the next while the store is being written. A longer one makes fewer requests, and
    /// puts more commits at risk.
    public var interval: Duration
    /// How far back a restore can go. Objects that only older states need are deleted.
    public var retention: Duration
    package var tuning: ReplicationTuning = ReplicationTuning()

    /// By default, commits are shipped twice a second and can be restored for seven days.
    public init(interval: Duration = .milliseconds(500), retention: Duration = .seconds(7 * 86400)) {
      self.interval = interval
      self.retention = retention
    }
  }

  /// How far a replica is behind its store.
  public struct Status: Sendable {
    /// Every commit that is older than this is in the replica. It is zero if all are.
    public let lag: Duration
    /// The number of the replica's last commit, or nil until the replica has been reached.
    public let lastCommit: UInt64?
    /// Why shipping, or deleting old objects, last failed. It is nil again once that has worked.
    public let lastError: VarveError?
    /// False once replication has ended: it was stopped or fenced off, or the store was closed.
    public let isRunning: Bool
  }

  /// A state of the store to restore.
  public struct Point: Hashable, Sendable {
    let target: RestoreTarget

    /// The last commit that the replica has.
    public static var latest: Point { Point(target: .latest) }

    /// The store just after the commit with this number.
    public static func commit(_ number: UInt64) -> Point { Point(target: .commit(number)) }

    /// The last state that the replica has from this time or before it, by the writer's clock.
    public static func date(_ date: Date) -> Point {
      let microseconds = (date.timeIntervalSince1970 * 1e6).rounded()
      return Point(target: .microseconds(Int64(exactly: microseconds) ?? (microseconds > 0 ? .max : .min)))
    }
  }

  /// What a restore arrived at.
  public struct Restored: Sendable {
    /// The number of the new store's last commit, or 0 if it has none.
    public let commit: UInt64
    /// When that commit began.
    public let date: Date?
  }

  package let replicator: Replicator
  private let store: KeyValueStore

  init(of owner: KeyValueStore, at location: Location, options: Options) throws {
    let store = owner.unowning
    let replicator = try Replicator(of: owner, to: location, options: options)
    (self.store, self.replicator) = (store, replicator)
    let onError = store.options.onBackgroundError
    _ = try Worker {
      // `status` and `flush` tell how it ended.
      try? replicator.run { error in
        onError?(error)
        return true
      } warn: {
        onError?($0)
      }
    }
  }

  /// The lag and the last error. Asking makes no request.
  public var status: Status {
    let (known, progress) = (store.knownCommit, replicator.progress)
    let isComplete = if case .success? = progress.outcome { true } else { false }
    let isCaughtUp = isComplete || known.flatMap { known in progress.shippedCommit.map { $0 >= known } } == true
    return Status(
      lag: isCaughtUp ? .zero : progress.caughtUpAt.duration(to: .now), lastCommit: progress.shippedCommit,
      lastError: progress.shippingError ?? progress.pruningError, isRunning: progress.outcome == nil)
  }

  /// Returns once every commit so far is synced and in the replica. Call it before the program ends.
  ///
  /// It throws if the service still fails after several tries, and replication then goes on trying by itself. Only
  /// after `.fenced` has that ended for good.
  public func flush() async throws {
    let (stream, continuation) = AsyncThrowingStream<Void, any Error>.makeStream()
    replicator.afterNextRound { continuation.finish(throwing: $0) }
    for try await _ in stream {}
    try Task.checkCancellation()
  }

  /// Ends replication within about a second, and ships nothing more. To lose nothing, ``flush()`` first.
  public func stop() { replicator.stop() }

  /// Makes a new store from a replica. It is checked and synced before it gets its name, and needs no key.
  ///
  /// - Parameters:
  ///   - location: Where the replica is.
  ///   - path: The new store's file. Its folder must exist.
  ///   - point: Which state to restore.
  ///   - progress: Called on this thread with fractions up to 1.
  /// - Returns: The commit that the new store ends with.
  /// - Throws: `.duplicate` if the path is taken, and `.notFound` if there is no replica or it lacks that state.
  ///   `.corrupt` names an object that is missing or damaged, and the last commit that can be reached.
  @discardableResult
  public static func restore(
    from location: Location, to path: String, at point: Point = .latest, progress: ((Double) -> Void)? = nil
  ) throws -> Restored {
    try restore(from: location, to: path, at: point, in: systemFileSystem(), tuning: .init(), progress: progress)
  }

  @discardableResult
  package static func restore(
    from location: Location, to path: String, at point: Point, in fileSystem: any FileSystem, tuning: ReplicationTuning,
    progress: ((Double) -> Void)? = nil
  ) throws -> Restored {
    let (log, path) = (try location.open(tuning: tuning), try fileSystem.resolveStore(path))
    try Rebuild.requireFree(path, in: fileSystem)
    var shown = 0.0
    let rebuild = try Rebuild.make(point.target, from: log, at: path, in: fileSystem) { fraction in
      shown = max(shown, 0.95 * fraction)
      progress?(shown)
    }
    _ = try rebuild.publishAsNew(at: path, from: log, in: fileSystem)
    progress?(1)
    let date = Date(timeIntervalSince1970: Double(rebuild.last.microseconds) / 1e6)
    return Restored(commit: rebuild.last.commit, date: rebuild.last.commit == 0 ? nil : date)
  }
}

extension Replicator {
  /// For a store that is open in this process. It does not keep that open.
  package convenience init(of store: KeyValueStore, to location: Replica.Location, options: Replica.Options) throws {
    guard let fileSystem = store.fileSystem else {
      throw VarveError(.invalid, "A store in memory has no file to replicate. Open one at a path.")
    }
    guard !store.isClosed else { throw VarveError(.closed, "\(store.path) is closed. Open it to replicate it.") }
    try self.init(path: store.path, to: location, options: options, in: fileSystem, store: store.unowning)
  }

  /// For a store that any process may be writing.
  package convenience init(
    path: String, to location: Replica.Location, options: Replica.Options,
    in fileSystem: any FileSystem = systemFileSystem(), store: KeyValueStore? = nil
  ) throws {
    guard options.interval > .zero, options.interval <= .seconds(86400), options.retention >= .zero else {
      throw VarveError(.invalid, "The interval must be above zero and at most a day, and the retention not negative.")
    }
    let cancellation = Cancellation()
    // A thousand years stand for any longer time.
    let retention = Int64(min(options.retention, .seconds(1000 * 365 * 86400)) / .microseconds(1))
    try self.init(
      location.open(tuning: options.tuning, cancellation: cancellation), path: fileSystem.resolveStore(path),
      in: fileSystem, store: store, interval: options.interval, retentionMicroseconds: retention,
      cancellation: cancellation)
  }
}

extension ReplicaFollower {
  package convenience init(
    of location: Replica.Location, at path: String, in fileSystem: any FileSystem = systemFileSystem(),
    tuning: ReplicationTuning = ReplicationTuning()
  ) throws {
    self.init(try location.open(tuning: tuning), path: try fileSystem.resolveStore(path), in: fileSystem)
  }
}
