/// One of Varve's figures, or its quotient with another, and the range that it should keep to.
struct Bound: Sendable {
  let title: String
  let figure: String
  var divisor: String?
  var divisorEngine: Engine = .varve
  let target: String
  /// Nil where the target is not a number.
  var allowed: ClosedRange<Double>?
  /// How far the figure may exceed that range, in its own unit.
  var slack: Double = 0

  /// What to show for the measured value, and whether it keeps the bound. Nil if it was not measured.
  func judge(_ results: Results) -> (measured: String, isMet: Bool?)? {
    guard let value = results[figure, .varve]?.median else { return nil }
    guard let divisor else {
      return Catalog.metrics.first { $0.name == figure }.map { ($0.unit.format(value), allowed?.contains(value)) }
    }
    guard let base = results[divisor, divisorEngine]?.median else { return nil }
    return ((value / base).short, allowed?.contains(max(0, value - slack) / base))
  }

  /// How much n log n grows for each key, from one million keys to ten.
  private static let logGrowth: Double = 7.0 / 6

  static let all: [Bound] = [
    Bound(
      title: "Durable put / bare write and sync", figure: "put-durable", divisor: "bare-sync", target: "goal ≤ 1.05",
      allowed: 0...1.05),
    Bound(
      title: "Open after a kill / LevelDB's", figure: "open-killed", divisor: "open-killed", divisorEngine: .leveldb,
      target: "≤ 0.167", allowed: 0...1.0 / 6),
    Bound(
      title: "Commit while compacting, p99 / LevelDB's", figure: "compacting-p99", divisor: "compacting-p99",
      divisorEngine: .leveldb, target: "≤ 4", allowed: 0...4),
    Bound(
      title: "Peak heap for a million objects", figure: "footprint", target: "≤ 24 MiB", allowed: 0...Double(24 << 20)),
    Bound(
      title: "Open / LMDB's", figure: "open", divisor: "open", divisorEngine: .lmdb, target: "≤ 10", allowed: 0...10),
    Bound(
      title: "Open, put and close: a million keys / a thousand", figure: "open-put-close",
      divisor: "open-put-close-small", target: "near 1"),
    Bound(
      title: "Rate of eight durable writers / one", figure: "put-durable", divisor: "writers", target: "≥ 3",
      allowed: 3...Double.infinity),
    Bound(title: "Longest commit while compacting", figure: "compacting-max", target: "≤ 10 ms", allowed: 0...0.01),
    Bound(
      title: "Load, encrypted / not", figure: "encrypted-load", divisor: "unencrypted-load", target: "≤ 1.5",
      allowed: 0...1.5),
    Bound(
      title: "Random get, encrypted / not", figure: "encrypted-get", divisor: "unencrypted-get", target: "≤ 2.5",
      allowed: 0...2.5),
    Bound(title: "Index memory, a key", figure: "index-bytes", target: "≤ 64 B", allowed: 0...64),
    Bound(
      title: "UnicodeData size / vacuumed SQLite's", figure: "unicode-size", divisor: "unicode-size",
      divisorEngine: .sqlite, target: "≤ 0.6", allowed: 0...0.6),
    Bound(
      title: "Size at rest / keys and values", figure: "overwrite-rest", divisor: "overwrite-live",
      target: "≤ 2, plus 16 MiB", allowed: 0...2, slack: Double(16 << 20)),
    Bound(
      title: "Peak size / keys and values", figure: "overwrite-peak", divisor: "overwrite-live",
      target: "≤ 4, plus 64 MiB", allowed: 0...4, slack: Double(64 << 20)),
    Bound(
      title: "Top 20: a million objects / ten thousand", figure: "top20-1m", divisor: "top20-10k", target: "near 1"),
    Bound(title: "Import, an object: 100,000 / 10,000", figure: "import-100k", divisor: "import-10k", target: "near 1"),
    Bound(
      title: "Rate of `==` on a typed id / on a String", figure: "app-string-id", divisor: "app-typed-id",
      target: "≥ 0.7", allowed: 0.7...Double.infinity),
    Bound(
      title: "Rate of `isEmpty` / a stored field", figure: "app-flag", divisor: "app-empty", target: "≥ 0.5",
      allowed: 0.5...Double.infinity),
    Bound(
      title: "Rate of a chain through an optional / a stored field", figure: "app-field", divisor: "app-chain",
      target: "≥ 0.5", allowed: 0.5...Double.infinity),
    Bound(
      title: "Rate of the import in a debug build / in release", figure: "app-import", divisor: "app-import-debug",
      target: "≥ 0.4", allowed: 0.4...Double.infinity),
    Bound(
      title: "From a save to another process's live query, p99", figure: "wake-p99", target: "≤ 5 ms",
      allowed: 0...0.005),
    Bound(
      title: "A buffered commit: history turned off / never on", figure: "history-off-buffered",
      divisor: "history-never-buffered", target: "near 1"),
    Bound(
      title: "Its size: history turned off / never on", figure: "history-off-bytes", divisor: "history-never-bytes",
      target: "≤ 1", allowed: 0...1),
    Bound(
      title: "A get in the past: a million keys / ten thousand", figure: "past-large", divisor: "past-small",
      target: "near 1"),
    Bound(
      title: "A get in the past: 10,000 changes / 1,000", figure: "past-longer", divisor: "past-large",
      target: "near 10"),
    Bound(
      title: "Saving one searchable object: ten times the text / once", figure: "search-10x-edit",
      divisor: "search-edit",
      target: "near 1"),
    Bound(
      title: "Load, a put: ten million keys / one", figure: "10m-load", divisor: "load", target: "≤ 1.3",
      allowed: 0...1.3),
    Bound(
      title: "Compaction, a key: ten million keys / one", figure: "10m-compact", divisor: "compact",
      target: "n log n: ≤ 1.17", allowed: 0...logGrowth),
    Bound(
      title: "Open: ten million keys / one", figure: "10m-open", divisor: "open", target: "n log n: ≤ 11.7",
      allowed: 0...10 * logGrowth),
    Bound(
      title: "Full replay: ten million keys / one", figure: "10m-open-replay", divisor: "open-replay",
      target: "n log n: ≤ 11.7", allowed: 0...10 * logGrowth),
  ]
}
