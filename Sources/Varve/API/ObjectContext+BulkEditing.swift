extension ObjectContext {
  /// Changes every result of the query, and returns how many there were. If `change` throws, none changes.
  ///
  /// `change` runs on this thread, in the query's order. Through the context it sees the changes that it has made.
  @discardableResult
  public func update<E: Entity>(_ query: ObjectQuery<E>, _ change: (inout E) throws -> Void) throws -> Int {
    try edit(query) { keys, table, view in
      var rest = keys[...]
      if keys.count >= 2 * UpdateBatch<E>.shareSize, database.mayStartThreads, parent == nil {
        while !rest.isEmpty, try updateBatch(from: &rest, in: table, view: view, change) {}
      }
      for key in rest {
        guard let object = try object(E.self, at: key, in: table, view: view) else {
          throw VarveError(.notFound, "There is no \(table.describe(key)) to update. It may have been deleted.")
        }
        try update(object, in: table, view: view, change)
      }
    }
  }

  /// Deletes every result of the query, and returns how many there were. Delete rules run at the save.
  @discardableResult
  public func delete<E: Entity>(_ query: ObjectQuery<E>) throws -> Int {
    let table = try database.table(for: E.self)
    return try withEditableView { view in
      var ids: [E.ID] = []
      try run(query, in: table, view: view) { try $0.forEachValue(of: \E.id) { ids.append($0) } }
      try atomically {
        for id in ids { try delete(E.self, id: id, in: table, view: view) }
      }
      return ids.count
    }
  }

  /// Finds the keys first, since editing under a running query would copy the context's edits. One view spans both
  /// steps, so that a save in between shows as a conflict.
  private func edit<E: Entity>(_ query: ObjectQuery<E>, _ body: ([Bytes], Table, StoreView) throws -> Void) throws
    -> Int
  {
    let table = try database.table(for: E.self)
    return try withEditableView { view in
      var keys: [Bytes] = []
      let arena = Arena()
      defer { extendLifetime(arena) }
      try run(query, in: table, view: view) { try $0.forEachResult { keys.append(arena.copy($0)) } }
      try atomically { try body(keys, table, view) }
      return keys.count
    }
  }

  private func run<E: Entity>(
    _ query: ObjectQuery<E>, in table: Table, view: StoreView, _ body: (QueryRun) throws -> Void
  )
    throws
  {
    try withRows(for: query.request, in: table, view: view) { try body(QueryRun(query.request(for: $0), source: $0)) }
  }

  private func object<E: Entity>(_ type: E.Type, at key: Bytes, in table: Table, view: StoreView) throws -> E? {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    return try visibleRow(for: key, in: table, view: view, buffer: &buffer).map {
      try table.codec.decode(type, from: $0)
    }
  }

  /// Updates the first objects of `keys` as a batch, and removes their keys. Returns false if the rest must go one by
  /// one, which is so once one of them has an edit already, or `change` has used the context.
  private func updateBatch<E: Entity>(
    from keys: inout ArraySlice<Bytes>, in table: Table, view: StoreView, _ change: (inout E) throws -> Void
  ) throws -> Bool {
    let batchKeys = keys.prefix(Parallel.coreCount * UpdateBatch<E>.shareSize)
    let edits = pendingTable(for: table) ?? addPendingTable(for: table)
    guard batchKeys.allSatisfy({ edits.activeEdit(for: $0) == nil }) else { return false }
    let batch = try UpdateBatch<E>(keys: batchKeys, in: table, view: view)
    func recordChanged() throws { try batch.takeEdits { record($0, id: $1, in: table, view: view) } }

    var interruption: Result<Int, any Error>?
    heldEdits = {
      interruption = Result {
        try recordChanged()
        return edits.version
      }
    }
    defer {
      heldEdits = nil
      extendLifetime(batch)
    }
    for _ in batchKeys {
      let object = batch.nextObject
      let id = UpdateBatch<E>.id(of: &object.pointee)
      try change(&object.pointee)
      keys.removeFirst()
      if let version = try interruption?.get() {
        try finishUpdate(of: id, to: object.pointee, in: table, view: view, since: edits, version: version)
        return false
      }
      let newID = UpdateBatch<E>.id(of: &object.pointee)
      guard newID == id else { throw Self.changedIDError(in: table, from: id, to: newID) }
      batch.keep()
    }
    heldEdits = nil
    try recordChanged()
    return true
  }
}
