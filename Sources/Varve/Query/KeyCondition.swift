/// What a condition demands of the key of its property.
struct KeyCondition: Sendable {
  enum Strength: Comparable {
    /// The condition holds for no other key.
    case necessary
    /// The condition holds for these keys and no others.
    case exact
  }

  /// Normalized.
  var intervals: [KeyInterval]
  var strength: Strength
  /// Whether it is one of the property's elements that must have such a key.
  var isOnElement: Bool = false
  /// The form that the property's text is put in before it becomes a key. Nil for the text as it is.
  var form: TextForm?

  static var null: KeyCondition {
    KeyCondition(intervals: [KeyInterval(point: [KeyEncoding.Mark.null])], strength: .exact)
  }

  static var notNull: KeyCondition {
    KeyCondition(intervals: [KeyInterval(lower: [KeyEncoding.Mark.wrapped], upper: [0xFF])], strength: .exact)
  }

  static func equal<Value: Equatable>(to value: Value, userInfo: UserInfo) -> KeyCondition? {
    let valueClass = ValueClass(Value.self)
    guard valueClass.isScalar, value == value else {
      return equal(toAnyOf: CollectionOfOne(value), valueClass, userInfo: userInfo)
    }
    return key(of: value).map { KeyCondition(intervals: [KeyInterval(point: $0)], strength: .exact) }
  }

  static func equal<Value: Equatable>(
    toAnyOf values: some Collection<Value>, _ valueClass: ValueClass = ValueClass(Value.self), userInfo: UserInfo
  ) -> KeyCondition? {
    // NaN equals nothing, not even itself.
    let equatable = values.lazy.filter { $0 == $0 }
    if valueClass.isScalar { return points(equatable, strength: .exact, userInfo: userInfo) }
    if valueClass.isOptional, values.count == 1, let only = values.first,
      key(of: only, userInfo: userInfo) == [KeyEncoding.Mark.null]
    {
      return .null
    }
    if let cases = PlainEnum.values(of: Value.self) {
      return points(cases.filter(values.contains), strength: .necessary, userInfo: userInfo)
    }
    if let wrapper = RawWrapper.of(valueClass.type, among: values) {
      return points(equatable, strength: .exact, wrapper: wrapper, userInfo: userInfo)
    }
    return valueClass.equalValuesShareKeys ? points(values, strength: .necessary, userInfo: userInfo) : nil
  }

  static func points(_ values: some Sequence, strength: Strength, wrapper: RawWrapper? = nil, userInfo: UserInfo)
    -> KeyCondition?
  {
    var condition = KeyCondition(intervals: [], strength: strength)
    for value in values {
      guard let key = key(of: value, userInfo: userInfo) else { return nil }
      // A wrapper's own `encode(to:)` may give unequal values one key.
      if let wrapper, !wrapper.isRawKey(key, of: value) { condition.strength = .necessary }
      condition.intervals.append(KeyInterval(point: key))
    }
    condition.intervals = condition.intervals.normalized
    return condition
  }

  static func element<Element: Equatable>(_ element: Element, of collection: Any.Type, userInfo: UserInfo)
    -> KeyCondition?
  {
    guard let elementClass = ValueClass(collection).element, var condition = equal(to: element, userInfo: userInfo)
    else { return nil }
    condition.isOnElement = true
    // An index of elements also has a nil entry for a collection that is nil.
    if elementClass.isOptional { condition.strength = .necessary }
    return condition
  }

  static func compared<Value: Comparable>(
    _ comparison: Comparison, to value: Value, order: ValueOrder<Value>, userInfo: UserInfo
  )
    -> KeyCondition?
  {
    let valueClass = order.valueClass
    if !valueClass.isOptional, let cases = PlainEnum.values(of: Value.self) {
      return points(cases.filter { order.holds($0, comparison, value) }, strength: .necessary, userInfo: userInfo)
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

  /// The keys of the texts that may match. Only a pattern that is fixed at the start of the text narrows them.
  static func matching(_ pattern: TextPattern) -> KeyCondition? {
    guard pattern.place == .start || pattern.place == .whole, pattern.form != .lowercased,
      let key = key(of: pattern.text)
    else { return nil }
    let form = pattern.form == .composed ? nil : pattern.form
    guard pattern.place == .start else {
      return KeyCondition(intervals: [KeyInterval(point: key)], strength: .exact, form: form)
    }
    // The bytes of a prefix may end inside a character.
    return KeyCondition(intervals: [KeyInterval(startingWith: key.dropLast())], strength: .necessary, form: form)
  }

  static func key<Value>(of value: Value, userInfo: UserInfo = .none) -> [UInt8]? {
    var buffer = ByteBuffer()
    do {
      try KeyEncoding.append(typed: value, to: &buffer, userInfo: userInfo)
    } catch {
      // A value that cannot be stored can still be compared.
      return nil
    }
    return buffer.array
  }

  /// What follows for the keys of an index that puts the text in `indexForm`, or nil if nothing does.
  func translated(to indexForm: TextForm?) throws -> KeyCondition? {
    if form == indexForm { return self }
    guard let indexForm, indexForm.ignoresMore(than: form ?? .composed) else { return nil }
    var translated = KeyCondition(intervals: [], strength: .necessary, isOnElement: isOnElement, form: indexForm)
    for interval in intervals {
      if interval.isPoint {
        translated.intervals.append(KeyInterval(point: try indexForm.key(rewriting: interval.lower)))
      } else if form == .unaccented {
        // This is a prefix, and the index is natural. That differs only from the first digit on.
        translated.intervals.append(KeyInterval(startingWith: interval.lower.prefix { !NaturalNumbers.isDigit($0) }))
      } else {
        return nil
      }
    }
    translated.intervals = translated.intervals.normalized
    return translated
  }
}
