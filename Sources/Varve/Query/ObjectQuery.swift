/// Which objects of type `E` to fetch, and in what order. Start from ``Entity/all`` or ``Entity/where(_:)``.
///
/// Whatever order its methods are called in, a query filters, then sorts, then applies `after`, `offset` and `limit`.
public struct ObjectQuery<E: Entity>: Sendable {
  var request: Request = Request()
  private var afterObject: E?

  /// Adds a condition to those that the query has.
  public func `where`(_ filter: ObjectFilter<E>) -> Self {
    changing { $0.filter = $0.filter?.and(filter.node) ?? filter.node }
  }

  /// Adds the condition that a property is true.
  public func `where`(_ keyPath: KeyPath<E, Bool>) -> Self { self.where(keyPath == true) }

  /// Adds a sort key, after those that the query has. Ties fall in id order, and NaN sorts above every number.
  public func sorted<Value: Comparable & Sendable>(
    by keyPath: KeyPath<E, Value>, _ direction: SortDirection = .ascending
  )
    -> Self
  {
    sorted(keyPath, direction) { Comparison.order($0, $1) }
  }

  /// Adds a sort key that may be nil. nil sorts below every value.
  public func sorted<Value: Comparable & Sendable>(
    by keyPath: KeyPath<E, Value?>, _ direction: SortDirection = .ascending
  )
    -> Self
  {
    sorted(keyPath, direction) { left, right in
      guard let left, let right else { return (left == nil ? 0 : 1) - (right == nil ? 0 : 1) }
      return Comparison.order(left, right)
    }
  }

  /// Adds a sort key in which false comes before true.
  public func sorted(by keyPath: KeyPath<E, Bool>, _ direction: SortDirection = .ascending) -> Self {
    changing { $0.sortKeys.append(SortKey(property: TypedProperty(keyPath), isDescending: direction.isDescending)) }
  }

  /// Adds a sort key in which nil comes first, then false, then true.
  public func sorted(by keyPath: KeyPath<E, Bool?>, _ direction: SortDirection = .ascending) -> Self {
    changing { $0.sortKeys.append(SortKey(property: TypedProperty(keyPath), isDescending: direction.isDescending)) }
  }

  /// Keeps at most `count` results.
  public func limit(_ count: Int) -> Self { changing { $0.limit = count } }

  /// Skips the first `count` results.
  public func offset(_ count: Int) -> Self { changing { $0.offset = count } }

  /// Keeps the results that sort after `object`, which need not be stored any longer. nil keeps them all.
  ///
  /// Unlike an offset, this neither skips nor repeats objects when others come and go between pages.
  public func after(_ object: E?) -> Self {
    var copy = self
    copy.afterObject = object
    return copy
  }

  /// Whether the query picks results by their place in the order.
  var isSliced: Bool { request.isSliced || afterObject != nil }

  /// The request, checked and ready to run.
  func request(for source: RowSource) throws -> Request {
    guard request.offset >= 0, request.limit ?? 0 >= 0 else {
      throw VarveError(.invalid, "A query of \(source.table.name) has a negative limit or offset. Use zero or more.")
    }
    guard let afterObject else { return request }
    var request = request
    request.after = try (KeyEncoding.idKey(afterObject.id), source.table.codec.encode(afterObject))
    return request
  }

  private func sorted<Value: Sendable>(
    _ keyPath: KeyPath<E, Value>, _ direction: SortDirection, order: @escaping @Sendable (Value, Value) -> Int
  ) -> Self {
    let property = TypedProperty(keyPath)
    var key = SortKey(property: property, isDescending: direction.isDescending)
    if !ValueClass(Value.self).isScalar {
      key.custom = SortKey.Custom(
        read: { ObjectBox(try $0.value(property.typedKeyPath, at: $1)) },
        order: { order(ObjectBox<Value>.open($0), ObjectBox<Value>.open($1)) })
    }
    return changing { $0.sortKeys.append(key) }
  }

  private func changing(_ change: (inout Request) -> Void) -> Self {
    var copy = self
    change(&copy.request)
    return copy
  }
}

/// The direction of a sort key.
public struct SortDirection: Hashable, Sendable {
  let isDescending: Bool

  /// Least first.
  public static let ascending: SortDirection = SortDirection(isDescending: false)
  /// Greatest first.
  public static let descending: SortDirection = SortDirection(isDescending: true)
}

extension Entity {
  /// A query for every object of this type, in id order.
  public static var all: ObjectQuery<Self> { ObjectQuery() }

  /// A query for the objects that pass `filter`, in id order.
  public static func `where`(_ filter: ObjectFilter<Self>) -> ObjectQuery<Self> { all.where(filter) }

  /// A query for the objects in which a property is true, in id order.
  public static func `where`(_ keyPath: KeyPath<Self, Bool>) -> ObjectQuery<Self> { all.where(keyPath) }
}

/// A query with its types erased.
struct Request: Sendable {
  var filter: FilterNode?
  var sortKeys: [SortKey] = []
  var offset: Int = 0
  var limit: Int?
  var after: (idKey: [UInt8], row: [UInt8])?
  /// False if the caller takes the results in any order. Then the request is not sliced.
  var isOrdered: Bool = true
  /// False once the context may have been edited since the query began, for its indexes show only the present.
  var mayUsePendingIndexes: Bool = true

  var isSliced: Bool { limit != nil || offset != 0 || after != nil }

  /// How many results must be found, those to skip included.
  var neededCount: Int {
    guard let limit else { return .max }
    return limit > .max - offset ? .max : offset + limit
  }

  mutating func limit(toAtMost count: Int) { limit = min(limit ?? count, count) }
}

struct SortKey: Sendable {
  /// The order of a type that has its own `<`. Values travel in an `ObjectBox`.
  struct Custom: Sendable {
    let read: @Sendable (FieldReader, RowCursor) throws -> AnyObject
    let order: @Sendable (AnyObject, AnyObject) -> Int
  }

  let property: any AnyProperty
  let isDescending: Bool
  var custom: Custom?
}
