/// One run of a request on one thread: the stored rows along its route, less those that the context has edited, and
/// the context's own rows.
final class QueryRun {
  let request: Request
  let source: RowSource
  let route: Route
  let cursor: RowCursor
  private let matcher: Matcher?
  /// The filter, unless the route has already applied it.
  private let storedMatcher: Matcher?

  convenience init(_ request: Request, source: RowSource) throws {
    self.init(request, source: source, route: try Planner(request, source: source).bestRoute())
  }

  init(_ request: Request, source: RowSource, route: Route) {
    self.request = request
    self.source = source
    self.route = route
    cursor = source.makeCursor()
    matcher = route.isCovering && source.pending == nil ? nil : request.filter.map { Matcher($0, source: source) }
    storedMatcher = route.isCovering ? nil : matcher
  }

  var decodesRowsToFilter: Bool { storedMatcher?.decodesRows ?? false }

  /// Visits the results in order, with `cursor` on each.
  func forEachResult(_ body: (_ idKey: Bytes) throws -> Void) throws {
    guard request.isOrdered else { return try forEachMatch(body) }
    let (offset, needed) = (request.offset, request.neededCount)
    guard needed > offset else { return }
    var reader = RouteReader(route, source: source)
    if let after = request.after { try reader.seek(after: after.idKey, row: after.row) }
    var sorter: Sorter?
    var delivered = 0
    func startSorting() throws -> Sorter {
      let started = try sorter ?? Sorter(request, capacity: needed - delivered, source: source)
      sorter = started
      return started
    }

    if route.ordering != .full || request.after != nil { _ = try startSorting() }
    try forEachPendingMatch { try startSorting().add($0, at: cursor) }
    if route.ordering == .none, needed < 1 << 16, let parts = try splitRoutes() {
      try sortInParts(parts, into: startSorting())
    } else {
      // Rows go straight to `body` for as long as the route's order can be trusted. From then on they are sorted,
      // and reading stops once no later row can be among the first.
      var isOrderExact = route.ordering == .full
      var found = 0
      var lastGroup: [UInt8]?
      let (cursor, isIndexed, hasPending) = (cursor, route.index != nil, source.pending != nil)
      try reader.forEachRow(expectedCount: needed) { entry, idKey, row in
        if let lastGroup, !reader.group(ofEntry: entry).elementsEqual(lastGroup) { return false }
        guard try isMatch(idKey, row, hasPending: hasPending) else { return true }
        if isIndexed && entry.count &- idKey.count >= IndexDefinition.cutLength { isOrderExact = false }
        if isOrderExact && sorter == nil {
          delivered &+= 1
          if delivered > offset { try body(idKey) }
          return delivered < needed
        }
        if try startSorting().add(idKey, at: cursor) { found += 1 }
        guard found == needed - delivered, route.ordering != .none else { return true }
        lastGroup = Array(reader.group(ofEntry: entry))
        return !isOrderExact
      }
    }
    try sorter?.forEachRow { idKey, row in
      delivered += 1
      cursor.move(to: row)
      if delivered > offset { try body(idKey) }
      return true
    }
  }

  /// The number of results. Unless the request has an `after` object, order does not matter, and nothing is sorted.
  func count() throws -> Int {
    var count = 0
    guard request.after == nil else {
      try forEachResult { _ in count += 1 }
      return count
    }
    let needed = request.neededCount
    try forEachPendingMatch { _ in count += 1 }
    if count < needed { count += try storedCount(upTo: needed - count) }
    return max(0, min(count, needed) - request.offset)
  }

  /// The results, decoded. A large scan is shared between the cores.
  func objects<E: Entity>(as type: E.Type) throws -> [E] {
    if route.ordering == .full, !request.isSliced, let routes = try splitRoutes() {
      var parts = try inParts(routes) { try $0.objectsOnThisThread(as: type, sharing: routes.count) }
      var objects = parts.removeFirst()
      objects.reserveCapacity(parts.reduce(objects.count) { $0 + $1.count })
      while !parts.isEmpty { objects += parts.removeFirst() }
      return objects
    }
    return try objectsOnThisThread(as: type, sharing: 1)
  }

  private func objectsOnThisThread<E: Entity>(as type: E.Type, sharing partCount: Int) throws -> [E] {
    var objects: [E] = []
    if request.filter == nil {
      // The first part has room for the others, which are added to it.
      let total = try source.view.count(in: source.table.keyspace)
      let share = route.intervals.first?.lower.isEmpty == true ? total : total / partCount * 5 / 4
      objects.reserveCapacity(min(share, request.limit ?? .max))
    }
    let cursor = cursor
    try forEachResult { _ in objects.append(try cursor.object(as: type)) }
    return objects
  }

  private func storedCount(upTo limit: Int) throws -> Int {
    let (view, keyspace, pending) = (source.view, source.table.keyspace, source.pending)
    var count = 0
    if request.filter == nil && (pending == nil || limit == .max) {
      count = try view.count(in: keyspace)
      try pending?.forEachShadowedKey { count -= try view.contains($0, in: keyspace) ? 1 : 0 }
    } else if route.isCovering {
      try RouteReader(route, source: source).forEachEntry { _, idKey in
        if pending?.shadows(idKey) != true { count += 1 }
        return count < limit
      }
    } else if limit == .max, let routes = try splitRoutes() {
      count = try inParts(routes) { try $0.matchCount(upTo: limit) }.reduce(0, +)
    } else {
      count = try matchCount(upTo: limit)
    }
    return count
  }

  private func matchCount(upTo limit: Int) throws -> Int {
    var count = 0
    let hasPending = source.pending != nil
    try RouteReader(route, source: source).forEachRow(expectedCount: limit) { _, idKey, row in
      if try isMatch(idKey, row, hasPending: hasPending) { count &+= 1 }
      return count < limit
    }
    return count
  }

  private func forEachMatch(_ body: (_ idKey: Bytes) throws -> Void) throws {
    try forEachPendingMatch(body)
    let hasPending = source.pending != nil
    try RouteReader(route, source: source).forEachRow(expectedCount: .max) { _, idKey, row in
      if try isMatch(idKey, row, hasPending: hasPending) { try body(idKey) }
      return true
    }
  }

  /// Moves the cursor to a stored row, and says whether it is one of the query's.
  @inline(__always)
  private func isMatch(_ idKey: Bytes, _ row: Bytes, hasPending: Bool) throws -> Bool {
    if hasPending, source.pending?.shadows(idKey) == true { return false }
    cursor.move(to: row)
    return try storedMatcher?.matches(cursor) ?? true
  }

  /// Visits the context's own rows that pass the filter, in any order, with `cursor` on each.
  private func forEachPendingMatch(_ body: (_ idKey: Bytes) throws -> Void) throws {
    guard let pending = source.pending else { return }
    func visit(_ idKey: Bytes, _ row: Bytes) throws {
      cursor.move(to: row)
      if try matcher?.matches(cursor) ?? true { try body(idKey) }
    }
    if let index = route.index, route.isConstrained, request.mayUsePendingIndexes {
      for interval in route.intervals {
        try pending.forEachRow(in: index, lower: interval.lower, upper: interval.upper, visit)
      }
    } else if route.index == nil && route.isUnique {
      for interval in route.intervals {
        try interval.lower.withUnsafeBytes { idKey in
          if case .row(let row) = pending.lookup(idKey) { try visit(idKey, row) }
        }
      }
    } else {
      try pending.forEachRow(visit)
    }
  }

  /// Finds the first rows of each part of a scan, and leaves the first of those in `sorter`.
  private func sortInParts(_ routes: [Route], into sorter: Sorter) throws {
    let sorters = try inParts(routes) { run in
      let sorter = try Sorter(run.request, capacity: run.request.neededCount, source: run.source)
      try RouteReader(run.route, source: run.source).forEachRow(expectedCount: .max) { _, idKey, row in
        if try run.isMatch(idKey, row, hasPending: false) { try sorter.add(idKey, at: run.cursor) }
        return true
      }
      return sorter
    }
    for part in sorters {
      try part.forEachRow { idKey, row in
        cursor.move(to: row)
        try sorter.add(idKey, at: cursor)
        return true
      }
    }
  }
}
