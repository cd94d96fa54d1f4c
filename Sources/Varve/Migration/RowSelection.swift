/// The rows of one entity that an audit looks at.
struct RowSelection {
  let keyspace: Keyspace
  /// How many to take from each end, or nil for all.
  var endCount: Int?

  /// Damaged rows are passed over. They are reported when they are fetched, and must not keep the others out of reach.
  func forEach(in view: StoreView, _ body: (_ key: Bytes, _ row: Bytes) throws -> Void) throws {
    for reversed in endCount == nil ? [false] : [false, true] {
      var remaining = endCount ?? .max
      var range = KeyRange.all
      var lastKey = ByteBuffer()
      while remaining > 0 {
        do {
          try view.scan(range, in: keyspace, reversed: reversed) { key, row in
            lastKey.removeAll()
            try lastKey.append(key)
            remaining -= 1
            do { try body(key, row) } catch let error as VarveError where error.kind == .corrupt {}
            return remaining > 0
          }
          break
        } catch let error as VarveError where error.kind == .corrupt {
          // The record after the last good one is damaged, and only a scan of the keys alone gets past it.
          guard !reversed, let damaged = try key(after: lastKey.array, in: view) else { break }
          lastKey.removeAll()
          try lastKey.append(contentsOf: damaged)
          range = KeyRange(lower: damaged + [0], upper: nil)
        }
      }
    }
  }

  private func key(after previous: [UInt8], in view: StoreView) throws -> [UInt8]? {
    var next: [UInt8]?
    try view.scanKeys(KeyRange(lower: previous + [0], upper: nil), in: keyspace, reversed: false) { key in
      next = Array(key)
      return false
    }
    return next
  }
}
