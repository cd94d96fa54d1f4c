/// A condition on objects of type `E`. Make one by comparing a key path with a value, or with a static method here,
/// and combine them with `&&`, `||` and `!`.
///
///     Book.where(\.rating >= 4 && .hasPrefix(\.title, "The "))
public struct ObjectFilter<E: Entity>: Sendable {
  let node: FilterNode

  init(_ node: FilterNode) { self.node = node }

  /// Both conditions hold.
  public static func && (left: Self, right: Self) -> Self { Self(left.node.and(right.node)) }

  /// Either condition holds.
  public static func || (left: Self, right: Self) -> Self { Self(left.node.or(right.node)) }

  /// The condition does not hold.
  public static prefix func ! (filter: Self) -> Self { Self(.not(filter.node)) }

  /// The closure returns true. Every object that reaches it is decoded, and it may run on any thread.
  public static func matching(_ isIncluded: @escaping @Sendable (E) throws -> Bool) -> Self {
    Self(.closure { try isIncluded(ObjectBox<E>.open($0)) })
  }

  /// The property is nil. Unlike `== nil`, this needs no `Equatable`.
  public static func isNil<Value>(_ keyPath: KeyPath<E, Value?>) -> Self {
    Self(keyPath, keys: .null) { $0 == nil }
  }

  /// The property equals one of `values`.
  public static func isIn<Value: Hashable & Sendable>(_ keyPath: KeyPath<E, Value>, _ values: some Sequence<Value>)
    -> Self
  {
    let values = Set(values)
    return Self(keyPath, keys: .equal(toAnyOf: values)) { values.contains($0) }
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

  /// The string starts with `prefix`, character by character. Ignoring case compares both `lowercased()`.
  public static func hasPrefix(_ keyPath: KeyPath<E, String>, _ prefix: String, ignoringCase: Bool = false) -> Self {
    let search = TextSearch(prefix, isAnchored: true, ignoresCase: ignoringCase)
    return Self(keyPath, keys: search.keys, search: search) { search.matches($0) }
  }

  /// The string is not nil, and starts with `prefix`.
  public static func hasPrefix(_ keyPath: KeyPath<E, String?>, _ prefix: String, ignoringCase: Bool = false) -> Self {
    let search = TextSearch(prefix, isAnchored: true, ignoresCase: ignoringCase)
    return Self(keyPath, keys: search.keys, search: search) { $0.map(search.matches) ?? false }
  }

  /// The string holds `text`, character by character. Ignoring case compares both `lowercased()`.
  public static func contains(_ keyPath: KeyPath<E, String>, _ text: String, ignoringCase: Bool = false) -> Self {
    let search = TextSearch(text, isAnchored: false, ignoresCase: ignoringCase)
    return Self(keyPath, keys: nil, search: search) { search.matches($0) }
  }

  /// The string is not nil, and holds `text`.
  public static func contains(_ keyPath: KeyPath<E, String?>, _ text: String, ignoringCase: Bool = false) -> Self {
    let search = TextSearch(text, isAnchored: false, ignoresCase: ignoringCase)
    return Self(keyPath, keys: nil, search: search) { $0.map(search.matches) ?? false }
  }

  /// The collection holds `element`.
  public static func contains<Values: Collection & Sendable>(_ keyPath: KeyPath<E, Values>, _ element: Values.Element)
    -> Self where Values.Element: Equatable & Sendable
  {
    Self(keyPath, keys: .element(element, of: Values.self)) { $0.contains(element) }
  }

  /// The collection is not nil, and holds `element`.
  public static func contains<Values: Collection & Sendable>(_ keyPath: KeyPath<E, Values?>, _ element: Values.Element)
    -> Self where Values.Element: Equatable & Sendable
  {
    Self(keyPath, keys: .element(element, of: Values.self)) { $0?.contains(element) ?? false }
  }

  /// `holds` is the meaning of the term. `keys` and `search` are faster ways to the same answer.
  init<Value>(
    _ keyPath: KeyPath<E, Value>, keys: KeyCondition?, search: TextSearch? = nil,
    holds: @escaping @Sendable (Value) -> Bool
  ) {
    let property = TypedProperty(keyPath)
    node = .term(
      Term(property: property, keys: keys, search: search) { holds(try $0.value(property.typedKeyPath, at: $1)) })
  }
}

/// The property equals the value. Strings are equal by canonical equivalence.
public func == <E: Entity, Value: Equatable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .equal(to: value)) { $0 == value }
}

/// The property does not equal the value. nil differs from every value but nil.
public func != <E: Entity, Value: Equatable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  let equal: ObjectFilter<E> = keyPath == value
  return !equal
}

/// The property is less than the value.
public func < <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.less, to: value)) { Comparison.less.holds($0, value) }
}

/// The property is not nil, and is less than the value.
public func < <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value?>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.less, to: value)) { $0.map { Comparison.less.holds($0, value) } ?? false }
}

/// The property is at most the value.
public func <= <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.atMost, to: value)) { Comparison.atMost.holds($0, value) }
}

/// The property is not nil, and is at most the value.
public func <= <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value?>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.atMost, to: value)) { $0.map { Comparison.atMost.holds($0, value) } ?? false }
}

/// The property is greater than the value.
public func > <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.greater, to: value)) { Comparison.greater.holds($0, value) }
}

/// The property is not nil, and is greater than the value.
public func > <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value?>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.greater, to: value)) {
    $0.map { Comparison.greater.holds($0, value) } ?? false
  }
}

/// The property is at least the value.
public func >= <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.atLeast, to: value)) { Comparison.atLeast.holds($0, value) }
}

/// The property is not nil, and is at least the value.
public func >= <E: Entity, Value: Comparable & Sendable>(keyPath: KeyPath<E, Value?>, value: Value) -> ObjectFilter<E> {
  ObjectFilter(keyPath, keys: .compared(.atLeast, to: value)) {
    $0.map { Comparison.atLeast.holds($0, value) } ?? false
  }
}
