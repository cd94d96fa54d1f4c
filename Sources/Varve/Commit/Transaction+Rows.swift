extension Transaction: EditableRows {
  mutating func forEachRow(
    withKey fieldKey: Bytes, in index: TableIndex, of table: Table,
    _ body: (_ idKey: Bytes, _ row: Bytes) throws -> Void
  ) throws {
    try view().forEachRow(withKey: fieldKey, in: index, of: table, body)
  }

  mutating func apply(_ edits: [Edit], to table: Table) throws { _ = try applyReportingKeys(edits, to: table) }

  /// Writes the rows of the edits that change anything, and their index entries. Each base must be what is stored.
  ///
  /// - Returns: Whether any edit may have changed an indexed value.
  mutating func applyReportingKeys(_ edits: [Edit], to table: Table) throws -> Bool {
    var reindexed = RawList<Int>()
    try edits.withUnsafeBufferPointer { edits in
      guard let first = edits.baseAddress else { return }
      try writeRows(of: first, count: edits.count, to: table, noting: &reindexed)
      guard reindexed.count > 0 else { return }
      if let index = table.searchIndex {
        let writer = try SearchWriter(index, view: view())
        for position in reindexed.elements {
          try writer.replace(first[position].base, with: first[position].row, idKey: first[position].key, in: &self)
        }
        try writer.flush(to: &self)
      }
      for index in table.indexes {
        try index.definition.withKeyMaker { try writeEntries(of: first, at: reindexed, to: index, maker: $0) }
      }
    }
    return reindexed.count > 0
  }

  private mutating func writeRows(
    of edits: UnsafePointer<Edit>, count: Int, to table: Table, noting reindexed: inout RawList<Int>
  ) throws {
    let (keyspace, indexed) = (table.keyspace, table.mapping.takeIndexedFields())
    defer { table.mapping.giveBack(indexed) }
    var position = 0
    while position < count {
      defer { position &+= 1 }
      let edit = edits[position]
      guard edit.isChange else { continue }
      if let row = edit.row {
        try put(key: edit.key, value: row, in: keyspace)
        if let base = edit.base, try indexed.areSame(in: base, and: row) { continue }
      } else {
        try delete(key: edit.key, in: keyspace)
      }
      reindexed.append(position)
    }
  }

  private mutating func writeEntries(
    of edits: UnsafePointer<Edit>, at positions: borrowing RawList<Int>, to index: TableIndex, maker: IndexKeyMaker
  ) throws {
    let (keyspace, nothing) = (index.keyspace, Bytes(start: nil, count: 0))
    var oldEntry = ByteBuffer()
    var next = 0
    while next < positions.count {
      let edit = edits[positions[next]]
      next &+= 1
      switch (edit.base, edit.row) {
      case (nil, let row?):
        try maker.forEachEntry(ofRow: row, idKey: edit.key) { try put(key: $0, value: nothing, in: keyspace) }
      case (let base?, nil):
        try maker.forEachEntry(ofRow: base, idKey: edit.key) { try delete(key: $0, in: keyspace) }
      case (let base?, let row?) where try maker.hasSameStoredValues(in: base, and: row):
        break
      case (let base?, let row?) where index.definition.eachElement:
        try replaceEntries(of: base, withThoseOf: row, key: edit.key, in: keyspace, maker: maker)
      case (let base?, let row?):
        oldEntry.removeAll()
        try maker.forEachEntry(ofRow: base, idKey: edit.key) { try oldEntry.append($0) }
        try maker.forEachEntry(ofRow: row, idKey: edit.key) { entry in
          guard !areSame(entry, oldEntry.bytes) else { return }
          try delete(key: oldEntry.bytes, in: keyspace)
          try put(key: entry, value: nothing, in: keyspace)
        }
      case (nil, nil):
        break
      }
    }
  }

  mutating func addEntries(of row: Bytes, key: Bytes, to index: TableIndex) throws {
    try index.definition.forEachEntry(ofRow: row, idKey: key) {
      try put(key: $0, value: Bytes(start: nil, count: 0), in: index.keyspace)
    }
  }

  private mutating func replaceEntries(
    of base: Bytes, withThoseOf row: Bytes, key: Bytes, in keyspace: Keyspace, maker: IndexKeyMaker
  ) throws {
    var (old, new): (Set<[UInt8]>, Set<[UInt8]>) = ([], [])
    try maker.forEachEntry(ofRow: base, idKey: key) { old.insert(Array($0)) }
    try maker.forEachEntry(ofRow: row, idKey: key) { new.insert(Array($0)) }
    // Sorted, so that the same save always writes the same bytes.
    for entry in old.subtracting(new).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try delete(entry, in: keyspace)
    }
    for entry in new.subtracting(old).sorted(by: { $0.lexicographicallyPrecedes($1) }) {
      try put(entry, [UInt8](), in: keyspace)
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
