extension QueryRun {
  /// What `make` gives for each result, with `cursor` on it.
  func results<Result>(_ make: () throws -> Result) throws -> [Result] {
    var results = ObjectBuffer<Result>(expecting: request.limit)
    try forEachResult { _ in try results.append(make) }
    return results.takeArray()
  }

  /// Visits one property of each result.
  func forEachValue<E: Entity, Value>(of keyPath: KeyPath<E, Value>, _ body: (Value) throws -> Void) throws {
    let reader = source.reader(for: keyPath)
    try forEachResult { _ in try body(reader.value(keyPath, at: cursor)) }
  }
}

extension RowSource {
  func reader<E: Entity, Value>(for keyPath: KeyPath<E, Value>) -> FieldReader { reader(for: TypedProperty(keyPath)) }

  /// Visits the results a pass at a time, so that sorting holds a bounded number of rows. Unless the route gives the
  /// order, each pass reads all of it.
  func stream(_ request: Request, resultsPerPass: Int = 32_768, _ body: (RowCursor) throws -> Void) throws {
    let subqueries = request.filter?.hasSubqueries == true ? Subqueries() : nil
    let route = try Planner.route(for: request, source: self, subqueries: subqueries)
    var pass = request
    var position = 0
    pass.offset = 0
    repeat {
      let size = min(resultsPerPass, request.neededCount - position)
      let end = position + size
      pass.limit = size
      let run = try QueryRun(pass, source: self, route: route, subqueries: subqueries)
      try run.forEachResult { idKey in
        position += 1
        if position == end { pass.start = EncodedBookmark(idKey: Array(idKey), row: Array(run.cursor.row)) }
        if position > request.offset { try body(run.cursor) }
      }
      if position < end { return }
    } while position < request.neededCount
  }
}
