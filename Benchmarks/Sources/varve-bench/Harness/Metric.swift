/// One figure that the benchmarks can report. Less is better for all of them.
struct Metric: Sendable {
  enum Unit: Sendable {
    case seconds, bytes

    func format(_ value: Double) -> String { self == .seconds ? value.asTime : value.asSize }
  }

  let name: String
  let title: String
  var unit: Unit = .seconds
  var engines: [Engine] = [.varve, .lmdb, .sqlite, .leveldb, .rocksdb]
  /// The best peer's figure over Varve's that is required, and that is hoped for.
  var required: Double?
  var goal: Double?
}

enum Engine: String, CaseIterable, Codable, Sendable {
  case varve, lmdb, sqlite, leveldb, rocksdb, sqlcipher

  var title: String {
    switch self {
    case .varve: "Varve"
    case .lmdb: "LMDB"
    case .sqlite: "SQLite"
    case .leveldb: "LevelDB"
    case .rocksdb: "RocksDB"
    case .sqlcipher: "SQLCipher"
    }
  }
}

/// Metrics that are chosen and printed together.
struct Table: Sendable {
  let name: String
  let title: String
  let metrics: [Metric]
}
