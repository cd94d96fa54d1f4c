import Varve

/// An engine as the object workloads see it. Results are in id order.
protocol Repository<Object>: AnyObject {
  associatedtype Object: Specimen

  /// Opens the store in `folder`, or a new one in memory.
  init(folder: String?) throws
  /// One durable transaction.
  func save(_ objects: ArraySlice<Object>) throws
  func fetch(id: Object.ID) throws -> Object?
  func fetchAll() throws -> [Object]
  func fetch(group: Object.Group) throws -> [Object]
  func fetch(bucket: Int) throws -> [Object]
  func compact() throws
  func close() throws
}

/// Varve with its defaults, through one context. Each query is built anew, as an app's would be.
final class VarveRepository<Object: Specimen>: Repository {
  private let store: ObjectStore
  private let context: ObjectContext

  init(folder: String?) throws {
    store =
      try folder.map { try ObjectStore(path: $0 + "/store.varve", entities: [Object.self]) }
      ?? ObjectStore.inMemory(entities: [Object.self])
    context = store.newContext()
  }

  func save(_ objects: ArraySlice<Object>) throws {
    for object in objects { try context.insert(object) }
    try context.save()
  }

  func fetch(id: Object.ID) throws -> Object? { try context.fetch(Object.self, id: id) }
  func fetchAll() throws -> [Object] { try context.fetch(Object.all) }
  func fetch(group: Object.Group) throws -> [Object] { try context.fetch(Object.indexedQuery(group)) }
  func fetch(bucket: Int) throws -> [Object] { try context.fetch(Object.unindexedQuery(bucket)) }
  func compact() throws { try store.compact() }
  func close() throws { try store.close() }
}

/// The SQL for one model.
struct SQLiteSchema {
  let create: String
  let insert: String
  let selectGroup: String
  let selectBucket: String

  init(table: String, columnCount: Int, indexed: String, unindexed: String) {
    create = "CREATE TABLE object \(table); CREATE INDEX byGroup ON object (\(indexed))"
    insert = "INSERT INTO object VALUES (\(repeatElement("?", count: columnCount).joined(separator: ", ")))"
    selectGroup = "SELECT * FROM object WHERE \(indexed) = ? ORDER BY id"
    selectBucket = "SELECT * FROM object WHERE \(unindexed) = ? ORDER BY id"
  }
}

/// SQLite called by hand, with no Codable. Each statement is prepared once, when it is first needed.
final class SQLiteRepository<Object: Specimen>: Repository {
  private enum Statement: Int, CaseIterable {
    case begin, commit, insert, one, all, group, bucket
  }

  private let connection: SQLiteConnection
  private var prepared: [OpaquePointer?] = Statement.allCases.map { _ in nil }

  init(folder: String?) throws {
    connection = try SQLiteConnection(path: folder.map { $0 + "/store.sqlite" })
    try connection.execute(Object.sql.create)
  }

  func save(_ objects: ArraySlice<Object>) throws {
    let insert = try statement(.insert, Object.sql.insert)
    try connection.run(statement(.begin, "BEGIN"))
    for object in objects {
      object.bind(to: insert)
      try connection.run(insert)
    }
    try connection.run(statement(.commit, "COMMIT"))
  }

  func fetch(id: Object.ID) throws -> Object? {
    let select = try statement(.one, "SELECT * FROM object WHERE id = ?")
    id.bind(to: select, at: 1)
    var object: Object?
    try connection.run(select) { object = Object(row: select) }
    return object
  }

  func fetchAll() throws -> [Object] { try objects(statement(.all, "SELECT * FROM object ORDER BY id")) }

  func fetch(group: Object.Group) throws -> [Object] {
    let select = try statement(.group, Object.sql.selectGroup)
    group.bind(to: select, at: 1)
    return try objects(select)
  }

  func fetch(bucket: Int) throws -> [Object] {
    let select = try statement(.bucket, Object.sql.selectBucket)
    bucket.bind(to: select, at: 1)
    return try objects(select)
  }

  func compact() throws { try connection.vacuum() }
  func close() throws { try connection.close() }

  private func statement(_ which: Statement, _ sql: @autoclosure () -> String) throws -> OpaquePointer {
    if let statement = prepared[which.rawValue] { return statement }
    let statement = try connection.prepare(sql())
    prepared[which.rawValue] = statement
    return statement
  }

  private func objects(_ select: OpaquePointer) throws -> [Object] {
    var objects: [Object] = []
    try connection.run(select) { objects.append(Object(row: select)) }
    return objects
  }
}
