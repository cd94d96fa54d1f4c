import Foundation

/// One of the YCSB core workloads, on this suite's records: one thread, buffered writes, Zipfian keys.
private struct Mix {
  enum Operation {
    case read(Int)
    case write(Int, version: Int)
    case scan(from: Int, limit: Int)
  }

  static let all: [Mix] = [
    Mix(name: "ycsb-c", count: 100_000, readShare: 1),
    Mix(name: "ycsb-b", count: 100_000, readShare: 0.95),
    Mix(name: "ycsb-a", count: 50_000, readShare: 0.5),
    Mix(name: "ycsb-e", count: 10_000, readShare: 0.95, scansAndInserts: true),
  ]

  let name: String
  let count: Int
  let readShare: Double
  var scansAndInserts: Bool = false
}

/// Draws numbers with the chance of each proportional to 1 / rank^0.99. Hot numbers make scattered keys.
private struct Zipfian {
  private var cumulative: [Double] = []

  init(count: Int) {
    var total = 0.0
    for rank in 1...count {
      total += pow(Double(rank), -0.99)
      cumulative.append(total)
    }
  }

  func next(using generator: inout SeededGenerator) -> Int {
    var (low, high) = (0, cumulative.count - 1)
    let target = Double.random(in: 0..<cumulative[high], using: &generator)
    while low < high {
      let middle = (low + high) / 2
      if cumulative[middle] < target { low = middle + 1 } else { high = middle }
    }
    return low
  }
}

extension ByteWorkload {
  func measureMixes() throws {
    let mixes = Mix.all.filter { run.wants($0.name) }
    if mixes.isEmpty { return }
    let keys = Zipfian(count: model.count)
    try withStore(.buffered) { store in
      let client = try Client(store, model.records)
      _ = try client.scanAll()
      for mix in mixes {
        let (operations, expected) = plan(mix, keys: keys)
        var found = Tally()
        try run.measure(mix.name, per: operations.count) {
          for operation in operations {
            switch operation {
            case .read(let number): try client.session.get(client.batch.key(number), into: &found)
            case .write(let number, let version): try client.put(number..<number + 1, perCommit: 1, version: version)
            case .scan(let start, let limit):
              found.add(try client.session.scan(from: client.batch.key(start), limit: limit))
            }
          }
        }
        try check(mix.name, found, equals: expected)
      }
    }
  }

  /// Draws the operations and applies them to the model, so that none of this is timed.
  private func plan(_ mix: Mix, keys: Zipfian) -> ([Mix.Operation], Tally) {
    let count = run.operations(mix.count)
    let order = mix.scansAndInserts ? KeyOrder(count: model.count + count) : nil
    var generator = SeededGenerator(state: mix.name.utf8.reduce(0) { $0 &* 31 &+ UInt64($1) })
    var expected = Tally()
    let operations = (0..<count).map { _ -> Mix.Operation in
      let number = keys.next(using: &generator)
      let isRead = Double.random(in: 0..<1, using: &generator) < mix.readShare
      if let order {
        guard isRead else { return .write(model.add(1).lowerBound, version: 0) }
        let limit = Int.random(in: 1...100, using: &generator)
        expected.add(order.tally(from: number, limit: limit, in: model))
        return .scan(from: number, limit: limit)
      }
      if isRead {
        expected.add(model.tally(of: CollectionOfOne(number)))
        return .read(number)
      }
      let version = model.versions[number, default: 0] + 1
      model.versions[number] = version
      return .write(number, version: version)
    }
    return (operations, expected)
  }
}
