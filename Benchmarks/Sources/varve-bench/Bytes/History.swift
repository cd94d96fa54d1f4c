import Foundation
import VarveEngine

/// What history costs a writer: when it was never on, when it has been turned off again, and while it is on.
/// The three stores take turns, so that a slow moment of the machine falls on all of them.
func measureHistoryWrites(_ run: Run) throws {
  let (keyCount, states) = (run.size(20_000), ["never", "off", "on"])
  let stores = try states.map { state in
    let store = try VarveStore(folder: run.makeFolder(state), mode: .buffered)
    if state != "never" { try store.store.setHistory(.keep()) }
    try Client(store, RandomRecords()).put(0..<keyCount, perCommit: 1000)
    if state == "off" { try store.store.setHistory(.off) }
    try store.compact()
    return store
  }
  let token = try stores[2].store.historyToken()
  func logBytes(of store: VarveStore) throws -> Int {
    let statistics = try store.store.statistics()
    return statistics.liveBytes + statistics.deadBytes
  }

  var model = Model(records: RandomRecords(), count: keyCount)
  var commitCount = 0
  for (version, name, durability, count) in [
    // Sizes come first, before any background work is due.
    (1, "bytes", Durability.buffered, 200), (2, "buffered", .buffered, run.operations(10_000)),
    (3, "durable", .durable, run.operations(2000)),
  ] {
    let numbers = Array((0..<keyCount).prefix(count))
    let (batch, sizes) = (Batch(model.records), try stores.map(logBytes))
    var times = [Double](repeating: 0, count: stores.count)
    for start in stride(from: 0, to: numbers.count, by: 250) {
      for (position, store) in stores.enumerated() {
        times[position] += try seconds {
          for number in numbers[start...].prefix(250) {
            batch.fill(CollectionOfOne(number), version: version)
            try store.store.put(batch[0].key, batch[0].value, durability: durability)
          }
        }
      }
    }
    for (position, state) in states.enumerated() {
      try stores[position].store.sync()
      let total = name == "bytes" ? Double(try logBytes(of: stores[position]) - sizes[position]) : times[position]
      run.record("history-\(state)-\(name)", total / Double(numbers.count))
    }
    for number in numbers { model.versions[number] = version }
    commitCount += numbers.count
  }
  try check("The commits in history", stores[2].store.history(after: token).count, equals: commitCount)
  for store in stores {
    try check("The values", Client(store, model.records).scanAll(), equals: model.tally(of: 0..<keyCount))
    try store.close()
  }
}

/// One get in the past, as the store and the changes since then grow. Each commit overwrites ten random keys.
func measurePastReads(_ run: Run) throws {
  for (name, keyCount, changeCount) in [
    ("past-small", 10_000, 1000), ("past-large", 1_000_000, 1000), ("past-longer", 1_000_000, 10_000),
  ] where run.wants(name) {
    let store = try VarveStore(folder: run.makeFolder(name), mode: .buffered)
    let model = Model(records: RandomRecords(), count: run.size(keyCount))
    let client = try Client(store, model.records)
    try client.put(0..<model.count, perCommit: 1000)
    try store.compact()
    try store.store.setHistory(.keep())
    let token = try store.store.historyToken()
    let changed = SeededGenerator.indices(changeCount, in: 0..<model.count, seed: 16)
    try client.put(changed, perCommit: 10, version: 1)
    let asked = changed.prefix(run.operations(50))
    var tally = Tally()
    let times = try asked.map { number in
      try seconds {
        _ = try store.store.read(asOf: token) { past in
          try past.withValue(for: client.batch.key(number)) { value in
            value.withUnsafeBytes { tally.add($0.baseAddress, count: $0.count) }
          }
        }
      }
    }
    run.record(name, times.median)
    try check("The past values", tally, equals: model.tally(of: asked))
    try store.close()
  }
}
