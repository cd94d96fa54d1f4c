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

  func open(_ storage: KeyValueStore, isInMemory: Bool, seed: ((ObjectContext) throws -> Void)?) throws -> Database {
    if storage.options.isReadOnly {
      return try storage.read { snapshot in
        var upgrade = try SchemaUpgrade(self, storage: storage, view: snapshot.view)
        return try upgrade.runWithoutWriting(in: snapshot.view)
      }
    }
    return try storage.write { transaction in
      transaction.allowReservedKeyspaces()
      guard isInMemory || transaction.keyspace(named: SchemaNames.keyspace) == nil else {
        var upgrade = try SchemaUpgrade(self, storage: storage, view: transaction.view())
        return try upgrade.run(in: &transaction)
      }
      if !isInMemory, let stray = transaction.keyspaces().first(where: { $0.name.hasPrefix(SchemaNames.rowPrefix) }) {
        throw VarveError(
          .corrupt,
          "\(storage.path) holds \(stray.name) but has lost \(SchemaNames.keyspace). Restore it from a backup.")
      }
      try writeNewSchema(in: &transaction)
      let view = try transaction.view()
      let layout =
        try isInMemory
        ? Layout.inMemory(new: models, view: view)
        : Layout(new: models, catalog: ShapeCatalog(store: storage), view: view)
      let database = Database(storage: storage, layout: layout)
      if let seed { _ = try database.edit(in: &transaction, seed) }
      return database
    }
  }

  private func writeNewSchema(in transaction: inout Transaction) throws {
    let schema = try transaction.createKeyspace(SchemaNames.keyspace)
    try transaction.put(SchemaNames.headerKey, StoredModel.headerBytes(migrations: migrations.map(\.name)), in: schema)
    for model in models {
      try transaction.put(model.definitionKey, model.storedBytes, in: schema)
      try transaction.createKeyspace(model.keyspaceName)
      for name in model.indexKeyspaceNames { try transaction.createKeyspace(name) }
    }
  }
}
