import Foundation
import Varve

/// What the golden stores hold, and how they were written. The files in `Golden` were made from these definitions, so
/// add to them only with a new folder of stores.
enum GoldenBytes {
  typealias Contents = [String: [[UInt8]: [UInt8]]]

  private static let songs = (0..<40).map { ("song \($0)", #"{"title":"Song \#($0)","album":"Lake sediments"}"#) }
  private static let repetitive = String(repeating: "silt and clay ", count: 30)

  static var contents: Contents {
    let plain = [("kept", "1"), ("changed", "new"), ("", ""), ("large", repetitive), ("after the checkpoint", "2")]
    return ["": bytes(plain), "songs": bytes(songs + [("last", "3")]), "empty": [:], "ünïcode": [[0, 255]: [255, 0]]]
  }

  private static func bytes(_ pairs: [(String, String)]) -> [[UInt8]: [UInt8]] {
    Dictionary(uniqueKeysWithValues: pairs.map { (Array($0.utf8), Array($1.utf8)) })
  }

  /// Writes `bytes.varve`, whose log runs on past its checkpoint, and `torn.varve`, which is the same store as a crash
  /// left it in the middle of one more commit.
  static func write(in folder: String) throws {
    let path = folder + "/bytes.varve"
    var options = KeyValueStore.Options(compactsAutomatically: false)
    options.tuning = .tiny
    let first = try KeyValueStore(path: path, options: options)
    let keyspace = try first.keyspace("songs")
    try first.write { for (key, value) in songs { try $0.put(key, value, in: keyspace) } }
    try first.compact()
    try first.write(durability: .buffered) { transaction in
      for key in ["kept", "changed", "deleted"] { try transaction.put(key, "1") }
      try transaction.put("gone", "1", in: transaction.createKeyspace("dropped"))
      try transaction.createKeyspace("empty")
    }
    try first.write { transaction in
      try transaction.put("changed", "new")
      try transaction.put("", "")
      try transaction.put("large", repetitive)
      try transaction.delete("deleted")
      try transaction.dropKeyspace(transaction.createKeyspace("dropped"))
      try transaction.put([0, 255], [255, 0], in: transaction.createKeyspace("ünïcode"))
    }
    try first.close()

    let checkpoint = try Data(contentsOf: URL(filePath: path + Sidecar.checkpointSuffix))
    let second = try KeyValueStore(path: path, options: options)
    try second.put("after the checkpoint", "2")
    try second.put("last", "3", in: keyspace)
    try second.close()
    try checkpoint.write(to: URL(filePath: path + Sidecar.checkpointSuffix))

    let crashed = folder + "/crashed.varve"
    try FileManager.default.copyItem(atPath: path, toPath: crashed)
    options.keepsCheckpoint = false
    let third = try KeyValueStore(path: crashed, options: options)
    try third.write { transaction in
      for (key, value) in songs.prefix(10) { try transaction.put(key, value) }
      try FileManager.default.copyItem(atPath: crashed, toPath: folder + "/torn.varve")
    }
    try third.close()
    try FileManager.default.removeItem(atPath: crashed)
  }
}

/// Writes `packed.varve`, from format 2 on: a base with each coding, and a checkpoint with two runs above it.
enum GoldenBase {
  private static func noise(_ count: Int, seed: Int) -> [UInt8] {
    sequence(first: UInt64(seed)) { $0 &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407 }
      .dropFirst(2).prefix(count).map { UInt8($0 >> 56) }
  }

  private static func numbered(_ range: Range<Int>, _ value: (Int) -> [UInt8]) -> [[UInt8]: [UInt8]] {
    // Keys of three lengths, since the hash treats those of under eight bytes and of over sixteen differently.
    Dictionary(uniqueKeysWithValues: range.map { (Array("key \($0) ".utf8) + noise($0 % 3 * 6, seed: 0), value($0)) })
  }

  static let base: GoldenBytes.Contents = [
    "": numbered(0..<150) { noise($0 % 9, seed: $0) },
    "each value": numbered(0..<20) { Array(repeatElement(noise(8, seed: $0), count: 6).joined()) },
    "whole blocks": numbered(0..<90) {
      Array(#"{"title":"Song \#($0 % 7)","album":"Lake sediments","year":1910}"#.utf8)
    },
    "long": numbered(0..<2) { noise(1100, seed: $0) + repeatElement(0, count: 1000 * $0) },
  ]

  /// Each is one commit to the default keyspace, in which an empty value stands for a delete.
  private static let changes = [
    numbered(100..<160) { noise($0 % 4, seed: 1) }, numbered(95..<105) { noise($0 % 2, seed: 2) },
  ]

  static var contents: GoldenBytes.Contents {
    var contents = base
    for (key, value) in changes.joined() { contents[""]?[key] = value.isEmpty ? nil : value }
    return contents
  }

  static func write(in folder: String, as name: String = "packed.varve", encryption: Encryption? = nil) throws {
    var options = KeyValueStore.Options(compactsAutomatically: false)
    options.encryption = encryption
    options.tuning = .tiny
    (options.tuning.blockBytes, options.tuning.sampleBytes, options.tuning.segmentBytes) = (160, 8192, 8192)
    (options.tuning.segmentKeys, options.tuning.compressionFloorBytes, options.tuning.checkpointFloorBytes) = (
      96, 1024, 1
    )
    let store = try KeyValueStore(path: "\(folder)/\(name)", options: options)
    try store.write { transaction in
      for name in base.keys.sorted() {
        let keyspace = name.isEmpty ? .default : try transaction.createKeyspace(name)
        for (key, value) in base[name] ?? [:] { try transaction.put(key, value, in: keyspace) }
      }
    }
    try store.compact()
    for change in changes {
      try store.write { for (key, value) in change { try value.isEmpty ? $0.delete(key) : $0.put(key, value) } }
    }
    try store.close()
  }
}

/// Writes `objects.varve`: every kind of value and of key, every kind of rule, a migration and a frozen default.
enum GoldenObjects {
  struct Site: Entity, Equatable {
    var id: String
    var name: String
    var depth: Int

    static var rules: [Rule<Self>] { [.unique(\.name), .defaults(Site(id: "", name: "", depth: 7))] }
  }

  /// The site as the app's first version had it.
  private struct OldSite: Entity {
    var id: String
    var label: String

    static var entityName: String { "Site" }
  }

  enum Origin: Codable, Hashable {
    case unknown
    case core(number: Int, label: String?)
  }

  struct Sample: Entity, Equatable {
    var id: ObjectID<Sample>
    var site: Site.ID
    var note: String??
    var isDated: Bool
    var integers: [Int64]
    var wide: Int128
    var widest: UInt128
    var float: Float
    var double: Double
    var date: Date
    var amount: Decimal
    var text: String
    var data: Data
    var uuid: UUID
    var tags: Set<String>
    var counts: [String: UInt8]
    var origin: Origin

    static var rules: [Rule<Self>] {
      [
        .reference(\.site, to: Site.self, onDelete: .cascade), .check("has text") { !$0.text.isEmpty },
        .index(\.note, \.isDated), .index(\.integers), .index(\.wide, \.widest), .index(\.float, \.double, \.date),
        .index(\.amount), .index(\.text), .index(\.data), .unique(\.uuid), .index(\.tags), .index(\.counts),
        .index(\.origin),
      ]
    }
  }

  static let entities: [any Entity.Type] = [Site.self, Sample.self]
  static let migrations = [Migration("names") { try $0.renameField("label", to: "name", in: "Site") }]
  static let sites = [Site(id: "a", name: "Suigetsu", depth: 7), Site(id: "b", name: "Meerfelder Maar", depth: 18)]

  static let samples: [Sample] = (0..<3).compactMap { number in
    guard let id = ObjectID<Sample>(String(repeating: "\(number + 1)", count: 32)) else { return nil }
    let integers: [[Int64]] = [[], [0, 63, 64, -1, 300, -300, 1 << 40], [.min, .max]]
    let notes: [String??] = [.none, .some(nil), "note"]
    return Sample(
      id: id, site: sites[number % 2].id, note: notes[number], isDated: number == 1, integers: integers[number],
      wide: [.min, 0, .max][number], widest: [0, 1, .max][number], float: [-1.5, 0, .infinity][number],
      double: [-.pi, -0.0, .leastNonzeroMagnitude][number],
      date: Date(timeIntervalSinceReferenceDate: Double(number - 1) * 7e8 + 0.123_456_789),
      amount: Decimal(sign: .plus, exponent: -2, significand: Decimal((number - 1) * 1999)),
      text: ["a\0b", "e\u{301} 😀", String(repeating: "long ", count: 30)][number],
      data: Data([0, 255, 1].prefix(number + 1)),
      uuid: UUID(uuid: (UInt8(number), 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)),
      tags: Set(["clay", "silt"].prefix(number)), counts: number == 0 ? [:] : ["x": 1, "y": 255],
      origin: number == 0 ? .unknown : .core(number: number, label: number == 1 ? nil : "deep"))
  }

  static func write(in folder: String) throws {
    let path = folder + "/objects.varve"
    let old = try ObjectStore(path: path, entities: [OldSite.self])
    try old.write { try $0.insert(OldSite(id: sites[0].id, label: sites[0].name)) }
    try old.close()
    let store = try ObjectStore(path: path, entities: entities, migrations: migrations)
    try store.write { context in
      try context.insert(sites[1])
      for sample in samples { try context.insert(sample) }
    }
    try store.close()
  }
}
