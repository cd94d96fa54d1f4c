/// A filter with its types erased.
indirect enum FilterNode: Sendable {
  case all([FilterNode])
  case any([FilterNode])
  case not(FilterNode)
  case term(Term)
  /// Takes an `ObjectBox`.
  case closure(@Sendable (AnyObject) throws -> Bool)

  /// The conditions that must all hold.
  var conjuncts: [FilterNode] {
    if case .all(let nodes) = self { nodes } else { [self] }
  }

  private var alternatives: [FilterNode] {
    if case .any(let nodes) = self { nodes } else { [self] }
  }

  func and(_ other: FilterNode) -> FilterNode { .all(conjuncts + other.conjuncts) }
  func or(_ other: FilterNode) -> FilterNode { .any(alternatives + other.alternatives) }
}

/// A test of one property.
final class Term: Sendable {
  let property: any AnyProperty
  let keys: KeyCondition?
  let search: TextSearch?
  let holds: @Sendable (FieldReader, RowCursor) throws -> Bool

  init(
    property: any AnyProperty, keys: KeyCondition?, search: TextSearch?,
    holds: @escaping @Sendable (FieldReader, RowCursor) throws -> Bool
  ) {
    self.property = property
    self.keys = keys
    self.search = search
    self.holds = holds
  }
}

/// What a term demands of the key of its property.
struct KeyCondition: Sendable {
  enum Strength: Comparable {
    /// The term holds for no other key.
    case necessary
    /// The term holds for these keys and no others.
    case exact
  }

  /// Normalized.
  var intervals: [KeyInterval]
  var strength: Strength
  /// Whether it is one of the property's elements that must have such a key.
  var isOnElement: Bool = false

  static var null: KeyCondition {
    KeyCondition(intervals: [KeyInterval(point: [KeyEncoding.Mark.null])], strength: .exact)
  }

  static var notNull: KeyCondition {
    KeyCondition(intervals: [KeyInterval(lower: [KeyEncoding.Mark.wrapped], upper: [0xFF])], strength: .exact)
  }

  static func equal<Value: Equatable>(to value: Value) -> KeyCondition? {
    guard ValueClass(Value.self).isScalar, value == value else { return equal(toAnyOf: CollectionOfOne(value)) }
    return key(of: value).map { KeyCondition(intervals: [KeyInterval(point: $0)], strength: .exact) }
  }

  static func equal<Value: Equatable>(toAnyOf values: some Collection<Value>) -> KeyCondition? {
    let valueClass = ValueClass(Value.self)
    if valueClass.isScalar {
      // NaN equals nothing, not even itself.
      return points(values.filter { $0 == $0 }, strength: .exact)
    }
    if valueClass.isOptional, values.count == 1, let only = values.first, key(of: only) == [KeyEncoding.Mark.null] {
      return .null
    }
    if let cases = PlainEnum.values(of: Value.self) {
      return points(cases.filter(values.contains), strength: .necessary)
    }
    return valueClass.equalValuesShareKeys ? points(values, strength: .necessary) : nil
  }

  static func points(_ values: some Sequence, strength: Strength) -> KeyCondition? {
    var intervals: [KeyInterval] = []
    for value in values {
      guard let key = key(of: value) else { return nil }
      intervals.append(KeyInterval(point: key))
    }
    return KeyCondition(intervals: intervals.normalized, strength: strength)
  }

  static func element<Element: Equatable>(_ element: Element, of collection: Any.Type) -> KeyCondition? {
    guard ValueClass(collection).element != nil, var condition = equal(to: element) else {
      return nil
    }
    condition.isOnElement = true
    // An index of elements also has a nil entry for a collection that is nil.
    if ValueClass(Element.self).isOptional { condition.strength = min(condition.strength, .necessary) }
    return condition
  }

  static func compared<Value: Comparable>(_ comparison: Comparison, to value: Value) -> KeyCondition? {
    let valueClass = ValueClass(Value.self)
    if !valueClass.isOptional, let cases = PlainEnum.values(of: Value.self) {
      return points(cases.filter { comparison.holds($0, value) }, strength: .necessary)
    }
    guard valueClass.isScalar, !valueClass.isOptional, let key = key(of: value) else { return nil }
    guard value == value else { return KeyCondition(intervals: [], strength: .exact) }
    // nil sorts first and NaN last, and neither is less or greater than anything.
    let least = [KeyEncoding.Mark.false]
    let greatest = valueClass.family == .real ? [KeyEncoding.Mark.real] + repeatElement(0xFF, count: 8) : [0xFF]
    let interval =
      switch comparison {
      case .less: KeyInterval(lower: least, upper: key)
      case .atMost: KeyInterval(lower: least, upper: KeyInterval.above(key))
      case .greater: KeyInterval(lower: KeyInterval.above(key), upper: greatest)
      case .atLeast: KeyInterval(lower: key, upper: greatest)
      }
    return KeyCondition(intervals: [interval].normalized, strength: .exact)
  }

  static func key<Value>(of value: Value) -> [UInt8]? {
    var buffer = ByteBuffer()
    do {
      try KeyEncoding.append(typed: value, to: &buffer)
    } catch {
      // A value that cannot be stored can still be compared.
      return nil
    }
    return buffer.array
  }
}

enum Comparison {
  case less, atMost, greater, atLeast

  func holds<Value: Comparable>(_ left: Value, _ right: Value) -> Bool {
    if Value.self == String.self { return holds(order: Self.order(left, right)) }
    // `Date` would say that NaN is at most anything.
    if ValueClass(Value.self).family == .real, left != left || right != right { return false }
    return switch self {
    case .less: left < right
    case .atMost: left <= right
    case .greater: left > right
    case .atLeast: left >= right
    }
  }

  /// Negative, zero or positive, as `left` sorts before, with or after `right`.
  static func order<Value: Comparable>(_ left: Value, _ right: Value) -> Int {
    guard ValueClass(Value.self).isScalar, let leftKey = KeyCondition.key(of: left),
      let rightKey = KeyCondition.key(of: right)
    else { return left < right ? -1 : right < left ? 1 : 0 }
    return leftKey == rightKey ? 0 : leftKey.lexicographicallyPrecedes(rightKey) ? -1 : 1
  }

  private func holds(order: Int) -> Bool {
    switch self {
    case .less: order < 0
    case .atMost: order <= 0
    case .greater: order > 0
    case .atLeast: order >= 0
    }
  }
}

/// A search for a prefix or a substring.
struct TextSearch: Sendable {
  private let text: String
  private let isAnchored: Bool
  private let ignoresCase: Bool
  /// The text's bytes, if they can be matched one by one in ASCII. CR and LF cannot: together they are one character.
  private let asciiText: [UInt8]?

  init(_ text: String, isAnchored: Bool, ignoresCase: Bool) {
    self.text = ignoresCase ? text.lowercased() : text
    self.isAnchored = isAnchored
    self.ignoresCase = ignoresCase
    asciiText = self.text.utf8.allSatisfy { $0 < 0x80 && $0 != 0x0A && $0 != 0x0D } ? Array(self.text.utf8) : nil
  }

  /// The keys of the strings that may have the prefix.
  var keys: KeyCondition? {
    guard isAnchored, !ignoresCase, let key = KeyCondition.key(of: text) else { return nil }
    let prefix = Array(key.dropLast())
    return KeyCondition(intervals: [KeyInterval(lower: prefix, upper: prefix + [0xFF])], strength: .necessary)
  }

  func matches(_ string: String) -> Bool {
    let string = ignoresCase ? string.lowercased() : string
    return isAnchored ? string.starts(with: text) : text.isEmpty || string.contains(text)
  }

  func matches(utf8: Bytes) -> Bool {
    guard let asciiText, utf8.isASCII else { return matches(String(decoding: utf8, as: UTF8.self)) }
    guard asciiText.count <= utf8.count else { return false }
    return asciiText.withUnsafeBytes { wanted in
      starts: for start in 0...(isAnchored ? 0 : utf8.count - wanted.count) {
        for offset in 0..<wanted.count {
          let byte = utf8[start &+ offset]
          if (ignoresCase && byte &- 0x41 < 26 ? byte | 0x20 : byte) != wanted[offset] { continue starts }
        }
        return true
      }
      return false
    }
  }
}
