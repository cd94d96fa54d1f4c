import Foundation
import Synchronization

extension ByteWorkload {
  func measureDurableWrites() throws {
    guard run.wants("put-durable", "bare-sync", "batch-durable", "writers") else { return }
    try withStore(.durable) { store in
      // Long enough for SQLite to start reusing its WAL.
      try Client(store, model.records).put(model.add(run.operations(700)), perCommit: 1)
      if run.wants("bare-sync") { try measureBareSync() }
      try measurePuts("put-durable", store, commits: 4000, perCommit: 1)
      try measurePuts("batch-durable", store, commits: 500, perCommit: 100)
      if run.wants("writers") {
        let share = run.operations(800)
        let (first, records) = (model.add(8 * share).lowerBound, model.records)
        try run.measure("writers", per: 8 * share) {
          try Host.onThreads(8) { thread in
            try Client(store, records).put(first + thread * share..<first + (thread + 1) * share, perCommit: 1)
          }
        }
      }
    }
  }

  func measureBufferedWrites() throws {
    guard run.wants("put-buffered") else { return }
    try withStore(.buffered) { store in
      try Client(store, model.records).put(model.add(run.operations(10_000)), perCommit: 1)
      try measurePuts("put-buffered", store, commits: 150_000, perCommit: 1)
    }
  }

  private func measurePuts(_ name: String, _ store: any ByteStore, commits: Int, perCommit: Int) throws {
    guard run.wants(name) else { return }
    let client = try Client(store, model.records)
    let numbers = model.add(run.operations(commits) * perCommit)
    try run.measure(name, per: numbers.count) { try client.put(numbers, perCommit: perCommit) }
  }

  /// The least that a durable commit can cost: a write that changes no metadata, and a sync.
  private func measureBareSync() throws {
    let count = run.operations(4000)
    let record = [UInt8](repeating: 1, count: 150)
    let path = run.directory + "/bare"
    try Data().write(to: URL(filePath: path))
    let file = try FileHandle(forWritingTo: URL(filePath: path))
    // Zeroed a page at a time, since a large write may be cached, and then synced, in larger units.
    for _ in 0...count * record.count / 4096 { try file.write(contentsOf: Data(count: 4096)) }
    try file.synchronize()
    let descriptor = file.fileDescriptor
    try run.measure("bare-sync", per: count) {
      for number in 0..<count {
        try check("pwrite", pwrite(descriptor, record, record.count, number * record.count), equals: record.count)
        try check("fdatasync", fdatasync(descriptor), equals: 0)
      }
    }
    try file.close()
  }

  /// Two threads get loaded keys while a third adds keys, one a commit, as fast as it can.
  func measureReadersBesideWriter() throws {
    guard run.wants("readers", "readers-writer") else { return }
    let loaded = model
    let reads = (0..<2).map { SeededGenerator.indices(run.operations(150_000), in: 0..<loaded.count, seed: 6 + $0) }
    let expected = reads.map { loaded.tally(of: $0) }
    try withStore(.shared) { store in
      _ = try Client(store, loaded.records).scanAll()
      let readersLeft = Atomic<Int>(2)
      let commitCount = Atomic<Int>(0)
      let time = try seconds {
        try Host.onThreads(3) { thread in
          if thread < 2 {
            defer { readersLeft.subtract(1, ordering: .relaxed) }
            return try check("A reader", Client(store, loaded.records).get(reads[thread]), equals: expected[thread])
          }
          let client = try Client(store, loaded.records)
          repeat {
            let number = loaded.count + commitCount.add(1, ordering: .relaxed).oldValue
            try client.put(number..<number + 1, perCommit: 1)
          } while readersLeft.load(ordering: .relaxed) > 0
        }
      }
      let written = model.add(commitCount.load(ordering: .relaxed))
      run.record("readers", time / Double(reads[0].count + reads[1].count))
      run.record("readers-writer", time / Double(written.count))
    }
  }

  /// One thread makes buffered commits, 20,000 a second, for as long as another's full compaction lasts.
  func measureCommitsWhileCompacting() throws {
    guard run.wants("compacting-p99", "compacting-p999", "compacting-max") else { return }
    let loaded = model
    try withStore(.buffered) { store in
      let isCompacted = Atomic<Bool>(false)
      let result = Mutex<[Double]>([])
      try Host.onThreads(2) { thread in
        if thread == 0 {
          defer { isCompacted.store(true, ordering: .relaxed) }
          return try store.compact()
        }
        let client = try Client(store, loaded.records)
        var times: [Double] = []
        repeat {
          let next = SuspendingClock.now + .microseconds(50)
          let number = loaded.count + times.count
          times.append(try seconds { try client.put(number..<number + 1, perCommit: 1) })
          while SuspendingClock.now < next {}
        } while !isCompacted.load(ordering: .relaxed)
        result.withLock { $0 = times }
      }
      let times = result.withLock { $0 }
      _ = model.add(times.count)
      run.record("compacting-p99", times.quantile(0.99))
      run.record("compacting-p999", times.quantile(0.999))
      run.record("compacting-max", times.quantile(1))
    }
  }
}
