/// What a store should hold: the records numbered below `count`, some of them overwritten.
struct Model: Sendable {
  let records: any Records
  var count: Int = 0
  /// The version of each record that is past its first.
  var versions: [Int: Int] = [:]

  /// The numbers of the next `extra` records, which now count as stored.
  mutating func add(_ extra: Int) -> Range<Int> {
    count += extra
    return count - extra..<count
  }

  /// What reading these records should give.
  func tally(of numbers: some Sequence<Int>) -> Tally {
    withUnsafeTemporaryAllocation(byteCount: records.maximumValueBytes + 8, alignment: 8) { buffer in
      var tally = Tally()
      guard let value = buffer.baseAddress else { return tally }
      for number in numbers where number < count {
        tally.add(value, count: records.writeValue(number, version: versions[number] ?? 0, to: value))
      }
      return tally
    }
  }
}

/// The key order of `RandomRecords`, for checking range scans.
struct KeyOrder {
  let numbers: [Int]
  private let positions: [Int]

  init(count: Int) {
    numbers = (0..<count).map { (rank: RandomRecords.rank($0), number: $0) }.sorted { $0.rank < $1.rank }.map(\.number)
    var positions = numbers
    for (position, number) in numbers.enumerated() { positions[number] = position }
    self.positions = positions
  }

  func tally(from start: Int, limit: Int, in model: Model) -> Tally {
    model.tally(of: numbers[positions[start]...].lazy.filter { $0 < model.count }.prefix(limit))
  }
}

/// A session and a batch: one thread's way to read and write records by number.
struct Client {
  let session: any Session
  let batch: Batch

  init(_ store: any ByteStore, _ records: any Records) throws {
    session = try store.makeSession()
    batch = Batch(records)
  }

  func put<Numbers: RandomAccessCollection<Int>>(_ numbers: Numbers, perCommit: Int, version: Int = 0) throws
  where Numbers.Index == Int {
    for start in stride(from: numbers.startIndex, to: numbers.endIndex, by: perCommit) {
      batch.fill(numbers[start..<min(start + perCommit, numbers.endIndex)], version: version)
      try session.commit(batch)
    }
  }

  func get(_ numbers: [Int]) throws -> Tally {
    var tally = Tally()
    for number in numbers { try session.get(batch.key(number), into: &tally) }
    return tally
  }

  func scanAll() throws -> Tally { try session.scan(from: nil, limit: .max) }
}
