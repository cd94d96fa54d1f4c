extension QueryRun {
  /// The results, decoded. A large scan is shared between the cores.
  func objects<E: Entity>(as type: E.Type) throws -> [E] {
    guard route.ordering == .full, !request.isSliced else { return try collectObjects(as: type) }
    if request.filter == nil && route.index == nil && source.pending == nil { return try allObjects(as: type) }
    guard let routes = try splitRoutes(partsPerThread: 4) else { return try collectObjects(as: type) }
    var parts = try inParts(routes) { run, _ in try run.collectObjects(as: type) }
    var objects = parts.removeFirst()
    objects.reserveCapacity(parts.reduce(objects.count) { $0 + $1.count })
    while !parts.isEmpty { objects += parts.removeFirst() }
    return objects
  }

  private func collectObjects<E: Entity>(as type: E.Type) throws -> [E] {
    var objects = ObjectBuffer<E>(expecting: request.limit)
    let cursor = cursor
    if isRouteTheAnswer {
      let (decoder, offset, needed) = (cursor.decoder, request.offset, request.neededCount)
      guard needed > offset else { return [] }
      var seen = 0
      try RouteReader(route, source: source).forEachRow(expectedCount: needed) { _, _, row in
        seen &+= 1
        if seen > offset { try objects.append { try decoder.decodeRow(type, from: row) } }
        return seen < needed
      }
    } else {
      try forEachResult { _ in try objects.append { try cursor.object(as: type) } }
    }
    return objects.takeArray()
  }

  /// Whether the rows along the route are the results, in their order, with nothing to test or merge.
  private var isRouteTheAnswer: Bool {
    route.isCovering && route.ordering == .full && source.pending == nil && request.start == nil
      && route.fixedParts == route.partCount
  }
}
