import Foundation
import Testing
import VarveEncryption

@Suite struct EncryptedStoreTests {
  let folder: Folder

  init() throws { folder = try Folder() }

  /// Values that make a dictionary, values that do not compress, and values that follow their block.
  static func sample(_ range: Range<Int>) -> [String: String] {
    Dictionary(
      uniqueKeysWithValues: range.map { number in
        let noise = (0..<(number % 50 == 0 ? 200 : 1)).map {
          String((number &+ $0) &* 0x1E37_79B9_7F4A_7C15, radix: 36)
        }
        return (
          "\(1000 + number)-patient",
          "{\"diagnosis\":\"confidential\",\"ward\":\"north\",\"chart\":\"\(noise.joined())\"}"
        )
      })
  }

  @Test(arguments: [false, true], [false, true])
  func everyLayerGivesBackWhatWasPutAndNoFileShowsIt(isTiny: Bool, mapsFile: Bool) throws {
    func open() throws -> KeyValueStore {
      try folder.open(.first) {
        $0.mapsFile = mapsFile
        if isTiny { $0.tuning = .tiny } else { $0.tuning.checkpointFloorBytes = 1 }
      }
    }
    var store = try open()
    var model: [String: String] = [:]
    for round in 0..<6 {
      let ward = try store.keyspace("oncology")
      let added = Self.sample(round * 90..<round * 90 + 120)
      try store.put(all: added, in: ward)
      try store.delete("\(1000 + round * 7)-patient", in: ward, durability: .buffered)
      model.merge(added) { $1 }
      model["\(1000 + round * 7)-patient"] = nil
      if round % 3 == 1 { try store.compact() }
      if round % 2 == 1 {
        try store.close()
        store = try open()
      }
      #expect(try store.contents(of: ward) == model)
      #expect(try model.allSatisfy { try store.text($0.key, in: ward) == $0.value })
      #expect(try store.text("1001-patiens", in: ward) == nil)
      #expect(try store.verify().problems == [])
    }
    try store.backup(to: folder.path + "/backup")
    try KeyValueStore.salvage(folder.store, to: folder.path + "/salvaged", encryption: .first)
    for name in ["backup", "salvaged"] {
      let copy = try folder.open(.first, name: name)
      #expect(try copy.contents(of: copy.keyspace("oncology")) == model)
    }
    #expect(try folder.files["store.varve-index"] != nil)
    for word in ["-patie", "confiden", "oncology"] { #expect(try !folder.holds(word)) }
  }

  @Test(arguments: [false, true])
  func aWrongOrMissingKeyHasItsOwnErrorAndChangesNothing(isReadOnly: Bool) throws {
    for (name, encryption) in [("key", Encryption.first), ("phrase", .passphrase("right", rounds: 10)), ("plain", nil)]
    {
      try folder.open(encryption, name: name).put("a", "1")
      // An open with the right key would repair this.
      let handle = try FileHandle(forWritingTo: URL(filePath: folder.path + "/" + name))
      try handle.seekToEnd()
      try handle.write(contentsOf: [1, 2, 3])
      try handle.close()
    }
    let before = try folder.files
    func open(_ name: String, _ encryption: Encryption?) throws -> KeyValueStore {
      try folder.open(encryption, name: name) { $0.isReadOnly = isReadOnly }
    }
    expectError(.keyRequired, mentioning: "with a key") { try open("key", nil) }
    expectError(.keyRequired, mentioning: "with a passphrase") { try open("phrase", nil) }
    expectError(.wrongKey, mentioning: "another key") { try open("key", .second) }
    expectError(.wrongKey, mentioning: "another passphrase") { try open("phrase", .passphrase("wrong")) }
    expectError(.wrongKey, mentioning: "but a passphrase") { try open("key", .passphrase("right")) }
    expectError(.wrongKey, mentioning: "but a key") { try open("phrase", .first) }
    expectError(.wrongKey, mentioning: "is not encrypted") { try open("plain", .first) }
    let (source, copy) = (folder.path + "/key", folder.path + "/copy")
    expectError(.keyRequired) { try KeyValueStore.salvage(source, to: copy) }
    expectError(.wrongKey) { try KeyValueStore.salvage(source, to: copy, encryption: .second) }
    #expect(try folder.files == before)
    #expect(try open("phrase", .passphrase("right")).text("a") == "1")
  }

  @Test func aSecretThatCannotBeUsedIsRefusedBeforeAnyFileIsMade() throws {
    expectError(.invalid, mentioning: "has 31") { try folder.open(.key(Data(count: 31))) }
    expectError(.invalid, mentioning: "has 0") { try folder.open(.key([])) }
    expectError(.invalid, mentioning: "empty") { try folder.open(.passphrase("")) }
    expectError(.invalid, mentioning: "Format 1") { try folder.open(.first) { $0.maximumFormat = 1 } }
    #expect(try folder.files.isEmpty)
    let store = try folder.open(nil) { $0.maximumFormat = 1 }
    expectError(.invalid, mentioning: "Format 1") { try store.changeEncryption(to: .first) }
    expectError(.readOnly) { try folder.open(nil) { $0.isReadOnly = true }.changeEncryption(to: .first) }
  }

  @Test func aPassphraseIsTheSameHoweverItsAccentsAreSpelled() throws {
    try folder.open(.passphrase("caf\u{E9}", rounds: 10)).put("a", "1")
    #expect(try folder.open(.passphrase("cafe\u{301}")).text("a") == "1")
    expectError(.wrongKey) { try folder.open(.passphrase("cafe")) }
  }

  @Test func noDescriptionShowsTheSecret() {
    for encryption in [Encryption.passphrase("hunter2"), .key([UInt8](repeating: 171, count: 32))] {
      var options = KeyValueStore.Options()
      options.encryption = encryption
      var text = "\(options) \(String(reflecting: options))"
      dump(options, to: &text)
      #expect(text.contains(encryption.description))
      #expect(!text.contains("hunter2") && !text.contains("171") && !text.contains("0x0"))
    }
  }

  @Test func changingTheEncryptionKeepsEveryCommitAndTheOpenStoreGoesOn() throws {
    var model = Self.sample(0..<150)
    var store = try folder.open(nil) { $0.tuning = .tiny }
    try store.put(all: model)
    var old: Encryption?
    for new in [Encryption.first, .passphrase("second", rounds: 10), .second, nil] {
      var commitCount = 0
      let snapshot = try store.retainSnapshot()
      try store.changeEncryption(to: new) { _ in
        guard commitCount < 5 else { return }
        commitCount += 1
        model["meanwhile \(model.count)"] = "confidential"
        #expect(throws: Never.self) { try store.put("meanwhile \(model.count - 1)", "confidential") }
      }
      #expect(try snapshot.view.count(.all, in: .default) == model.count - 5)
      #expect(try folder.holds("confiden") == (new == nil) && store.statistics().isEncrypted == (new != nil))
      // Later files follow the new encryption, and not the options of the open.
      try store.delete("meanwhile \(model.count - 1)")
      try store.put("meanwhile \(model.count - 1)", "confidential")
      try store.compact()
      try store.backup(to: folder.path + "/backup")
      #expect(try folder.open(new, name: "backup").contents() == model)
      try FileManager.default.removeItem(atPath: folder.path + "/backup")
      try store.close()
      expectError(old == nil ? .keyRequired : .wrongKey) { try folder.open(old) }
      store = try folder.open(new) { $0.tuning = .tiny }
      #expect(try store.contents() == model && store.verify().isIntact)
      old = new
    }
  }

  @Test func processesThatShareAStoreReadEachOtherUntilOneChangesTheKey() throws {
    let stores = try (0..<2).map { _ in
      try folder.open(.first) { ($0.isShared, $0.tuning) = (true, .tiny) }
    }
    let reader = try folder.open(.first) { $0.isReadOnly = true }
    for number in 0..<60 {
      try stores[number % 2].put("\(number)", "value \(number)", durability: .buffered)
      #expect(try stores[1 - number % 2].text("\(number)") == "value \(number)")
      if number == 20 { try stores[0].compact() }
    }
    #expect(try reader.refresh() && reader.contents().count == 60 && stores[1].verify().isIntact)
    try stores[0].changeEncryption(to: .second)
    try stores[0].put("after", "1")
    expectError(.wrongKey) { try stores[1].put("lost", "1") }
    expectError(.wrongKey) { try stores[1].get("after") as Any }
    expectError(.wrongKey) { try reader.refresh() }
    try stores[1].close()
    #expect(try folder.open(.second) { $0.isShared = true }.contents().count == 61)
  }

  @Test func aStoreInMemoryEncryptsItsBackups() throws {
    var options = KeyValueStore.Options()
    options.encryption = .first
    let store = try KeyValueStore.inMemory(options: options)
    try store.put("a", "confidential")
    try store.backup(to: folder.path + "/one")
    try store.changeEncryption(to: .second)
    try store.backup(to: folder.path + "/two")
    #expect(try !folder.holds("confiden"))
    #expect(try folder.open(.first, name: "one").text("a") == "confidential")
    #expect(try folder.open(.second, name: "two").text("a") == "confidential")
  }

  @Test func aLongCommitIsEncryptedAndAnAbandonedOneLeavesNothing() throws {
    struct Abandoned: Error {}
    let (model, store) = (Self.sample(0..<2000), try folder.open(.first) { $0.keepsCheckpoint = false })
    #expect(throws: Abandoned.self) {
      try store.write { transaction in
        for (key, value) in model { try transaction.put("lost " + key, value) }
        throw Abandoned()
      }
    }
    try store.put(all: model)
    #expect(try store.contents() == model && store.verify().isIntact)
    try store.close()
    #expect(try folder.open(.first).contents() == model && !folder.holds("confiden"))
  }

  @Test func manyThreadsReadBesideAWriter() async throws {
    let model = Self.sample(0..<200)
    let store = try folder.open(.first)
    try store.put(all: model)
    try store.compact()
    try await withThrowingTaskGroup { group in
      for task in 0..<6 {
        group.addTask {
          for (key, value) in model {
            if task == 0 { try store.put(key, value, durability: .buffered) }
            #expect(try store.text(key) == value)
          }
        }
      }
      try await group.waitForAll()
    }
  }
}
