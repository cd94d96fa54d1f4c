/// One run of a request on one thread: the stored rows along its route, less those that the context has edited, and
/// the context's own rows.
final class QueryRun {
  let request: Request
  let source: RowSource
  let route: Route
  let cursor: RowCursor
  /// Nil if the filter has no relation or search.
  let subqueries: Subqueries?
  private let matcher: Matcher?
  /// The filter, unless the route has already applied it.
  let storedMatcher: Matcher?

  /// Plans a route, unless one is given. Runs over the same sources on one thread may share `subqueries`.
  init(_ request: Request, source: RowSource, route: Route? = nil, subqueries: Subqueries? = nil) throws {
    let subqueries = request.filter?.hasSubqueries == true ? subqueries ?? Subqueries() : nil
    let route = try route ?? Planner.route(for: request, source: source, subqueries: subqueries)
    self.request = request
    self.source = source
    self.route = route
    self.subqueries = subqueries
    cursor = source.makeCursor()
    let isNeeded = !route.isCovering || source.pending != nil
    matcher = try isNeeded ? request.filter.map { try Matcher($0, source: source, subqueries: subqueries) } : nil
    storedMatcher = route.isCovering ? nil : matcher
  }

  /// Visits the results in order, with `cursor` on each.
  func forEachResult(_ body: (_ idKey: Bytes) throws -> Void) throws {
    guard request.isOrdered else {
      return try forEachMatch { idKey in
        try body(idKey)
        return true
      }
    }
    let (offset, needed) = (request.offset, request.neededCount)
    guard needed > offset else { return }
    var reader = RouteReader(route, source: source)
    if let start = request.start { try reader.seek(to: start) }
    var sorter: Sorter?
    var delivered = 0
    func startSorting() throws -> Sorter {
      let started = try sorter ?? Sorter(request, capacity: needed - delivered, source: source, subqueries: subqueries)
      sorter = started
      return started
    }

    // Stored rows go straight to `body` for as long as the route's order can be trusted and nothing is being sorted.
    // From then on they are sorted, and reading stops once no later row can be among the first.
    func readInOrder(_ reader: RouteReader) throws {
      var isOrderExact = route.ordering == .full
      var found = 0
      var lastGroup: [UInt8]?
      let (cursor, isIndexed, isStored) = (cursor, route.index != nil, reader.layer == nil)
      try forEachMatch(from: reader, expectedCount: needed) { entry in
        lastGroup.map { reader.group(ofEntry: entry).elementsEqual($0) } ?? true
      } body: { entry, idKey in
        if isIndexed && entry.count &- idKey.count >= IndexDefinition.cutLength { isOrderExact = false }
        if isOrderExact && isStored && sorter == nil {
          delivered &+= 1
          if delivered > offset { try body(idKey) }
          return delivered < needed
        }
        if try startSorting().add(idKey, at: cursor) { found += 1 }
        guard found == needed - delivered else { return true }
        lastGroup = Array(reader.group(ofEntry: entry))
        return !isOrderExact
      }
    }

    if route.ordering != .full || request.start != nil { _ = try startSorting() }
    if let pending = source.pending {
      // Putting the context's rows in order pays only if that lets most of them go unread.
      if route.ordering != .none && needed < pending.editCount / 8 {
        for layer in pending.layers.indices { try readInOrder(reader.reading(layer: layer)) }
      } else {
        try forEachPendingMatch { idKey in
          try startSorting().add(idKey, at: cursor)
          return true
        }
      }
      if needed < .max { try reader.skipEditedRows() }
    }
    if route.ordering == .none {
      try addStoredMatches(from: reader, to: startSorting())
    } else {
      try readInOrder(reader)
    }
    try sorter?.forEachRow { idKey, row in
      delivered += 1
      cursor.move(to: row)
      if delivered > offset { try body(idKey) }
      return true
    }
  }

  /// Visits the rows that pass the filter in any order, with `cursor` on each, until `body` returns false.
  func forEachMatch(_ body: (_ idKey: Bytes) throws -> Bool) throws {
    guard try forEachPendingMatch(body) else { return }
    try forEachMatch(from: RouteReader(route, source: source)) { _, idKey in try body(idKey) }
  }

  /// Visits the reader's rows that are the query's, with `cursor` on each, until `body` returns false. On an index it
  /// also stops at the first entry for which `goesOn` is false, whether or not its row matches.
  func forEachMatch(
    from reader: RouteReader, expectedCount: Int = .max, while goesOn: (_ entry: Bytes) -> Bool = { _ in true },
    body: (_ entry: Bytes, _ idKey: Bytes) throws -> Bool
  ) throws {
    let (cursor, program, pending) = (cursor, storedMatcher?.program ?? .everything, source.pending)
    defer { extendLifetime(self) }
    if !route.isIndexed, reader.layer == nil, let screen = program.screen {
      return try reader.scanRows(passing: screen) { idKey, row in
        if pending?.shadows(idKey) == true { return true }
        cursor.move(to: row)
        return try !program.matches(idKey, at: cursor) || body(idKey, idKey)
      }
    }
    if route.index == nil && pending == nil {
      return try reader.forEachRow(expectedCount: expectedCount) { entry, idKey, row in
        cursor.move(to: row)
        return try !program.matches(idKey, at: cursor) || body(entry, idKey)
      }
    }
    let layer = reader.layer
    try reader.forEachRow(expectedCount: expectedCount) { entry, idKey, row in
      guard goesOn(entry) else { return false }
      if pending?.shadows(idKey, inLayersAbove: layer) == true { return true }
      cursor.move(to: row)
      return try !program.matches(idKey, at: cursor) || body(entry, idKey)
    }
  }

  /// Visits the context's own rows that pass the filter, in any order, with `cursor` on each. Returns false if `body`
  /// did, which ends the visit.
  @discardableResult
  func forEachPendingMatch(_ body: (_ idKey: Bytes) throws -> Bool) throws -> Bool {
    guard let pending = source.pending else { return true }
    var goesOn = true
    func visit(_ idKey: Bytes, _ row: Bytes) throws -> Bool {
      cursor.move(to: row)
      if try matcher?.program.matches(idKey, at: cursor) ?? true { goesOn = try body(idKey) }
      return goesOn
    }
    if route.index == nil && route.isUnique {
      for interval in route.intervals where goesOn {
        try interval.lower.withUnsafeBytes { idKey in
          if case .row(let row) = pending.lookup(idKey) { _ = try visit(idKey, row) }
        }
      }
    } else if route.isConstrained {
      let reader = RouteReader(route, source: source)
      for layer in pending.layers.indices where goesOn {
        try forEachMatch(from: reader.reading(layer: layer)) { _, idKey in
          goesOn = try body(idKey)
          return goesOn
        }
      }
    } else {
      try pending.forEachRow(visit)
    }
    return goesOn
  }

  /// Offers the sorter the stored rows of the query's, for a route that gives no order.
  private func addStoredMatches(from reader: RouteReader, to sorter: Sorter) throws {
    let (cursor, pending) = (cursor, source.pending)
    if let search = route.rankedSearch, let subqueries {
      return try addStoredMatches(rankedBy: subqueries.matcher(for: search, in: source), to: sorter)
    }
    if let walk = route.walk, let index = route.index, let reference = request.sortKeys[0].reference {
      return try addStoredMatches(walking: walk, index: index, reference: reference, to: sorter)
    }
    if route.isCovering && request.limit != nil && request.sortKeys.allSatisfy(\.isIDKey) {
      // The index holds all that id order needs, so only the rows that the sorter keeps are read.
      cursor.move(to: Bytes(start: nil, count: 0))
      return try reader.forEachEntry { _, idKey in
        if pending?.shadows(idKey) != true { try sorter.add(idKey, at: cursor) }
        return true
      }
    }
    guard request.neededCount < 1 << 16, let routes = try splitRoutes() else {
      return try forEachMatch(from: reader) { _, idKey in
        try sorter.add(idKey, at: cursor)
        return true
      }
    }
    // Each part finds its own first rows, and `sorter` the first of those.
    let parts = try inParts(routes) { run, _ in
      let part = try Sorter(run.request, capacity: run.request.neededCount, source: run.source)
      try run.addStoredMatches(from: RouteReader(run.route, source: run.source), to: part)
      return part
    }
    for part in parts {
      try part.forEachRow { idKey, row in
        cursor.move(to: row)
        try sorter.add(idKey, at: cursor)
        return true
      }
    }
  }
}
