import CrashSimulation
import Dispatch
import Testing
import VarveEngine
import VarveTesting

/// A store's first write looks for overdue work, which must not hold it up for nothing.
@Suite struct FirstWriteTests {
  /// The compaction is held, as it makes its file, until the write returns. The timeout only ends a failure.
  @Test func aFirstWriteDoesNotWaitForACompactionThatIsStarting() throws {
    let disk = SimulatedDisk()
    try Configuration.quiet.open(on: disk).put("old", "1")
    let waiting = Locked<KeyValueStore?>(nil)
    let outcome = Locked<DispatchTimeoutResult?>(nil)
    let store = try Configuration.quiet.open(on: disk) { call in
      guard call.kind == .create, let store = waiting.withLock({ $0.take() }) else { return }
      let written = DispatchSemaphore(value: 0)
      _ = try? Worker {
        try? store.put("new", "2")
        written.signal()
      }
      let result = written.wait(timeout: .now() + 60)
      outcome.withLock { $0 = result }
    }
    waiting.withLock { $0 = store }
    try store.compact()
    #expect(outcome.withLock { $0 } == .success)
    #expect(try store.keys() == ["new", "old"])
  }

  @Test func aFirstWriteAfterAFailedSyncIsRefusedWithoutFinishingACompaction() throws {
    let disk = SimulatedDisk()
    let earlier = try Configuration.quiet.open(on: disk)
    for round in 0..<100 { try earlier.put("key", "\(round)", durability: .buffered) }
    disk.killProcesses()
    // It compacts by itself, in steps that are taken here.
    let store = try Configuration(seed: 4).open(on: disk)
    try #require(store.stepMaintenance())
    try #require(disk.image.paths.count == 2)
    disk.inject(Injection(.failedSync, skipping: 0))
    try #require(errorKind(store.sync) == .outcomeUnknown)
    disk.clearFaults()
    disk.startRecording()
    #expect(errorKind { try store.put("key", "refused") } == .outcomeUnknown)
    #expect(disk.finishRecording().changes.isEmpty)
  }
}
