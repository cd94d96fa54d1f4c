/// Passes an entity's rows through its type after a migration. That proves that each one decodes and that the type
/// keeps all of it, and leaves the bytes that the type itself would write, under the key of the id that it now has.
struct RowAudit {
  let table: Table

  func rewriteRows(in transaction: inout Transaction) throws {
    // Rows with a new id wait apart, since they may take a key that another row has yet to give up.
    var moving: Keyspace?
    try transaction.forEachPair(in: table.keyspace) { transaction, key, row in
      let object = try Self.object(from: table.codec.untyped(row), key: key, model: table.model)
      let (newKey, newRow) = (try object.idKey(), try table.codec.encode(object))
      if newKey.elementsEqual(key) {
        if !newRow.elementsEqual(row) { try transaction.put(key, newRow, in: table.keyspace) }
        return
      }
      let keyspace = try moving ?? transaction.createKeyspace(SchemaNames.movingKeyspace)
      moving = keyspace
      try transaction.delete(key, in: table.keyspace)
      try newKey.withUnsafeBytes { try add(newRow, key: $0, to: keyspace, in: &transaction) }
    }
    guard let moving else { return }
    try transaction.forEachPair(in: moving) { transaction, key, row in
      try add(Array(row), key: key, to: table.keyspace, in: &transaction)
    }
    try transaction.dropKeyspace(moving)
  }

  /// Decodes a row, and throws `.schemaMismatch` if that fails or would lose a field.
  static func object(from fields: StoredRow, key: Bytes, model: EntityModel) throws -> any Entity {
    var subject: String { "\(model.name) \(KeyEncoding.describe(Array(key)))" }
    let object: any Entity
    do {
      object = try fields.decode(as: model.type)
    } catch {
      throw VarveError(
        .schemaMismatch,
        "\(subject) does not decode. Give a new field a `.defaults` rule, or convert the row in a migration with "
          + "`transform(\"\(model.name)\")`. \(error)")
    }
    let kept = try StoredValue(encoding: object).fieldPaths(includingNil: true)
    if let lost = StoredValue.record(fields).fieldPaths(includingNil: false).subtracting(kept).min() {
      throw VarveError(
        .schemaMismatch,
        "\(subject) has the field \(lost), which the type does not. Add a migration with "
          + "`renameField(\"\(lost)\", to:in:)` or `dropField(\"\(lost)\", in: \"\(model.name)\")`.")
    }
    return object
  }

  private func add(_ row: [UInt8], key: Bytes, to keyspace: Keyspace, in transaction: inout Transaction) throws {
    guard try !transaction.contains(key, in: keyspace) else {
      throw VarveError(.duplicate, "The migrations leave two objects that are both \(table.describe(key)).")
    }
    try transaction.put(key, row, in: keyspace)
  }
}

extension StoredValue {
  /// The dotted path of every field at any depth. Collections add nothing to a path.
  fileprivate func fieldPaths(includingNil: Bool) -> Set<String> {
    var paths: Set<String> = []
    func visit(_ value: StoredValue, prefix: String) {
      switch value {
      case .record(let row):
        for (name, field) in row.fields where includingNil || field != .null {
          paths.insert(prefix + name)
          visit(field, prefix: prefix + name + ".")
        }
      case .array(let elements), .set(let elements): for element in elements { visit(element, prefix: prefix) }
      case .dictionary(let entries): for entry in entries.values { visit(entry, prefix: prefix) }
      default: break
      }
    }
    visit(self, prefix: "")
    return paths
  }
}
