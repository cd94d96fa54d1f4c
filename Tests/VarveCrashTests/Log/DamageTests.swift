import CrashSimulation
import Testing
import VarveEngine
import VarveTesting

/// Damage to synced bytes is reported. It is never dropped in silence, returned as data, or given a new checksum.
@Suite struct DamageTests {
  static let logStart = 3 * 4096
  static let refusals: [VarveError.Kind] = [.corrupt, .notAStore, .newerFormat]

  /// A closed store with every kind of record, a dictionary, and a commit of several frames.
  struct Sample {
    let disk = SimulatedDisk(seed: 4)
    let configuration: Configuration
    var contents = Contents.empty
    var everWritten: Set<[UInt8]> = []

    init(seed: UInt64, isEncrypted: Bool = false) throws {
      configuration = Configuration(seed: seed, isEncrypted: isEncrypted)
      var maker = EditMaker(seed: 8)
      let store = try configuration.open(on: disk)
      try commit(maker.similarRecords(), to: store)
      try store.compact()
      try commit([.put(keyspace: "gone", key: "k", value: [1]), .delete(keyspace: "", key: "key3")], to: store)
      try commit([.put(keyspace: "", key: "long", value: maker.random.prose(500))] + maker.small(), to: store)
      try commit(
        [.drop(keyspace: "gone")] + (0..<8).map { .put(keyspace: "b", key: "\($0)", value: maker.random.noise(40)) },
        to: store)
      try commit([.put(keyspace: "", key: "last", value: [7, 0, 0])], to: store)
      try store.close()
    }

    mutating func commit(_ edits: [Edit], to store: KeyValueStore) throws {
      try store.write { for edit in edits { try edit.apply(to: &$0) } }
      contents = contents.applying(edits)
      for case .put(_, let key, let value) in edits { everWritten.insert(key.utf8 + value) }
    }

    /// Returns whether the damage was noticed, by the opening or by `verify`.
    func expectRightDataOrAnError(from damaged: SimulatedDisk) throws -> Bool {
      damaged.startRecording()
      let store: KeyValueStore
      do {
        store = try configuration.open(on: damaged)
      } catch let error as VarveError where refusals.contains(error.kind) {
        guard damaged.finishRecording().changes.isEmpty else { throw Violation("a refused file was changed") }
        return true
      }
      defer { damaged.killProcesses() }
      try rightOrCorrupt { try Observation(of: store).identify(among: [contents]) }
      guard try !store.verify().isIntact else { return false }
      try rightOrCorrupt { try store.compact() }
      try rightOrCorrupt { try Observation(of: store).identify(among: [contents]) }
      return true
    }

    func rightOrCorrupt(_ body: () throws -> Void) throws {
      do { try body() } catch let error as VarveError where error.kind == .corrupt {}
    }

    /// The original is left alone, nothing is made up, and nothing is missing unless a loss is listed.
    func expectHonestSalvage(of damaged: SimulatedDisk) throws -> SalvageReport {
      let before = damaged.log
      let report = try KeyValueStore.salvage(
        Configuration.storePath, to: "/saved", encryption: configuration.options.encryption,
        fileSystem: SimulatedProcess(on: damaged))
      guard damaged.log.isSame(as: before) else { throw Violation("salvage changed the original") }
      let saved = try configuration.readOnly.open(on: damaged, path: "/saved")
      guard try !report.losses.isEmpty || Observation(of: saved).matches(contents) else {
        throw Violation("a loss was not listed")
      }
      try saved.read { snapshot in
        for keyspace in [.default] + snapshot.keyspaces() {
          try snapshot.view.scan(.all, in: keyspace) { key, value in
            guard everWritten.contains(Array(key) + value) else { throw Violation("salvage made up a record") }
            return true
          }
        }
      }
      return report
    }
  }

  /// With a checkpoint the opening skips the log, and each read must catch the damage itself.
  @Test(arguments: [8, 14] as [UInt64])
  func everyFlippedByteGivesRightDataOrAnError(seed: UInt64) throws {
    let sample = try Sample(seed: seed)
    try #require(
      (sample.disk.image[Configuration.checkpointPath] != nil) == sample.configuration.options.keepsCheckpoint)
    // Both opens read the header and the seals alike, so one of them is enough for the padding between those.
    let offsets = sample.disk.log.indices.filter { seed == 14 || $0 >= Self.logStart || $0 % 4096 < 64 }
    for offset in offsets {
      try describing("offset \(offset)") {
        let damaged = sample.disk.changingLog { $0[offset] ^= 1 << UInt8(offset % 8) }
        if (68..<Self.logStart).contains(offset) {
          try Observation(of: sample.configuration.readOnly.open(on: damaged)).identify(among: [sample.contents])
        } else if try !sample.expectRightDataOrAnError(from: damaged) {
          throw Violation("neither opening nor verify noticed")
        }
      }
    }
  }

  @Test(arguments: [8, 14] as [UInt64])
  func everyCutIsRefused(seed: UInt64) throws {
    let sample = try Sample(seed: seed)
    for length in sample.disk.log.indices.dropFirst() {
      let damaged = sample.disk.changingLog { $0.removeLast($0.count - length) }
      damaged.startRecording()
      let configuration = length % 2 == 0 ? sample.configuration : sample.configuration.readOnly
      guard let kind = errorKind({ try configuration.open(on: damaged) }), Self.refusals.contains(kind),
        damaged.finishRecording().changes.isEmpty
      else { throw Violation("a store that was cut at \(length) was not refused, or was changed") }
    }
  }

  @Test func salvageSavesWhatItCanAndListsTheRest() throws {
    let sample = try Sample(seed: 14)
    let whole = try sample.expectHonestSalvage(of: sample.disk.changingLog { _ in })
    #expect(whole.losses.isEmpty)
    for offset in [3, 40] + stride(from: Self.logStart, to: sample.disk.log.count, by: 11) {
      try describing("offset \(offset)") {
        let flipped = try sample.expectHonestSalvage(of: sample.disk.changingLog { $0[offset] ^= 4 })
        // What only speeds up a search can be damaged with no loss, and the salvage is then known to be whole.
        guard
          flipped.losses.contains(where: { ($0.offset..<$0.offset + $0.byteCount).contains(offset) })
            || flipped.losses.isEmpty,
          flipped.keyCount > 0
        else { throw Violation("the losses \(flipped.losses) miss the damage") }
        if offset > Self.logStart {
          _ = try sample.expectHonestSalvage(of: sample.disk.changingLog { $0.removeSubrange(offset...) })
        }
      }
    }
  }

  @Test func salvageDoesNotTakeACopyOfTheLogInsideAValueForTheLog() throws {
    let disk = SimulatedDisk()
    var configuration = Configuration.quiet
    configuration.options.compresses = false
    let store = try configuration.open(on: disk)
    try store.put("a", "old")
    let copy = Array(disk.log[Self.logStart...])
    try store.put("a", "new")
    let header = disk.log.count
    try store.put("copy", copy)
    try store.close()
    let damaged = disk.changingLog { $0[header + 8] ^= 1 }
    _ = try KeyValueStore.salvage(Configuration.storePath, to: "/saved", fileSystem: SimulatedProcess(on: damaged))
    #expect(try damaged.openStore(path: "/saved").get("a") == Array("new".utf8))
  }

  /// No seal covers it: the only evidence that the commit was synced lies megabytes behind the damage.
  @Test(arguments: [1, 3000])
  func damageAtTheStartOfACommitLargerThanAnyBufferIsReported(valueCount: Int) throws {
    let disk = SimulatedDisk()
    var random = SeededRandom(seed: 5)
    let value = random.noise(3_000_000 / valueCount)
    let store = try Configuration.plain.open(on: disk)
    try store.write { for index in 0..<valueCount { try $0.put("\(index)", value) } }
    try store.put("later", "", durability: .buffered)
    disk.killProcesses()
    for offset in [0, 5, 60] {
      for configuration in [Configuration.plain, Configuration.plain.readOnly] {
        #expect(
          errorKind { try configuration.open(on: disk.changingLog { $0[Self.logStart + offset] ^= 1 }) } == .corrupt)
      }
    }
  }

  @Test func aTornSealLeavesTheClaimBeforeIt() throws {
    let disk = SimulatedDisk()
    for key in ["a", "b"] { try Configuration.quiet.open(on: disk).put(key, "1") }
    for seal in [4096, 8192] {
      let damaged = disk.changingLog { log in
        log[seal] ^= 1
        log.removeSubrange(Self.logStart...)
      }
      #expect(errorKind { try Configuration.quiet.open(on: damaged) } == .corrupt)
    }
  }
}
