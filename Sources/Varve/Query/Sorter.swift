/// Keeps the first rows in a query's order, out of any number that it is shown. One thread uses it.
///
/// A row's rank is the keys of its sort values and its id, joined, so that rows compare as bytes. Values of types with
/// their own order are kept beside the rank, each with the offset at which it counts.
final class Sorter {
  private struct Entry {
    /// The first eight bytes of the rank, which settle most comparisons.
    var head: UInt64
    /// The offset in `arena` of the rank, which the id key ends and the row follows.
    var start: Int
    var rankCount: Int
    var idCount: Int
    var rowCount: Int
    var firstOwnValue: Int
  }

  private typealias OwnValue = (offset: Int, box: AnyObject?)

  /// A longer row is not copied. Like one that is offered empty, it is looked up if it is among the results.
  private static var longestKeptRow: Int { 512 }

  private let source: RowSource
  private let keys: [(reader: SortKeyReader, isDescending: Bool, hasOwnOrder: Bool)]
  private let ownOrderKeys: [SortKey]
  private let capacity: Int
  @exclusivity(unchecked) private var arena: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var ownValues: [OwnValue] = []
  @exclusivity(unchecked) private var entries: [Entry] = []
  /// The request's bookmark. Rows must rank after it, or with it if `includesFloor`.
  private var floor: Entry?
  private let includesFloor: Bool
  /// The key of the bookmark's first sort value, if it has one through a reference.
  private(set) var startValue: [UInt8]?
  /// Once enough rows are held, others must rank before this.
  @exclusivity(unchecked) private var ceiling: Entry?

  init(_ request: Request, capacity: Int, source: RowSource, subqueries: Subqueries? = nil) throws {
    let searches = request.sortKeys.contains(where: \.isRelevance) ? request.filter?.rankedSearches ?? [] : []
    let matchers = try searches.map { try (subqueries ?? Subqueries()).matcher(for: $0, in: source) }
    keys = try request.sortKeys.map {
      (try SortKeyReader($0, source: source, searches: matchers), $0.isDescending, $0.ownOrder != nil)
    }
    ownOrderKeys = request.sortKeys.filter { $0.ownOrder != nil }
    includesFloor = request.start?.includesRow ?? false
    self.capacity = capacity
    self.source = source
    guard let start = request.start else { return }
    let cursor = source.makeCursor()
    floor = try start.row.withUnsafeBytes { row in
      cursor.move(to: row)
      return try start.idKey.withUnsafeBytes { idKey in
        try rank(idKey) { position, reader in
          let box = try reader.withHolder(ofValueAt: cursor, in: start, position: position) {
            try reader.appendValue(at: $0, idKey: idKey, to: &arena)
          }
          if position == 0 && request.sortKeys[0].reference != nil { startValue = arena.array }
          return box
        }
      }
    }
  }

  /// Whether a row comes after the request's bookmark. It is not kept.
  func followsStart(_ idKey: Bytes, at cursor: RowCursor) throws -> Bool {
    let entry = try rank(idKey, at: cursor, firstValue: nil)
    defer { discard(entry) }
    return followsFloor(entry)
  }

  /// Offers a row, and returns whether it comes after the request's bookmark. `firstValue` is the key of its first sort
  /// value, if the caller has that at hand.
  @discardableResult
  func add(_ idKey: Bytes, at cursor: RowCursor, firstValue: Bytes? = nil) throws -> Bool {
    var entry = try rank(idKey, at: cursor, firstValue: firstValue)
    let isAfterFloor = followsFloor(entry)
    guard isAfterFloor, ceiling.map({ precedes(entry, $0) }) ?? true else {
      discard(entry)
      return isAfterFloor
    }
    if cursor.row.count <= Self.longestKeptRow {
      try arena.append(cursor.row)
      entry.rowCount = cursor.row.count
    }
    entries.append(entry)
    if (entries.count - 32) / 2 > capacity { try prune() }
    return true
  }

  /// Visits the kept rows in order, until `body` returns false.
  func forEachRow(_ body: (_ idKey: Bytes, _ row: Bytes) throws -> Bool) throws {
    sortEntries()
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    for entry in entries {
      let rowStart = entry.start + entry.rankCount
      let idKey = arena.bytes.slice(rowStart - entry.idCount..<rowStart)
      let kept = arena.bytes.slice(rowStart..<rowStart + entry.rowCount)
      guard try body(idKey, kept.isEmpty ? source.listedRow(for: idKey, buffer: &buffer) : kept) else { return }
    }
  }

  @inline(__always)
  private func followsFloor(_ entry: Entry) -> Bool {
    floor.map { includesFloor ? !precedes(entry, $0) : precedes($0, entry) } ?? true
  }

  /// Takes back the entry that was ranked last.
  @inline(__always)
  private func discard(_ entry: Entry) {
    arena.truncate(to: entry.start)
    if !ownOrderKeys.isEmpty { ownValues.removeLast(ownOrderKeys.count) }
  }

  private func rank(_ idKey: Bytes, at cursor: RowCursor, firstValue: Bytes?) throws -> Entry {
    try rank(idKey) { position, reader in
      guard position == 0, let firstValue else {
        return try reader.appendValue(at: reader.holder(ofValueAt: cursor), idKey: idKey, to: &arena)
      }
      try arena.append(firstValue)
      return nil
    }
  }

  /// `appendValue` does for `arena` what `SortKeyReader.appendValue` does.
  @inline(__always)
  private func rank(_ idKey: Bytes, appendValue: (_ position: Int, SortKeyReader) throws -> AnyObject?) throws -> Entry
  {
    let (start, firstOwnValue) = (arena.count, ownValues.count)
    for position in keys.indices {
      let (keyStart, key) = (arena.count, keys[position])
      let box = try appendValue(position, key.reader)
      if key.isDescending { arena.invert(from: keyStart) }
      if key.hasOwnOrder { ownValues.append((arena.count - start, box)) }
    }
    try arena.append(idKey)
    let rankCount = arena.count - start
    try arena.append(littleEndian: 0)
    let head = ownOrderKeys.isEmpty ? arena.bytes.loadUnaligned(fromByteOffset: start, as: UInt64.self).bigEndian : 0
    arena.truncate(to: start + rankCount)
    return Entry(
      head: head, start: start, rankCount: rankCount, idCount: idKey.count, rowCount: 0, firstOwnValue: firstOwnValue)
  }

  @inline(__always)
  private func precedes(_ left: Entry, _ right: Entry) -> Bool {
    left.head != right.head ? left.head < right.head : order(left, right) < 0
  }

  private func order(_ left: Entry, _ right: Entry) -> Int {
    let leftRank = arena.bytes.slice(left.start..<left.start + left.rankCount)
    let rightRank = arena.bytes.slice(right.start..<right.start + right.rankCount)
    for index in ownOrderKeys.indices {
      let (leftValue, rightValue) = (ownValues[left.firstOwnValue + index], ownValues[right.firstOwnValue + index])
      let before = leftRank.slice(0..<leftValue.offset).order(comparedTo: rightRank.slice(0..<rightValue.offset))
      if before != 0 { return before }
      guard let leftBox = leftValue.box, let rightBox = rightValue.box else { continue }
      let order = ownOrderKeys[index].ownOrder?.order(leftBox, rightBox) ?? 0
      if order != 0 { return ownOrderKeys[index].isDescending ? -order : order }
    }
    return leftRank.order(comparedTo: rightRank)
  }

  private func sortEntries() {
    var sorted = exchange(&entries, with: [])
    sorted.sort(by: precedes)
    if sorted.count > capacity { sorted.removeLast(sorted.count - capacity) }
    entries = sorted
  }

  /// Drops the rows that can no longer be among the first, and their bytes.
  private func prune() throws {
    sortEntries()
    var keptBytes = ByteBuffer()
    var keptValues: [OwnValue] = []
    func keep(_ entry: Entry) throws -> Entry {
      var moved = entry
      (moved.start, moved.firstOwnValue) = (keptBytes.count, keptValues.count)
      try keptBytes.append(arena.bytes.slice(entry.start..<entry.start + entry.rankCount + entry.rowCount))
      keptValues += ownValues[entry.firstOwnValue..<entry.firstOwnValue + ownOrderKeys.count]
      return moved
    }
    floor = try floor.map(keep)
    entries = try entries.map(keep)
    ceiling = entries.last
    swap(&arena, &keptBytes)
    ownValues = keptValues
  }
}
