import CPeers
import Foundation

/// SQLite as a key-value store: one `WITHOUT ROWID` table and prepared statements. Writers share one connection,
/// which is faster than contending for the file. In shared mode each session has a connection of its own.
/// Sendable: sessions are made, and shared connections written, under a lock; reads then come from one thread.
final class SQLiteStore: ByteStore, @unchecked Sendable {
  private let path: String
  private let mode: OpenMode
  private let first: SQLiteSession
  private let lock: NSLock = NSLock()
  private var others: [SQLiteSession] = []

  init(folder: String, mode: OpenMode) throws {
    path = folder + "/store.sqlite"
    self.mode = mode
    first = try SQLiteSession(path: path, mode: mode)
  }

  func makeSession() throws -> any Session {
    guard mode == .shared else { return first }
    return try lock.withLock {
      let session = try SQLiteSession(path: path, mode: mode)
      others.append(session)
      return session
    }
  }

  func compact() throws { try first.connection.vacuum() }

  func close() throws {
    for session in others + [first] { try session.connection.close() }
  }
}

private final class SQLiteSession: Session {
  let connection: SQLiteConnection
  private let writing: NSLock = NSLock()
  private let begin: OpaquePointer
  private let end: OpaquePointer
  private let insert: OpaquePointer
  private let select: OpaquePointer
  private let selectAll: OpaquePointer
  private let selectRange: OpaquePointer

  init(path: String, mode: OpenMode) throws {
    connection = try SQLiteConnection(path: path, mode: mode)
    try connection.execute("CREATE TABLE IF NOT EXISTS kv (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID")
    begin = try connection.prepare("BEGIN IMMEDIATE")
    end = try connection.prepare("COMMIT")
    insert = try connection.prepare("INSERT OR REPLACE INTO kv VALUES (?, ?)")
    select = try connection.prepare("SELECT value FROM kv WHERE key = ?")
    selectAll = try connection.prepare("SELECT value FROM kv ORDER BY key LIMIT ?2")
    selectRange = try connection.prepare("SELECT value FROM kv WHERE key >= ?1 ORDER BY key LIMIT ?2")
  }

  func commit(_ batch: Batch) throws {
    try writing.withLock {
      if batch.count > 1 { try connection.run(begin) }
      for record in batch {
        bind(record.key, to: insert, at: 1)
        bind(record.value, to: insert, at: 2)
        try connection.run(insert)
      }
      if batch.count > 1 { try connection.run(end) }
    }
  }

  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws {
    bind(key, to: select, at: 1)
    try read(select, into: &tally)
  }

  func scan(from start: UnsafeRawBufferPointer?, limit: Int) throws -> Tally {
    let statement = start == nil ? selectAll : selectRange
    if let start { bind(start, to: statement, at: 1) }
    sqlite3_bind_int64(statement, 2, Int64(limit))
    var tally = Tally()
    try read(statement, into: &tally)
    return tally
  }

  private func bind(_ bytes: UnsafeRawBufferPointer, to statement: OpaquePointer, at position: Int32) {
    sqlite3_bind_blob(statement, position, bytes.baseAddress, Int32(bytes.count), nil)
  }

  private func read(_ statement: OpaquePointer, into tally: inout Tally) throws {
    try connection.run(statement) {
      tally.add(sqlite3_column_blob(statement, 0), count: Int(sqlite3_column_bytes(statement, 0)))
    }
  }
}
