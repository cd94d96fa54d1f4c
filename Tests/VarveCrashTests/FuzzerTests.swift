import CrashSimulation
import Fuzzers
import Testing
import VarveEngine
import VarveTesting

/// A short, seeded run of each fuzzer without libFuzzer. `make fuzz` is the long one.
@Suite struct FuzzerTests {
  /// If a format changed and the forged checksums did not follow, the seeds that are signed again would be refused.
  @Test(arguments: FuzzTarget.allCases)
  func seedsAreAcceptedAndMutantsBreakNoPromise(target: FuzzTarget) throws {
    let fuzzer = try target.makeFuzzer()
    for (index, seed) in fuzzer.seeds.enumerated() { #expect(try fuzzer.run(seed), "seed \(index)") }
    var random = SeededRandom(seed: 1)
    var outcomes: Set<Bool> = []
    for index in 0..<200 {
      var input = random.pick(fuzzer.seeds)
      for _ in 0...random.below(3) { input[random.below(input.count)] = random.byte() }
      if random.oneIn(8) { input.removeLast(random.below(input.count)) }
      outcomes.insert(try describing("mutant \(index)") { try fuzzer.run(input) })
    }
    #expect(outcomes == [true, false])
  }

  /// A block's header counts the box around its body, so it cannot show that the body is empty.
  @Test func anEncryptedBlockWithNoEntryIsDamage() throws {
    var configuration = Configuration(seed: 13)
    configuration.options.encryption = CredulousCipher.encryption
    // A base is kept whatever its size.
    configuration.options.tuning.mergeFloorKeys = 1
    let disk = SimulatedDisk()
    let store = try configuration.open(on: disk)
    try store.write { for number in 10..<60 { try $0.put("key\(number)", "value") } }
    try store.compact()
    try store.close()
    let forged = disk.changingLog { log in
      var forgery = Forgery(bytes: log)
      forgery.bytes[DamageTests.logStart + 4] = 28
      forgery.signFrames(records: true, clipping: false)
      log = forgery.bytes
    }
    let reader = try configuration.readOnly.open(on: forged)
    #expect(errorKind { try reader.get("key10") } == .corrupt)
    #expect(try reader.verify().problems.map(\.offset) == [DamageTests.logStart])
    #expect(try reader.get("key59") == Array("value".utf8))
  }

  /// The entries of a run are merged into the next one as they are, so they must be checked on the way.
  @Test func noForgedByteOfARunMakesTheNextCheckpointTrap() throws {
    let (disk, configuration) = (SimulatedDisk(seed: 1), Configuration(seed: 8))
    func putKeys(on disk: SimulatedDisk) throws -> KeyValueStore {
      let store = try configuration.open(on: disk)
      try store.write { for number in 10..<40 { try $0.put("key\(number)", "") } }
      return store
    }
    // The fourth run of one size is merged with the others.
    for _ in 0..<3 { try putKeys(on: disk).close() }
    let checkpoint = try #require(disk.image[Configuration.checkpointPath])
    let manifest = Int(checkpoint[24]) | Int(checkpoint[25]) << 8
    // The last entry of the first block, made to announce a value of 512 MiB.
    let longValue: [UInt8] = [5, 0x80, 0x80, 0x80, 0x80, 4, 0x33]
    for offset in [112] + Array(manifest - 400..<manifest) {
      for bytes: [UInt8] in offset == 112 ? [longValue] : [[0], [0xF0]] {
        var forgery = Forgery(bytes: checkpoint)
        forgery.bytes.replaceSubrange(offset..<offset + bytes.count, with: bytes)
        forgery.signCheckpoint()
        var image = disk.image
        image[Configuration.checkpointPath] = forgery.bytes
        let disk = SimulatedDisk(image: image, seed: 2)
        try putKeys(on: disk).close()
        #expect(try configuration.open(on: disk).get("key39") == [], "offset \(offset)")
      }
    }
  }
}
