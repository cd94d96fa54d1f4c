/// Opens the object layer of a key-value store: creates its schema, or brings it up to the model, in one transaction.
struct SchemaOpener {
  let models: [EntityModel]
  let migrations: [Migration]
  let options: ObjectStore.Options

  /// Refuses a model that is wrong in itself, before any file is touched.
  init(entities: [any Entity.Type], migrations: [Migration], options: ObjectStore.Options) throws {
    models = try EntityModel.all(entities, isSubset: options.opensSubset)
    self.migrations = migrations
    self.options = options
    var names: Set<String> = []
    for migration in migrations where !names.insert(migration.name).inserted {
      throw VarveError(.invalid, "Two migrations are named \"\(migration.name)\". Give each its own name.")
    }
  }

  func open(_ storage: KeyValueStore, seed: ((ObjectContext) throws -> Void)?) throws -> Database {
    let catalog = ShapeCatalog(store: storage, isReadOnly: storage.options.isReadOnly)
    if storage.options.isReadOnly {
      return try storage.read { snapshot in
        var upgrade = try SchemaUpgrade(self, storage: storage, catalog: catalog, view: snapshot.view)
        return try upgrade.runWithoutWriting(in: snapshot.view)
      }
    }
    return try storage.write { transaction in
      transaction.allowReservedKeyspaces()
      guard transaction.keyspace(named: SchemaNames.keyspace) == nil else {
        var upgrade = try SchemaUpgrade(self, storage: storage, catalog: catalog, view: transaction.view())
        return try upgrade.run(in: &transaction)
      }
      let database = try create(in: &transaction, storage: storage, catalog: catalog)
      if let seed { _ = try database.edit(in: &transaction, seed) }
      return database
    }
  }

  private func create(in transaction: inout Transaction, storage: KeyValueStore, catalog: ShapeCatalog) throws
    -> Database
  {
    let schema = try transaction.createKeyspace(SchemaNames.keyspace)
    try transaction.put(SchemaNames.headerKey, StoredModel.headerBytes(migrations: migrations.map(\.name)), in: schema)
    for model in models {
      try transaction.put(model.definitionKey, model.storedBytes, in: schema)
      _ = try transaction.createKeyspace(model.keyspaceName)
      for name in model.indexKeyspaceNames { _ = try transaction.createKeyspace(name) }
    }
    let view = try transaction.view()
    let tables = try models.enumerated().map { slot, model in
      try Table(model: model, slot: slot, defaults: nil, catalog: catalog, view: view)
    }
    return try Database(storage: storage, catalog: catalog, tables: tables, others: [], view: view)
  }
}
