/// Every figure, and the workloads that produce them.
enum Catalog {
  static let tables: [Table] = standard + [tenMillion]

  /// What is measured when nothing is named.
  static let standard: [Table] = [
    bytes, objects, application, search, moreBytes, shapes, moreObjects, moreApplication, upkeep, processes,
    history, encryption, large,
  ]

  /// Names that stand for several tables.
  static let groups: [String: [Table]] = [
    "main": [bytes, objects], "app": [application, moreApplication], "all": tables,
  ]

  static let metrics: [Metric] = tables.flatMap(\.metrics)

  /// Each runs in a process of its own, once for each engine and round.
  static let workloads: [Workload] =
    [
      Workload(name: "bytes", metrics: bytes.metrics + moreBytes.metrics + upkeepOfLoadedStore) {
        try ByteWorkload(run: $0, keyCount: 1_000_000).measureAll()
      }
    ] + objectWorkloads + [
      Workload(name: "shapes", metrics: shapes.metrics, body: measureShapes),
      Workload(name: "processes", metrics: writingProcesses, body: measureProcesses),
      Workload(name: "history", metrics: historyWrites, body: measureHistoryWrites),
      Workload(name: "past", metrics: pastReads, body: measurePastReads),
      Workload(name: "unencrypted", metrics: unencrypted, body: measureUnencrypted),
      Workload(name: "encrypted", metrics: encrypted, body: measureEncrypted),
      Workload(name: "scan-plain", metrics: plainScan, body: measurePlainScan),
      Workload(name: "overwrites", metrics: overwrites, body: measureOverwrites),
      Workload(name: "over-4gib", metrics: overFourGiB, runsOnce: true, body: measureOverFourGiB),
      Workload(name: "heap-cap", metrics: heapCap, runsOnce: true, body: measureUnderHeapCap),
      Workload(name: "ten-million", metrics: tenMillion.metrics, body: measureTenMillion),
    ]

  #if OBJECTS
    private static let objectWorkloads: [Workload] = [
      Workload(name: "objects", metrics: objects.metrics + moreObjects.metrics, body: measureObjects),
      Workload(name: "scaling", metrics: queryScaling, body: measureScaling),
      Workload(name: "application", metrics: application.metrics + spellings + queryMemory, body: measureApplication),
      Workload(name: "search", metrics: searchBesideFTS5, body: measureSearch),
      Workload(name: "app-debug", metrics: debugImport, needsDebugBuild: true, body: measureDebugImport),
      Workload(name: "footprint", metrics: footprint, body: measureFootprint),
      Workload(name: "search-memory", metrics: searchMemory, runsOnce: true, body: measureSearchMemory),
      Workload(name: "waking", metrics: waking, body: measureWaking),
      // Other workloads start these.
      Workload(name: "waking-writer", metrics: [], body: writeStamps),
      Workload(name: "footprint-writer", metrics: [], body: writeObjectsAndDie),
      Workload(name: "footprint-reader", metrics: [], body: readForFootprint),
      Workload(name: "app-reader", metrics: [], body: readForQueryMemory),
    ]
  #else
    private static let objectWorkloads: [Workload] = []
  #endif

  static let bytes: Table = Table(
    name: "bytes", title: "Bytes",
    metrics: [
      Metric(name: "load", title: "Load, 1,000 puts a commit, a put", required: 2.5, goal: 5),
      Metric(name: "get", title: "Random get", required: 3, goal: 5),
      Metric(name: "first-gets", title: "The first 200,000 gets after an open, a get", required: 2, goal: 4),
      Metric(name: "scan", title: "Full scan, a row", required: 1, goal: 3),
      Metric(name: "put-buffered", title: "One put a commit, buffered", required: 1.5, goal: 3),
      Metric(name: "put-durable", title: "One put a commit, durable", required: 1.1),
      Metric(name: "batch-durable", title: "100 puts a commit, durable, a put", required: 1.7, goal: 3),
      Metric(name: "first-open", title: "A process's first open, and one get", required: 0.5, goal: 1),
      Metric(name: "size", title: "Size on disk after compaction", unit: .bytes, required: 0.85, goal: 1),
    ])

  static let objects: Table = Table(
    name: "objects", title: "Objects",
    metrics: [
      Metric(name: "insert", title: "Insert, 1,000 a durable save, an object", required: 4, goal: 8),
      Metric(name: "fetch-id", title: "Fetch by id", required: 2, goal: 4),
      Metric(name: "fetch-all", title: "Fetch all, a row", required: 1.5, goal: 3),
      Metric(name: "indexed", title: "Indexed equality, a hit", required: 1.5, goal: 4),
      Metric(name: "filter", title: "Unindexed filter, a row", required: 1.2, goal: 3),
      Metric(name: "new-store", title: "New test store, save five, fetch all", required: 3, goal: 10),
    ].only(.varve, .sqlite))

  private static let moreBytes: Table = Table(
    name: "more", title: "More byte workloads",
    metrics: [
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
      Metric(name: "open", title: "A later open, and one get"),
      Metric(name: "open-put-close", title: "Open, one durable put and close"),
      Metric(name: "open-killed", title: "Open after a kill, and one get"),
      Metric(name: "memory", title: "Heap after the load, a key", unit: .bytes),
      Metric(name: "written", title: "Written by the load, a put", unit: .bytes),
    ]
      // LMDB and SQLite cannot compact beside a writer.
      + [
        Metric(name: "compacting-p99", title: "Commit while compacting, p99"),
        Metric(name: "compacting-p999", title: "Commit while compacting, p99.9"),
        Metric(name: "compacting-max", title: "Commit while compacting, longest"),
      ].only(.varve, .leveldb, .rocksdb))

  private static let shapes: Table = Table(
    name: "shapes", title: "Other keys and values",
    metrics: [
      ("prefixed-", "Long shared prefixes"), ("ascending-", "Ascending 8-byte keys"), ("small-", "16-byte values"),
      ("4k-", "4 KiB values"), ("unicode-", "UnicodeData as JSON"),
    ].flatMap { prefix, shape in
      [
        Metric(name: prefix + "load", title: "\(shape): load, a put"),
        Metric(name: prefix + "get", title: "\(shape): get"),
        Metric(name: prefix + "scan", title: "\(shape): scan, a row"),
        Metric(name: prefix + "size", title: "\(shape): size on disk", unit: .bytes, required: 0.65),
      ]
    })

  private static let moreObjects: Table = Table(
    name: "more-objects", title: "More object workloads",
    metrics: objects.metrics[1...4].map { $0.variant("compacted-", "After compaction: ") }
      + objects.metrics.map { $0.variant("order-", "Second model: ") })

  private static let upkeep: Table = Table(
    name: "upkeep", title: "Varve alone",
    metrics: upkeepOfLoadedStore + plainScan + overwrites + queryScaling
      + footprint)

  private static let upkeepOfLoadedStore: [Metric] = [
    Metric(name: "bare-sync", title: "A bare 150-byte write and sync in a zeroed file"),
    Metric(name: "open-replay", title: "Open with no checkpoint, and one get"),
    Metric(name: "open-put-close-small", title: "Open, one durable put and close, 1,000 keys"),
    Metric(name: "index-bytes", title: "Index memory after the load, a key", unit: .bytes),
  ].only(.varve)

  private static let plainScan: [Metric] = [
    Metric(name: "scan-plain", title: "Full scan with `compresses` off, a row")
  ].only(.varve)

  private static let footprint: [Metric] = [
    Metric(name: "footprint", title: "A million objects after a kill, queried and streamed: peak heap", unit: .bytes),
    Metric(name: "new-build", title: "Their first open by a new build, an object"),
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

  /// SQLite's load is left out: see `measureTenMillion`.
  private static let tenMillion: Table = Table(
    name: "ten-million", title: "Bytes, at ten million keys",
    metrics: (named("load").only(.varve, .lmdb, .leveldb, .rocksdb)
      + named("get", "scan", "put-buffered", "put-durable", "batch-durable", "open")
      + named("compact", "open-replay", "index-bytes").only(.varve)).map { $0.variant("10m-") })

  private static func named(_ names: String...) -> [Metric] {
    (bytes.metrics + moreBytes.metrics + upkeepOfLoadedStore).filter { names.contains($0.name) }
  }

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
}

extension Collection<Metric> {
  func only(_ engines: Engine...) -> [Metric] {
    map { metric in
      var metric = metric
      metric.engines = engines
      return metric
    }
  }
}

extension Metric {
  /// The same figure under other conditions, where it has no target.
  fileprivate func variant(_ namePrefix: String, _ titlePrefix: String = "") -> Metric {
    let rest = titlePrefix.isEmpty ? title : title.prefix(1).lowercased() + title.dropFirst()
    return Metric(name: namePrefix + name, title: titlePrefix + rest, unit: unit, engines: engines)
  }
}
