/// Chooses the route for a request.
final class Planner {
  private struct Constraint {
    let column: Column
    var keys: KeyCondition
  }

  /// For fewer results than this, reading in order and stopping early is worth a look-up of each row.
  static var smallLimit: Int { 1000 }
  /// Combining lists of values on several parts stops before it makes more intervals than this.
  private static var intervalLimit: Int { 4096 }
  /// Counting this many index entries costs about as much as reading a few dozen rows.
  private static var countLimit: Int { 1000 }
  /// Testing a relation on fewer rows than this costs less than running its query.
  private static var probeLimit: Int { 64 }
  /// An `||` of more alternatives than this, on different properties, scans.
  private static var alternativeLimit: Int { 64 }

  private let source: RowSource
  private let request: Request
  /// Nil if relations and searches are not to constrain the route.
  private let subqueries: Subqueries?
  /// The conjuncts that are an `||` and make no single constraint.
  @exclusivity(unchecked) private var choices: [[FilterNode]] = []
  @exclusivity(unchecked) private var constraints: [Constraint] = []
  private let conjunctCount: Int
  /// The sort keys up to the id, which ends the list. The column is nil where keys cannot give the order.
  @exclusivity(unchecked) private var order: [(column: Column?, isDescending: Bool)] = []

  static func route(for request: Request, source: RowSource, subqueries: Subqueries?) throws -> Route {
    if request.filter == nil && request.sortKeys.isEmpty { return .everyRow }
    let planner = try Planner(request, source: source, subqueries: nil)
    let route = try planner.bestRoute()
    guard let subqueries, try !route.isConstrained || planner.entryCount(of: route, upTo: probeLimit) >= probeLimit
    else {
      return route
    }
    if let search = request.leadingSearch, source.table.wordIndex != nil { return Route(rankedSearch: search) }
    return try Planner(request, source: source, subqueries: subqueries).bestRoute()
  }

  private init(_ request: Request, source: RowSource, subqueries: Subqueries?) throws {
    self.source = source
    self.request = request
    self.subqueries = subqueries
    let conjuncts = request.filter?.conjuncts ?? []
    conjunctCount = conjuncts.count
    for conjunct in conjuncts {
      guard case .or = conjunct.kind else {
        if let constraint = try constraint(conjunct) { constraints.append(constraint) }
        continue
      }
      let alternatives = conjunct.alternatives
      if let union = try constraint(anyOf: alternatives) {
        constraints.append(union)
      } else {
        choices.append(alternatives)
      }
    }
    for key in request.sortKeys {
      let hasColumn = key.ownOrder == nil && key.reference == nil && !key.isRelevance
      order.append(
        (hasColumn ? key.property.map { Column($0, form: key.form, in: source) } ?? .id : nil, key.isDescending))
      if order.last?.column?.isID == true { return }
    }
    order.append((.id, false))
  }

  private func bestRoute() throws -> Route {
    // Unless the request names the id, all that the rows themselves offer is a scan.
    var best = Route(isCovering: conjunctCount == 0, ordering: request.sortKeys.isEmpty ? .full : .none, groupParts: 1)
    if constraints.contains(where: { $0.column.isID && $0.keys.form == nil })
      || (!request.sortKeys.isEmpty && order[0].column?.isID == true)
    {
      best = try route(through: nil)
    }
    var bestOrdered: Route?
    var constrained = best.isConstrained ? [best] : []
    for index in source.table.indexes where mayServe(index) {
      let route = try route(through: index)
      guard route.isConstrained || (route.ordering != .none && !index.definition.eachElement) else { continue }
      if route.ordering > bestOrdered?.ordering ?? .none && !request.sortKeys.isEmpty { bestOrdered = route }
      if route.isConstrained && conjunctCount > 1 { constrained.append(route) }
      if route.merit > best.merit { best = route }
    }
    if constrained.count > 1, !best.isUnique, !best.isCovering { best = try narrowest(constrained, favoring: best) }
    for alternatives in choices where !best.isConstrained {
      if let union = try route(toAnyOf: alternatives) { best = union }
    }
    // With a limit, reading in order can stop early. That wins unless the filter leaves few entries to sort.
    guard best.ordering == .none, !best.isUnique, request.neededCount < Self.smallLimit,
      let bestOrdered = try bestOrdered ?? routeWalkingTargets()
    else { return best }
    guard best.isConstrained else { return bestOrdered }
    let limit = max(Self.countLimit, 50 * request.neededCount)
    return try entryCount(of: best, upTo: limit) < limit ? best : bestOrdered
  }

  /// Whether the request filters or first sorts by the index's first part.
  private func mayServe(_ index: TableIndex) -> Bool {
    let first = Column(part: 0, of: index)
    return order[0].column?.isSame(as: first, in: source) == true
      || constraints.contains { $0.column.hasSameProperty(as: first, in: source) }
  }

  /// The favorite, unless another route is short and has less than half its entries. It counts a little way first, so
  /// that a long route costs little beside a very short one.
  private func narrowest(_ routes: [Route], favoring favorite: Route) throws -> Route {
    for limit in [16, Self.countLimit] {
      let count = try entryCount(of: favorite, upTo: limit)
      var best = (route: favorite, count: count / 2)
      for route in routes where route.index?.position != favorite.index?.position || !route.lists.isEmpty {
        let count = try entryCount(of: route, upTo: best.count)
        if count < best.count { best = (route, count) }
      }
      if count < limit || best.count < count / 2 { return best.route }
    }
    return favorite
  }

  /// About how many entries the route reads, the context's own included. Counting may stop at `limit`.
  private func entryCount(of route: Route, upTo limit: Int) throws -> Int {
    var count = 0
    func countEntries(in interval: KeyInterval, of index: TableIndex?) throws {
      if let pending = source.pending {
        // Putting unsaved rows in id order only to count them would cost more than it could save.
        count +=
          try index.map { try pending.entryCount(in: $0, interval) } ?? (interval.isPoint ? 1 : pending.editCount)
      }
      try source.view.scanKeys(interval.keyRange, in: index?.keyspace ?? source.table.keyspace, reversed: false) { _ in
        count += 1
        return count < limit
      }
    }
    for list in route.lists where count < limit {
      try countEntries(in: list.ids.prefixed(by: list.prefix), of: list.index)
    }
    for interval in route.intervals where count < limit && route.lists.isEmpty {
      try countEntries(in: interval, of: route.index)
    }
    return count
  }

  /// What a condition demands of one property's key, if it can be said that way.
  private func constraint(_ node: FilterNode) throws -> Constraint? {
    switch node.kind {
    case .term(let term):
      return term.keys(in: source).map { Constraint(column: Column(term.property, in: source), keys: $0) }
    case .relation(let relation):
      guard let subqueries else { return nil }
      let matcher = try subqueries.matcher(for: relation, in: source)
      let column = relation.direction == .outgoing ? Column(relation.reference.property, in: source) : .id
      guard column.isID || matcher.references.index != nil else { return nil }
      return try matcher.keys(others: subqueries).map { Constraint(column: column, keys: $0) }
    case .search(let search):
      return try subqueries?.matcher(for: search, in: source).keys().map { Constraint(column: .id, keys: $0) }
    case .and, .or, .not, .closure, .refused:
      return nil
    }
  }

  /// The same for alternatives, if all of them are about the same keys.
  private func constraint(anyOf alternatives: [FilterNode]) throws -> Constraint? {
    guard var union = try constraint(alternatives[0]) else { return nil }
    for alternative in alternatives.dropFirst() {
      guard let other = try constraint(alternative), other.column.isSame(as: union.column, in: source),
        other.keys.isOnElement == union.keys.isOnElement, other.keys.form == union.keys.form
      else { return nil }
      union.keys.intervals += other.keys.intervals
      union.keys.strength = min(union.keys.strength, other.keys.strength)
    }
    union.keys.intervals = union.keys.intervals.normalized
    return union
  }

  /// Merges the routes of the alternatives, if each has one that is in id order.
  private func route(toAnyOf alternatives: [FilterNode]) throws -> Route? {
    guard alternatives.count <= Self.alternativeLimit, !source.table.indexes.isEmpty else { return nil }
    var (lists, isCovering): ([IDList], Bool) = ([], conjunctCount == 1)
    for alternative in alternatives {
      let planner = try Planner(Request(filter: alternative), source: source, subqueries: subqueries)
      // This keeps the planning of a deep filter from recursing.
      planner.choices = []
      let route = try planner.bestRoute()
      guard let more = route.asLists else { return nil }
      lists += more
      isCovering = isCovering && route.isCovering
    }
    return route(merging: lists, isCovering: isCovering)
  }

  private func route(merging lists: [IDList], isCovering: Bool) -> Route {
    var route = Route(lists: lists, intervals: lists.isEmpty ? [] : [.all], equalParts: 1, isCovering: isCovering)
    findOrder(of: &route, columns: [.id])
    return route
  }

  /// A route for a request that first sorts through a reference, if that has a rule and its target an index.
  private func routeWalkingTargets() throws -> Route? {
    guard let key = request.sortKeys.first, let reference = key.reference, let property = key.property,
      key.ownOrder == nil, let index = reference.index(in: source), index.definition.rule.stored.reference != nil
    else { return nil }
    let targets = try source.source(of: reference.target)
    let column = Column(property, form: key.form, in: targets)
    let targetIndex = targets.table.indexes.first {
      !$0.definition.eachElement && Column(part: 0, of: $0).isSame(as: column, in: targets)
    }
    guard let targetIndex else { return nil }
    let walk = TargetWalk(
      targetIndex: targetIndex, idsDescend: order[1].column?.isID == true ? order[1].isDescending : nil)
    return Route(index: index, walk: walk, isCovering: conjunctCount == 0)
  }

  private func route(through index: TableIndex?) throws -> Route {
    var route = Route(index: index)
    let partCount = route.partCount
    let columns = (0...partCount).map { position in
      index.flatMap { position < partCount ? Column(part: position, of: $0) : nil } ?? .id
    }
    var prefixes: [[UInt8]] = [[]]
    var exactCount = 0
    for (position, column) in columns.enumerated() where position < max(1, partCount) {
      guard let (intervals, exact) = try intervals(for: column, in: index),
        prefixes.count == 1 || prefixes.count * intervals.count <= Self.intervalLimit
      else { break }
      exactCount += exact
      route.intervals =
        position == 0 ? intervals : prefixes.flatMap { prefix in intervals.map { $0.prefixed(by: prefix) } }
      guard intervals.allSatisfy(\.isPoint) else {
        route.hasRange = true
        break
      }
      prefixes = route.intervals.map(\.lower)
      route.equalParts += 1
      if prefixes.count == 1 && index != nil { (route.fixedParts, route.fixedKey) = (position + 1, prefixes[0]) }
    }
    route.isCovering = exactCount == conjunctCount
    if index != nil, route.intervals.contains(where: \.needsCut) {
      route.intervals = route.intervals.map(\.cut).normalized
      route.isCovering = false
    }
    if index?.definition.eachElement == true, route.intervals.count > 1, let lists = route.asLists {
      // An object has an entry for each of its elements, and must still be found only once.
      return self.route(merging: lists, isCovering: route.isCovering)
    }
    if index?.definition.eachElement != true || route.fixedParts == 1 { findOrder(of: &route, columns: columns) }
    return route
  }

  /// The keys that the filter allows for a column, and how many of its conditions those settle.
  private func intervals(for column: Column, in index: TableIndex?) throws -> ([KeyInterval], exactCount: Int)? {
    let isOnElement = index?.definition.eachElement ?? false
    var result: ([KeyInterval], exactCount: Int)?
    for constraint in constraints where constraint.keys.isOnElement == isOnElement {
      guard constraint.column.hasSameProperty(as: column, in: source),
        let keys = try constraint.keys.translated(to: column.form)
      else {
        continue
      }
      let intervals = result?.0.intersection(keys.intervals) ?? keys.intervals
      result = (intervals, (result?.exactCount ?? 0) + (keys.strength == .exact ? 1 : 0))
      // Two conditions on elements may be met by different elements.
      if isOnElement { break }
    }
    return result
  }

  private func findOrder(of route: inout Route, columns: [Column]) {
    if request.sortKeys.isEmpty {
      if route.fixedParts == columns.count - 1 { (route.ordering, route.groupParts) = (.full, columns.count) }
      return
    }
    let fixed = columns[..<route.fixedParts]
    let wanted = order.filter { key in
      guard let column = key.column, !column.isID else { return true }
      return !fixed.contains { column.isSame(as: $0, in: source) }
    }
    let agreeing = zip(wanted, columns[route.fixedParts...]).prefix { $0.column?.isSame(as: $1, in: source) ?? false }
      .map(\.0)
    guard let isReversed = agreeing.first?.isDescending else { return }
    let leading = agreeing.prefix { $0.isDescending == isReversed }.count
    route.isReversed = isReversed
    route.groupParts = route.fixedParts + leading
    // Groups are turned within one interval, so none may span several.
    let canTurn = route.intervals.count < 2 || route.equalParts + (route.hasRange ? 1 : 0) <= route.groupParts
    let isFull =
      agreeing.count == wanted.count && agreeing[leading...].allSatisfy { canTurn && $0.isDescending != isReversed }
    route.ordering = isFull ? .full : .byGroup
    route.turnsGroups = isFull && leading < agreeing.count
  }
}
