import VarveEngine
import VarveTesting

/// Crashes a recorded run at every point, opens what is left with the real engine, and holds it to the promise.
/// Some of those openings go on as runs of their own, which are crashed in turn: that chains the faults.
package struct CrashExplorer {
  /// nil is a kill.
  private static let crashes: [Survival?] = [nil, .nothing, .prefix, .allButOne, .allButOne, .anything, .anything]

  /// How many crash states have been opened and compared with the model.
  package private(set) var stateCount: Int = 0
  /// How many of them came after an earlier crash or fault.
  package private(set) var chainedCount: Int = 0

  /// What the workloads with growing keys have gone through.
  package private(set) var coverage: Coverage = Coverage()

  private let seed: UInt64
  private let configuration: Configuration
  private var random: SeededRandom
  /// Checkpoints from earlier in the life of the store that is being explored.
  private var checkpoints: [[UInt8]] = []
  private var isChained: Bool = false

  package init(seed: UInt64, isEncrypted: Bool = false) {
    self.seed = seed
    configuration = Configuration(seed: seed, isEncrypted: isEncrypted)
    random = SeededRandom(seed: ~seed)
  }

  /// Crashes a random workload at every point, and has a read-only store race it.
  package mutating func crashWorkload(steps: Int, chainOdds: Int = 60) throws {
    try describing("seed \(seed) (\(configuration))") {
      let workload: Workload = Workload(configuration, seed: seed)
      try workload.run(steps: steps)
      let history: History = try workload.finish(closing: true)
      try explore(history, chainOdds: chainOdds, depth: 3)
      try RacingReader.follow(history, configuration: configuration, seed: random.next())
    }
  }

  /// The same for a store that begins in format 1 or 2 and grows, with one in `pointOdds` of the points.
  package mutating func crashGrowingWorkload(steps: Int, pointOdds: Int) throws {
    try describing("seed \(seed) (\(configuration)), growing") {
      let workload: Workload = Workload(configuration.writing(format: seed % 3 == 0 ? 1 : 2), seed: seed)
      workload.grows = true
      try workload.run(steps: steps)
      let history: History = try workload.finish(closing: true)
      coverage.seen.formUnion(workload.coverage.seen)
      try explore(history, pointOdds: pointOdds, chainOdds: 60, depth: 3)
      try RacingReader.follow(history, configuration: configuration, seed: random.next())
    }
  }

  /// The same on a disk that others fill and free. Returns how many calls found it full.
  @discardableResult
  package mutating func crashWorkloadOnSharedDisk(steps: Int, pointOdds: Int) throws -> Int {
    try describing("seed \(seed) (\(configuration)), a disk that fills") {
      let workload: Workload = Workload(configuration, seed: seed)
      workload.sharesDisk = true
      try workload.run(steps: steps)
      // Whatever the shortages did, the store must work once they have passed.
      workload.disk.capacity = nil
      var maker: EditMaker = EditMaker(seed: seed)
      try workload.commit(maker.large(), durability: .durable)
      try explore(workload.finish(closing: random.oneIn(2)), pointOdds: pointOdds, chainOdds: 100, depth: 2)
      return workload.fullDiskCount
    }
  }

  /// Crashes a run of several processes that share a store. Returns how many of them died on the way.
  @discardableResult
  package mutating func crashSharedWorkload(steps: Int, pointOdds: Int) throws -> Int {
    try describing("seed \(seed) (\(configuration)), several processes") {
      let workload: SharedWorkload = SharedWorkload(configuration, seed: seed)
      try explore(workload.run(steps: steps), pointOdds: pointOdds, chainOdds: 200, depth: 2)
      return workload.deathCount
    }
  }

  /// Crashes a run of several threads at every point. The seed gives the commits, but not the order of the threads.
  package mutating func crashConcurrentWorkload(failingSync: Bool) throws {
    try describing("seed \(seed) (\(configuration)), several threads") {
      let history: History = try ConcurrentWorkload.run(configuration, seed: seed, failingSync: failingSync)
      try explore(history, chainOdds: 200, depth: 2)
    }
  }

  /// Runs a workload once for each call that `fault` can strike, and crashes each run at the points after the fault,
  /// one in `pointOdds` of them. Returns how many calls were failed.
  @discardableResult
  package mutating func failEveryCall(with fault: DiskFault, repeats: Bool, steps: Int, pointOdds: Int) throws -> Int {
    isChained = true
    defer { isChained = false }
    let expectsErrors: Bool = fault != .interruption && fault != .shortTransfer
    for call in 0... {
      let workload: Workload = Workload(configuration, seed: seed)
      try describing("seed \(seed) (\(configuration)), \(fault)\(repeats ? " from" : " at") call \(call)") {
        workload.inject(Injection(fault, skipping: call, repeats: repeats), expectingErrors: expectsErrors)
        try workload.run(steps: steps)
        let history: History = try workload.finish(closing: random.oneIn(2))
        try explore(history, pointOdds: pointOdds, chainOdds: 100, depth: 2)
        if random.oneIn(8) { try RacingReader.follow(history, configuration: configuration, seed: random.next()) }
      }
      if workload.disk.faultCount == 0 { return call }
    }
    return 0
  }

  /// Checks the last point and one in `pointOdds` of the others. One state in `chainOdds` lives on, to `depth` lives.
  package mutating func explore(_ history: History, pointOdds: Int = 1, chainOdds: Int, depth: Int) throws {
    if let nonces = configuration.nonces {
      try nonces.check()
      try history.recording.requireNoWrite(of: EditMaker.markers)
    }
    let inheritedCount: Int = checkpoints.count
    defer { checkpoints.removeSubrange(inheritedCount...) }
    try history.recording.forEachPoint { position, image, next in
      if let bytes = image[Configuration.checkpointPath], checkpoints.last?.isSame(as: bytes) != true {
        checkpoints.append(bytes)
      }
      guard next == nil || random.oneIn(pointOdds) else { return }
      for survival in Self.crashes.prefix(image.isSynced ? 2 : Self.crashes.count) {
        let crash: String = survival == nil ? "kill" : "power cut"
        try describing("\(crash) at \(position), before \(next?.description(in: image) ?? "the end")") {
          var crashed: DiskImage = survival.map { image.afterPowerCut($0, using: &random) } ?? image
          var promise: Promise = history.promises[position]
          if survival != nil {
            promise = promise.withoutCache()
          } else if random.oneIn(4) {
            // This changes the log only after a failed sync, and may then lose what a power cut would.
            crashed.evictCleanPages()
            let path: String = Configuration.storePath
            if !(crashed[path] ?? []).isSame(as: image[path] ?? []) { promise = promise.withoutCache() }
          }
          if random.oneIn(12) { CheckpointFault.strike(&crashed, others: checkpoints, using: &random) }
          try check(crashed, against: promise)
          // A kill leaves unsynced bytes for the next process to build on, so it is the likelier to be followed up.
          if depth > 1, random.oneIn(survival == nil ? chainOdds / 3 + 1 : chainOdds) {
            try live(on: crashed, promise: promise, chainOdds: chainOdds * 3, depth: depth - 1)
          }
        }
      }
    }
  }

  private mutating func live(on image: DiskImage, promise: Promise, chainOdds: Int, depth: Int) throws {
    let wasChained: Bool = exchange(&isChained, with: true)
    defer { isChained = wasChained }
    let workload: Workload = Workload(configuration, seed: random.next(), image: image, promise: promise)
    if random.oneIn(4) {
      let fault: DiskFault = random.pick([
        .failedSync, .failedSync, .ioError, .diskFull, .noDescriptors, .unreadableFolder,
      ])
      workload.inject(Injection(fault, skipping: random.below(fault == .ioError ? 30 : 4)), expectingErrors: true)
    }
    try workload.run(steps: random.below(4))
    try explore(workload.finish(closing: random.oneIn(3)), chainOdds: chainOdds, depth: depth)
  }

  private mutating func check(_ image: DiskImage, against promise: Promise) throws {
    stateCount += 1
    if isChained { chainedCount += 1 }
    let disk: SimulatedDisk = SimulatedDisk(image: image, seed: random.next())
    var seenByReader: Contents?
    if random.oneIn(10), image[Configuration.storePath] != nil {
      disk.startRecording()
      seenByReader = try Observation(of: configuration.readOnly.open(on: disk)).identify(among: promise.afterKill)
      guard disk.finishRecording().changes.isEmpty else { throw Violation("a read-only open changed the disk") }
    }
    let store: KeyValueStore = try configuration.open(on: disk)
    let found: Contents = try Observation(of: store).identify(among: promise.afterKill)
    guard seenByReader ?? found === found else { throw Violation("a reader and a writer recovered different commits") }
    if random.oneIn(16) {
      let report: VerifyReport = try store.verify()
      guard report.isIntact else { throw Violation("verify found \(report.problems)") }
    }
    if let backup = promise.backup, !backup.isFinished || random.oneIn(8) { try check(backup, on: disk) }
    // Killed first, so that releasing the store does not spend time on a clean close.
    disk.killProcesses()
    withExtendedLifetime(store) {}
  }

  /// A backup is whole or absent, and present once it has returned.
  private func check(_ backup: Promise.Backup, on disk: SimulatedDisk) throws {
    guard backup.isFinished || disk.image[backup.path] != nil else { return }
    try describing("the backup") {
      _ = try Observation(of: configuration.readOnly.open(on: disk, path: backup.path)).identify(among: [
        backup.contents
      ])
    }
  }
}
