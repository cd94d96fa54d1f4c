import Foundation
import Testing
import Varve
import VarveEncryption
import VarveReplication

/// The golden stores of the features that format 2 brought. Each folder is tested on a copy.
@Suite struct GoldenFeatureTests {
  static let folders = ["format-2-features"]

  let sandbox: Sandbox

  init() throws { sandbox = try Sandbox() }

  private func copy(_ name: String, from folder: String) throws -> String {
    try FileManager.default.copyItem(atPath: "\(GoldenStoreTests.root)/\(folder)/\(name)", toPath: sandbox.path(name))
    return sandbox.path(name)
  }

  private func token(in folder: String) throws -> Data {
    try Data(contentsOf: URL(filePath: "\(GoldenStoreTests.root)/\(folder)/history.token"))
  }

  /// `make golden` keeps the stores that this test writes.
  @Test func todaysWriterMakesTheSameKeysAndValues() async throws {
    let fresh = try Sandbox()
    try GoldenHistory.write(in: fresh.folder)
    try GoldenSearch.write(in: fresh.folder)
    try GoldenSharing.write(in: fresh.folder)
    try GoldenEncryption.write(in: fresh.folder)
    try await GoldenReplica.write(in: fresh.folder)
    if let name = ProcessInfo.processInfo.environment["VARVE_NEW_GOLDEN"] {
      return try FileManager.default.copyItem(atPath: fresh.folder, toPath: "\(GoldenStoreTests.root)/\(name)-features")
    }
    // The schema names the build that wrote it, and an index's name has the system's version of Unicode.
    func lasting(_ contents: GoldenBytes.Contents) -> GoldenBytes.Contents {
      let kept = contents.filter { $0.key != "varve.schema" }
      return Dictionary(uniqueKeysWithValues: kept.map { ($0.replacing(/unicode[0-9.]+/, with: ""), $1) })
    }
    for name in ["search.varve", "shared.varve"] {
      _ = try copy(name, from: #require(Self.folders.last))
      #expect(try lasting(fresh.contents(of: name)) == lasting(sandbox.contents(of: name)), "\(name)")
    }
  }

  @Test(arguments: folders) func historyReachesBackToItsTokenAndGoesOn(folder: String) throws {
    let store = try KeyValueStore(path: copy("history.varve", from: folder))
    let start = try JSONDecoder().decode(HistoryToken.self, from: token(in: folder))
    #expect(try store.verify().isIntact && store.historyRetention() == GoldenHistory.retention)
    try store.put("d", "4")
    let commits = try store.history(after: start)
    let changes = commits.map {
      $0.changes.map {
        GoldenHistory.Change(
          keyspace: $0.keyspace.name, key: text($0.key), old: $0.old.map(text), new: $0.new.map(text))
      }
    }
    try #require(changes == GoldenHistory.commits.map(\.changes) + [[.init(key: "d", new: "4")]])
    #expect(commits.map(\.author) == GoldenHistory.commits.map(\.author) + [nil])
    #expect(commits[0].createdKeyspaces.map(\.name) == ["k"] && commits[2].droppedKeyspaces.map(\.name) == ["k"])
    #expect(try store.read(asOf: commits[0].token) { try $0.get("a") } == Array("1".utf8))
  }

  @Test(arguments: folders) func historyIsAsDocumented(folder: String) throws {
    _ = try copy("history.varve", from: folder)
    let log = try [UInt8](#require(sandbox.files()["history.varve"]))
    var reader = DocumentedReader(log: log)
    let history = try DocumentedHistory(#require(reader.contents()["varve.history"]))
    #expect(history.storeID == Array(log[20..<36]) && history.limits == [.max, 1 << 20])
    #expect(try history.horizonToken == JSONDecoder().decode(String.self, from: token(in: folder)))
    #expect(history.commits.map(\.changes) == GoldenHistory.commits.map(\.changes))
    #expect(history.commits.map(\.author) == GoldenHistory.commits.map(\.author))
  }

  @Test(arguments: folders) func theSearchAndTextIndexesAnswer(folder: String) throws {
    typealias Note = GoldenSearch.Note
    let store = try ObjectStore(path: copy("search.varve", from: folder), entities: [Note.self])
    let context = store.newContext()
    #expect(try store.verify().isIntact && context.fetch(Note.all) == GoldenSearch.notes)
    let expected: [(ObjectQuery<Note>, [Int])] = [
      (Note.where(.search(.allWords("lake"))).sortedByRelevance(), [3, 1, 2]),
      (Note.where(.search(.phrase("connection river"))), [1]), (Note.where(.search(.asTyped("lodz cre"))), [2]),
      (Note.where(.search(.anyWord("月湖 forgotten"))), [2]), (Note.where(.search(.allWords("clay 139"))), [139]),
      (Note.where(.equals(\.title, "STRASSE 10", folding: .case)), [1]),
      (Note.where(.hasPrefix(\.body, "CÖNN", folding: .caseAndAccents)), [1]),
      (Note.all.sorted(by: \.title, collation: .natural).limit(6), [5, 6, 7, 8, 9, 10]),
    ]
    for (query, ids) in expected {
      #expect(try context.fetch(query).map(\.id) == ids && context.explain(query).index != nil, "\(ids)")
    }
  }

  @Test(arguments: folders) func theSearchAndTextIndexesAreAsDocumented(folder: String) throws {
    _ = try copy("search.varve", from: folder)
    var reader = try DocumentedReader(log: [UInt8](#require(sandbox.files()["search.varve"])))
    let contents = reader.contents()
    #expect(try contents == sandbox.contents(of: "search.varve"))
    func index(_ signature: String) throws -> [[UInt8]: [UInt8]] {
      try #require(contents.first { $0.key.replacing(/[0-9]+\.[0-9.]+/, with: "") == "varve.index.Note:" + signature })
        .value
    }
    func entry(_ text: String, id: UInt8) -> [UInt8] { [0x60] + text.utf8 + [0, 0x31, id] }
    #expect(try index("title~case-1-unicode")[entry("strasse 10", id: 1)] == [])
    #expect(try index("title~natural-1-unicode")[entry("lodz 0\u{3}9", id: 2)] == [])
    #expect(try index("body~caseAndAccents-1-unicode")[entry("connected lakes, connected rivers", id: 1)] == [])

    let search = try DocumentedSearch(index("title,body,tags~words-1-unicode-english"), propertyCount: 3)
    #expect(search.documentCount == GoldenSearch.notes.count && search.pageCount > 1)
    let ids = (1...5).map { [0x31, UInt8($0)] }
    #expect(search.counts(of: "connect") == [ids[0]: [0, 2, 0]] && search.counts(of: "forgotten") == [:])
    #expect(search.counts(of: "lake") == [ids[0]: [0, 1, 0], ids[1]: [0, 0, 1], ids[2]: [1, 0, 0]])
    #expect(search.counts(of: "\u{2}月湖") == [ids[1]: [0, 1, 0]] && search.counts(of: "clai").count == 68)
    #expect(ids.map { search.wordCounts[$0] } == [6, 7, 1, nil, 4])
  }

  @Test(arguments: folders) func theSharedStoreIsSharedAgain(folder: String) throws {
    typealias Item = GoldenSharing.Item
    typealias Tick = GoldenSharing.Tick
    let path = try copy("shared.varve", from: folder)
    let (app, widget) = (try GoldenSharing.open(path), try GoldenSharing.open(path))
    #expect(try app.verify().isIntact && app.newContext().fetch(Tick.all) == GoldenSharing.ticks)
    #expect(try widget.newContext().fetch(Item.all) == GoldenSharing.items)
    try widget.write { try $0.delete(GoldenSharing.items[0]) }
    #expect(try app.newContext().fetch(Tick.all) == [GoldenSharing.ticks[1]])
  }

  @Test(arguments: folders, [true, false])
  func theStoreWithAKeyOpensAndTakesWrites(folder: String, usesCheckpoint: Bool) throws {
    let (path, key) = (try copy("key.varve", from: folder), Encryption.key(GoldenEncryption.key))
    if usesCheckpoint { _ = try copy("key.varve.varve-index", from: folder) }
    #expect(#expect(throws: VarveError.self) { try KeyValueStore(path: path) }?.kind == .keyRequired)
    #expect(try sandbox.contents(of: "key.varve", encryption: key) == GoldenBase.contents)

    var options = KeyValueStore.Options()
    options.encryption = key
    let store = try KeyValueStore(path: path, options: options)
    let report = try store.verify()
    #expect(try report.isIntact && report.warnings.isEmpty && (store.statistics().indexBytes == 0) == usesCheckpoint)
    try store.put("new", "4")
    try store.compact()
    try store.close()
    var expected = GoldenBase.contents
    expected[""]?[Array("new".utf8)] = Array("4".utf8)
    #expect(try sandbox.contents(of: "key.varve", encryption: key) == expected)
  }

  @Test(arguments: folders) func theStoreWithAPassphraseOpens(folder: String) throws {
    _ = try copy("passphrase.varve", from: folder)
    let contents = try sandbox.contents(of: "passphrase.varve", encryption: .passphrase(GoldenEncryption.passphrase))
    #expect(contents == GoldenEncryption.contents)
  }

  @Test(arguments: folders) func theReplicaRestoresEachCommit(folder: String) throws {
    let replica = try copy("replica", from: folder)
    for commit in GoldenReplica.commits {
      try Replica.restore(from: .folder(replica), to: sandbox.path("\(commit)"), at: .commit(UInt64(commit)))
      #expect(try sandbox.contents(of: "\(commit)") == GoldenReplica.contents(at: commit))
    }
  }

  @Test(arguments: folders) func theReplicaIsAsDocumented(folder: String) throws {
    let pieces = try DocumentedReplica(folder: "\(GoldenStoreTests.root)/\(folder)/replica").pieces
    #expect(pieces.count { $0.isBase } == 2 && pieces.count > 3 && pieces.last?.commit == 4)
    for piece in pieces {
      var reader = DocumentedReader(log: piece.file)
      #expect(reader.contents() == GoldenReplica.contents(at: UInt8(piece.commit)))
    }
  }
}

private func text(_ bytes: [UInt8]) -> String { String(decoding: bytes, as: UTF8.self) }
