import CrashSimulation
import VarveTesting

enum Soak {
  private static let reportStates: Int = 500_000

  /// Each seed crashes one workload everywhere, and some also crash one that grows or one with threads, fail each call
  /// of a short one, or crash one of objects. Four seeds in 13 encrypt their store.
  static func simulate(states: Int, firstSeed: UInt64) throws {
    let faults: [DiskFault] = [
      .ioError, .diskFull, .failedSync, .interruption, .shortTransfer, .noDescriptors, .unreadableFolder,
    ]
    let start: ContinuousClock.Instant = .now
    var (stateCount, chainedCount, objectCount, failedCallCount): (Int, Int, Int, Int) = (0, 0, 0, 0)
    var encryptedCount: Int = 0
    for seed in firstSeed... {
      let isEncrypted: Bool = seed % 13 < 4
      var explorer: CrashExplorer = CrashExplorer(seed: seed, isEncrypted: isEncrypted)
      try explorer.crashWorkload(steps: 20 + Int(seed % 61))
      if seed % 3 != 1 { try explorer.crashGrowingWorkload(steps: 20 + Int(seed % 23), pointOdds: 1) }
      if seed % 5 == 0 { try explorer.crashConcurrentWorkload(failingSync: seed % 3 == 0) }
      if seed % 3 == 1 { try explorer.crashWorkloadOnSharedDisk(steps: 60, pointOdds: 4) }
      if seed % 3 == 2 { try explorer.crashSharedWorkload(steps: 80, pointOdds: 4) }
      // The odds are prime to the number of configurations, so that every fault meets every one.
      if seed % 3 == 0 {
        let fault: DiskFault = faults[Int(seed / 3 % 7)]
        failedCallCount += try explorer.failEveryCall(with: fault, repeats: seed % 5 < 2, steps: 14, pointOdds: 12)
      }
      var objects: ObjectWorkload = ObjectWorkload(seed: seed, isEncrypted: isEncrypted)
      if seed % 7 == 0 { try objects.run(saves: 20, fullFrom: seed % 3 == 0 ? nil : Int(seed % 29)) }
      var search: SearchWorkload = SearchWorkload(seed: seed)
      if seed % 7 == 3 { try search.run(saves: 12, pointOdds: 1) }
      objectCount += objects.stateCount + search.stateCount
      let reportsMade: Int = stateCount / reportStates
      if isEncrypted { encryptedCount += explorer.stateCount + objects.stateCount }
      stateCount += explorer.stateCount + objects.stateCount + search.stateCount
      chainedCount += explorer.chainedCount
      guard stateCount >= states || stateCount / reportStates > reportsMade else { continue }
      say(
        "seeds \(firstSeed)-\(seed): \(stateCount) crash states (\(chainedCount) after an earlier fault, "
          + "\(objectCount) of objects, \(encryptedCount) encrypted) and "
          + "\(failedCallCount) failed calls in \((.now - start).components.seconds) s, nothing lost")
      if stateCount >= states { return }
    }
  }

  /// Runs a trial on a plain store, and then a quarter of its kills on an encrypted one.
  static func split(kills: Int, among trial: (_ kills: Int, _ isEncrypted: Bool) throws -> Void) throws {
    try trial(kills - kills / 4, false)
    if kills >= 4 { try trial(kills / 4, true) }
  }

  static func share(kills: Int, program: String, seed: UInt64, isEncrypted: Bool) throws {
    try withScratchFolder { folder in
      var trial: TransferTrial = try TransferTrial(
        program: program, folder: folder, seed: seed, isEncrypted: isEncrypted)
      for index in 0..<kills { try describing("seed \(seed), kill \(index)") { try trial.killOne() } }
      let count: Int = try trial.transferCount
      try trial.finish()
      say(
        "\(kills) kills of four \(isEncrypted ? "encrypting " : "")writers over \(count) transfers: the total held, and nothing was lost"
      )
    }
  }

  static func kill(times: Int, program: String, seed: UInt64, isEncrypted: Bool) throws {
    try withScratchFolder { folder in
      var trial: KillTrial = KillTrial(program: program, folder: folder, seed: seed, isEncrypted: isEncrypted)
      for index in 0..<times { try describing("seed \(seed), kill \(index)") { try trial.killOnce() } }
      say(
        "\(times) kills over \(trial.commitCount) \(isEncrypted ? "encrypted " : "")commits, nothing lost; "
          + "at least \(trial.tornCount) tore a commit and "
          + "\(trial.maintenanceCount) left a temporary file")
    }
  }
}
