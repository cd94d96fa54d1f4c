import Foundation

func measureObjects(_ run: Run) throws {
  try measure(Person.self, run, count: 200_000)
  try measure(Order.self, run.prefixed("order-"), count: 100_000)
}

private func measure<Object: Specimen>(_ type: Object.Type, _ run: Run, count: Int) throws where Object.ID: Comparable {
  if run.engine == .varve {
    try ObjectWorkload<VarveRepository<Object>>.measureAll(run, count: count)
  } else {
    try ObjectWorkload<SQLiteRepository<Object>>.measureAll(run, count: count)
  }
}

/// Saves one set of objects, then takes every wanted figure from it. Each kind of read is first compared with the
/// objects themselves, which is also its warm-up, and then timed with a check of its digests.
private struct ObjectWorkload<Store: Repository> where Store.Object.ID: Comparable {
  typealias Object = Store.Object

  private let store: Store
  /// In the order of their numbers, which is the order of saving.
  private let objects: [Object]
  /// The numbers in id order: all of them, and by the values of the indexed and the unindexed field.
  private let ordered: [Int]
  private var groups: [[Int]]
  private var buckets: [[Int]] = Array(repeating: [], count: 100)

  static func measureAll(_ run: Run, count: Int) throws {
    if run.wants("new-store") { try measureNewStores(run) }
    let compacted = run.prefixed("compacted-")
    let readsCompacted = compacted.wants("fetch-id", "fetch-all", "indexed", "filter")
    guard readsCompacted || run.wants("insert", "fetch-id", "fetch-all", "indexed", "filter") else { return }

    let workload = try Self(folder: run.makeFolder("store"), count: run.size(count))
    try workload.measureInserts(run)
    try workload.measureReads(run)
    if readsCompacted {
      try workload.store.compact()
      try workload.measureReads(compacted)
    }
    try workload.store.close()
  }

  private init(folder: String, count: Int) throws {
    let groupCount = count / 100
    let objects = (0..<count).map { Object(number: $0, groupCount: groupCount) }
    self.objects = objects
    store = try Store(folder: folder)
    ordered = objects.indices.sorted { objects[$0].id < objects[$1].id }
    groups = Array(repeating: [], count: groupCount)
    for number in ordered {
      let (group, bucket) = Object.placement(of: number, groupCount: groupCount)
      groups[group].append(number)
      buckets[bucket].append(number)
    }
  }

  private static func measureNewStores(_ run: Run) throws {
    let five = (0..<5).map { Object(number: $0, groupCount: 3) }.sorted { $0.id < $1.id }
    let count = run.operations(5000)
    try run.measure("new-store", per: count) {
      for _ in 0..<count {
        let store = try Store(folder: nil)
        try store.save(five[...])
        try check("A new store", store.fetchAll(), equals: five)
        try store.close()
      }
    }
  }

  private func measureInserts(_ run: Run) throws {
    sync()
    try run.measure("insert", per: objects.count) {
      for start in stride(from: 0, to: objects.count, by: 1000) { try store.save(objects[start...].prefix(1000)) }
    }
    try compare("The saved objects", store.fetchAll(), with: ordered)
  }

  private func measureReads(_ run: Run) throws {
    sync()
    if run.wants("fetch-id") { try measureFetchesByID(run) }
    if run.wants("fetch-all") {
      let passes = Array(repeating: 0, count: max(1, Int(5 * run.effort)))
      try measureQueries(run, "fetch-all", passes, answers: [ordered]) { _ in try store.fetchAll() }
    }
    if run.wants("indexed") {
      let values = groups.indices.map(Object.group)
      let asked = SeededGenerator.indices(run.operations(4000), in: groups.indices, seed: 2)
      try measureQueries(run, "indexed", asked, answers: groups) { try store.fetch(group: values[$0]) }
    }
    if run.wants("filter") {
      let asked = SeededGenerator.indices(max(1, Int(20 * run.effort)), in: buckets.indices, seed: 3)
      try measureQueries(run, "filter", asked, answers: buckets, rowsEach: objects.count) {
        try store.fetch(bucket: $0)
      }
    }
  }

  private func measureFetchesByID(_ run: Run) throws {
    for number in SeededGenerator.indices(run.operations(100_000), in: objects.indices, seed: 0) {
      try check("Fetching by id", store.fetch(id: objects[number].id), equals: objects[number])
    }
    let numbers = SeededGenerator.indices(run.operations(300_000), in: objects.indices, seed: 1)
    let ids = numbers.map { objects[$0].id }
    var found: UInt64 = 0
    try run.measure("fetch-id", per: ids.count) {
      for id in ids { found &+= try store.fetch(id: id)?.digest ?? 0 }
    }
    try check("The digest of fetch-id", found, equals: digest(of: numbers))
  }

  /// The figure is for each result, unless `rowsEach` says how many rows a query has to look at.
  private func measureQueries(
    _ run: Run, _ name: String, _ asked: [Int], answers: [[Int]], rowsEach: Int? = nil,
    query: (Int) throws -> [Object]
  ) throws {
    for question in asked.prefix(asked.count / 4 + 1) { try compare(name, query(question), with: answers[question]) }
    var found: UInt64 = 0
    try run.measure(name, per: asked.reduce(0) { $0 + (rowsEach ?? answers[$1].count) }) {
      for question in asked {
        for object in try query(question) { found &+= object.digest }
      }
    }
    try check("The digest of \(name)", found, equals: digest(of: asked.lazy.flatMap { answers[$0] }))
  }

  private func digest(of numbers: some Sequence<Int>) -> UInt64 { numbers.reduce(0) { $0 &+ objects[$1].digest } }

  private func compare(_ what: String, _ found: [Object], with numbers: [Int]) throws {
    try check("Counting: \(what)", found.count, equals: numbers.count)
    for (object, number) in zip(found, numbers) { try check(what, object, equals: objects[number]) }
  }
}
