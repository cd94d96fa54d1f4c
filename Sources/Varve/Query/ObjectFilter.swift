/// A condition on objects of type `E`. Make one by comparing a key path with a value, or with a static method here,
/// and combine them with `&&`, `||` and `!`.
///
///     Book.where(\.rating >= 4 && .hasPrefix(\.title, "The ") && !\.isLent)
///
/// Filters are equal if they make the same tests in the same order. One made by ``matching(_:)`` equals only its copies.
public struct ObjectFilter<E: Entity>: Equatable, Sendable {
  let node: FilterNode

  init(_ node: FilterNode) { self.node = node }

  /// Both conditions hold.
  public static func && (left: Self, right: Self) -> Self { Self(FilterNode(.and(left.node, right.node))) }

  /// Either condition holds.
  public static func || (left: Self, right: Self) -> Self { Self(FilterNode(.or(left.node, right.node))) }

  /// The condition does not hold.
  public static prefix func ! (filter: Self) -> Self { Self(FilterNode(.not(filter.node))) }

  /// The closure returns true. Every object that reaches it is decoded, and it may run on any thread.
  public static func matching(_ isIncluded: @escaping @Sendable (E) throws -> Bool) -> Self {
    Self(FilterNode(.closure { try isIncluded(ObjectBox<E>.open($0)) }))
  }

  /// The property is nil. Unlike `== nil`, this needs no `Equatable`.
  public static func isNil<Value>(_ keyPath: KeyPath<E, Value?>) -> Self {
    Self(keyPath, .isNil, true, keys: { _ in .null }, holds: { $0 == nil })
  }

  /// The property equals one of `values`.
  public static func isIn<Value: Hashable & Sendable>(_ keyPath: KeyPath<E, Value>, _ values: some Sequence<Value>)
    -> Self
  {
    let values = Set(values)
    return Self(keyPath, .isIn, values, keys: { .equal(toAnyOf: values, userInfo: $0) }, holds: { values.contains($0) })
  }

  /// The property is not nil, and equals one of `values`.
  @_disfavoredOverload
  public static func isIn<Value: Hashable & Sendable>(_ keyPath: KeyPath<E, Value?>, _ values: some Sequence<Value>)
    -> Self
  {
    isIn(keyPath, values.map(Optional.some))
  }

  /// The property lies in `range`.
  public static func isWithin<Value: Sendable>(_ keyPath: KeyPath<E, Value>, _ range: Range<Value>) -> Self {
    keyPath >= range.lowerBound && keyPath < range.upperBound
  }

  /// The property lies in `range`.
  public static func isWithin<Value: Sendable>(_ keyPath: KeyPath<E, Value>, _ range: ClosedRange<Value>) -> Self {
    keyPath >= range.lowerBound && keyPath <= range.upperBound
  }

  /// The property is not nil, and lies in `range`.
  public static func isWithin<Value: Sendable>(_ keyPath: KeyPath<E, Value?>, _ range: Range<Value>) -> Self {
    keyPath >= range.lowerBound && keyPath < range.upperBound
  }

  /// The property is not nil, and lies in `range`.
  public static func isWithin<Value: Sendable>(_ keyPath: KeyPath<E, Value?>, _ range: ClosedRange<Value>) -> Self {
    keyPath >= range.lowerBound && keyPath <= range.upperBound
  }

  /// The collection holds `element`.
  public static func contains<Values: Collection & Sendable>(_ keyPath: KeyPath<E, Values>, _ element: Values.Element)
    -> Self where Values.Element: Equatable & Sendable
  {
    Self(
      keyPath, .holdsElement, element, keys: { .element(element, of: Values.self, userInfo: $0) },
      holds: {
        $0.contains(element)
      })
  }

  /// The collection is not nil, and holds `element`.
  public static func contains<Values: Collection & Sendable>(_ keyPath: KeyPath<E, Values?>, _ element: Values.Element)
    -> Self where Values.Element: Equatable & Sendable
  {
    Self(
      keyPath, .holdsElement, element, keys: { .element(element, of: Values.self, userInfo: $0) },
      holds: {
        $0?.contains(element) ?? false
      })
  }

  /// A filter of one `Term`.
  init<Value>(
    _ keyPath: KeyPath<E, Value>, _ operation: Term.Operation, _ operand: some Equatable & Sendable,
    keys: @escaping @Sendable (UserInfo) -> KeyCondition?, holds: @escaping @Sendable (Value) throws -> Bool
  ) {
    let property = TypedProperty(keyPath)
    let term = Term(property: property, operation: operation, operand: operand, keys: keys) {
      try holds($0.value(property.typedKeyPath, at: $1))
    }
    node = FilterNode(.term(term))
  }
}
