import Synchronization

/// What a layer above the engine needs to know of other processes. It is held weakly, and a job may be the last to let
/// go of it, so that of a writable store must not own the store: see `KeyValueStore.unowning`.
package protocol SharingObserver: AnyObject, Sendable {
  /// Sees the state that other processes have left before any reader does. If it throws, the old state stays.
  func validate(_ view: StoreView) throws
  /// Called under no lock, once readers see those commits, or they have been refused or could not be read.
  func storeDidChange()
  /// Called in a turn for which `withTurn` was used, before its lock is let go. It may write.
  func finishTurn()
}

/// What a store that several processes write has besides the rest.
///
/// Writing takes a `Turn`. Reading takes no lock on the file: it looks just past the last commit that it knows, and
/// replays what it finds there. So nothing but the log is shared, and a process may die at any moment.
// Unchecked: `followLock` guards `unfinished`, and `lock` the other variables.
final class Sharing: @unchecked Sendable {
  /// A wake may be lost, as on a network share.
  private static var pollMilliseconds: Int { 1000 }
  /// A stream of commits is taken in batches this far apart.
  private static var restMicroseconds: Int { 2000 }

  let turn: Turn
  /// Held while other processes' commits are replayed. It comes before the write lock, and no turn's first write
  /// begins while it is held, so a reader who waits for it never waits for a transaction.
  let followLock: OwnedLock = OwnedLock()
  /// How far a long commit that is under way in another process has been read.
  var unfinished: (start: LogPosition, end: LogPosition)?
  /// Relaxed, both: hints that guard no other memory. `hasWritten` is set under the write lock, and read
  /// after that lock or the turn has been taken.
  let hasWritten: Atomic<Bool> = Atomic(false)
  let hasReopened: Atomic<Bool> = Atomic(false)

  private let lock: Lock = Lock()
  private weak var weakObserver: (any SharingObserver)?
  private var mismatch: VarveError?
  private var alarm: (any ChangeAlarm)?

  init(path: String) { turn = Turn(path: path) }

  /// Take it before any lock: letting go of it may close the store.
  var observer: (any SharingObserver)? {
    get { lock.withLock { weakObserver } }
    set { lock.withLock { weakObserver = newValue } }
  }

  /// Set for good once the observer has found that the store's model is no longer its own.
  var refusal: VarveError? {
    get { lock.withLock { mismatch } }
    set { lock.withLock { mismatch = newValue } }
  }

  /// Starts a thread that calls `follow` whenever the file changes. That returns where the log ends.
  func startWatching(_ place: StorePlace, follow: @escaping @Sendable () -> Int?) throws {
    try lock.withLock {
      guard alarm == nil, let own = place.fileSystem.makeAlarm() else { return }
      // It is never joined, since the store may be closed on that very thread.
      _ = try Worker { [self] in
        var known: Int?
        while lock.withLock({ alarm === own }) {
          var end = follow()
          // In a stream of commits the alarm would ring at once, and ringing it slows the writer.
          if end == known {
            own.arm(place.path)
            if follow() == known { own.wait(milliseconds: Self.pollMilliseconds) }
            end = follow()
          }
          known = end
          sleepThread(microseconds: Self.restMicroseconds)
        }
      }
      alarm = own
    }
  }

  func stopWatching() { lock.withLock { alarm.take() }?.ring() }
}
