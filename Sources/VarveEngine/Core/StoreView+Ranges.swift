// Ranges of keys. A keyspace that is all in its tree, as a small one is, is walked leaf by leaf, which allocates nothing.
extension StoreView {
  /// How many records ahead such a walk prefetches.
  private static var lookahead: Int { 8 }

  @usableFromInline
  package func scan(
    _ range: KeyRange, in keyspace: Keyspace, reversed: Bool = false,
    _ body: (UnsafeRawBufferPointer, UnsafeRawBufferPointer) throws -> Bool
  ) throws {
    let slot = try slot(of: keyspace)
    var buffer = ValueBuffer()
    try range.withBounds { lower, upper in
      if slot.pointee.isFlat {
        return try scan(slot.pointee.tree, from: lower, to: upper, reversed: reversed, buffer: &buffer, body)
      }
      var cursor = MergeCursor(slot.pointee, prefetchingIn: mapped.start)
      try cursor.seek(from: lower, to: upper, reversed: reversed)
      try cursor.finish { key, packed, base in
        try body(key.buffer, value(of: key, packed: packed, base: base, in: slot, buffer: &buffer).buffer)
      } inBase: { key, packed, base in
        try body(key.buffer, base.segment.pointee.unpack(packed, of: base.block, buffer: &buffer.blocks).buffer)
      }
    }
  }

  @usableFromInline
  package func scanKeys(
    _ range: KeyRange, in keyspace: Keyspace, reversed: Bool = false, _ body: (UnsafeRawBufferPointer) throws -> Bool
  ) throws {
    let slot = try slot(of: keyspace)
    try range.withBounds { lower, upper in
      if slot.pointee.isFlat {
        return try scanKeys(slot.pointee.tree, from: lower, to: upper, reversed: reversed, body)
      }
      var cursor = MergeCursor(slot.pointee)
      try cursor.seek(from: lower, to: upper, reversed: reversed)
      try cursor.finish({ key, _, _ in try body(key.buffer) }, inBase: { key, _, _ in try body(key.buffer) })
    }
  }

  /// The number of keys in a range, in time proportional to it.
  package func count(_ range: KeyRange, in keyspace: Keyspace) throws -> Int {
    let slot = try slot(of: keyspace)
    var count = 0
    try range.withBounds { lower, upper in
      guard !slot.pointee.isFlat else {
        return slot.pointee.tree.forEachLeaf(from: lower, to: upper, reversed: false) { _, part in
          count &+= part.count
          return true
        }
      }
      var cursor = MergeCursor(slot.pointee)
      try cursor.seek(from: lower, to: upper)
      count = try cursor.countRest()
    }
    return count
  }

  /// Up to `parts - 1` ascending keys that cut a keyspace into ranges of roughly equal size.
  package func splitKeys(in keyspace: Keyspace, parts: Int) throws -> [[UInt8]] {
    let slot = try slot(of: keyspace).pointee
    guard parts > 1 else { return [] }
    let runs = slot.runs.map(\.view) + [slot.base]
    let total = slot.tree.entryCount + slot.frozen.entryCount + slot.runKeyCount + slot.baseKeyCount
    let spacing = max(1, total / (8 * parts))
    let marks =
      [slot.tree, slot.frozen].flatMap { $0.marks(every: spacing) } + runs.flatMap { $0.marks(every: spacing) }
    var (keys, passed): ([[UInt8]], Int) = ([], 0)
    for mark in marks.sorted(by: { $0.key.lexicographicallyPrecedes($1.key) }) {
      if keys.count < parts - 1, passed * parts >= (keys.count + 1) * total, mark.key != keys.last {
        keys.append(mark.key)
      }
      passed += mark.keyCount
    }
    return keys
  }

  @inline(__always)
  private func scan(
    _ tree: Tree, from lower: Bytes, to upper: Bytes?, reversed: Bool, buffer: inout ValueBuffer,
    _ body: (UnsafeRawBufferPointer, UnsafeRawBufferPointer) throws -> Bool
  ) throws {
    let stride = reversed ? -1 : 1
    try tree.forEachLeaf(from: lower, to: upper, reversed: reversed) { leaf, part in
      var (index, end) = reversed ? (part.upperBound &- 1, part.lowerBound &- 1) : (part.lowerBound, part.upperBound)
      var ahead = index
      while index != end {
        while ahead != end, (ahead &- index) &* stride < Self.lookahead {
          prefetch(leaf.location(ahead))
          ahead &+= stride
        }
        let location = leaf.location(index)
        let record = try record(at: location, buffer: &buffer)
        guard try body(record.key.buffer, value(of: record, at: location, buffer: &buffer).buffer) else { return false }
        index &+= stride
      }
      return true
    }
  }

  @inline(__always)
  private func scanKeys(
    _ tree: Tree, from lower: Bytes, to upper: Bytes?, reversed: Bool, _ body: (UnsafeRawBufferPointer) throws -> Bool
  ) throws {
    let stride = reversed ? -1 : 1
    var storage = ByteList()
    defer { extendLifetime(storage) }
    try tree.forEachLeaf(from: lower, to: upper, reversed: reversed) { leaf, part in
      var (index, end) = reversed ? (part.upperBound &- 1, part.lowerBound &- 1) : (part.lowerBound, part.upperBound)
      while index != end {
        storage.count = 0
        leaf.appendKey(index, to: &storage)
        guard try body(storage.bytes.buffer) else { return false }
        index &+= stride
      }
      return true
    }
  }
}
