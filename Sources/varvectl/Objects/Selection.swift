import Varve
import VarveEngine

/// Finds the rows that `export` prints. It holds one row at a time, and sorts only keys.
struct Selection {
  /// Where the candidates come from, and the keys between which they lie.
  private struct Route {
    /// Nil for the rows themselves, in id order.
    var index: UntypedIndex?
    var lower: [UInt8]?
    var upper: [UInt8]?
  }

  let entity: UntypedEntity
  var id: [UInt8]?
  var filters: [RowFilter] = []
  /// Nil for the id.
  var sortPath: [String]?
  var isDescending: Bool = false
  var limit: Int = .max
  /// The keys of an encrypted store must not reach a temporary file.
  var sortsInFiles: Bool = true

  var plan: String {
    let route = route
    let source = route.index.map { "the index \($0.stored.name)" } ?? "every \(entity.name)"
    let isNarrowed = route.lower != nil || route.upper != nil
    let reading =
      route.index == nil && isNarrowed ? "Looks up by id" : isNarrowed ? "Searches \(source)" : "Reads \(source)"
    return reading + (isInOrder(route) ? "." : ", and then sorts.")
  }

  func count(in view: StoreView, progress: (Double) -> Void) throws -> Int {
    guard id != nil || !filters.isEmpty else { return min(limit, try view.count(in: entity.keyspace)) }
    var count = 0
    try forEachMatch(on: route, reversed: false, in: view, progress: progress) { _, _ in
      count += 1
      return count < limit
    }
    return min(count, limit)
  }

  /// Visits the rows in order, with ties in the order of their ids, until `body` returns false.
  func forEachRow(in view: StoreView, progress: (Double) -> Void, _ body: (StoredRow) throws -> Bool) throws {
    var remaining = limit
    func emit(_ row: StoredRow) throws -> Bool {
      remaining -= 1
      return try body(row) && remaining > 0
    }
    let route = route
    guard limit > 0 else { return }
    if isInOrder(route) {
      return try forEachMatch(on: route, reversed: isDescending, in: view, progress: progress) { try emit($1) }
    }
    let sorter = IDSorter(isDescending: isDescending, limit: limit, usesFiles: sortsInFiles)
    try forEachMatch(on: route, reversed: false, in: view, progress: progress) { id, row in
      // Cut as an index cuts it, so that having one changes no order.
      try sorter.add(id, by: sortPath.map { try (row[path: $0] ?? .null).key.prefix(UntypedIndex.keyLimit) } ?? [])
      return true
    }
    try sorter.forEachID { try entity.row(withID: $0, in: view).map(emit) ?? true }
  }

  /// An equality is preferred to a range, a range to the order, and the id to an index.
  private var route: Route {
    if let id { return Route(lower: id, upper: id) }
    var best: (route: Route, rank: Int) = (Route(), 0)
    for index in [nil] + entity.indexes.map(Optional.some) {
      guard let path = index == nil ? entity.idField.map({ [$0] }) : index?.leadingPath else { continue }
      let isOfElements = index?.isOfElements == true
      // A range of elements would name a row once for each of them.
      let usable = filters.filter {
        $0.path == path && $0.isOnElements == isOfElements && (!isOfElements || $0.isEquality)
      }
      let bounding = usable.first(where: \.isEquality).map { [$0] } ?? usable
      let route = Route(
        index: index, lower: bounding.compactMap(\.lower).max { $0.lexicographicallyPrecedes($1) },
        upper: bounding.compactMap(\.upper).min { $0.lexicographicallyPrecedes($1) })
      let rank =
        usable.contains(where: \.isEquality)
        ? 3 : route.lower != nil || route.upper != nil ? 2 : isInOrder(route) ? 1 : 0
      if rank > best.rank { best = (route, rank) }
    }
    return best.route
  }

  private func isInOrder(_ route: Route) -> Bool {
    guard let index = route.index else {
      return id != nil || sortPath == nil || sortPath == entity.idField.map { [$0] }
    }
    guard index.paths?.count == 1 else { return false }
    return sortPath == nil
      ? route.lower != nil && route.lower == route.upper : sortPath == index.leadingPath && !index.isOfElements
  }

  private func forEachMatch(
    on route: Route, reversed: Bool, in view: StoreView, progress: (Double) -> Void,
    _ body: ([UInt8], StoredRow) throws -> Bool
  ) throws {
    let total = Double(try view.count(in: entity.keyspace))
    var seen = 0.0
    func consider(_ id: [UInt8], _ row: StoredRow) throws -> Bool {
      seen += 1
      progress(seen / total)
      return try !filters.allSatisfy { try $0.passes(row) } || body(id, row)
    }
    guard let index = route.index else {
      return try entity.forEachRow(from: route.lower, through: route.upper, reversed: reversed, in: view, consider)
    }
    try index.forEachID(from: route.lower, through: route.upper, reversed: reversed, in: view) { id in
      try entity.row(withID: id, in: view).map { try consider(id, $0) } ?? true
    }
  }
}
