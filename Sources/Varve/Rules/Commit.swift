/// Turns a batch of edits into the writes of one transaction.
///
/// It writes first and judges afterwards, by reading the transaction. Rules therefore see the state that the save would
/// leave, and a broken one throws, which discards the transaction.
enum Commit {
  static func run(_ batch: SaveBatch, in transaction: inout Transaction, database: Database) throws -> SavedChanges {
    var batch = batch
    transaction.allowReservedKeyspaces()
    if !batch.isCurrent, batch.oldestBaseCommit &+ 1 != transaction.commitNumber {
      let view = try transaction.view()
      try batch.rebase { try view.value(for: $0, in: $1.keyspace, buffer: &$2) }
    }
    var changes = SavedChanges(batch, commitNumber: transaction.commitNumber)
    guard !changes.isEmpty else { return changes }

    try database.catalog.persist(in: &transaction)
    for part in batch.parts { try transaction.write(part.list.edits, to: part.table) }
    if var deletion = Deletion(batch: batch, database: database) {
      try deletion.applyRules(in: &transaction)
      batch = deletion.batch
      changes = SavedChanges(batch, commitNumber: transaction.commitNumber)
    }
    for part in batch.parts where part.table.model.hasRowRules {
      guard let rules = RowRules(of: part.table, in: database) else { continue }
      let view = try transaction.view()
      for edit in part.list.edits where edit.isChange {
        if let row = edit.row { try rules.check(row, key: edit.key, in: view) }
      }
    }
    return changes
  }
}

extension Transaction {
  /// Writes the rows of the edits that change anything, and their index entries. Each base must be what is stored.
  mutating func write(_ edits: [Edit], to table: Table) throws {
    let keyspace = table.keyspace
    for edit in edits where edit.isChange {
      if let row = edit.row {
        try put(key: edit.key, value: row, in: keyspace)
      } else {
        try delete(key: edit.key, in: keyspace)
      }
    }
    for index in table.indexes {
      var oldEntry = ByteBuffer()
      for edit in edits where edit.isChange {
        switch (edit.base, edit.row) {
        case (nil, let row?):
          try addEntries(of: row, key: edit.key, to: index)
        case (let base?, nil):
          try index.definition.forEachEntry(ofRow: base, idKey: edit.key) { try delete(key: $0, in: index.keyspace) }
        case (let base?, let row?) where index.definition.eachElement:
          try replaceEntries(of: base, withThoseOf: row, key: edit.key, in: index)
        case (let base?, let row?):
          oldEntry.removeAll()
          try index.definition.forEachEntry(ofRow: base, idKey: edit.key) { oldEntry.append($0) }
          try index.definition.forEachEntry(ofRow: row, idKey: edit.key) { entry in
            guard !areSame(entry, oldEntry.bytes) else { return }
            try delete(key: oldEntry.bytes, in: index.keyspace)
            try put(key: entry, value: Bytes(start: nil, count: 0), in: index.keyspace)
          }
        case (nil, nil):
          break
        }
      }
    }
  }

  mutating func addEntries(of row: Bytes, key: Bytes, to index: TableIndex) throws {
    try index.definition.forEachEntry(ofRow: row, idKey: key) {
      try put(key: $0, value: Bytes(start: nil, count: 0), in: index.keyspace)
    }
  }

  private mutating func replaceEntries(of base: Bytes, withThoseOf row: Bytes, key: Bytes, in index: TableIndex) throws
  {
    func entries(of row: Bytes) throws -> Set<[UInt8]> {
      var entries: Set<[UInt8]> = []
      try index.definition.forEachEntry(ofRow: row, idKey: key) { entries.insert(Array($0)) }
      return entries
    }
    let (old, new) = (try entries(of: base), try entries(of: row))
    // Sorted, so that the same save always writes the same bytes.
    for entry in old.subtracting(new).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try delete(entry, in: index.keyspace)
    }
    for entry in new.subtracting(old).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try put(entry, [UInt8](), in: index.keyspace)
    }
  }
}
