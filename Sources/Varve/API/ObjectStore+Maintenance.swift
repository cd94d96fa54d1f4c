extension ObjectStore {
  /// The path of the store's file.
  public var path: String { storage.path }

  /// The unfinished commit that opening dropped after a crash, if there was one.
  public var droppedTail: DroppedTail? { storage.droppedTail }

  /// Rewrites the file without its dead data now, beside readers and writers. `progress` runs from 0 to 1.
  public func compact(progress: ((Double) -> Void)? = nil) throws {
    try storage.compact(progress: progress)
  }

  /// Encrypts the store, changes its key or passphrase or, with nil, decrypts it. It rewrites the file while saves go on.
  ///
  /// It is atomic: a crash leaves the whole store under either the old encryption or the new. If it throws anything but
  /// `.outcomeUnknown`, the old one still holds. Other processes that have the store open must open it again.
  public func changeEncryption(to encryption: Encryption?, progress: ((Double) -> Void)? = nil) throws {
    try storage.changeEncryption(to: encryption, progress: progress)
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
    try verify(reporting: { progress?($0) })
  }

  /// The file is the first half of the work, and the indexes share the second.
  func verify(reporting progress: @escaping (Double) throws -> Void) throws -> VerifyReport {
    var report = try storage.verify(reporting: { try progress($0 / 2) })
    if report.isIntact {
      let indexes = database.tables.flatMap { table in
        (table.indexes + [table.wordIndex].compactMap { $0 }).map { (table: table, index: $0) }
      }
      report.problems = try storage.read { snapshot in
        try indexes.enumerated().compactMap { doneCount, next in
          if doneCount > 0 { try progress(0.5 + 0.5 * Double(doneCount) / Double(indexes.count)) }
          if let search = SearchIndex(next.index.definition, keyspace: next.index.keyspace) {
            return try search.audit(of: next.table, in: snapshot.view)
          }
          return try next.table.audit(next.index, in: snapshot.view)
        }
      }
    }
    try progress(1)
    return report
  }

  /// Writes what can be trusted of a damaged store into a new file, and leaves the original alone.
  ///
  /// If anything was lost, the copy has no indexes, since they might disagree with the objects. Opening it for
  /// writing builds them again.
  public static func salvage(_ path: String, to destination: String, progress: ((Double) -> Void)? = nil) throws
    -> SalvageReport
  {
    try salvage(path, to: destination, encryption: nil, progress: progress)
  }

  /// The same for a store that may be encrypted. The new store gets the same key or passphrase.
  public static func salvage(
    _ path: String, to destination: String, encryption: Encryption?, progress: ((Double) -> Void)? = nil
  ) throws -> SalvageReport {
    var report = try KeyValueStore.salvage(path, to: destination, encryption: encryption, progress: progress)
    guard !report.losses.isEmpty else { return report }
    var options = KeyValueStore.Options()
    options.encryption = encryption
    let salvaged = try KeyValueStore(path: destination, options: options)
    try salvaged.write { transaction in
      transaction.allowReservedKeyspaces()
      for keyspace in transaction.keyspaces() where keyspace.name.hasPrefix(SchemaNames.indexPrefix) {
        report.keyCount -= try transaction.count(in: keyspace)
        try transaction.dropKeyspace(keyspace)
      }
    }
    try salvaged.close()
    return report
  }
}
