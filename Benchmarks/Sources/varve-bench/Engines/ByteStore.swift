/// An engine as the byte workloads see it. Any thread may make a session.
protocol ByteStore: AnyObject, Sendable {
  /// Opens or creates the store that has `folder` to itself.
  init(folder: String, mode: OpenMode) throws
  func makeSession() throws -> any Session
  /// The most thorough compaction that the engine has. Sessions made earlier may not be used afterwards, unless the
  /// engine compacts beside a writer.
  func compact() throws
  /// Every session must have been released.
  func close() throws
}

/// One thread's handle on a store. Each call is one transaction.
protocol Session: AnyObject {
  func commit(_ batch: Batch) throws
  /// Adds the value, if there is one, to the tally.
  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws
  /// Tallies up to `limit` values in key order, from `start` or else from the first key.
  func scan(from start: UnsafeRawBufferPointer?, limit: Int) throws -> Tally
}

enum OpenMode {
  /// Commits survive a power cut.
  case durable
  /// Commits survive the death of the process.
  case buffered
  /// Buffered, with readers on other threads.
  case shared
  /// Durable, with writers in other processes.
  case processes

  var isDurable: Bool { self == .durable || self == .processes }
}

/// What a workload has read, to compare with what it should have read. Adding a value touches both of its ends.
struct Tally: Equatable {
  var count: Int = 0
  var sum: UInt64 = 0

  @inline(__always)
  mutating func add(_ bytes: UnsafeRawPointer?, count byteCount: Int) {
    guard let bytes, byteCount >= 8 else { return }
    count += 1
    sum &+= bytes.loadUnaligned(as: UInt64.self) &+ UInt64(byteCount)
    sum &+= bytes.loadUnaligned(fromByteOffset: byteCount - 8, as: UInt64.self) &* 3
  }

  mutating func add(_ other: Tally) {
    count += other.count
    sum &+= other.sum
  }
}

extension Engine {
  func open(_ folder: String, _ mode: OpenMode) throws -> any ByteStore {
    switch self {
    case .varve: try VarveStore(folder: folder, mode: mode)
    case .lmdb: try LMDBStore(folder: folder, mode: mode)
    case .sqlite: try SQLiteStore(folder: folder, mode: mode)
    case .leveldb: try LevelDBStore(folder: folder, mode: mode)
    case .rocksdb: try RocksDBStore(folder: folder, mode: mode)
    case .sqlcipher: try SQLCipherStore(folder: folder, mode: mode)
    }
  }
}

extension UnsafeRawBufferPointer {
  var characters: UnsafePointer<CChar>? { baseAddress?.assumingMemoryBound(to: CChar.self) }
}
