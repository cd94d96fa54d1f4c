import Synchronization

/// A process's turn to write a shared store, which is its hold on the file's lock. Threads that write at the same time
/// share one turn, and so their syncs. The last to leave lets the lock go.
// Unchecked: `lock` guards the variables, except those of the one thread that is acquiring.
final class Turn: @unchecked Sendable {
  enum Purpose {
    /// A caller's write. It lets other processes in before it prolongs a long turn.
    case write
    /// Something brief that a write in this turn may be waiting for.
    case errand
    /// Background work or closing, which goes on while the store is being suspended.
    case upkeep
  }

  enum Mode {
    case active, suspending, suspended
  }

  /// So many writes may join one turn.
  private static var joinLimit: Int { 64 }

  private let path: String
  private let lock: OwnedLock = OwnedLock()
  private let changed: Condition = Condition()
  /// Their threads' ids. A thread may be here more than once.
  private var holders: [UInt] = []
  private var joinCount: Int = 0
  private var isAcquiring: Bool = false
  private var isFinishingOwed: Bool = false
  private var lockedFile: StoreFile?
  private var mode: Mode = .active
  private var clock: TurnClock = TurnClock()
  /// Released when it is set, and acquired by readers, who then see every commit that came before the turn.
  private let caughtUp: Atomic<Bool> = Atomic(false)

  init(path: String) { self.path = path }

  /// Whether this process has the lock and has read the whole log, so that no other's commit can be news.
  var isCaughtUp: Bool { caughtUp.load(ordering: .acquiring) }
  var isActive: Bool { lock.withLock { mode == .active } }

  static func suspendedError(at path: String) -> VarveError {
    VarveError(.suspended, "The store at \(path) is suspended. Call `resume()` before writing to it.")
  }

  func noteCaughtUp() { caughtUp.store(true, ordering: .releasing) }

  /// Joins the turn, or begins one with `acquire`, which returns the file that it has locked. Follow with `leave`.
  func enter(for purpose: Purpose, acquire: () throws -> StoreFile) throws {
    let thread = currentThreadID()
    lock.lock()
    defer { lock.unlock() }
    while !holders.contains(thread) {
      guard mode == .active || (mode == .suspending && purpose == .upkeep) else {
        throw Self.suspendedError(at: path)
      }
      if holders.isEmpty, !isAcquiring {
        try begin(acquire)
        break
      }
      if !holders.isEmpty, joinCount < Self.joinLimit || purpose != .write { break }
      lock.wait(for: changed)
    }
    holders.append(thread)
    joinCount += 1
  }

  /// Returns whether that ended the turn. If `oweFinishing` was called, `finish` runs first, inside the turn.
  func leave(finish: () -> Void) -> Bool {
    lock.lock()
    defer { lock.unlock() }
    while holders.count == 1, exchange(&isFinishingOwed, with: false) {
      lock.unlock()
      finish()
      lock.lock()
    }
    guard let place = holders.lastIndex(of: currentThreadID()) else { preconditionFailure("a turn was left twice") }
    holders.remove(at: place)
    guard holders.isEmpty else { return false }
    caughtUp.store(false, ordering: .sequentiallyConsistent)
    lockedFile.take()?.handle.unlock()
    clock.endTurn()
    changed.broadcast()
    return true
  }

  func oweFinishing() { lock.withLock { isFinishingOwed = true } }

  /// For a compaction, which has renamed a locked file over the store in this turn.
  func move(to file: StoreFile) { lock.withLock { exchange(&lockedFile, with: file) }?.handle.unlock() }

  /// Unless the mode is `.active`, this returns once the turn has ended.
  func change(to mode: Mode) {
    lock.withLock {
      self.mode = mode
      changed.broadcast()
      while self.mode != .active, isAcquiring || !holders.isEmpty { lock.wait(for: changed) }
    }
  }

  private func begin(_ acquire: () throws -> StoreFile) throws {
    lock.assertHeld()
    isAcquiring = true
    lock.unlock()
    let result = Result { try clock.beginTurn(acquire) }
    lock.lock()
    isAcquiring = false
    changed.broadcast()
    (lockedFile, joinCount) = (try result.get(), 0)
  }
}
