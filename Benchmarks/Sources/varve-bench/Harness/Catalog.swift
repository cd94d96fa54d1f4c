/// Every figure, and the workloads that produce them.
enum Catalog {
  static let tables: [Table] = [bytes, objects, more, upkeep, growth, tenMillion, large]

  /// Names that stand for several tables.
  static let groups: [String: [Table]] = [
    "main": [bytes, objects], "rest": [more, upkeep], "all": tables,
  ]

  static let metrics: [Metric] = tables.flatMap(\.metrics)

  /// Each runs in a process of its own, once for each engine and round, and loads its store once.
  static let workloads: [Workload] = [
    Workload(name: "bytes", metrics: bytes.metrics + onLoadedStore + upkeepOfLoadedStore) {
      try ByteWorkload(run: $0, keyCount: 1_000_000).measureAll()
    },
    Workload(name: "shapes", metrics: shapes, body: measureShapes),
    Workload(name: "overwrites", metrics: overwrites, body: measureOverwrites),
    Workload(name: "growth", metrics: growth.metrics, body: measureGrowth),
    Workload(name: "ten-million", metrics: tenMillion.metrics) {
      try ByteWorkload(run: $0.prefixed("10m-"), keyCount: 10_000_000).measureAll()
    },
    Workload(name: "over-4gib", metrics: overFourGiB, body: measureOverFourGiB),
    Workload(name: "heap-cap", metrics: heapCap, body: measureUnderHeapCap),
  ]

  static let bytes: Table = Table(
    name: "bytes", title: "Bytes",
    metrics: [
      Metric(name: "load", title: "Load, 1,000 puts a commit, a put", required: 1.7, goal: 3),
      Metric(name: "get", title: "Random get", required: 2, goal: 4),
      Metric(name: "scan", title: "Full scan, a row", required: 1, goal: 2),
      Metric(name: "put-buffered", title: "One put a commit, buffered", required: 1.5, goal: 2.5),
      Metric(name: "put-durable", title: "One put a commit, durable", required: 1.1),
      Metric(name: "batch-durable", title: "100 puts a commit, durable, a put", required: 1.5, goal: 2.5),
      Metric(name: "open", title: "Open and one get", required: 0.1, goal: 1),
    ])

  static let objects: Table = Table(
    name: "objects", title: "Objects",
    metrics: [
      Metric(name: "insert", title: "Insert, 1,000 a durable save, an object", required: 3, goal: 6),
      Metric(name: "fetch-id", title: "Fetch by id", required: 2, goal: 4),
      Metric(name: "fetch-all", title: "Fetch all, a row", required: 1, goal: 2),
      Metric(name: "indexed", title: "Indexed equality, a hit", required: 1.3, goal: 3),
      Metric(name: "filter", title: "Unindexed filter, a row", required: 1, goal: 2),
      Metric(name: "new-store", title: "New test store, save five, fetch all", required: 3, goal: 10),
    ].only(.varve, .sqlite))

  private static let more: Table = Table(
    name: "more", title: "More workloads", metrics: onLoadedStore + shapes + compactedObjects)

  private static let onLoadedStore: [Metric] =
    [
      Metric(name: "get-fresh", title: "Random get before compaction"),
      Metric(name: "scan-fresh", title: "Full scan before compaction, a row"),
      Metric(name: "get-absent", title: "Get of an absent key"),
      Metric(name: "seek", title: "Seek and read 10"),
      Metric(name: "readers", title: "Two readers beside a writer, a get"),
      Metric(name: "readers-writer", title: "The writer beside them, a commit"),
      Metric(name: "writers", title: "Eight durable writers, a commit"),
      Metric(name: "ycsb-a", title: "YCSB A: half reads, half updates"),
      Metric(name: "ycsb-b", title: "YCSB B: 95% reads"),
      Metric(name: "ycsb-c", title: "YCSB C: reads"),
      Metric(name: "ycsb-e", title: "YCSB E: 95% short scans"),
      Metric(name: "compact", title: "Full compaction, a key"),
      Metric(name: "open-put-close", title: "Open, one durable put and close"),
      Metric(name: "open-killed", title: "Open after a kill, and one get"),
      Metric(name: "memory", title: "Heap after the load, a key", unit: .bytes),
      Metric(name: "written", title: "Written by the load, a put", unit: .bytes),
      Metric(name: "size", title: "Size on disk after compaction", unit: .bytes),
    ]
    // LMDB and SQLite cannot compact beside a writer.
    + [
      Metric(name: "compacting-p99", title: "Commit while compacting, p99"),
      Metric(name: "compacting-p999", title: "Commit while compacting, p99.9"),
      Metric(name: "compacting-max", title: "Commit while compacting, longest"),
    ].only(.varve, .leveldb, .rocksdb)

  private static let shapes: [Metric] = [
    Metric(name: "prefixed-load", title: "Long shared prefixes: load, a put"),
    Metric(name: "prefixed-get", title: "Long shared prefixes: get"),
    Metric(name: "4k-load", title: "4 KiB values: load, a put"),
    Metric(name: "4k-get", title: "4 KiB values: get"),
    Metric(name: "4k-size", title: "4 KiB values: size on disk", unit: .bytes),
    Metric(name: "unicode-load", title: "UnicodeData as JSON: load, a put"),
    Metric(name: "unicode-get", title: "UnicodeData as JSON: get"),
    Metric(name: "unicode-size", title: "UnicodeData as JSON: size on disk", unit: .bytes),
  ]

  private static let compactedObjects: [Metric] = [
    Metric(name: "compacted-fetch-id", title: "Objects after compaction: fetch by id"),
    Metric(name: "compacted-fetch-all", title: "Objects after compaction: fetch all, a row"),
    Metric(name: "compacted-indexed", title: "Objects after compaction: indexed, a hit"),
    Metric(name: "compacted-filter", title: "Objects after compaction: filter, a row"),
  ].only(.varve, .sqlite)

  private static let upkeep: Table = Table(
    name: "upkeep", title: "Varve alone", metrics: upkeepOfLoadedStore + overwrites + queryScaling)

  private static let upkeepOfLoadedStore: [Metric] = [
    Metric(name: "bare-sync", title: "A bare 150-byte write and sync in a zeroed file"),
    Metric(name: "open-replay", title: "Open with no checkpoint, and one get"),
    Metric(name: "open-put-close-small", title: "Open, one durable put and close, 1,000 keys"),
    Metric(name: "index-bytes", title: "Index memory after the load, a key", unit: .bytes),
  ].only(.varve)

  private static let overwrites: [Metric] = [
    Metric(name: "overwrite-live", title: "Endless overwrites: keys and values", unit: .bytes),
    Metric(name: "overwrite-rest", title: "Endless overwrites: largest size at rest", unit: .bytes),
    Metric(name: "overwrite-peak", title: "Endless overwrites: peak size", unit: .bytes),
    Metric(name: "overwrite-put", title: "Endless overwrites: a put"),
  ].only(.varve)

  private static let queryScaling: [Metric] = [
    Metric(name: "top20-10k", title: "Indexed top 20 of 10,000 objects"),
    Metric(name: "top20-1m", title: "Indexed top 20 of 1,000,000 objects"),
    Metric(name: "import-10k", title: "Find or create 10,000 in one context, an object"),
    Metric(name: "import-100k", title: "Find or create 100,000 in one context, an object"),
  ].only(.varve)

  private static let growth: Table = Table(
    name: "growth", title: "From one to ten million keys",
    metrics: [("growth-1m-", "One million"), ("growth-10m-", "Ten million")].flatMap { prefix, size in
      [
        Metric(name: prefix + "load", title: "\(size): load, a put"),
        Metric(name: prefix + "compact", title: "\(size): compaction, a key"),
        Metric(name: prefix + "open", title: "\(size): open and one get"),
        Metric(name: prefix + "open-replay", title: "\(size): open with no checkpoint"),
        Metric(name: prefix + "index-bytes", title: "\(size): index memory, a key", unit: .bytes),
      ].only(.varve)
    })

  private static let tenMillion: Table = Table(
    name: "ten-million", title: "Bytes, at ten million keys",
    metrics: bytes.metrics.map { Metric(name: "10m-" + $0.name, title: $0.title) })

  private static let large: Table = Table(name: "large", title: "Large stores", metrics: overFourGiB + heapCap)

  private static let overFourGiB: [Metric] = [
    Metric(name: "4gib-size", title: "Over 4 GiB: size on disk", unit: .bytes),
    Metric(name: "4gib-load", title: "Over 4 GiB: load, a 4 KiB put"),
    Metric(name: "4gib-get", title: "Over 4 GiB: get, after compaction and reopening"),
  ].only(.varve)

  private static let heapCap: [Metric] = [
    Metric(name: "capped-size", title: "Heap capped at 128 MiB: size on disk", unit: .bytes),
    Metric(name: "capped-load", title: "Heap capped at 128 MiB: load, a 4 KiB put"),
    Metric(name: "capped-get", title: "Heap capped at 128 MiB: get, after compaction and reopening"),
  ].only(.varve)

  static let quotients: [Quotient] = [
    Quotient(title: "Durable put / bare sync", dividend: "put-durable", divisor: "bare-sync", target: "goal 1.05"),
    Quotient(title: "Full replay / open from a checkpoint", dividend: "open-replay", divisor: "open", target: "≥ 50"),
    Quotient(
      title: "Open, put and close: large store / small", dividend: "open-put-close", divisor: "open-put-close-small",
      target: "near 1"),
    Quotient(title: "Rate of eight writers / one", dividend: "put-durable", divisor: "writers", target: "≥ 3"),
    Quotient(
      title: "UnicodeData size / vacuumed SQLite's", dividend: "unicode-size", divisor: "unicode-size",
      divisorEngine: .sqlite, target: "≤ 0.6"),
    Quotient(
      title: "Size at rest / keys and values", dividend: "overwrite-rest", divisor: "overwrite-live",
      target: "≤ 2, plus 16 MiB"),
    Quotient(
      title: "Peak size / keys and values", dividend: "overwrite-peak", divisor: "overwrite-live",
      target: "≤ 4, plus 64 MiB"),
    Quotient(title: "Top 20: a million / ten thousand", dividend: "top20-1m", divisor: "top20-10k", target: "near 1"),
    Quotient(
      title: "Import, an object: 100,000 / 10,000", dividend: "import-100k", divisor: "import-10k", target: "near 1"),
    Quotient(
      title: "Load, a put: ten million / one", dividend: "growth-10m-load", divisor: "growth-1m-load",
      target: "n log n is 1.17"),
    Quotient(
      title: "Compaction, a key: ten million / one", dividend: "growth-10m-compact", divisor: "growth-1m-compact",
      target: "n log n is 1.17"),
    Quotient(
      title: "Open: ten million / one", dividend: "growth-10m-open", divisor: "growth-1m-open",
      target: "n log n is 11.7"),
    Quotient(
      title: "Full replay: ten million / one", dividend: "growth-10m-open-replay", divisor: "growth-1m-open-replay",
      target: "n log n is 11.7"),
  ]
}

extension [Metric] {
  fileprivate func only(_ engines: Engine...) -> [Metric] {
    map { metric in
      var metric = metric
      metric.engines = engines
      return metric
    }
  }
}
