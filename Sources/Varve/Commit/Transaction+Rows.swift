extension Transaction: EditableRows {
  mutating func forEachRow(
    withKey fieldKey: Bytes, in index: TableIndex, of table: Table,
    _ body: (_ idKey: Bytes, _ row: Bytes) throws -> Void
  ) throws {
    try view().forEachRow(withKey: fieldKey, in: index, of: table, body)
  }

  /// Writes the rows of the edits that change anything, and their index entries. Each base must be what is stored.
  mutating func apply(_ edits: [Edit], to table: Table) throws {
    let keyspace = table.keyspace
    for edit in edits where edit.isChange {
      if let row = edit.row {
        try put(key: edit.key, value: row, in: keyspace)
      } else {
        try delete(key: edit.key, in: keyspace)
      }
    }
    if let index = table.searchIndex {
      let writer = try SearchWriter(index, view: view())
      for edit in edits where edit.isChange {
        try writer.replace(edit.base, with: edit.row, idKey: edit.key, in: &self)
      }
      try writer.flush(to: &self)
    }
    for index in table.indexes {
      var oldEntry = ByteBuffer()
      for edit in edits where edit.isChange {
        switch (edit.base, edit.row) {
        case (nil, let row?):
          try addEntries(of: row, key: edit.key, to: index)
        case (let base?, nil):
          try index.definition.forEachEntry(ofRow: base, idKey: edit.key) { try delete(key: $0, in: index.keyspace) }
        case (let base?, let row?) where try index.definition.hasSameStoredValues(in: base, and: row):
          break
        case (let base?, let row?) where index.definition.eachElement:
          try replaceEntries(of: base, withThoseOf: row, key: edit.key, in: index)
        case (let base?, let row?):
          oldEntry.removeAll()
          try index.definition.forEachEntry(ofRow: base, idKey: edit.key) { try oldEntry.append($0) }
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
    let old = try index.definition.entries(ofRow: base, idKey: key)
    let new = try index.definition.entries(ofRow: row, idKey: key)
    // Sorted, so that the same save always writes the same bytes.
    for entry in old.subtracting(new).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try delete(entry, in: index.keyspace)
    }
    for entry in new.subtracting(old).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try put(entry, [UInt8](), in: index.keyspace)
    }
  }
}

extension StoreView {
  /// Visits the stored rows that have exactly this field key in the index, in id order.
  func forEachRow(
    withKey fieldKey: Bytes, in index: TableIndex, of table: Table,
    _ body: (_ idKey: Bytes, _ row: Bytes) throws -> Void
  ) throws {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    try index.definition.forEachID(withKey: fieldKey, in: self, index: index.keyspace, rows: table.keyspace) { idKey in
      if let row = try value(for: idKey, in: table.keyspace, buffer: &buffer) { try body(idKey, row) }
      return true
    }
  }
}

extension IndexDefinition {
  /// Copies of the row's entries. A row that is nil has none.
  func entries(ofRow row: Bytes?, idKey: Bytes) throws -> Set<[UInt8]> {
    var entries: Set<[UInt8]> = []
    if let row { try forEachEntry(ofRow: row, idKey: idKey) { entries.insert(Array($0)) } }
    return entries
  }
}
