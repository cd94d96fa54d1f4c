/// Makes a long unsynced tail durable on another thread, while the open builds its index from it.
///
/// It judges the frames for itself and then writes the same bytes again, so an open that goes on to refuse a record has
/// changed none. Cutting the file is left to `Recovery.repair`.
// Unchecked: the worker alone touches `outcome` until it has been joined.
final class EarlyRepair: @unchecked Sendable {
  private var outcome: Result<Range<Int>?, any Error> = .success(nil)
  private var worker: Worker?

  /// For the holder of the lock. Nil if the tail is too short to be worth a thread and a sync of its own.
  init?(of file: StoreFile, salt: UInt64, from position: LogPosition, syncedEnd: Int, tuning: Tuning) throws {
    let floorBytes = 4 * tuning.frameBytes
    guard try file.size() - syncedEnd >= floorBytes else { return nil }
    let stored = StoreFile(handle: file.handle, path: file.path)
    let work: @Sendable () -> Void = { [self] in
      outcome = Result {
        var recovery = Recovery(stored, salt: salt, from: position, syncedEnd: syncedEnd)
        try recovery.replayLocked { _ in }
        guard recovery.position.end - recovery.claimedEnd >= floorBytes else { return nil }
        try stored.writeFramesAgain(from: recovery.claimedEnd, to: recovery.position.end, salt: salt)
        try stored.sync()
        return recovery.claimedEnd..<recovery.position.end
      }
    }
    // Without a thread, the usual repair does it all.
    if tuning.maintenance == .thread { worker = try? Worker(work) } else { work() }
  }

  /// Call it before the lock goes, whatever has become of the open.
  func wait() { worker.take()?.join() }

  /// What has been written again and synced, if anything.
  func result() throws -> Range<Int>? {
    wait()
    return try outcome.get()
  }
}
