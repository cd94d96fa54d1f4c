import CPeers
import Foundation

/// LMDB, with a reused read transaction, and `MDB_NOSYNC | MDB_WRITEMAP` for buffered writes.
/// Sendable: LMDB does its own locking, and `environment` changes only while no session is in use.
final class LMDBStore: ByteStore, @unchecked Sendable {
  private let folder: String
  private let mode: OpenMode
  private var environment: OpaquePointer?
  private var database: MDB_dbi = 0

  init(folder: String, mode: OpenMode) throws {
    self.folder = folder
    self.mode = mode
    try open()
  }

  private func open() throws {
    let flags = MDB_NOTLS | (mode == .durable ? 0 : MDB_NOSYNC | MDB_WRITEMAP)
    try succeed(mdb_env_create(&environment))
    try succeed(mdb_env_set_mapsize(environment, 16 << 30))
    try succeed(mdb_env_open(environment, folder, UInt32(flags), 0o644))
    var transaction: OpaquePointer?
    try succeed(mdb_txn_begin(environment, nil, UInt32(MDB_RDONLY), &transaction))
    try succeed(mdb_dbi_open(transaction, nil, 0, &database))
    try succeed(mdb_txn_commit(transaction))
  }

  func makeSession() throws -> any Session { try LMDBSession(environment: environment, database: database) }

  /// LMDB compacts by copying, as `mdb_copy -c` does.
  func compact() throws {
    let copy = folder + "-copy"
    try FileManager.default.createDirectory(atPath: copy, withIntermediateDirectories: false)
    try succeed(mdb_env_copy2(environment, copy, UInt32(MDB_CP_COMPACT)))
    close()
    try FileManager.default.removeItem(atPath: folder)
    try FileManager.default.moveItem(atPath: copy, toPath: folder)
    try open()
  }

  func close() { mdb_env_close(environment) }
}

private final class LMDBSession: Session {
  private let environment: OpaquePointer?
  private let database: MDB_dbi
  private let reader: OpaquePointer?
  private let cursor: OpaquePointer?

  init(environment: OpaquePointer?, database: MDB_dbi) throws {
    var reader: OpaquePointer?
    var cursor: OpaquePointer?
    try succeed(mdb_txn_begin(environment, nil, UInt32(MDB_RDONLY), &reader))
    try succeed(mdb_cursor_open(reader, database, &cursor))
    mdb_txn_reset(reader)
    (self.environment, self.database, self.reader, self.cursor) = (environment, database, reader, cursor)
  }

  deinit {
    mdb_cursor_close(cursor)
    mdb_txn_abort(reader)
  }

  func commit(_ batch: Batch) throws {
    var transaction: OpaquePointer?
    try succeed(mdb_txn_begin(environment, nil, 0, &transaction))
    for record in batch {
      var (key, value) = (MDB_val(record.key), MDB_val(record.value))
      try succeed(mdb_put(transaction, database, &key, &value, 0))
    }
    try succeed(mdb_txn_commit(transaction))
  }

  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws {
    try succeed(mdb_txn_renew(reader))
    defer { mdb_txn_reset(reader) }
    var (key, value) = (MDB_val(key), MDB_val())
    let status = mdb_get(reader, database, &key, &value)
    if status == MDB_NOTFOUND { return }
    try succeed(status)
    tally.add(value.mv_data, count: value.mv_size)
  }

  func scan(from start: UnsafeRawBufferPointer?, limit: Int) throws -> Tally {
    try succeed(mdb_txn_renew(reader))
    defer { mdb_txn_reset(reader) }
    try succeed(mdb_cursor_renew(reader, cursor))
    var (key, value) = (start.map(MDB_val.init) ?? MDB_val(), MDB_val())
    var tally = Tally()
    var step = start == nil ? MDB_FIRST : MDB_SET_RANGE
    while tally.count < limit {
      let status = mdb_cursor_get(cursor, &key, &value, step)
      if status == MDB_NOTFOUND { break }
      try succeed(status)
      tally.add(value.mv_data, count: value.mv_size)
      step = MDB_NEXT
    }
    return tally
  }
}

@inline(__always)
private func succeed(_ status: Int32) throws {
  guard status == 0 else { throw Failure("LMDB: " + String(cString: mdb_strerror(status))) }
}

extension MDB_val {
  fileprivate init(_ bytes: UnsafeRawBufferPointer) {
    self.init(mv_size: bytes.count, mv_data: UnsafeMutableRawPointer(mutating: bytes.baseAddress))
  }
}
