import CrashSimulation
import Testing
import VarveEncryption
import VarveTesting

/// The crash simulation and the damage tests, on encrypted stores. The explorer also checks every nonce and every write.
@Suite struct EncryptedCrashTests {
  @Test(arguments: [5, 10] as [UInt64])
  func everyCrashKeepsThePromise(seed: UInt64) throws {
    var explorer = CrashExplorer(seed: seed, isEncrypted: true)
    try explorer.crashWorkload(steps: 14)
    #expect(explorer.stateCount > 100)
  }

  @Test func everyCrashOfAStoreThatGrowsKeepsThePromise() throws {
    var seen: Set<Coverage.Event> = []
    for seed: UInt64 in [0, 1, 10] {
      var explorer = CrashExplorer(seed: seed, isEncrypted: true)
      try explorer.crashGrowingWorkload(steps: 30, pointOdds: 24)
      seen.formUnion(explorer.coverage.seen)
    }
    #expect(seen.isSuperset(of: [.merge, .runMerge, .everyLayerAtOnce]))
  }

  /// Only here does a second thread encrypt, with nonces of its own.
  @Test func everyCrashOfWritersOnRealThreadsKeepsThePromise() throws {
    var explorer = CrashExplorer(seed: 0, isEncrypted: true)
    try explorer.crashConcurrentWorkload(failingSync: false)
    #expect(explorer.stateCount > 20)
  }

  @Test(arguments: [DiskFault.ioError, .failedSync])
  func everyCallCanFail(fault: DiskFault) throws {
    var explorer = CrashExplorer(seed: 16, isEncrypted: true)
    #expect(try explorer.failEveryCall(with: fault, repeats: false, steps: 6, pointOdds: 60) > 5)
  }

  @Test(arguments: [0, 17] as [UInt64])
  func everyCrashOfSeveralWritingProcessesOrOnAFullDiskKeepsThePromise(seed: UInt64) throws {
    var explorer = CrashExplorer(seed: seed, isEncrypted: true)
    #expect(try explorer.crashSharedWorkload(steps: 70, pointOdds: 30) > 0)
    #expect(try explorer.crashWorkloadOnSharedDisk(steps: 50, pointOdds: 30) > 0)
  }

  @Test(arguments: [8, 14] as [UInt64])
  func aFlippedByteGivesRightDataOrAnError(seed: UInt64) throws {
    let sample = try DamageTests.Sample(seed: seed, isEncrypted: true)
    let keyBlocks = [512..<632, 8704..<8824].flatMap { stride(from: $0.lowerBound, to: $0.upperBound, by: 4) }
    for offset in (0..<68) + keyBlocks + stride(from: DamageTests.logStart, to: sample.disk.log.count, by: 41) {
      try describing("offset \(offset)") {
        let damaged = sample.disk.changingLog { $0[offset] ^= 1 << UInt8(offset % 8) }
        guard try sample.expectRightDataOrAnError(from: damaged) else {
          throw Violation("neither opening nor verify noticed")
        }
      }
    }
  }

  @Test func aCutIsRefusedAndSalvageSavesWhatItCan() throws {
    let sample = try DamageTests.Sample(seed: 14, isEncrypted: true)
    #expect(try sample.expectHonestSalvage(of: sample.disk.changingLog { _ in }).losses.isEmpty)
    for offset in [3, 12, 40, 530, 8720] + stride(from: DamageTests.logStart, to: sample.disk.log.count, by: 199) {
      try describing("offset \(offset)") {
        let damaged = sample.disk.changingLog { $0[offset] ^= 4 }
        let report = try sample.expectHonestSalvage(of: damaged)
        #expect(report.keyCount > 0 && damaged.image["/saved"]?.firstHeld(among: ["sediment"]) == nil)
        let cut = sample.disk.changingLog { $0.removeSubrange(offset...) }
        #expect(DamageTests.refusals.contains(try #require(errorKind { try sample.configuration.open(on: cut) })))
        if offset > DamageTests.logStart { _ = try sample.expectHonestSalvage(of: cut) }
      }
    }
  }

  @Test func aRestoredOrCopiedFileRepeatsNoNonceThoughItRepeatsEveryCommit() throws {
    let configuration = Configuration(seed: 12, isEncrypted: true)
    let ledger = try #require(configuration.nonces)
    let original = SimulatedDisk(seed: 1)
    let store = try configuration.open(on: original)
    try store.put("shared", "1")
    let image = original.image
    func goOn(with store: KeyValueStore) throws { for number in 0..<20 { try store.put("key\(number)", "1") } }
    try goOn(with: store)
    for seed: UInt64 in 2...3 { try goOn(with: configuration.open(on: SimulatedDisk(image: image, seed: seed))) }
    #expect(ledger.count > 120)
    try ledger.check()
    // The ledger does notice, given a machine whose entropy repeats.
    try goOn(with: configuration.open(on: SimulatedDisk(image: image, seed: 2)))
    #expect(throws: Violation.self) { try ledger.check() }
  }

  /// A fork or a snapshot of a machine copies the writer's memory, so the next nonce must not follow from that alone.
  @Test func eachFrameDrawsItsNoncesAfresh() throws {
    let disk = SimulatedDisk()
    let store = try Configuration.quietAndEncrypted.open(on: disk)
    for number in 0..<10 { try store.put("key\(number)", "1") }
    let log = disk.log
    #expect(Set(log.frames.map { log[$0.lowerBound + 64..<$0.lowerBound + 72] }).count == 10)
  }
}

extension Configuration {
  static var quietAndEncrypted: Configuration {
    var configuration = Configuration.quiet
    configuration.options.encryption = .key([UInt8](0..<32))
    return configuration
  }
}

extension [UInt8] {
  func number(at offset: Int) -> Int { withUnsafeBytes { Int(Bytes($0).start.u32(offset)) } }

  /// Of a log with no tail.
  var frames: [Range<Int>] {
    var frames: [Range<Int>] = []
    while case let start = frames.last?.upperBound ?? number(at: 48), start < count {
      frames.append(start..<start + 48 + number(at: start + 4))
    }
    return frames
  }
}
