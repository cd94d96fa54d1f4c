import CrashSimulation
import Testing
import VarveEncryption
import VarveTesting

/// Encrypting, changing the key and decrypting.
@Suite struct EncryptionChangeTests {
  static let secrets: [Encryption?] = [nil, .key([UInt8](0..<32)), .passphrase("secret", rounds: 10)]
  static let changes = [(0, 1), (1, 2), (2, 0)]

  static func open(_ disk: SimulatedDisk, with secret: Int) throws -> KeyValueStore {
    var configuration = Configuration(seed: 24)
    configuration.options.encryption = secrets[secret]
    return try configuration.open(on: disk)
  }

  /// A store with a base, a log and a checkpoint.
  static func makeStore(on disk: SimulatedDisk, with secret: Int) throws -> KeyValueStore {
    let store = try open(disk, with: secret)
    for round in 0..<2 {
      try store.write { for number in 0..<12 { try $0.put("patient \(round) \(number)", "diagnosis \(number)") } }
      if round == 0 { try store.compact() }
    }
    try store.close()
    try #require(disk.image[Configuration.checkpointPath] != nil)
    return try open(disk, with: secret)
  }

  /// Which of the two opens it. The other must be refused for its key.
  static func openWithEither(_ disk: SimulatedDisk, _ old: Int, _ new: Int) throws -> (KeyValueStore, isNew: Bool) {
    do { return (try open(disk, with: old), false) } catch let error as VarveError
      where [.keyRequired, .wrongKey].contains(error.kind)
    {
      return (try open(disk, with: new), true)
    }
  }

  @Test(arguments: changes)
  func everyCrashLeavesTheWholeStoreUnderOneEncryption(old: Int, new: Int) throws {
    let disk = SimulatedDisk()
    let store = try Self.makeStore(on: disk, with: old)
    var (meanwhile, outcomes): ([Int], Set<Bool>) = ([], [])
    try disk.forEveryCrash {
      try store.changeEncryption(to: Self.secrets[new]) { fraction in
        guard meanwhile.count < 2, fraction < 1, (try? store.put("patient 2 \(meanwhile.count)", "diagnosis")) != nil
        else { return }
        meanwhile.append(disk.position)
      }
    } check: { crashed in
      let (point, image) = (try #require(CrashPoint.current), crashed.image)
      let (store, isNew) = try Self.openWithEither(crashed, old, new)
      outcomes.insert(isNew)
      #expect(isNew || point.step < point.stepCount, "\(point)")
      let count = try store.keys().count
      #expect((24 + meanwhile.count { $0 <= point.step }...26).contains(count), "\(point)")
      #expect(try store.get("patient 0 7") == Array("diagnosis 7".utf8), "\(point)")
      // Only a decryption that has not finished may leave plaintext beside an encrypted store, until the next open.
      let files = new == 0 ? crashed.image : image
      for path in files.paths where Self.secrets[isNew ? new : old] != nil {
        #expect(files[path]?.firstHeld(among: ["patient", "diagnosis"]) == nil, "\(path), \(point)")
      }
      crashed.killProcesses()
    }
    #expect(outcomes == [false, true] && meanwhile.count == 2)
  }

  /// An app forgets the old key when the call returns, and the new one when it throws anything but `.outcomeUnknown`.
  @Test(arguments: [DiskFault.ioError, .failedSync, .diskFull, .noDescriptors])
  func whateverFailsTheCallSaysWhichKeyHolds(fault: DiskFault) throws {
    let original = SimulatedDisk()
    try Self.makeStore(on: original, with: 1).close()
    for call in 0... {
      let disk = SimulatedDisk(image: original.image, seed: 7)
      let store = try Self.open(disk, with: 1)
      disk.inject(fault, skipping: call)
      let kind = errorKind { try store.changeEncryption(to: Self.secrets[2]) }
      guard disk.faultCount > 0 else { return #expect(call > 2) }
      disk.clearFaults()
      for crashed in disk.powerCuts(3) {
        let (found, isNew) = try Self.openWithEither(crashed, 1, 2)
        #expect(try (kind == .outcomeUnknown || isNew == (kind == nil)) && found.keys().count == 24, "call \(call)")
        crashed.killProcesses()
      }
      guard kind != .outcomeUnknown else { continue }
      try store.put("later", "1")
      try store.compact()
      try store.close()
      #expect(try Self.open(disk, with: kind == nil ? 2 : 1).keys().count == 25, "call \(call)")
    }
  }
}
