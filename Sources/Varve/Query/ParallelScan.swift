/// Shares a scan of all of an entity's rows between the cores.
extension QueryRun {
  /// Starting a thread costs about as much as filtering a few thousand rows.
  private static var rowsPerPart: Int { 8192 }

  /// How many threads the route is worth.
  func threadCount() throws -> Int {
    // What a run learns of related entities and of searches belongs to one thread.
    guard route.isScan, route.intervals.first?.isAll == true, source.pending == nil, source.related.isEmpty,
      subqueries == nil,
      source.mayStartThreads
    else { return 1 }
    return max(1, min(Parallel.coreCount, try source.view.count(in: source.table.keyspace) / Self.rowsPerPart))
  }

  /// The parts of the route in its order, if it is worth splitting. With more parts than threads, all end at about the
  /// same time.
  func splitRoutes(partsPerThread: Int = 1) throws -> [Route]? {
    let threadCount = try threadCount()
    guard threadCount > 1 else { return nil }
    let routes = try routes(count: threadCount * partsPerThread)
    return routes.count < 2 ? nil : routes
  }

  /// Cuts a scan of all rows into at most `count` parts, in its order.
  func routes(count: Int) throws -> [Route] {
    guard count > 1 else { return [route] }
    let splits = try source.view.splitKeys(in: source.table.keyspace, parts: count)
    let routes = zip([KeyInterval.all.lower] + splits, splits + [KeyInterval.all.upper]).map { lower, upper in
      var part = route
      part.intervals = [KeyInterval(lower: lower, upper: upper)].normalized
      return part
    }
    return route.isReversed ? routes.reversed() : routes
  }

  /// Runs `body` for each route and its number, the first on this thread. The first error in route order is thrown.
  func inParts<Output>(_ routes: [Route], _ body: @escaping @Sendable (QueryRun, Int) throws -> Output) throws
    -> [Output]
  {
    // Each makes its own `QueryRun` on its own thread, so that what two threads write does not share cache lines.
    nonisolated(unsafe) let source = source
    return try Parallel.map(count: routes.count) { [request] number in
      try body(QueryRun(request, source: source, route: routes[number]), number)
    }
  }
}
