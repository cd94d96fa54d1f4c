import CPeers
import Foundation

/// SQLCipher with SQLite's table and settings, a raw key and pages of 4 KiB. Its cache holds the whole store decrypted.
/// Sendable: only one thread uses it.
final class SQLCipherStore: ByteStore, Session, @unchecked Sendable {
  private let library: SQLCipherLibrary
  private var handle: OpaquePointer?
  private var statements: [OpaquePointer?] = []
  private var insert: OpaquePointer?
  private var select: OpaquePointer?
  private var selectRange: OpaquePointer?

  init(folder: String, mode: OpenMode) throws {
    library = try SQLCipherLibrary()
    _ = library.disableMemoryStatistics()
    let flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX
    guard library.open(folder + "/store.sqlite", &handle, flags, nil) == SQLITE_OK else { throw failure }
    try execute(
      """
      PRAGMA key = "x'\(String(repeating: "07", count: 32))'"; PRAGMA cipher_page_size = 4096;
      PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = \(mode.isDurable ? "FULL" : "OFF");
      PRAGMA cache_size = -262144; PRAGMA wal_autocheckpoint = \(mode.isDurable ? 1000 : 32768);
      CREATE TABLE IF NOT EXISTS kv (key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID
      """)
    insert = try prepare("INSERT OR REPLACE INTO kv VALUES (?, ?)")
    select = try prepare("SELECT value FROM kv WHERE key = ?")
    selectRange = try prepare("SELECT value FROM kv WHERE key >= ?1 ORDER BY key")
  }

  /// Nil if the library is not installed.
  static var version: String? { (try? SQLCipherLibrary())?.version }

  func makeSession() -> any Session { self }

  func compact() throws { try execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)") }

  func close() throws {
    while let statement = statements.popLast() { _ = library.finalize(statement) }
    guard library.close(handle) == SQLITE_OK else { throw failure }
  }

  func commit(_ batch: Batch) throws {
    if batch.count > 1 { try execute("BEGIN IMMEDIATE") }
    for record in batch {
      _ = library.bind(insert, 1, record.key.baseAddress, Int32(record.key.count), nil)
      _ = library.bind(insert, 2, record.value.baseAddress, Int32(record.value.count), nil)
      _ = try run(insert, limit: 1)
    }
    if batch.count > 1 { try execute("COMMIT") }
  }

  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws {
    _ = library.bind(select, 1, key.baseAddress, Int32(key.count), nil)
    tally.add(try run(select, limit: 1))
  }

  func scan(from start: UnsafeRawBufferPointer?, limit: Int) throws -> Tally {
    // A nil pointer would bind NULL, and not the empty key.
    _ = library.bind(
      selectRange, 1, start?.baseAddress ?? UnsafeRawPointer(bitPattern: 1), Int32(start?.count ?? 0), nil)
    return try run(selectRange, limit: limit)
  }

  private var failure: Failure { Failure("SQLCipher: " + String(cString: library.message(handle))) }

  private func execute(_ sql: String) throws {
    guard library.execute(handle, sql, nil, nil, nil) == SQLITE_OK else { throw failure }
  }

  private func prepare(_ sql: String) throws -> OpaquePointer? {
    var statement: OpaquePointer?
    guard library.prepare(handle, sql, -1, &statement, nil) == SQLITE_OK else { throw failure }
    statements.append(statement)
    return statement
  }

  private func run(_ statement: OpaquePointer?, limit: Int) throws -> Tally {
    defer { _ = library.reset(statement) }
    var tally = Tally()
    while tally.count < limit, case let status = library.step(statement), status != SQLITE_DONE {
      guard status == SQLITE_ROW else { throw failure }
      tally.add(library.column(statement, 0), count: Int(library.columnBytes(statement, 0)))
    }
    return tally
  }
}

/// Its functions have the names of SQLite's, which this program links too. So it is loaded apart.
private struct SQLCipherLibrary {
  typealias Handle = OpaquePointer?
  typealias Text = UnsafePointer<CChar>
  typealias Unused = UnsafeRawPointer?

  let open: @convention(c) (Text, UnsafeMutablePointer<Handle>, Int32, Unused) -> Int32
  let close: @convention(c) (Handle) -> Int32
  let message: @convention(c) (Handle) -> Text
  let execute: @convention(c) (Handle, Text, Unused, Unused, Unused) -> Int32
  let prepare: @convention(c) (Handle, Text, Int32, UnsafeMutablePointer<Handle>, Unused) -> Int32
  let bind: @convention(c) (Handle, Int32, UnsafeRawPointer?, Int32, Unused) -> Int32
  let step: @convention(c) (Handle) -> Int32
  let column: @convention(c) (Handle, Int32) -> UnsafeRawPointer?
  let columnBytes: @convention(c) (Handle, Int32) -> Int32
  let reset: @convention(c) (Handle) -> Int32
  let finalize: @convention(c) (Handle) -> Int32
  private let sqliteVersion: @convention(c) () -> Text
  private let configure: UnsafeMutableRawPointer

  init() throws {
    guard let library = dlopen("libsqlcipher.so.0", RTLD_NOW | RTLD_LOCAL | RTLD_DEEPBIND) else {
      throw Failure("SQLCipher is not installed. Debian has it in libsqlcipher0.")
    }
    func load<Function>(_ name: String) throws -> Function {
      guard let address = dlsym(library, "sqlite3_" + name) else { throw Failure("SQLCipher lacks sqlite3_\(name)") }
      return unsafeBitCast(address, to: Function.self)
    }
    (open, close, message, execute) = try (load("open_v2"), load("close"), load("errmsg"), load("exec"))
    (prepare, bind, step, reset) = try (load("prepare_v2"), load("bind_blob"), load("step"), load("reset"))
    (column, columnBytes, finalize) = try (load("column_blob"), load("column_bytes"), load("finalize"))
    (sqliteVersion, configure) = try (load("libversion"), load("config"))
  }

  func disableMemoryStatistics() -> Int32 { peers_disable_memory_statistics_through(configure) }

  var version: String? {
    var (handle, statement): (Handle, Handle) = (nil, nil)
    defer { _ = (finalize(statement), close(handle)) }
    guard open(":memory:", &handle, SQLITE_OPEN_READWRITE, nil) == SQLITE_OK,
      prepare(handle, "PRAGMA cipher_version", -1, &statement, nil) == SQLITE_OK, step(statement) == SQLITE_ROW
    else { return nil }
    let own = UnsafeRawBufferPointer(start: column(statement, 0), count: Int(columnBytes(statement, 0)))
    return "SQLCipher \(String(decoding: own, as: UTF8.self)) on SQLite \(String(cString: sqliteVersion()))"
  }
}
