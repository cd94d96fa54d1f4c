/// Tells a struct with the compiler's `==` from one with its own, such as an id that ignores case, for which a seek by
/// key would miss equal values.
///
/// Equal values must hash alike. So if a value's hash is made of all its fields as they are, only values with equal
/// fields can be equal. Made-up values stand for the rest.
enum EqualityProbe {
  private static let results: Locked<[ObjectIdentifier: Bool]> = Locked([:])

  static func isFieldwise(_ type: Any.Type) -> Bool {
    if let known = results.withLock({ $0[ObjectIdentifier(type)] }) { return known }
    func probe<Value: Decodable>(_ type: Value.Type) -> Bool {
      let samples = Probe.trialValues(of: type).compactMap { try? $0.decode(as: type) }
      return !samples.isEmpty && samples.allSatisfy(hashesItsFields)
    }
    let result = TypeTraits.of(type).pointee.decodable.map { probe($0) } ?? false
    results.withLock { $0[ObjectIdentifier(type)] = result }
    return result
  }

  private static func hashesItsFields(_ value: Any) -> Bool {
    if ValueClass(type(of: value)).equalValuesShareKeys { return true }
    let mirror = Mirror(reflecting: value)
    guard let value = value as? any Hashable else { return false }
    guard mirror.displayStyle == .struct else { return TypeTraits.of(type(of: value)).pointee.plainCaseCount > 0 }
    var (own, fieldwise) = (Hasher(), Hasher())
    value.hash(into: &own)
    for (_, field) in mirror.children {
      guard hashesItsFields(field), let field = field as? any Hashable else { return false }
      field.hash(into: &fieldwise)
    }
    return own.finalize() == fieldwise.finalize()
  }
}
