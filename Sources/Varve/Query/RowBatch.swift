/// Index entries whose rows are looked up together, so that their cache misses overlap.
struct RowBatch: ~Copyable {
  private static var capacity: Int { 32 }

  private let source: RowSource
  private var entries: ByteBuffer = ByteBuffer()
  private var bounds: InlineArray<32, (start: Int, idStart: Int, end: Int)> = InlineArray(repeating: (0, 0, 0))
  private var count: Int = 0
  private var limit: Int
  private var buffer: ValueBuffer = ValueBuffer()

  /// The first batch holds at most `limit` entries, and each later one twice as many as the last.
  init(source: RowSource, limit: Int) {
    self.source = source
    self.limit = max(1, min(Self.capacity, limit))
  }

  /// Adds an entry that ends in an id key, and returns whether there is room for another.
  @inline(__always)
  mutating func add(_ entry: Bytes, idCount: Int) -> Bool {
    let start = entries.count
    entries.append(entry)
    bounds[count] = (start, entries.count &- idCount, entries.count)
    count &+= 1
    return count < limit
  }

  /// Visits the rows, and empties the batch. Returns false if `body` did.
  mutating func flush(_ body: (_ entry: Bytes, _ idKey: Bytes, _ row: Bytes) throws -> Bool) throws -> Bool {
    let (count, keys, view) = (count, entries.bytes, source.view)
    guard count > 0 else { return true }
    (self.count, limit) = (0, min(Self.capacity, limit * 2))
    defer { entries.removeAll() }
    return try withUnsafeTemporaryAllocation(of: Bytes.self, capacity: Self.capacity) { idKeys in
      try withUnsafeTemporaryAllocation(of: Location?.self, capacity: Self.capacity) { locations in
        for index in 0..<count { idKeys[index] = keys.slice(bounds[index].idStart..<bounds[index].end) }
        try view.locations(
          of: UnsafeBufferPointer(rebasing: idKeys[..<count]), in: source.table.keyspace,
          into: locations.baseAddress.unsafelyUnwrapped)
        for index in 0..<count {
          guard let location = locations[index] else { throw missingRow(idKeys[index]) }
          let row = try view.value(at: location, buffer: &buffer)
          guard try body(keys.slice(bounds[index].start..<bounds[index].end), idKeys[index], row) else { return false }
        }
        return true
      }
    }
  }

  @inline(never)
  private func missingRow(_ idKey: Bytes) -> VarveError {
    VarveError(
      .corrupt,
      "An index lists \(source.table.describe(idKey)), which is not stored. Remove the index's rule for one launch, "
        + "and it will be built again. An indexed computed property must depend on the object's fields alone.")
  }
}
