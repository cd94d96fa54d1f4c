import CPeers

/// RocksDB with a 64 MB write buffer, a 256 MB cache, Bloom filters, LZ4 and pinned gets.
/// Sendable: RocksDB does its own locking, and the handles never change.
final class RocksDBStore: ByteStore, @unchecked Sendable {
  fileprivate let database: OpaquePointer?
  fileprivate let reading: OpaquePointer? = rocksdb_readoptions_create()
  fileprivate let writing: OpaquePointer? = rocksdb_writeoptions_create()

  init(folder: String, mode: OpenMode) throws {
    let options = rocksdb_options_create()
    let table = rocksdb_block_based_options_create()
    let cache = rocksdb_cache_create_lru(256 << 20)
    defer {
      rocksdb_cache_destroy(cache)
      rocksdb_block_based_options_destroy(table)
      rocksdb_options_destroy(options)
    }
    rocksdb_block_based_options_set_block_cache(table, cache)
    rocksdb_block_based_options_set_filter_policy(table, rocksdb_filterpolicy_create_bloom_full(10))
    rocksdb_options_set_block_based_table_factory(options, table)
    rocksdb_options_set_create_if_missing(options, 1)
    rocksdb_options_set_write_buffer_size(options, 64 << 20)
    rocksdb_options_set_compression(options, Int32(rocksdb_lz4_compression))
    rocksdb_writeoptions_set_sync(writing, mode == .durable ? 1 : 0)
    database = try withErrorMessage { rocksdb_open(options, folder, $0) }
  }

  func makeSession() -> any Session { RocksDBSession(store: self) }

  func compact() { rocksdb_compact_range(database, nil, 0, nil, 0) }

  func close() {
    rocksdb_close(database)
    rocksdb_readoptions_destroy(reading)
    rocksdb_writeoptions_destroy(writing)
  }
}

private final class RocksDBSession: Session {
  private let store: RocksDBStore
  private let pending: OpaquePointer? = rocksdb_writebatch_create()

  init(store: RocksDBStore) { self.store = store }

  deinit { rocksdb_writebatch_destroy(pending) }

  func commit(_ batch: Batch) throws {
    rocksdb_writebatch_clear(pending)
    for (key, value) in batch {
      rocksdb_writebatch_put(pending, key.characters, key.count, value.characters, value.count)
    }
    try withErrorMessage { rocksdb_write(store.database, store.writing, pending, $0) }
  }

  func get(_ key: UnsafeRawBufferPointer, into tally: inout Tally) throws {
    let pinned = try withErrorMessage {
      rocksdb_get_pinned(store.database, store.reading, key.characters, key.count, $0)
    }
    guard let pinned else { return }
    var count = 0
    let value = rocksdb_pinnableslice_value(pinned, &count)
    tally.add(value, count: count)
    rocksdb_pinnableslice_destroy(pinned)
  }

  func scan(from start: UnsafeRawBufferPointer?, limit: Int) -> Tally {
    let iterator = rocksdb_create_iterator(store.database, store.reading)
    defer { rocksdb_iter_destroy(iterator) }
    if let start {
      rocksdb_iter_seek(iterator, start.characters, start.count)
    } else {
      rocksdb_iter_seek_to_first(iterator)
    }
    var tally = Tally()
    while rocksdb_iter_valid(iterator) != 0 {
      var count = 0
      let value = rocksdb_iter_value(iterator, &count)
      tally.add(value, count: count)
      if tally.count == limit { break }
      rocksdb_iter_next(iterator)
    }
    return tally
  }
}
