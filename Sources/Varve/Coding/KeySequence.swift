/// The keys that a record has been given so far: a handle into one encoder's trie of every sequence it has seen.
/// Following the trie costs a comparison a key, and ends at the record's shape.
struct KeySequence {
  private struct Step: Linked {
    let keyType: Any.Type
    let ordinal: Int
    /// The next sibling.
    var next: UnsafeMutablePointer<Step>?
    var firstChild: UnsafeMutablePointer<Step>?
    /// The catalog in which the names have this number.
    var catalogSerial: Int = 0
    var shapeNumber: Int = 0
    let names: [String]
  }

  private var step: UnsafeMutablePointer<Step>

  /// Starts a trie, at the empty sequence.
  init() { step = UnsafeMutablePointer(forever: Step(keyType: Never.self, ordinal: 0, names: [])) }

  var names: [String] { step.pointee.names }

  /// The key must have an ordinal.
  @inline(__always)
  func appending<Key: CodingKey>(_ key: Key) -> KeySequence {
    let ordinal = key.ordinal
    var longer = self
    longer.step =
      Step.find(in: &step.pointee.firstChild) { $0.pointee.keyType == Key.self && $0.pointee.ordinal == ordinal }
      ?? addChild(keyType: Key.self, ordinal: ordinal, name: key.stringValue)
    return longer
  }

  @inline(__always)
  func shapeNumber(for encoder: RowEncoder) throws -> Int {
    if step.pointee.catalogSerial != encoder.catalogSerial { try lookUp(in: encoder.codec.catalog) }
    return step.pointee.shapeNumber
  }

  @inline(never)
  private func lookUp(in catalog: ShapeCatalog) throws {
    step.pointee.shapeNumber = try catalog.number(of: names)
    step.pointee.catalogSerial = catalog.serial
  }

  @inline(never)
  private func addChild(keyType: Any.Type, ordinal: Int, name: String) -> UnsafeMutablePointer<Step> {
    let child = UnsafeMutablePointer(
      forever: Step(keyType: keyType, ordinal: ordinal, next: step.pointee.firstChild, names: names + [name]))
    step.pointee.firstChild = child
    return child
  }
}
