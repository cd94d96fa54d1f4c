import Varve
import VarveEngine

extension Command {
  static let salvage: Command = Command(
    name: "salvage", operands: ["STORE", "COPY"], summary: "copy what can be trusted out of a damaged store",
    details: """
      Writes everything that passes its checks into a new store, and lists what was lost. STORE is left alone, and
      COPY must not exist. The exit status is 0 if COPY was written, with losses or without. After losses the
      objects have no indexes until the app next opens COPY.
      """,
    options: [.json],
    examples: ["varvectl salvage damaged.varve rescued.varve"]
  ) { arguments, output in
    let path = try copyPath(arguments)
    let secret = try StoreSecret(arguments)
    let report = try secret.unlock(arguments.storePath) { encryption in
      try withProgressBar("Salvaging") {
        try ObjectStore.salvage(arguments.storePath, to: path, encryption: encryption, progress: $0)
      }
    }
    // Index entries are built again from the objects, so their damage costs nothing.
    let lost = report.losses.filter { $0.record?.keyspace.map(ObjectKeyspace.isIndex) != true }
    let losses = try withReadOnlyStore(at: path, secret: secret) { copy in try lost.map { try describe($0, in: copy) } }
    let hasLostIndexes = lost.count < report.losses.count
    let verdict =
      !losses.isEmpty
      ? "Lost \(losses.count.counting("part")) of the log:\n" + columns(losses.map { [$0] })
      : hasLostIndexes ? "Only indexes were damaged, and the app builds them again." : "Nothing was lost."
    output.report(
      arguments,
      json: ["path": .string(path), "keys": .integer(report.keyCount), "losses": .array(losses.map(JSON.string))],
      text: "Wrote \(report.keyCount.counting("key")) to \(escaped(path)). \(verdict)")
  }
}

/// Names the object that a damaged record held, and says whether the copy has it from another record.
private func describe(_ loss: Damage, in copy: KeyValueStore) throws -> String {
  guard let record = loss.record, let name = record.keyspace, let entity = ObjectKeyspace.entity(of: name) else {
    return loss.description
  }
  let isKept = try copy.read { snapshot in
    try snapshot.keyspace(named: name).map { try snapshot.contains(record.key, in: $0) } ?? false
  }
  return "\(entity) \(ObjectKeyspace.id(of: record.key)), at offset \(loss.offset): "
    + (isKept ? "the copy has another version of it, which may be older" : "it is not in the copy")
}
