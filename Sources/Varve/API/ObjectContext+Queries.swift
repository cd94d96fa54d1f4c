extension ObjectContext {
  /// The object with this id, or nil.
  public func fetch<E: Entity>(_ type: E.Type, id: E.ID) throws -> E? {
    let table = try database.table(for: type)
    let decoder = RowDecoder(borrowedFor: table.codec)
    defer {
      decoder.giveBack()
      extendLifetime(table)
    }
    // Copying the row out of the view costs less than passing an object of unknown type out through closures.
    guard try copyRow(for: makeKey(id), in: table, to: decoder.rowCopy) else { return nil }
    return try decoder.decodeRow(type, from: decoder.rowCopy.pointee.bytes)
  }

  /// The objects that the query selects, from the latest saved state and this context's edits.
  public func fetch<E: Entity>(_ query: ObjectQuery<E>) throws -> [E] {
    try run(query) { try $0.objects(as: E.self) }
  }

  /// The objects with these ids, in the same order. An id that no object has is skipped.
  public func fetch<E: Entity>(_ type: E.Type, ids: some Sequence<E.ID>) throws -> [E] {
    try withRows(of: type) { source in
      try ids.compactMap { try object(type, id: $0, in: source.table, view: source.view) }
    }
  }

  /// The query's first result, or nil.
  public func first<E: Entity>(_ query: ObjectQuery<E>) throws -> E? {
    var query = query
    query.request.limit(toAtMost: 1)
    return try fetch(query).first
  }

  /// How many objects `fetch` would return. It decodes none, unless the filter demands that.
  public func count<E: Entity>(_ query: ObjectQuery<E>) throws -> Int {
    try withRows(for: query) { source in
      var request = try query.request(for: source)
      if request.start == nil { request.sortKeys = [] }
      return try QueryRun(request, source: source).count()
    }
  }

  /// Whether the query has any result.
  public func exists<E: Entity>(_ query: ObjectQuery<E>) throws -> Bool {
    var query = query
    query.request.limit(toAtMost: 1)
    return try count(query) > 0
  }

  /// One property of each result, without decoding the rest.
  public func values<E: Entity, Value>(of keyPath: KeyPath<E, Value>, in query: ObjectQuery<E>) throws -> [Value] {
    try run(query) { run in
      let (reader, cursor) = (run.source.reader(for: keyPath), run.cursor)
      return try run.results { try reader.value(keyPath, at: cursor) }
    }
  }

  /// Several properties of each result, without decoding the rest.
  ///
  ///     for (name, size) in try context.select(\.id, \.size, from: Package.all) { … }
  public func select<E: Entity, each Value>(_ keyPaths: repeat KeyPath<E, each Value>, from query: ObjectQuery<E>)
    throws -> [(repeat each Value)]
  {
    var properties: [any ProjectedProperty] = []
    for keyPath in repeat each keyPaths { properties.append(TypedProperty(keyPath)) }
    return try run(query) { run in
      let fields = Projection(properties, of: run)
      if let tuples = try fields.results(as: (repeat each Value).self) { return tuples }
      return try run.results { (repeat try fields.next((each Value).self)) }
    }
  }

  /// One property of each result, as ``values(of:in:)`` gives it. The compiler mishandles a tuple of one.
  public func select<E: Entity, Value>(_ keyPath: KeyPath<E, Value>, from query: ObjectQuery<E>) throws -> [Value] {
    try values(of: keyPath, in: query)
  }

  /// The results, grouped by a property. Sections come in the order of their first objects, so sort by the property
  /// first to order the sections by it.
  public func sections<E: Entity, Key: Hashable>(_ query: ObjectQuery<E>, by keyPath: KeyPath<E, Key>) throws
    -> [(key: Key, objects: [E])]
  {
    var sections: [(key: Key, objects: [E])] = []
    var positions: [Key: Int] = [:]
    for object in try fetch(query) {
      let key = object[keyPath: keyPath]
      if let position = positions[key] {
        sections[position].objects.append(object)
      } else {
        positions[key] = sections.count
        sections.append((key, [object]))
      }
    }
    return sections
  }

  /// Calls `body` with each result in order, holding a bounded number of rows in memory.
  ///
  /// All results come from one moment: edits and saves that `body` makes do not change what it is given.
  public func forEach<E: Entity>(_ query: ObjectQuery<E>, _ body: (E) throws -> Void) throws {
    try withRows(for: query) { source in
      try source.stream(query.request(for: source)) { try body($0.object(as: E.self)) }
    }
  }

  /// How the query would run, for a test to assert or a person to read.
  public func explain<E: Entity>(_ query: ObjectQuery<E>) throws -> QueryPlan {
    try run(query) { try QueryPlan($0) }
  }

  /// The results as stored bytes, which show whether they changed.
  func fetchRows<E: Entity>(_ query: ObjectQuery<E>) throws -> [[UInt8]] {
    try run(query) { run in
      var rows: [[UInt8]] = []
      try run.forEachResult { _ in rows.append(Array(run.cursor.row)) }
      return rows
    }
  }

  private func copyRow(for key: Bytes, in table: Table, to copy: UnsafeMutablePointer<ByteBuffer>) throws -> Bool {
    try withView { view in
      var buffer = ValueBuffer()
      defer { extendLifetime(buffer) }
      guard let row = try visibleRow(for: key, in: table, view: view, buffer: &buffer) else { return false }
      try copy.pointee.append(row)
      return true
    }
  }

  /// Without `inOrder`, the results may come in any order.
  func run<E: Entity, R>(_ query: ObjectQuery<E>, inOrder: Bool = true, _ body: (QueryRun) throws -> R) throws -> R {
    try withRows(for: query) { source in
      var request = try query.request(for: source)
      if !inOrder { request.ignoreOrder() }
      return try body(QueryRun(request, source: source))
    }
  }

  func forEachValue<E: Entity, Value>(
    of keyPath: KeyPath<E, Value>, in query: ObjectQuery<E>, inOrder: Bool = true, _ body: (Value) throws -> Void
  ) throws {
    try run(query, inOrder: inOrder) { try $0.forEachValue(of: keyPath, body) }
  }
}
