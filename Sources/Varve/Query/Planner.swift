/// One way to reach a query's rows: through an index, or through the rows themselves, which are an index on the id.
struct Route {
  enum Ordering: Comparable {
    case none
    /// Groups of entries come in the query's order, but the entries within a group do not.
    case byGroup
    case full
  }

  /// nil for the rows themselves.
  var index: TableIndex?
  /// The keys to read, in order.
  var intervals: [KeyInterval] = [.all]
  /// How many leading parts the filter pins to single values, and the key that those make.
  var fixedParts: Int = 0
  var fixedKey: [UInt8] = []
  /// How many leading parts the filter limits to a list of values.
  var equalParts: Int = 0
  var hasRange: Bool = false
  /// Whether every entry read passes the whole filter.
  var isCovering: Bool = false
  var ordering: Ordering = .none
  var isReversed: Bool = false
  /// A group is the entries that agree in this many leading parts. It counts the id as the last part.
  var groupParts: Int = 0
  /// Whether the entries of each group are read against the direction of the groups.
  var turnsGroups: Bool = false

  static let everyRow: Route = Route(isCovering: true, ordering: .full, groupParts: 1)

  var partCount: Int { index?.definition.parts.count ?? 0 }
  var isConstrained: Bool { equalParts > 0 || hasRange }
  var isScan: Bool { index == nil && !isConstrained }

  /// Whether each interval holds at most one object, nil aside.
  var isUnique: Bool { index.map { $0.stored.isUnique && equalParts == partCount } ?? (equalParts == 1) }

  /// How promising the route is, before anything is counted.
  var merit: (Int, Int, Int, Ordering) {
    (isUnique || intervals.isEmpty ? 1 : 0, equalParts, hasRange ? 1 : 0, ordering)
  }
}

/// Chooses the route for a request.
final class Planner {
  /// A property, with what is known of where it is stored.
  private final class Column: Sendable {
    let property: (any AnyProperty)?
    let field: StoredField?
    let isID: Bool

    static let id: Column = Column(property: nil, field: nil, isID: true)

    init(property: (any AnyProperty)?, field: StoredField?, isID: Bool) {
      self.property = property
      self.field = field
      self.isID = isID
    }

    convenience init(_ part: IndexDefinition.Part) {
      self.init(property: part.property, field: part.field, isID: false)
    }

    func isSame(as other: Column) -> Bool {
      if isID && other.isID { return true }
      if let field, let otherField = other.field { return field.path == otherField.path }
      guard let property, let otherProperty = other.property else { return false }
      return property.isSame(as: otherProperty)
    }
  }

  private struct Constraint {
    let column: Column
    var keys: KeyCondition
  }

  /// Combining lists of values on several parts stops before it makes more intervals than this.
  private static var intervalLimit: Int { 4096 }
  /// Counting this many index entries costs about as much as reading a few dozen rows.
  private static var countLimit: Int { 1000 }

  private let source: RowSource
  private let request: Request
  @exclusivity(unchecked) private var constraints: [Constraint] = []
  private let conjunctCount: Int
  /// The sort keys up to the id, which ends the list. The column is nil where keys cannot give the order.
  @exclusivity(unchecked) private var order: [(column: Column?, isDescending: Bool)] = []

  static func route(for request: Request, source: RowSource) throws -> Route {
    if request.filter == nil && request.sortKeys.isEmpty { return .everyRow }
    return try Planner(request, source: source).bestRoute()
  }

  private init(_ request: Request, source: RowSource) {
    self.source = source
    self.request = request
    let conjuncts = request.filter?.conjuncts ?? []
    conjunctCount = conjuncts.count
    constraints = conjuncts.compactMap(constraint)
    for key in request.sortKeys {
      order.append((key.custom == nil ? column(key.property) : nil, key.isDescending))
      if order.last?.column?.isID == true { return }
    }
    order.append((.id, false))
  }

  private func bestRoute() throws -> Route {
    // Unless the request names the id, all that the rows themselves offer is a scan.
    var best = Route(isCovering: conjunctCount == 0, ordering: request.sortKeys.isEmpty ? .full : .none, groupParts: 1)
    if constraints.contains(where: \.column.isID) || (!request.sortKeys.isEmpty && order[0].column?.isID == true) {
      best = route(through: nil)
    }
    var bestOrdered: Route?
    var constrained = best.isConstrained ? [best] : []
    for index in source.table.indexes where mayServe(index.definition) {
      let route = route(through: index)
      guard route.isConstrained || (route.ordering != .none && !index.definition.eachElement) else { continue }
      if route.ordering > bestOrdered?.ordering ?? .none && !request.sortKeys.isEmpty { bestOrdered = route }
      if route.isConstrained && conjunctCount > 1 { constrained.append(route) }
      if route.merit > best.merit { best = route }
    }
    if constrained.count > 1, !best.isUnique, !best.isCovering { best = try narrowest(constrained, favoring: best) }
    // With a limit, reading in order can stop early. That wins unless the filter leaves few entries to sort.
    guard let bestOrdered, best.ordering == .none, !best.isUnique, request.neededCount < Self.countLimit else {
      return best
    }
    let limit = max(Self.countLimit, 50 * request.neededCount)
    return try entryCount(of: best, upTo: limit) < limit ? best : bestOrdered
  }

  /// Whether the request filters or first sorts by the index's first part.
  private func mayServe(_ index: IndexDefinition) -> Bool {
    let first = Column(index.parts[0])
    return order[0].column?.isSame(as: first) == true || constraints.contains { $0.column.isSame(as: first) }
  }

  /// The favorite, unless another route is short and has less than half its entries. It counts a little way first, so
  /// that a long route costs little beside a very short one.
  private func narrowest(_ routes: [Route], favoring favorite: Route) throws -> Route {
    for limit in [16, Self.countLimit] {
      let count = try entryCount(of: favorite, upTo: limit)
      var best = (route: favorite, count: count / 2)
      for route in routes where route.index?.position != favorite.index?.position {
        let count = try entryCount(of: route, upTo: best.count)
        if count < best.count { best = (route, count) }
      }
      if count < limit || best.count < count / 2 { return best.route }
    }
    return favorite
  }

  /// About how many entries the route reads, the context's own included. Counting may stop at `limit`.
  private func entryCount(of route: Route, upTo limit: Int) throws -> Int {
    let keyspace = route.index?.keyspace ?? source.table.keyspace
    var count = 0
    for interval in route.intervals where count < limit {
      if let pending = source.pending {
        // Unsaved rows are not kept in id order, so a range of ids looks at all of them.
        guard let index = route.index else { return limit }
        count += try pending.entryCount(in: index, lower: interval.lower, upper: interval.upper)
      }
      try source.view.scanKeys(interval.keyRange, in: keyspace, reversed: false) { _ in
        count += 1
        return count < limit
      }
    }
    return count
  }

  private func column(_ property: any AnyProperty) -> Column {
    let field = source.storedField(of: property)
    return Column(property: property, field: field, isID: field?.isID ?? property.isGenericID)
  }

  /// What a condition demands of one property's key, if it can be said that way.
  private func constraint(_ node: FilterNode) -> Constraint? {
    switch node {
    case .term(let term):
      return term.keys.map { Constraint(column: column(term.property), keys: $0) }
    case .any(let nodes):
      let options = nodes.compactMap(constraint)
      guard options.count == nodes.count, var union = options.first,
        options.allSatisfy({ !$0.keys.isOnElement && $0.column.isSame(as: union.column) })
      else { return nil }
      union.keys.intervals = options.flatMap(\.keys.intervals).normalized
      union.keys.strength = options.map(\.keys.strength).min() ?? .exact
      return union
    case .all, .not, .closure:
      return nil
    }
  }

  private func route(through index: TableIndex?) -> Route {
    let parts = index?.definition.parts ?? []
    let columns = parts.map(Column.init) + [.id]
    var route = Route(index: index)
    var prefixes: [[UInt8]] = [[]]
    var exactCount = 0
    for (position, column) in columns.enumerated() where position < max(1, parts.count) {
      guard let (intervals, exact) = intervals(for: column, in: index),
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
    if index?.definition.eachElement != true || route.fixedParts == 1 { findOrder(of: &route, columns: columns) }
    return route
  }

  /// The keys that the filter allows for a column, and how many of its conditions those settle.
  private func intervals(for column: Column, in index: TableIndex?) -> ([KeyInterval], exactCount: Int)? {
    let isOnElement = index?.definition.eachElement ?? false
    var result: ([KeyInterval], exactCount: Int)?
    for constraint in constraints where constraint.keys.isOnElement == isOnElement {
      guard constraint.column.isSame(as: column) else { continue }
      let intervals = result?.0.intersection(constraint.keys.intervals) ?? constraint.keys.intervals
      result = (intervals, (result?.exactCount ?? 0) + (constraint.keys.strength == .exact ? 1 : 0))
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
      return !fixed.contains(where: column.isSame)
    }
    let agreeing = zip(wanted, columns[route.fixedParts...]).prefix { $0.column?.isSame(as: $1) ?? false }.map(\.0)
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
