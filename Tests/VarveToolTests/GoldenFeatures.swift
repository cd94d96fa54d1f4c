import Foundation
import Varve
import VarveEncryption
import VarveReplication

/// Writes `history.varve`: history that a compaction has put in the base, and more of it in the log.
enum GoldenHistory {
  struct Change: Equatable {
    var keyspace = ""
    var key: String
    var old: String?
    var new: String?
  }

  /// Its changes take two parts.
  static let long = String(repeating: "silt and clay ", count: 5000)
  static let retention = HistoryRetention.keep(upToBytes: 1 << 20)
  static let commits: [(author: String?, changes: [Change])] = [
    ("Ada", [Change(key: "a", new: "1"), Change(key: "b", new: ""), Change(keyspace: "k", key: "c", new: "3")]),
    (nil, [Change(key: "a", old: "1", new: long), Change(key: "b", old: "")]),
    ("Zoë", [Change(keyspace: "k", key: "c", old: "3")]),
  ]

  /// The token from before those commits is in `history.token`.
  static func write(in folder: String) throws {
    var options = KeyValueStore.Options(compactsAutomatically: false, keepsCheckpoint: false)
    options.tuning = .tiny
    let store = try KeyValueStore(path: folder + "/history.varve", options: options)
    try store.setHistory(retention)
    try JSONEncoder().encode(store.historyToken()).write(to: URL(filePath: folder + "/history.token"))
    try store.write { transaction in
      transaction.author = "Ada"
      try transaction.put("c", "3", in: transaction.createKeyspace("k"))
      try transaction.put("b", "")
      try transaction.put("a", "1")
    }
    try store.write { transaction in
      try transaction.put("a", long)
      try transaction.delete("b")
    }
    try store.compact()
    try store.write { transaction in
      transaction.author = "Zoë"
      try transaction.dropKeyspace(transaction.createKeyspace("k"))
    }
    try store.close()
  }
}

/// Writes `search.varve`: a full-text index with several pages and blocks, and an index of each text form.
enum GoldenSearch {
  struct Note: Entity, Equatable {
    var id: Int
    var title: String
    var body: String?
    var tags: [String] = []

    static var rules: [Rule<Self>] {
      [
        .fullText(\.title, \.body, \.tags, weights: [3, 1, 1], stemming: .english), .unique(\.title, folding: .case),
        .index(\.title, collation: .natural), .index(\.body, folding: .caseAndAccents),
      ]
    }
  }

  static let notes =
    [
      Note(id: 1, title: "Straße 10", body: "Connected lakes, connected rivers"),
      Note(id: 2, title: "Łódź 9", body: "水月湖", tags: ["crème", "lake"]), Note(id: 3, title: "Lake"),
    ] + (5..<140).map { Note(id: $0, title: "Core \($0)", body: $0 % 2 == 0 ? "silt" : "clay clay") }

  static func write(in folder: String) throws {
    let options = ObjectStore.Options(storage: .init(compactsAutomatically: false, keepsCheckpoint: false))
    let store = try ObjectStore(path: folder + "/search.varve", entities: [Note.self], options: options)
    try store.write { try $0.insert(contentsOf: notes + [Note(id: 4, title: "Forgotten")]) }
    try store.compact()
    try store.write { try $0.delete(Note.self, id: 4) }
    try store.close()
  }
}

/// Writes `shared.varve`, at which two writers took turns. Each was the first to store one of the entities.
enum GoldenSharing {
  struct Item: Entity, Equatable {
    var id: Int
    var name: String
  }

  struct Tick: Entity, Equatable {
    var id: Int
    var item: Item.ID

    static var rules: [Rule<Self>] { [.reference(\.item, to: Item.self, onDelete: .cascade)] }
  }

  static let items = [Item(id: 1, name: "Milk"), Item(id: 2, name: "Eggs")]
  static let ticks = [Tick(id: 1, item: 1), Tick(id: 2, item: 2)]

  static func open(_ path: String) throws -> ObjectStore {
    var options = ObjectStore.Options()
    options.storage.isShared = true
    return try ObjectStore(path: path, entities: [Item.self, Tick.self], options: options)
  }

  static func write(in folder: String) throws {
    let (app, widget) = (try open(folder + "/shared.varve"), try open(folder + "/shared.varve"))
    for (item, tick) in zip(items, ticks) {
      try app.write { try $0.insert(item) }
      try widget.write { try $0.insert(tick) }
    }
    try app.close()
    try widget.close()
  }
}

/// Writes `key.varve`, which holds what `packed.varve` does, and `passphrase.varve`, to which two writers have added.
enum GoldenEncryption {
  static let key = [UInt8](1...32)
  /// Its accent is a code point of its own, so it is not in the form that is stretched.
  static let passphrase = "cre\u{300}me of the lake"
  static let contents: GoldenBytes.Contents = ["": [[1]: [10], [2]: [20]]]

  static func write(in folder: String) throws {
    try GoldenBase.write(in: folder, as: "key.varve", encryption: .key(key))
    var options = KeyValueStore.Options(compactsAutomatically: false, keepsCheckpoint: false)
    options.encryption = .passphrase(passphrase)
    for number: UInt8 in [1, 2] {
      let store = try KeyValueStore(path: folder + "/passphrase.varve", options: options)
      try store.put([number], [10 * number])
      try store.close()
    }
  }
}

/// Writes the folder `replica`: a file and a piece that follows it, and then the compacted file and a piece that follows.
enum GoldenReplica {
  static let commits: ClosedRange<UInt8> = 1...4

  static func contents(at commit: UInt8) -> GoldenBytes.Contents {
    ["": Dictionary(uniqueKeysWithValues: (1...commit).map { ([$0], [10 * $0]) })]
  }

  static func write(in folder: String) async throws {
    let scratch = try Sandbox()
    let options = KeyValueStore.Options(compactsAutomatically: false, keepsCheckpoint: false)
    let store = try KeyValueStore(path: scratch.path("replicated.varve"), options: options)
    try store.put([1] as [UInt8], [10] as [UInt8])
    let replica = try store.replicate(to: .folder(folder + "/replica"))
    for number in commits.dropFirst() {
      try await replica.flush()
      if number == 3 { try store.compact() }
      try store.put([number], [10 * number])
    }
    try await replica.flush()
    replica.stop()
    try store.close()
    withExtendedLifetime(scratch) {}
  }
}
