/// What a store and its contexts share. Everything here is fixed at open, so any thread may use it without a lock.
final class Database: Sendable {
  let storage: KeyValueStore
  let catalog: ShapeCatalog
  let tables: [Table]
  let links: [Link]
  let hub: ChangeHub = ChangeHub()
  /// False in memory and under a simulation, where everything runs on the caller's thread.
  let mayStartThreads: Bool
  private let types: [ObjectIdentifier]

  /// `others` are the stored entities that were left out of `tables`. Their references still bind.
  init(storage: KeyValueStore, catalog: ShapeCatalog, tables: [Table], others: [StoredEntity], view: StoreView) throws {
    var links: [Link] = []
    func addLink(_ index: StoredIndex, of entity: String, source: (table: Table, index: TableIndex)?) throws {
      guard let reference = index.reference else { return }
      guard let target = view.keyspace(named: SchemaNames.rowKeyspace(entity: reference.target)) else {
        throw VarveError(
          .unknownEntity,
          "\(entity).\(index.name) refers to \(reference.target), which is not in the store. Add it to `entities`.")
      }
      let name = SchemaNames.indexKeyspace(entity: entity, signature: index.signature)
      guard let indexKeyspace = view.keyspace(named: name) else {
        throw VarveError(.corrupt, "The store at \(storage.path) lists the index \(name) but does not hold it.")
      }
      links.append(
        Link(
          source: source, sourceName: entity, fieldName: index.name, indexKeyspace: indexKeyspace,
          targetName: reference.target, targetKeyspace: target, onDelete: DeleteRule(description: reference.onDelete)))
    }
    for table in tables {
      for index in table.indexes { try addLink(index.stored, of: table.name, source: (table, index)) }
    }
    for entity in others {
      for index in entity.indexes { try addLink(index, of: entity.name, source: nil) }
    }
    self.storage = storage
    self.catalog = catalog
    self.tables = tables
    self.links = links
    mayStartThreads = storage.options.tuning.maintenance == .thread
    types = tables.map { ObjectIdentifier($0.model.type) }
  }

  deinit { hub.close() }

  func table(for type: Any.Type) throws -> Table {
    guard let slot = types.firstIndex(of: ObjectIdentifier(type)) else {
      throw VarveError(
        .unknownEntity,
        "\(type) is not an entity of the store at \(storage.path). Add \(type).self to `entities` when opening it.")
    }
    return tables[slot]
  }

  /// Runs one durable transaction, and tells feeds and live queries what it changed. The caller then runs the
  /// `onSave` handlers.
  func transact(_ body: (inout Transaction) throws -> SavedChanges) throws -> SavedChanges {
    var ticket: Int?
    var committed: SavedChanges?
    defer { if let ticket { hub.publish(committed, ticket: ticket) } }
    let changes = try storage.write { transaction in
      let changes = try body(&transaction)
      // Taken under the write lock, because commits that share a sync return in any order.
      if !changes.isEmpty { ticket = hub.takeTicket() }
      return changes
    }
    committed = changes
    return changes
  }

  func save(_ batch: SaveBatch) throws -> SavedChanges {
    try transact { try Commit.run(batch, in: &$0, database: self) }
  }

  /// Lends `body` a context that reads the transaction, and then writes the context's edits into it.
  func edit(in transaction: inout Transaction, _ body: (ObjectContext) throws -> Void) throws -> SavedChanges {
    let context = ObjectContext(database: self, source: .writing(try transaction.view()))
    defer { context.expire() }
    try body(context)
    guard var batch = context.makeBatch() else { return SavedChanges() }
    batch.isCurrent = true
    context.expire()
    return try Commit.run(batch, in: &transaction, database: self)
  }
}
