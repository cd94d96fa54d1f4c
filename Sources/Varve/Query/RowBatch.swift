/// Index entries whose rows are looked up together, so that their cache misses overlap.
struct RowBatch: ~Copyable {
  /// Where one entry lies in `entries`.
  struct Bounds {
    let start: Int
    let idStart: Int
    let end: Int
  }

  static var capacity: Int { 32 }

  private let source: RowSource
  private var entries: ByteBuffer = ByteBuffer()
  private let bounds: UnsafeMutableBufferPointer<Bounds>
  private var count: Int = 0
  private var limit: Int
  private var buffer: ValueBuffer = ValueBuffer()

  /// The first batch holds at most `limit` entries, and each later one twice as many as the last. `bounds` is room for
  /// `capacity` elements, which must outlive the batch.
  init(source: RowSource, limit: Int, bounds: UnsafeMutableBufferPointer<Bounds>) {
    self.source = source
    self.limit = max(1, min(Self.capacity, limit))
    self.bounds = bounds
  }

  /// Adds an entry that ends in an id key, and returns whether there is room for another.
  @inline(__always)
  mutating func add(_ entry: Bytes, idCount: Int) throws -> Bool {
    let start = entries.count
    try entries.append(entry)
    bounds[count] = Bounds(start: start, idStart: entries.count &- idCount, end: entries.count)
    count &+= 1
    return count < limit
  }

  /// Visits the rows, and empties the batch. Returns false if `body` did.
  mutating func flush(_ body: (_ entry: Bytes, _ idKey: Bytes, _ row: Bytes) throws -> Bool) throws -> Bool {
    let (count, keys, bounds, source) = (count, entries.bytes, bounds, source)
    guard count > 0 else { return true }
    (self.count, limit) = (0, min(Self.capacity, limit * 2))
    defer { entries.removeAll() }
    return try withUnsafeTemporaryAllocation(of: Bytes.self, capacity: Self.capacity) { idKeys in
      for index in 0..<count { idKeys[index] = keys.slice(bounds[index].idStart..<bounds[index].end) }
      return try source.view.forEachValue(
        of: UnsafeBufferPointer(rebasing: idKeys[..<count]), in: source.table.keyspace, buffer: &buffer
      ) { index, row in
        guard let row else { throw source.missingRow(idKeys[index]) }
        return try body(keys.slice(bounds[index].start..<bounds[index].end), idKeys[index], row)
      }
    }
  }
}
