/// How a query would run now. ``ObjectContext/explain(_:)`` makes one.
public struct QueryPlan: Hashable, Sendable, CustomStringConvertible {
  /// The index that is read: its name, or its fields joined by ", ". It is "id" for a look-up by id, and nil when every
  /// row is scanned.
  public let index: String?
  /// Whether results must be sorted after they are read. If not, a limit stops the reading.
  public let sortsInMemory: Bool
  /// Whether rows are decoded to test the filter, as a closure or a computed property demands.
  public let decodesRowsToFilter: Bool
  /// The plan in words, such as "Book: index rating, range, in order". The wording may change.
  public let description: String

  init(_ run: QueryRun) {
    let route = run.route
    index = route.index?.definition.label ?? (route.isConstrained ? "id" : nil)
    sortsInMemory = route.ordering != .full
    decodesRowsToFilter = run.decodesRowsToFilter
    var steps = [index.map { "index \($0)" } ?? "scan"]
    if route.equalParts > 0 { steps.append(route.intervals.count == 1 ? "equality" : "\(route.intervals.count) keys") }
    if route.hasRange { steps.append("range") }
    if !route.isCovering { steps.append(decodesRowsToFilter ? "filter decoded rows" : "filter stored bytes") }
    switch route.ordering {
    case .full: steps.append("in order")
    case .byGroup: steps.append("sort ties")
    case .none: steps.append(run.request.limit == nil ? "sort" : "keep the first \(run.request.neededCount)")
    }
    description = "\(run.source.table.name): \(steps.joined(separator: ", "))"
  }
}
