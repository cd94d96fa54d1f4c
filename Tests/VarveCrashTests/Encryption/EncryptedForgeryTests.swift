import CrashSimulation
import Testing
import VarveEncryption
import VarveTesting

/// Changes by someone who can make every checksum fit, but lacks the key.
@Suite struct EncryptedForgeryTests {
  /// CRC32C's own polynomial. Adding it anywhere changes no checksum that covers all five bytes.
  static let unseen: [UInt8] = [0xF1, 0x76, 0xEC, 0x05, 0x01]

  static func forging(_ bytes: inout [UInt8], at offset: Int) {
    for (place, byte) in unseen.enumerated() { bytes[offset + place] ^= byte }
  }

  @Test(arguments: [8, 14] as [UInt64])
  func aChangeThatNoChecksumSeesGivesRightDataOrAnError(seed: UInt64) throws {
    func forge(_ sample: DamageTests.Sample) throws {
      for offset in Array(20..<40) + stride(from: DamageTests.logStart, to: sample.disk.log.count - 5, by: 43) {
        let forged = sample.disk.changingLog { Self.forging(&$0, at: offset) }
        guard try describing("offset \(offset)", { try sample.expectRightDataOrAnError(from: forged) }) else {
          throw Violation("neither opening nor verify noticed offset \(offset)")
        }
      }
    }
    try forge(DamageTests.Sample(seed: seed, isEncrypted: true))
    #expect(throws: Violation.self, "a plain store is deceived") { try forge(DamageTests.Sample(seed: seed)) }
  }

  @Test func aForgedCheckpointChangesNoAnswer() throws {
    let sample = try DamageTests.Sample(seed: 8, isEncrypted: true)
    let checkpoint = try #require(sample.disk.image[Configuration.checkpointPath])
    for offset in stride(from: 0, to: checkpoint.count - 5, by: 23) {
      var (image, forged) = (sample.disk.image, checkpoint)
      Self.forging(&forged, at: offset)
      image[Configuration.checkpointPath] = forged
      try describing("offset \(offset)") {
        let store = try sample.configuration.readOnly.open(on: SimulatedDisk(image: image, seed: 1))
        try Observation(of: store).identify(among: [sample.contents])
      }
    }
  }

  /// Two copies of one store, and so of one key, that have each gone on with commits of the same shape.
  struct Twins {
    let configuration: Configuration
    let ours: SimulatedDisk
    let theirs: SimulatedDisk

    /// With a checkpoint, an open reads none of the frames.
    init(hasCheckpoint: Bool) throws {
      var configuration = Configuration.quietAndEncrypted
      configuration.options.keepsCheckpoint = hasCheckpoint
      let origin = SimulatedDisk()
      try configuration.open(on: origin).put("first", "1")
      let disks = try ["own", "foe"].enumerated().map { seed, name in
        let disk = SimulatedDisk(image: origin.image, seed: UInt64(seed + 1))
        let store = try configuration.open(on: disk)
        try store.write { transaction in
          for (key, value) in [("a", "old"), ("b", name), ("a", "new"), (name, "1")] {
            try transaction.put(key, value)
            // A read ends the box, so that each record has its own.
            _ = try transaction.contains(key)
          }
        }
        try store.close()
        return disk
      }
      (self.configuration, ours, theirs) = (configuration, disks[0], disks[1])
      try #require((ours.image[Configuration.checkpointPath] != nil) == hasCheckpoint && ours.log.frames.count == 2)
    }

    /// The boxes of the last frame's first three records, which are equally long.
    func box(_ number: Int) -> Range<Int> {
      let (start, count) = (ours.log.frames[1].lowerBound + 48 + 44, 32 + 12)
      return start + number * count..<start + (number + 1) * count
    }

    /// Changes the last frame, and makes its checksums fit unless the checkpoint's must go on matching.
    func forged(_ change: (inout [UInt8]) -> Void) -> SimulatedDisk {
      ours.changingLog { log in
        let frame = log.frames[1]
        change(&log)
        if !configuration.options.keepsCheckpoint { log.refit(frameAt: frame.lowerBound) }
      }
    }

    func expectRefusal(of key: String, on disk: SimulatedDisk, sourceLocation: SourceLocation = #_sourceLocation) {
      let before = disk.log
      let error = #expect(throws: VarveError.self, sourceLocation: sourceLocation) {
        try configuration.open(on: disk).get(key)
      }
      #expect(
        error?.kind == .corrupt && error?.description.contains("fails authentication") == true, "\(error as Any)",
        sourceLocation: sourceLocation)
      #expect(disk.log == before, sourceLocation: sourceLocation)
    }
  }

  @Test(arguments: [false, true])
  func aMovedRepeatedOrTransplantedRecordIsAnError(hasCheckpoint: Bool) throws {
    let twins = try Twins(hasCheckpoint: hasCheckpoint)
    let (log, other) = (twins.ours.log, twins.theirs.log)
    #expect(try twins.configuration.open(on: twins.forged { _ in }).get("a") == Array("new".utf8))
    twins.expectRefusal(of: "a", on: twins.forged { $0[twins.box(2)] = log[twins.box(0)] })
    twins.expectRefusal(
      of: "a", on: twins.forged { ($0[twins.box(0)], $0[twins.box(2)]) = (log[twins.box(2)], log[twins.box(0)]) })
    twins.expectRefusal(of: "b", on: twins.forged { $0[twins.box(1)] = other[twins.box(1)] })
    // A plain record, whose own checksum holds, where its box should be.
    let plain = SimulatedDisk()
    try Configuration.quiet.open(on: plain).put("b", "foe")
    twins.expectRefusal(
      of: "b", on: twins.forged { $0.replaceSubrange(twins.box(1).prefix(12), with: plain.log.suffix(12)) })
  }

  /// No seal covers the frame, so with a bad checksum it would be dropped as a torn tail.
  @Test func aForgedLastCommitIsNoTornTail() throws {
    let twins = try Twins(hasCheckpoint: false)
    let frame = twins.ours.log.frames[1]
    func unsealed(_ change: @escaping (inout [UInt8]) -> Void) -> SimulatedDisk {
      twins.forged { log in
        (log[4096], log[8192]) = (~log[4096], ~log[8192])
        change(&log)
      }
    }
    twins.expectRefusal(of: "a", on: unsealed { $0[frame.upperBound - 1] ^= 1 })
    twins.expectRefusal(of: "a", on: unsealed { $0[frame.lowerBound + 16] ^= 1 })
    // Without its last two records.
    twins.expectRefusal(
      of: "a",
      on: unsealed { log in
        log.removeSubrange(twins.box(2).lowerBound...)
        log.set(log.count - frame.lowerBound - 48, at: frame.lowerBound + 4)
      })
  }

  @Test func aWholeFrameOfAnotherCopyIsNotTakenForTheOneThatWasCommitted() throws {
    let twins = try Twins(hasCheckpoint: true)
    let store = try twins.configuration.open(on: twins.ours)
    let frame = twins.ours.log.frames[1]
    let file = try SimulatedProcess(on: twins.ours).open(Configuration.storePath, .write)
    _ = try twins.theirs.log[frame].withUnsafeBytes { try file.write($0, at: frame.lowerBound) }
    #expect(errorKind { try store.get("b") } == .corrupt)
    #expect(errorKind { try store.compact() } == .corrupt)
    #expect(try !store.verify().isIntact)
  }

  @Test func aCheckpointOfAnotherCopyIsNotBelievedEvenWhereTheChecksumThatItNamesFits() throws {
    let twins = try Twins(hasCheckpoint: true)
    var (image, log) = (twins.ours.image, twins.ours.log)
    let start = log.frames[1].lowerBound
    log.replaceSubrange(start..<start + 48, with: twins.theirs.log[start..<start + 48])
    image[Configuration.storePath] = log
    image[Configuration.checkpointPath] = twins.theirs.image[Configuration.checkpointPath]
    let disk = SimulatedDisk(image: image, seed: 5)
    #expect(errorKind { try twins.configuration.open(on: disk).read { try $0.contains("foe") } } == .corrupt)
  }

  @Test func aBlockOfTheBaseThatIsMovedOrComesFromAnotherFileIsAnError() throws {
    var configuration = Configuration.quietAndEncrypted
    configuration.options.compresses = false
    let disk = SimulatedDisk()
    let store = try configuration.open(on: disk)
    try store.write { for number in 10..<30 { try $0.put("key\(number)", [UInt8](0..<50)) } }
    // A compaction would keep so few keys in the log.
    try store.changeEncryption(to: configuration.options.encryption)
    let earlier = disk.log
    try store.changeEncryption(to: configuration.options.encryption)
    try store.close()
    // Each block has one key: a checksum, three one-byte numbers, and a box.
    let boxBytes = Int(disk.log[DamageTests.logStart + 4])
    func block(_ number: Int) -> Int { DamageTests.logStart + number * ((7 + boxBytes + 3) & ~3) }
    try #require(disk.log.number(at: 48) > block(5) && disk.log[block(3) + 4] == boxBytes && disk.log != earlier)
    for source in [disk.log[(block(2) + 7)...], earlier[(block(3) + 7)...]] {
      let forged = disk.changingLog { log in
        func crc() -> Int { log[block(3) + 4..<block(3) + 7 + boxBytes].withUnsafeBytes { Int(Bytes($0).crc()) } }
        // A checksum is linear, so its secret seed need not be known.
        let seeded = log.number(at: block(3)) ^ crc()
        log.replaceSubrange(block(3) + 7..<block(3) + 7 + boxBytes, with: source.prefix(boxBytes))
        log.set(seeded ^ crc(), at: block(3))
      }
      let store = try configuration.open(on: forged)
      #expect(try errorKind { try store.get("key13") } == .corrupt && store.get("key12") != nil)
    }
  }

  @Test func aKeyBlockCannotAskForEndlessRoundsOrAnUnknownScheme() throws {
    var configuration = Configuration.quiet
    configuration.options.encryption = .passphrase("secret", rounds: 10)
    let disk = SimulatedDisk()
    try configuration.open(on: disk).put("a", "1")
    for (offset, value, kind) in [
      (516, 0xFFFF_FFFF, VarveError.Kind.corrupt), (516, 9, .wrongKey), (512, 2, .newerFormat),
    ] {
      let forged = disk.changingLog { log in
        log.set(value, at: offset)
        log.set(log[512..<628].withUnsafeBytes { Int(Bytes($0).crc()) }, at: 628)
      }
      #expect(errorKind { try configuration.open(on: forged) } == kind)
    }
  }
}

extension [UInt8] {
  fileprivate mutating func set(_ number: Int, at offset: Int) {
    withUnsafeMutableBytes { $0.storeBytes(of: UInt32(number), toByteOffset: offset, as: UInt32.self) }
  }

  /// For the last frame.
  fileprivate mutating func refit(frameAt start: Int) {
    let salt = withUnsafeBytes { Bytes($0).start.u64(36) }
    set(self[(start + 48)...].withUnsafeBytes { Int(Bytes($0).crc()) }, at: start + 40)
    set(self[start..<start + 44].withUnsafeBytes { Int(Bytes($0).crc(seed: crcSeed(salt, start))) }, at: start + 44)
  }
}
