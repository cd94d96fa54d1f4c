import CrashSimulation
import Foundation
import Testing
import Varve
import VarveEncryption
import VarveTesting

@Suite struct EncryptedObjectTests {
  struct Medication: Entity, Equatable {
    var id: String
    var prescriber: String
    var leaflet: String

    static var rules: [Rule<Self>] { [.index(\.prescriber), .fullText(\.leaflet)] }
  }

  /// An entity's name, a field's, an id, an indexed value, a word, a value that only history keeps, and its author.
  static let markers = ["Medication", "prescriber", "patient-", "Zhivago", "drowsiness", "withdrawn", "pharmacist"]

  static func makeStore(_ encryption: Encryption?) throws -> TestStore {
    var options = ObjectStore.Options()
    (options.storage.encryption, options.storage.isShared, options.storage.tuning) = (encryption, true, .tiny)
    (options.storage.tuning.frameBytes, options.storage.tuning.segmentBytes) = (4096, 8192)
    return try TestStore(entities: [Medication.self], options: options)
  }

  static func useEveryFeature(of test: TestStore) throws {
    let (store, widget) = (test.store, try test.openAnother())
    try store.setHistory(.keep(for: .seconds(3600), upToBytes: 1 << 20))
    try store.write { context in
      context.author = "pharmacist"
      for number in 0..<12 {
        let leaflet = number == 0 ? "withdrawn" : String(repeating: "May cause drowsiness. ", count: 1 + number % 3)
        try context.insert(Medication(id: "patient-\(number)", prescriber: "Dr Zhivago", leaflet: leaflet))
      }
    }
    let token = try store.historyToken()
    try store.compact()
    try widget.write { try $0.upsert(Medication(id: "patient-0", prescriber: "Dr No", leaflet: "drowsiness")) }
    try store.backup(to: "/simulated/backup.varve")
    let query = Medication.where(.search(.allWords("drowsiness")))
    #expect(try store.read { try $0.count(query) } == 12 && store.read(asOf: token) { try $0.count(query) } == 11)
    #expect(
      try store.history(after: token).flatMap { try $0.changes(of: Medication.self) }.map(\.old?.leaflet) == [
        "withdrawn"
      ])
    try widget.close()
    try store.close()
  }

  @Test(.timeLimit(.minutes(5)), arguments: [false, true])
  func aLiveQueryEndsWhenAnotherProcessChangesTheKey(isReadOnly: Bool) async throws {
    let folder = FileManager.default.temporaryDirectory.appending(path: "varve-\(UUID())")
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
    defer { try? FileManager.default.removeItem(at: folder) }
    var options = ObjectStore.Options()
    (options.storage.encryption, options.storage.isShared) = (.key([UInt8](0..<32)), true)
    let app = try ObjectStore(path: folder.path + "/store", entities: [Medication.self], options: options)
    options.storage.isReadOnly = isReadOnly
    let widget = try ObjectStore(path: folder.path + "/store", entities: [Medication.self], options: options)
    var results = widget.observe(Medication.all).makeAsyncIterator()
    #expect(try await results.next() == [])
    try app.changeEncryption(to: .key([UInt8](1..<33)))
    let error = await #expect(throws: VarveError.self) { while try await results.next() != nil {} }
    #expect(error?.kind == .wrongKey && "\(error as Any)".contains("Another process"))
  }

  @Test func noFileHoldsAMarkerAtAnyCrashPoint() throws {
    func markersFound(_ encryption: Encryption?) throws -> Set<String> {
      let test = try Self.makeStore(encryption)
      test.disk.startRecording()
      try Self.useEveryFeature(of: test)
      var (found, seen): (Set<String>, [String: [UInt8]]) = ([], [:])
      // A power cut leaves only bytes that some point had.
      test.disk.finishRecording().forEachPoint { _, image, _ in
        for path in image.paths {
          guard let bytes = image[path], seen.updateValue(bytes, forKey: path)?.isSame(as: bytes) != true else {
            continue
          }
          found.formUnion(Self.markers.filter { !found.contains($0) && bytes.firstHeld(among: [$0]) != nil })
        }
      }
      #expect(seen.keys.count { $0.hasSuffix(".varve-new") } == 3 && seen[Configuration.checkpointPath] != nil)
      return found
    }
    #expect(try markersFound(.key([UInt8](0..<32))) == [])
    #expect(try markersFound(nil) == Set(Self.markers))
  }

  @Test func theTestKitFollowsAChangeOfEncryption() throws {
    let test = try Self.makeStore(nil)
    try test.store.write { try $0.insert(Medication(id: "1", prescriber: "Dr No", leaflet: "rest")) }
    let count = try test.forEveryCrash { store in
      try store.changeEncryption(to: .key([UInt8](0..<32)))
    } check: { store throws in
      #expect(try store.read { try $0.count(Medication.all) } == 1)
    }
    #expect(try count > 20 && test.crashAndReopen().statistics().isEncrypted)
    #expect(try test.openAnother().read { try $0.count(Medication.all) } == 1)
    #expect(try test.reopen(entities: [Medication.self]).verify().isIntact)
  }
}
