/// Tells where the elements of a tuple lie, so that one of any length can be filled in place.
///
/// The guess is that they lie in order, each at the next offset that its alignment allows. The fallback is to have the
/// compiler build each tuple.
package enum TupleLayout {
  package static let isGuessTrusted: Bool = RuntimeGuess.holds {
    typealias Known = (Bool, Int32, Int?, UInt8, String?, Bool)
    let places: [PartialKeyPath<Known>] = [\Known.0, \Known.1, \Known.2, \Known.3, \Known.4, \Known.5]
    let types: [Any.Type] = [Bool.self, Int32.self, Int?.self, UInt8.self, String?.self, Bool.self]
    return guessedOffsets(of: types, size: MemoryLayout<Known>.size)
      == places.compactMap { MemoryLayout<Known>.offset(of: $0) }
  }

  /// For the tuple of these types, which takes `size` bytes. Nil if that cannot be told.
  package static func offsets(of types: [Any.Type], size: Int) -> [Int]? {
    isGuessTrusted ? guessedOffsets(of: types, size: size) : nil
  }

  private static func guessedOffsets(of types: [Any.Type], size: Int) -> [Int]? {
    var end = 0
    let offsets: [Int] = types.map { type in
      let layout = StoredProperties.layout(of: type)
      let offset = (end + layout.alignment - 1) & ~(layout.alignment - 1)
      end = offset + layout.size
      return offset
    }
    return end == size ? offsets : nil
  }
}
