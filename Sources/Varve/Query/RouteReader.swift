/// Reads the rows that a route leads to, in the route's order: the stored ones, or those of one layer of edits.
struct RouteReader {
  /// A stretch of keys, and how to read it.
  private struct Leg {
    var interval: KeyInterval
    var isReversed: Bool
    var turnsGroups: Bool
  }

  /// A group with more entries than this is not turned in memory.
  private static var largestHeldGroup: Int { 32 }
  /// Passing this many edited rows costs less than remembering them.
  private static var fewEdits: Int { 32 }

  private let source: RowSource
  private let route: Route
  private var legs: [Leg]
  /// The position in `PendingRows.layers`, or nil for the stored rows.
  private(set) var layer: Int?

  init(_ route: Route, source: RowSource) {
    self.source = source
    self.route = route
    legs = route.intervals.map { Leg(interval: $0, isReversed: route.isReversed, turnsGroups: route.turnsGroups) }
    if route.isReversed { legs.reverse() }
  }

  /// A reader of the same keys among a context's unsaved rows.
  func reading(layer: Int) -> RouteReader {
    var reader = self
    reader.layer = layer
    return reader
  }

  /// Leaves out keys that surely come before the bookmark. Others may remain, so the caller still has to compare.
  mutating func seek(to bookmark: EncodedBookmark) throws {
    let (idKey, row) = (bookmark.idKey, bookmark.row)
    guard route.ordering != .none else { return }
    var position = route.fixedKey
    if let index = route.index, !index.definition.eachElement {
      // An object that the filter would not pass has no place on the route.
      guard let key = try index.definition.keys(ofRow: row).first, key.starts(with: route.fixedKey) else { return }
      position = key
    }
    guard position.count < IndexDefinition.cutLength else { return }
    position += idKey

    func beyond(_ key: [UInt8], reversed: Bool) -> KeyInterval {
      reversed ? KeyInterval(lower: [], upper: key) : KeyInterval(lower: KeyInterval.above(key), upper: [0xFF])
    }
    func clipped(to interval: KeyInterval) -> [Leg] {
      legs.map {
        Leg(interval: $0.interval.intersection(interval), isReversed: $0.isReversed, turnsGroups: $0.turnsGroups)
      }
      .filter { !$0.interval.isEmpty }
    }
    if route.ordering == .full && !route.turnsGroups {
      legs = clipped(to: KeyInterval(onwardFrom: position, reversed: route.isReversed))
      return
    }
    let group = position.withUnsafeBytes { Array(self.group(ofEntry: $0)) }
    var restOfGroup = KeyInterval(point: group)
    if route.turnsGroups {
      restOfGroup = restOfGroup.intersection(KeyInterval(onwardFrom: position, reversed: !route.isReversed))
    }
    var first = clipped(to: restOfGroup)
    if route.turnsGroups {
      first = first.map { Leg(interval: $0.interval, isReversed: !$0.isReversed, turnsGroups: false) }
    }
    legs = first + clipped(to: beyond(group, reversed: route.isReversed))
  }

  /// Leaves out the first stored entries if the context has edited their rows. The context remembers how far those
  /// reach, so a loop that takes the first object and then deletes or changes it never passes the same entry twice.
  mutating func skipEditedRows() throws {
    guard let edits = source.pending?.layers[0], edits.list.edits.count > Self.fewEdits, route.lists.isEmpty,
      route.walk == nil, let leg = legs.first
    else { return }
    let scan = StoredScan(
      indexPosition: route.index?.position, interval: leg.interval, isReversed: leg.isReversed,
      commitNumber: source.view.commitNumber)
    var rest = edits.uneditedRest(of: scan) ?? leg.interval
    var lastEdited = ByteBuffer()
    if !rest.isEmpty {
      try source.scanKeys(rest, of: route.index, reversed: leg.isReversed, includesRows: false) { entry in
        let idOffset = IndexDefinition.end(ofParts: route.partCount, inEntry: entry)
        guard edits.list.activeEdit(for: entry.slice(idOffset..<entry.count)) != nil else { return false }
        lastEdited.removeAll()
        try lastEdited.append(entry)
        return true
      }
    }
    if lastEdited.count > 0 {
      if leg.isReversed { rest.upper = lastEdited.array } else { rest.lower = lastEdited.array + [0] }
      edits.setUneditedRest(rest, of: scan)
    }
    if rest.isEmpty { legs.removeFirst() } else { legs[0].interval = rest }
  }

  /// The leading bytes that the entries of one group share.
  func group(ofEntry entry: Bytes) -> Bytes {
    entry.slice(0..<IndexDefinition.end(ofParts: min(route.groupParts, route.partCount), inEntry: entry))
  }

  /// Visits the keys alone, until `body` returns false. See `RowSource.scanKeys` for `includesRows`.
  func forEachEntry(includesRows: Bool = false, _ body: (_ entry: Bytes, _ idKey: Bytes) throws -> Bool) throws {
    let knownOffset = route.fixedParts == route.partCount ? min(route.fixedKey.count, IndexDefinition.cutLength) : nil
    let partCount = route.partCount
    var goesOn = true
    for leg in legs where goesOn {
      try scanKeys(of: leg, includesRows: includesRows) { entry in
        let idOffset = knownOffset ?? IndexDefinition.end(ofParts: partCount, inEntry: entry)
        goesOn = try body(entry, entry.slice(min(idOffset, entry.count)..<entry.count))
        return goesOn
      }
    }
  }

  @inline(__always)
  private func scanKeys(of leg: Leg, includesRows: Bool, _ visit: (Bytes) throws -> Bool) throws {
    guard !leg.turnsGroups else { return try scanTurningGroups(leg, includesRows: includesRows, visit) }
    guard route.lists.isEmpty else { return try scanLists(leg, includesRows: includesRows, visit) }
    try scanKeys(leg.interval, of: route.index, reversed: leg.isReversed, includesRows: includesRows, visit)
  }

  @inline(__always)
  private func scanKeys(
    _ interval: KeyInterval, of index: TableIndex?, reversed: Bool, includesRows: Bool, _ visit: (Bytes) throws -> Bool
  ) throws {
    if let layer, let pending = source.pending {
      return try pending.layers[layer].scanKeys(interval, of: index, reversed: reversed, visit)
    }
    try source.scanKeys(interval, of: index, reversed: reversed, includesRows: includesRows, visit)
  }

  private func scanLists(_ leg: Leg, includesRows: Bool, _ visit: (Bytes) throws -> Bool) throws {
    var merge = IDMerge(route.lists, within: leg.interval, reversed: leg.isReversed)
    try merge.forEachID(
      scan: { try scanKeys($1, of: $0, reversed: leg.isReversed, includesRows: includesRows, $2) }, visit)
  }

  /// Visits the rows until `body` returns false. It reads ahead no further than `expectedCount` rows at first.
  @inline(__always)
  func forEachRow(expectedCount: Int, _ body: (_ entry: Bytes, _ idKey: Bytes, _ row: Bytes) throws -> Bool) throws {
    guard !route.isIndexed && layer == nil else { return try lookUpRows(expectedCount: expectedCount, body) }
    var goesOn = true
    for leg in legs where goesOn {
      try source.scanRows(leg.interval, reversed: leg.isReversed) { key, row in
        if try body(key, key, row) { return true }
        goesOn = false
        return false
      }
    }
  }

  /// Visits the stored rows that the screen lets through, for a route that is not indexed, until `body` returns false.
  @inline(never)
  func scanRows(passing screen: RowScreen, _ body: (_ idKey: Bytes, _ row: Bytes) throws -> Bool) throws {
    var goesOn = true
    for leg in legs where goesOn {
      try source.scanRows(leg.interval, reversed: leg.isReversed) { key, row in
        if try screen.rejects(row) || body(key, row) { return true }
        goesOn = false
        return false
      }
    }
  }

  private func lookUpRows(expectedCount: Int, _ body: (Bytes, Bytes, Bytes) throws -> Bool) throws {
    if let layer, let edits = source.pending?.layers[layer].list {
      return try forEachEntry { entry, idKey in
        try edits.activeEdit(for: idKey)?.row.map { try body(entry, idKey, $0) } ?? true
      }
    }
    try withUnsafeTemporaryAllocation(of: RowBatch.Bounds.self, capacity: RowBatch.capacity) { bounds in
      var batch = RowBatch(source: source, limit: expectedCount, bounds: bounds)
      try forEachEntry(includesRows: true) { entry, idKey in
        try batch.add(entry, idCount: idKey.count) || batch.flush(body)
      }
      _ = try batch.flush(body)
    }
  }

  /// Reads groups in the leg's direction and each group in the other. A small group is turned in memory, and a large
  /// one by a scan of its own, so the first entry never waits for more than a few others.
  private func scanTurningGroups(_ leg: Leg, includesRows: Bool, _ visit: (Bytes) throws -> Bool) throws {
    var rest = leg.interval
    var held = ByteBuffer()
    var starts: [Int] = []
    var groupLength = 0
    var goesOn = true

    func releaseHeld() throws {
      while goesOn, let start = starts.popLast() {
        goesOn = try visit(held.bytes(from: start))
        held.truncate(to: start)
      }
    }

    while goesOn && !rest.isEmpty {
      var isLarge = false
      try scanKeys(rest, of: route.index, reversed: leg.isReversed, includesRows: includesRows) { entry in
        let group = self.group(ofEntry: entry)
        if !starts.isEmpty && !group.hasSameBytes(as: held.bytes.slice(0..<groupLength)) { try releaseHeld() }
        groupLength = group.count
        starts.append(held.count)
        try held.append(entry)
        isLarge = starts.count > Self.largestHeldGroup
        return goesOn && !isLarge
      }
      guard isLarge else { return try releaseHeld() }
      let prefix = Array(held.bytes.prefix(groupLength))
      let group = KeyInterval(lower: prefix, upper: KeyEncoding.successor(of: prefix) ?? [0xFF])
      starts.removeAll()
      held.removeAll()
      try scanKeys(
        group.intersection(rest), of: route.index, reversed: !leg.isReversed, includesRows: includesRows
      ) { entry in
        goesOn = try visit(entry)
        return goesOn
      }
      guard !prefix.isEmpty, prefix[0] != 0xFF else { return }
      if leg.isReversed { rest.upper = group.lower } else { rest.lower = group.upper }
    }
  }
}
