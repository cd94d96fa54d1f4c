/// Which objects of type `E` to fetch, and in what order. Start from ``Entity/all`` or `where(_:)`.
///
/// Whatever order its methods are called in, a query filters, then sorts, then applies `after`, `offset` and `limit`.
/// Queries are equal if all of those are.
public struct ObjectQuery<E: Entity>: Equatable, Sendable {
  var request: Request = Request()
  /// Where in the order the results start, if not at the top.
  var start: Bookmark?

  /// Adds a condition to those that the query has.
  public func `where`(_ filter: ObjectFilter<E>) -> Self {
    changing { $0.filter = $0.filter.map { FilterNode(.and($0, filter.node)) } ?? filter.node }
  }

  /// Adds the condition that a property is true.
  public func `where`(_ keyPath: KeyPath<E, Bool>) -> Self { self.where(.isTrue(keyPath)) }

  /// Keeps at most `count` results.
  public func limit(_ count: Int) -> Self { changing { $0.limit = count } }

  /// Skips the first `count` results.
  public func offset(_ count: Int) -> Self { changing { $0.offset = count } }

  /// Keeps the results that sort after `object`, which need not be stored any longer. nil keeps them all.
  ///
  /// To read a list a page at a time, use ``ObjectContext/firstPage(_:size:)``, which also knows where the list ends.
  public func after(_ object: E?) -> Self {
    var copy = self
    copy.start = object.map { Bookmark(.object($0)) }
    return copy
  }

  /// Whether the query picks results by their place in the order.
  var isSliced: Bool { request.isSliced || start != nil }

  /// The request, checked and ready to run.
  func request(for source: RowSource) throws -> Request { try request.prepared(startingAt: start, in: source) }

  private func changing(_ change: (inout Request) -> Void) -> Self {
    var copy = self
    change(&copy.request)
    return copy
  }
}

extension Entity {
  /// A query for every object of this type, in id order.
  public static var all: ObjectQuery<Self> { ObjectQuery() }

  /// A query for the objects that pass `filter`, in id order.
  public static func `where`(_ filter: ObjectFilter<Self>) -> ObjectQuery<Self> { all.where(filter) }

  /// A query for the objects in which a property is true, in id order.
  public static func `where`(_ keyPath: KeyPath<Self, Bool>) -> ObjectQuery<Self> { all.where(keyPath) }
}
