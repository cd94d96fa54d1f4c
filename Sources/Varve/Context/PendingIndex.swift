/// An ordered index over a context's unsaved rows, so that a query between edits need not look at all of them.
///
/// Entries sit in sorted runs, each less than half the length of the one before. Edits only note their position; the
/// next query turns those into a run. An entry is stale once its edit has another version, and merges drop it.
final class PendingIndex {
  private struct Entry {
    let key: Bytes
    let position: Int
    let version: Int
  }

  let definition: IndexDefinition
  private var arena: Arena = Arena()
  private var runs: [[Entry]] = []
  private var changedPositions: Set<Int>
  /// Entries made since the arena was new, stale ones included.
  private var entriesMade: Int = 0

  init(definition: IndexDefinition, editCount: Int) {
    self.definition = definition
    changedPositions = Set(0..<editCount)
  }

  func noteChange(at position: Int) {
    changedPositions.insert(position)
  }

  func positions(lower: [UInt8], upper: [UInt8]?, in edits: [Edit]) throws -> [Int] {
    try catchUp(with: edits)
    var found: [Int] = []
    for run in runs {
      for entry in run[Self.range(lower, upper, in: run)] where edits[entry.position].version == entry.version {
        found.append(entry.position)
      }
    }
    return found
  }

  /// At least the number of entries in the range, since stale ones count.
  func entryCount(lower: [UInt8], upper: [UInt8]?, in edits: [Edit]) throws -> Int {
    try catchUp(with: edits)
    return runs.reduce(0) { $0 + Self.range(lower, upper, in: $1).count }
  }

  private func catchUp(with edits: [Edit]) throws {
    guard !changedPositions.isEmpty else { return }
    if entriesMade > 4096, entriesMade > 4 * runs.reduce(edits.count, { $0 + $1.count }) {
      // The arena holds mostly stale keys, so start again.
      (arena, runs, changedPositions, entriesMade) = (Arena(), [], Set(edits.indices), 0)
    }
    var run: [Entry] = []
    for position in changedPositions {
      let edit = edits[position]
      guard edit.isActive, let row = edit.row else { continue }
      try definition.forEachEntry(ofRow: row, idKey: edit.key) { key in
        run.append(Entry(key: arena.copy(key), position: position, version: edit.version))
      }
    }
    changedPositions.removeAll()
    entriesMade += run.count
    run.sort { $0.key.order(comparedTo: $1.key) < 0 }
    while let last = runs.last, last.count <= 2 * run.count {
      run = Self.merge(runs.removeLast(), run, edits: edits)
    }
    if !run.isEmpty { runs.append(run) }
  }

  private static func merge(_ older: [Entry], _ newer: [Entry], edits: [Edit]) -> [Entry] {
    var merged: [Entry] = []
    merged.reserveCapacity(older.count + newer.count)
    var next = 0
    for entry in older where edits[entry.position].version == entry.version {
      while next < newer.count, newer[next].key.order(comparedTo: entry.key) < 0 {
        merged.append(newer[next])
        next += 1
      }
      merged.append(entry)
    }
    merged.append(contentsOf: newer[next...])
    return merged
  }

  private static func range(_ lower: [UInt8], _ upper: [UInt8]?, in run: [Entry]) -> Range<Int> {
    let start = countBelow(lower, in: run, from: 0)
    return start..<(upper.map { countBelow($0, in: run, from: start) } ?? run.count)
  }

  private static func countBelow(_ bound: [UInt8], in run: [Entry], from start: Int) -> Int {
    bound.withUnsafeBytes { bound in
      var (low, high) = (start, run.count)
      while low < high {
        let middle = (low + high) / 2
        if run[middle].key.order(comparedTo: bound) < 0 { low = middle + 1 } else { high = middle }
      }
      return low
    }
  }
}
