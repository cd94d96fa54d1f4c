import Foundation
import Synchronization

/// Processes add keys to one store of 100,000, one key a commit. The time runs from their common start until the last
/// has finished.
func measureProcesses(_ run: Run) throws {
  for (name, processCount) in [("one-process", 1), ("four-processes", 4)] {
    guard run.wants(name) || (processCount == 4 && run.wants("four-longest")) else { continue }
    let (folder, loaded, share) = (try run.makeFolder(name), run.size(100_000), run.operations(8000) / processCount)
    // It stays open, as an app would beside its extensions, which also keeps SQLite's WAL.
    let store = try run.engine.open(folder, .processes)
    try Client(store, RandomRecords()).put(0..<loaded - 100, perCommit: 1000)
    try Client(store, RandomRecords()).put(loaded - 100..<loaded, perCommit: 1)
    let start = Date.now.addingTimeInterval(0.5)
    let times = Mutex<[(total: Double, longest: Double)]>([])
    try Host.onThreads(processCount) { number in
      let first = loaded + number * share
      let writer = WritingProcess(engine: run.engine, folder: folder, numbers: first..<first + share, start: start)
      let output = try Host.runSelf([
        WritingProcess.option, String(decoding: JSONEncoder().encode(writer), as: UTF8.self),
      ]).output
      let figures = output.split(whereSeparator: \.isWhitespace).compactMap { Double($0) }
      guard figures.count == 2 else { throw Failure("A writing process failed") }
      times.withLock { $0.append((figures[0], figures[1])) }
    }
    run.record(name, times.withLock { $0.map(\.total).max() ?? 0 } / Double(share * processCount))
    if processCount == 4 { run.record("four-longest", times.withLock { $0.map(\.longest).max() ?? 0 }) }
    try check("The keys", Client(store, RandomRecords()).scanAll().count, equals: loaded + share * processCount)
    try store.close()
  }
}

/// One of those processes. It prints how long after the start it finished, and its longest commit.
struct WritingProcess: Codable {
  static let option: String = "--write-beside-others"

  let engine: Engine
  let folder: String
  let numbers: Range<Int>
  let start: Date

  func write() throws {
    let store = try engine.open(folder, .processes)
    var longest = 0.0
    do {
      let client = try Client(store, RandomRecords())
      Thread.sleep(until: start)
      for number in numbers {
        longest = max(longest, try seconds { try client.put(number..<number + 1, perCommit: 1) })
      }
    }
    print(Date.now.timeIntervalSince(start), longest)
    try store.close()
  }
}
