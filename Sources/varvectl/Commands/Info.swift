import Varve
import VarveEngine

extension Command {
  static let info: Command = Command(
    name: "info", operands: ["STORE"], summary: "show the format, sizes, keyspaces and entities",
    details: """
      Shows the format, the sizes, how much of the log is live, each keyspace's key count, and each entity's fields
      and indexes. Dead bytes are what compaction would free.
      """,
    options: [.json],
    examples: ["varvectl info app.varve", "varvectl info app.varve --json | jq '.entities[].name'"]
  ) { arguments, output in
    let overview = try withReadOnlyStore(arguments) { try Overview($0) }
    output.line(arguments.has(.json) ? overview.json.text : overview.text)
  }
}

/// What `info` shows.
private struct Overview {
  private let path: String
  private let statistics: Statistics
  private let keyspaces: [(name: String, keyCount: Int)]
  private let model: StoredModel

  init(_ store: KeyValueStore) throws {
    path = store.path
    statistics = try store.statistics()
    (keyspaces, model) = try store.read { snapshot in
      var keyspaces: [(name: String, keyCount: Int)] = []
      for keyspace in [.default] + snapshot.keyspaces() {
        keyspaces.append((keyspace.name, try snapshot.count(in: keyspace)))
      }
      return (keyspaces, try StoredModel(snapshot.view))
    }
  }

  var text: String {
    let (live, dead) = (statistics.liveBytes, statistics.deadBytes)
    let ratio = (statistics.compressionRatio * 100).rounded() / 100
    let facts = [
      ["Format", "\(statistics.formatVersion)" + (statistics.isEncrypted ? ", encrypted" : "")],
      ["Size", "\(statistics.fileBytes.asSize), and \(statistics.checkpointBytes.asSize) of checkpoint"],
      ["Log", "\(bar(filled: Double(live) / Double(max(1, live + dead)))) \(live.asSize) live, \(dead.asSize) dead"],
      ["Compression", "\(ratio)×"],
      ["Keys", statistics.keyCount.grouped],
      ["Last commit", lastCommitTime.map { "\(statistics.lastCommit), at \($0)" } ?? "none"],
    ]
    let counts = keyspaces.map { [title(ofKeyspace: $0.name), $0.keyCount.counting("key")] }
    var sections = [escaped(path) + "\n" + columns(facts), "Keyspaces\n" + columns(counts, numeric: [1])]
    for entity in model.entities {
      let rows =
        entity.fieldSummaries.map { ["field", $0.name, $0.type] }
        + entity.indexes.map { index in
          let kind = index.reference != nil ? "reference" : index.isUnique ? "unique" : "index"
          return [kind, index.name, index.reference.map { "to \($0.target), \($0.onDelete) on delete" } ?? ""]
        }
      sections.append("Entity \(escaped(entity.name)), \(objectCount(entity).counting("object"))\n" + columns(rows))
    }
    if !model.migrations.isEmpty { sections.append("Migrations\n" + columns(model.migrations.map { [$0] })) }
    return sections.joined(separator: "\n\n")
  }

  var json: JSON {
    .object([
      "path": .string(path), "format": .integer(statistics.formatVersion),
      "encrypted": .bool(statistics.isEncrypted),
      "fileBytes": .integer(statistics.fileBytes), "checkpointBytes": .integer(statistics.checkpointBytes),
      "liveBytes": .integer(statistics.liveBytes), "deadBytes": .integer(statistics.deadBytes),
      "compressionRatio": .number(statistics.compressionRatio), "keys": .integer(statistics.keyCount),
      "lastCommit": .integer(statistics.lastCommit), "lastCommitTime": lastCommitTime.map(JSON.string) ?? .null,
      "keyspaces": .array(keyspaces.map { .object(["name": .string($0.name), "keys": .integer($0.keyCount)]) }),
      "entities": .array(model.entities.map(json(of:))), "migrations": .array(model.migrations.map(JSON.string)),
    ])
  }

  private func json(of entity: StoredEntity) -> JSON {
    let fields = entity.fieldSummaries.map { JSON.object(["name": .string($0.name), "type": .string($0.type)]) }
    let indexes = entity.indexes.map { index in
      let reference = index.reference.map { JSON.object(["to": .string($0.target), "onDelete": .string($0.onDelete)]) }
      return JSON.object([
        "name": .string(index.name), "unique": .bool(index.isUnique), "reference": reference ?? .null,
      ])
    }
    return .object([
      "name": .string(entity.name), "objects": .integer(objectCount(entity)), "fields": .array(fields),
      "indexes": .array(indexes),
    ])
  }

  private var lastCommitTime: String? {
    statistics.lastCommit == 0 ? nil : timestamp(microseconds: statistics.lastCommitMicroseconds)
  }

  private func objectCount(_ entity: StoredEntity) -> Int {
    keyspaces.first { $0.name == entity.keyspaceName }?.keyCount ?? 0
  }
}
