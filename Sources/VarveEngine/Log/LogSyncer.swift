// Group commit. Every sync of a live log goes through here, one at a time: the system reports a write error to one
// sync only, so a second one running beside it could succeed over lost pages.
//
// Syncs are numbered as they start. A ticket is the number of the first sync to start after it was drawn, and whoever
// waits for a ticket while no sync runs makes that sync for everyone. A version becomes visible to readers only when
// the durable commits up to it are synced.

import Synchronization

// Unchecked: `lock` guards the variables.
final class LogSyncer: @unchecked Sendable {
  private let file: StoreFile
  private let place: StorePlace
  private let lock: Lock = Lock()
  private let finished: Condition = Condition()
  private let syncedEnd: Atomic<Int>
  private let hasFailed: Atomic<Bool> = Atomic(false)

  @exclusivity(unchecked) private var writtenEnd: Int
  @exclusivity(unchecked) private var unpublished: [(version: Version, ticket: Int)] = []
  private var startedCount: Int = 0
  private var finishedCount: Int = 0
  private var lastGroupSize: Int = 0
  private var isLeading: Bool = false
  private var failure: VarveError?
  /// Every log got its name by a rename, whose maker may have died before syncing the directory.
  private var needsDirectorySync: Bool = true

  init(_ file: StoreFile, in place: StorePlace, syncedEnd: Int) {
    self.file = file
    self.place = place
    self.syncedEnd = Atomic(syncedEnd)
    writtenEnd = syncedEnd
  }

  /// The end of the last whole commit that a sync has covered.
  var durableEnd: Int { syncedEnd.load(ordering: .acquiring) }

  /// Whether a power cut would leave the log this long, and under its name.
  func isDurable(upTo end: Int) -> Bool { lock.withLock { end <= durableEnd && !needsDirectorySync } }

  /// Notes a sync that a rewrite made itself, before the file had other users.
  func noteSynced(end: Int) {
    lock.withLock { writtenEnd = end }
    syncedEnd.store(end, ordering: .releasing)
  }

  /// A failed sync is never retried: the system may have dropped the pages, and would report success.
  @inline(__always)
  func checkHealth() throws {
    if hasFailed.load(ordering: .acquiring), let failure = lock.withLock({ failure }) { throw failure }
  }

  @discardableResult
  func fail(_ cause: any Error) -> VarveError {
    lock.withLock { markFailed(cause) }
  }

  /// Takes a commit that has been written. Returns the ticket to wait for, if it cannot be published at once.
  func submit(_ version: Version, isDurable: Bool, to versions: VersionList) -> Int? {
    lock.lock()
    defer { lock.unlock() }
    writtenEnd = version.position.end
    guard let ticket = isDurable || failure != nil ? startedCount + 1 : unpublished.last?.ticket else {
      versions.publish(version)
      return nil
    }
    unpublished.append((version, ticket))
    return ticket
  }

  /// Takes a buffered commit that has no version of its own.
  @inline(__always)
  func noteWritten(end: Int) { lock.withLock { writtenEnd = end } }

  /// The ticket of the newest commit that readers cannot see yet.
  var outstandingTicket: Int? { lock.withLock { unpublished.last?.ticket } }

  /// Makes every commit so far durable.
  func syncCommits(publishingTo versions: VersionList) throws {
    try checkHealth()
    let ticket = lock.withLock { writtenEnd > durableEnd || needsDirectorySync ? startedCount + 1 : nil }
    if let ticket { try wait(for: ticket, publishingTo: versions) }
  }

  /// Syncs whatever has been done to the file, commit or not.
  func syncFile(publishingTo versions: VersionList) throws {
    try wait(for: lock.withLock { startedCount + 1 }, publishingTo: versions)
  }

  func wait(for ticket: Int, publishingTo versions: VersionList) throws {
    lock.lock()
    defer { lock.unlock() }
    while finishedCount < ticket {
      if isLeading {
        finished.wait(lock)
      } else if let failure {
        throw failure
      } else {
        lead(publishingTo: versions)
      }
    }
  }

  /// Called with the lock held, which it lets go of for the sync.
  private func lead(publishingTo versions: VersionList) {
    isLeading = true
    gatherGroup()
    startedCount += 1
    let (end, syncsDirectory) = (writtenEnd, needsDirectorySync)
    lock.unlock()
    let result = Result {
      try file.sync()
      if syncsDirectory { try place.syncDirectory() }
    }
    lock.lock()
    isLeading = false
    switch result {
    case .success:
      finishedCount = startedCount
      needsDirectorySync = false
      syncedEnd.store(end, ordering: .releasing)
      lastGroupSize = unpublished.count
      let covered = unpublished.firstIndex { $0.ticket > finishedCount } ?? unpublished.count
      if covered > 0 { versions.publish(unpublished[covered - 1].version) }
      unpublished.removeFirst(covered)
    case .failure(let error):
      markFailed(error)
    }
    finished.broadcast()
  }

  /// The writers that the last sync released are about to commit again. Giving them the processor for a moment puts
  /// them all in this sync, where they would otherwise take turns in two half groups. A lone writer never waits.
  private func gatherGroup() {
    var yieldsLeft = 4 * lastGroupSize
    while lastGroupSize > 1, unpublished.count < lastGroupSize, yieldsLeft > 0 {
      yieldsLeft -= 1
      lock.unlock()
      yieldThread()
      lock.lock()
    }
  }

  @discardableResult
  private func markFailed(_ cause: any Error) -> VarveError {
    let error =
      failure
      ?? VarveError(
        .outcomeUnknown,
        "The last commits to \(file.path) may or may not be stored. Reads go on; reopen the store to write again. "
          + "The cause: \(cause)")
    failure = error
    hasFailed.store(true, ordering: .releasing)
    return error
  }
}
