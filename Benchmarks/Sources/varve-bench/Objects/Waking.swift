import Foundation
import Synchronization
import Varve

private struct Stamp: Entity {
  var id: Int = 0
  var number: Int
  /// When its save began, by a clock that all processes share.
  var nanoseconds: UInt64 = DispatchTime.now().uptimeNanoseconds
}

private func openStamps(in directory: String) throws -> ObjectStore {
  var options = ObjectStore.Options()
  options.storage.isShared = true
  return try ObjectStore(path: directory + "/stamps.varve", entities: [Stamp.self], options: options)
}

/// From the start of a save in another process until a live query here delivers it, and what waiting for one costs.
func measureWaking(_ run: Run) throws {
  let (store, count) = (try openStamps(in: run.directory), run.operations(400))
  let outcome = Mutex<Result<[Double], any Error>>(.success([]))
  let (isListening, isDone) = (DispatchSemaphore(value: 0), DispatchSemaphore(value: 0))
  Task {
    do {
      var delays: [Double] = []
      var seen = -1
      for try await stamp in store.observe(Stamp.self, id: 0) {
        let now = DispatchTime.now().uptimeNanoseconds
        guard let stamp else {
          isListening.signal()
          continue
        }
        // A save that was passed over is charged the longest gap for each later one.
        let skipped = stamp.number - seen - 1
        let delay = Double(now - stamp.nanoseconds) / 1e9
        delays += (0...skipped).map { delay + Double($0) * longestGap }
        seen = stamp.number
        if seen == count - 1 { break }
      }
      outcome.withLock { [delays] in $0 = .success(delays) }
    } catch {
      outcome.withLock { $0 = .failure(error) }
      isListening.signal()
    }
    isDone.signal()
  }
  isListening.wait()
  if run.wants("wake-idle") {
    let before = clock()
    Thread.sleep(forTimeInterval: 3)
    run.record("wake-idle", Double(clock() - before) / 1e6 / 3)
  }
  var writer = run
  writer.workload = "waking-writer"
  try check("The writer's status", Host.runSelf(writer.arguments()).process.terminationStatus, equals: 0)
  try check("Whether the last save arrived", isDone.wait(timeout: .now() + 10), equals: .success)
  let delays = try outcome.withLock { try $0.get() }
  try check("The saves that were seen", delays.count, equals: count)
  run.record("wake", delays.median)
  run.record("wake-p99", delays.quantile(0.99))
  try store.close()
}

/// Saves come at random times, so some meet a watcher that is resting after the one before.
private let longestGap: Double = 0.012

func writeStamps(_ run: Run) throws {
  let store = try openStamps(in: run.directory)
  var generator = SeededGenerator(state: 16)
  for number in 0..<run.operations(400) {
    Thread.sleep(forTimeInterval: .random(in: longestGap / 12...longestGap, using: &generator))
    let stamp = Stamp(number: number)
    try store.write { try $0.upsert(stamp) }
  }
  try store.close()
}
