import CPeers
import Foundation

/// LevelDB with a 64 MB write buffer, a 256 MB cache, Bloom filters and its default compression.
/// Sendable: LevelDB does its own locking, and the handles never change.
final class LevelDBStore: ByteStore, @unchecked Sendable {
  fileprivate let database: OpaquePointer?
  fileprivate let reading: OpaquePointer? = leveldb_readoptions_create()
  fileprivate let writing: OpaquePointer? = leveldb_writeoptions_create()
  private let cache: OpaquePointer? = leveldb_cache_create_lru(256 << 20)
  private let filter: OpaquePointer? = leveldb_filterpolicy_create_bloom(10)

  init(folder: String, mode: OpenMode) throws {
    let options = leveldb_options_create()
    defer { leveldb_options_destroy(options) }
    leveldb_options_set_create_if_missing(options, 1)
    leveldb_options_set_write_buffer_size(options, 64 << 20)
    leveldb_options_set_cache(options, cache)
    leveldb_options_set_filter_policy(options, filter)
    leveldb_writeoptions_set_sync(writing, mode == .durable ? 1 : 0)
    database = try withErrorMessage { leveldb_open(options, folder, $0) }
  }

  func makeSession() -> any Session { LevelDBSession(store: self) }

  func compact() { leveldb_compact_range(database, nil, 0, nil, 0) }

  func close() {
    leveldb_close(database)
    leveldb_cache_destroy(cache)
    leveldb_filterpolicy_destroy(filter)
    leveldb_readoptions_destroy(reading)
    leveldb_writeoptions_destroy(writing)
  }
}

private final class LevelDBSession: Session {
  private let store: LevelDBStore
  private let pending: OpaquePointer? = leveldb_writebatch_create()

  init(store: LevelDBStore) { self.store = store }

  deinit { leveldb_writebatch_destroy(pending) }

  func commit(_ batch: Batch) throws {
    leveldb_writebatch_clear(pending)
    for (key, value) in batch {
      leveldb_writebatch_put(pending, key.characters, key.count, value.characters, value.count)
    }
    try withErrorMessage { leveldb_write(store.database, store.writing, pending, $0) }
  }

  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws {
    var count = 0
    let value = try withErrorMessage {
      leveldb_get(store.database, store.reading, key.characters, key.count, &count, $0)
    }
    tally.add(value, count: count)
    leveldb_free(value)
  }

  func scan(from start: UnsafeRawBufferPointer?, limit: Int) -> Tally {
    let iterator = leveldb_create_iterator(store.database, store.reading)
    defer { leveldb_iter_destroy(iterator) }
    if let start {
      leveldb_iter_seek(iterator, start.characters, start.count)
    } else {
      leveldb_iter_seek_to_first(iterator)
    }
    var tally = Tally()
    while leveldb_iter_valid(iterator) != 0 {
      var count = 0
      let value = leveldb_iter_value(iterator, &count)
      tally.add(value, count: count)
      if tally.count == limit { break }
      leveldb_iter_next(iterator)
    }
    return tally
  }
}

/// Makes a call that reports failure as LevelDB and RocksDB do, with an allocated message.
@inline(__always)
func withErrorMessage<Value>(_ call: (UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>) -> Value) throws -> Value {
  var message: UnsafeMutablePointer<CChar>?
  let value = call(&message)
  guard let message else { return value }
  defer { free(message) }
  throw Failure(String(cString: message))
}
