import CPeers
import Foundation

/// What hand-written code does for one column: a direct call of SQLite's C interface each way.
protocol SQLiteValue: Sendable {
  init(_ row: OpaquePointer, _ column: Int32)
  func bind(to statement: OpaquePointer, at position: Int32)
}

extension Int: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) { self = Int(sqlite3_column_int64(row, column)) }

  func bind(to statement: OpaquePointer, at position: Int32) { sqlite3_bind_int64(statement, position, Int64(self)) }
}

extension Double: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) { self = sqlite3_column_double(row, column) }

  func bind(to statement: OpaquePointer, at position: Int32) { sqlite3_bind_double(statement, position, self) }
}

extension String: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) { self.init(decoding: bytes(row, column), as: UTF8.self) }

  func bind(to statement: OpaquePointer, at position: Int32) {
    var text = self
    text.withUTF8 { peers_bind_copied_text(statement, position, $0.baseAddress, Int32($0.count)) }
  }
}

extension String?: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) {
    self = sqlite3_column_type(row, column) == SQLITE_NULL ? nil : String(row, column)
  }

  func bind(to statement: OpaquePointer, at position: Int32) {
    if let self { self.bind(to: statement, at: position) } else { sqlite3_bind_null(statement, position) }
  }
}

extension UUID: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) { self.init(uuid: bytes(row, column).loadUnaligned(as: uuid_t.self)) }

  func bind(to statement: OpaquePointer, at position: Int32) {
    withUnsafeBytes(of: uuid) { peers_bind_copied_blob(statement, position, $0.baseAddress, Int32($0.count)) }
  }
}

extension [Int]: SQLiteValue {
  init(_ row: OpaquePointer, _ column: Int32) {
    let stored = bytes(row, column)
    self.init(unsafeUninitializedCapacity: stored.count / MemoryLayout<Int>.size) { buffer, count in
      UnsafeMutableRawBufferPointer(buffer).copyMemory(from: stored)
      count = stored.count / MemoryLayout<Int>.size
    }
  }

  func bind(to statement: OpaquePointer, at position: Int32) {
    withUnsafeBytes { peers_bind_copied_blob(statement, position, $0.baseAddress, Int32($0.count)) }
  }
}

/// Text is read as a blob too, which spares SQLite from terminating it.
private func bytes(_ row: OpaquePointer, _ column: Int32) -> UnsafeRawBufferPointer {
  UnsafeRawBufferPointer(start: sqlite3_column_blob(row, column), count: Int(sqlite3_column_bytes(row, column)))
}
