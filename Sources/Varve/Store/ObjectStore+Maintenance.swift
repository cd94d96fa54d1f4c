extension ObjectStore {
  /// The path of the store's file.
  public var path: String { storage.path }

  /// The unfinished commit that opening dropped after a crash, if there was one.
  public var droppedTail: DroppedTail? { storage.droppedTail }

  /// Rewrites the file without its dead data now, beside readers and writers. `progress` runs from 0 to 1.
  public func compact(progress: ((Double) -> Void)? = nil) throws {
    try storage.compact(progress: progress)
  }

  /// Writes a consistent, compact, verified copy to a new file, while saves go on.
  public func backup(to path: String, progress: ((Double) -> Void)? = nil) throws {
    try storage.backup(to: path, progress: progress)
  }

  /// Sizes, counts and the last background error. Keys include index entries.
  public func statistics() throws -> Statistics {
    try storage.statistics()
  }

  /// Checks every checksum and structure in the file, and then that every index agrees with its objects.
  public func verify(progress: ((Double) -> Void)? = nil) throws -> VerifyReport {
    var report = try storage.verify(progress: progress.map { progress in { progress($0 / 2) } })
    if report.isIntact {
      report.problems = try storage.read { snapshot in
        try database.tables.flatMap { table in try table.indexes.compactMap { try table.audit($0, in: snapshot.view) } }
      }
    }
    progress?(1)
    return report
  }

  /// Writes what can be trusted of a damaged store into a new file, and leaves the original alone.
  ///
  /// If anything was lost, the copy has no indexes, since they might disagree with the objects. Opening it for
  /// writing builds them again.
  public static func salvage(_ path: String, to destination: String, progress: ((Double) -> Void)? = nil) throws
    -> SalvageReport
  {
    let report = try KeyValueStore.salvage(path, to: destination, progress: progress)
    guard !report.losses.isEmpty else { return report }
    let salvaged = try KeyValueStore(path: destination)
    try salvaged.write { transaction in
      transaction.allowReservedKeyspaces()
      for keyspace in transaction.keyspaces() where keyspace.name.hasPrefix(SchemaNames.indexPrefix) {
        try transaction.dropKeyspace(keyspace)
      }
    }
    try salvaged.close()
    return report
  }

  /// Catches a read-only store up with the process that writes it, and updates live queries.
  ///
  /// - Returns: Whether there was anything new.
  /// - Throws: `.schemaMismatch`, and closes the store, if the writer has changed an open entity's definition.
  @discardableResult
  public func refresh() throws -> Bool {
    guard try storage.refresh() else { return false }
    guard try database.readDefinitions() == openedSchema, try database.holdsKnownShapes() else {
      try close()
      throw VarveError(
        .schemaMismatch, "Another process replaced the store at \(path) or changed its model. Open it again.")
    }
    database.hub.wakeAllObservers()
    return true
  }
}

extension Database {
  /// False if the file is now another store, in which the shape numbers that coders have cached mean something else.
  func holdsKnownShapes() throws -> Bool {
    let stored = ShapeCatalog(store: storage, isReadOnly: true)
    do {
      return try catalog.shapes.enumerated().allSatisfy { try stored.shape(numbered: $0).names == $1.names }
    } catch let error as VarveError where error.kind == .corrupt {
      return false
    }
  }

  /// The stored records that say how to read the open entities.
  func readDefinitions() throws -> [[UInt8]?] {
    try storage.read { snapshot in
      guard let schema = snapshot.keyspace(named: SchemaNames.keyspace) else { return [] }
      let keys = [SchemaNames.headerKey] + tables.flatMap { [$0.model.definitionKey, $0.model.defaultsKey] }
      return try keys.map { try snapshot.get($0, in: schema) }
    }
  }
}

extension Table {
  /// An index drifts if its computed property changed under the same name, or depends on more than the object.
  fileprivate func audit(_ index: TableIndex, in view: StoreView) throws -> Damage? {
    var (foundCount, missingCount) = (0, 0)
    try view.scan(.all, in: keyspace, reversed: false) { key, row in
      try index.definition.forEachEntry(ofRow: row, idKey: key) { entry in
        if try view.contains(entry, in: index.keyspace) { foundCount += 1 } else { missingCount += 1 }
      }
      return true
    }
    let strayCount = try view.count(in: index.keyspace) - foundCount
    guard missingCount + strayCount > 0 else { return nil }
    return Damage(
      "The index \(index.stored.name) of \(name) disagrees with the objects: \(missingCount) missing and \(strayCount) "
        + "stray. Give the rule a new name, or remove it for one launch, and the index will be built again.")
  }
}
