/// Reads one property from row after row: from the stored bytes where it can, and else from the decoded object.
/// One thread uses it.
final class FieldReader {
  /// Where one name of the path lay in the shapes seen so far. Positions are -1 for a shape that lacks it.
  struct Step {
    var lastShape: Int = -1
    var lastPosition: Int = -1
  }

  let valueClass: ValueClass
  private let property: any AnyProperty
  /// Where the property lies in its object, if it is stored there.
  private let offset: Int?
  private let traits: UnsafePointer<TypeTraits>
  let path: [String]
  private let passesNil: Bool
  let testsEmptiness: Bool
  private let codec: RowCodec
  let stepCount: Int
  let steps: UnsafeMutablePointer<Step>
  private var earlierPositions: [[Int: Int]] = []

  init(property: any AnyProperty, field: StoredField?, codec: RowCodec) {
    self.property = property
    self.codec = codec
    offset = property.offset
    traits = TypeTraits.of(property.valueType)
    valueClass = ValueClass(property.valueType)
    testsEmptiness = field?.testsEmptiness ?? false
    path = testsEmptiness ? field?.path.dropLast() ?? [] : field?.path ?? []
    passesNil = field?.passesNil ?? false
    stepCount = path.count
    steps = .allocate(capacity: max(1, stepCount))
    steps.initialize(repeating: Step(), count: stepCount)
  }

  deinit { steps.deallocate() }

  /// The stored value, or nil if only decoding the row can tell.
  @inline(__always)
  func stored(in row: Bytes) throws -> EncodedValue? {
    do {
      return try stepCount > 0 ? follow(row) : nil
    } catch {
      throw named(error)
    }
  }

  @inline(never)
  private func named(_ error: any Error) -> any Error { VarveError.reading(codec.entityName, error) }

  @inline(__always)
  private func follow(_ row: Bytes) throws -> EncodedValue? {
    var value = EncodedValue(row: row)
    var level = 0
    repeat {
      guard value.tag == Tag.record else { return passesNil && value.isNull ? value : nil }
      var reader = ValueReader(inside: value)
      let shape = try reader.varint()
      if shape != steps[level].lastShape { try learn(shape: shape, level: level) }
      if steps[level].lastPosition >= 0 {
        value = try reader.next(skipping: steps[level].lastPosition)
      } else {
        guard let substitute = substitute(level: level) else { return nil }
        value = substitute
      }
      level &+= 1
    } while level < stepCount
    if valueClass.accepts(value), !testsEmptiness { return value }
    guard testsEmptiness, value.isString || value.isList || value.tag == Tag.dictionary else { return nil }
    return EncodedValue(start: value.start, count: 0, tag: value.count == 0 ? Tag.true : Tag.false)
  }

  /// `keyPath` is the reader's property. It is evaluated only if the row has to be decoded.
  func value<E: Entity, Value>(_ keyPath: @autoclosure () -> KeyPath<E, Value>, at cursor: RowCursor) throws -> Value {
    if let stored = try stored(in: cursor.row) {
      do {
        return try cursor.decoder.decodeValue(Value.self, from: stored, path: path)
      } catch {
        // If the field alone does not decode, the entity's own `init(from:)` may still know what to do with it.
      }
    }
    return try decodedValue(keyPath(), at: cursor)
  }

  /// Initializes a value of the property's type, and returns true, if the row has it as a scalar in its usual form.
  func initialize(_ place: UnsafeMutableRawPointer, withScalarIn row: Bytes) throws -> Bool {
    guard valueClass.isScalar, let stored = try stored(in: row) else { return false }
    guard valueClass.isOptional else { return stored.decodeScalar(traits.pointee.kind, into: place) }
    guard valueClass.family == .string, stored.isString || stored.isNull else { return false }
    place.assumingMemoryBound(to: String?.self).initialize(to: stored.string)
    return true
  }

  @inline(never)
  private func decodedValue<E: Entity, Value>(_ keyPath: KeyPath<E, Value>, at cursor: RowCursor) throws -> Value {
    ObjectBox<E>.open(try cursor.boxedObject())[keyPath: keyPath]
  }

  @inline(__always)
  func appendKey(at cursor: RowCursor, to buffer: inout ByteBuffer) throws {
    if let stored = try stored(in: cursor.row) {
      try KeyEncoding.append(stored, to: &buffer, catalog: codec.catalog)
    } else {
      try property.appendKey(of: cursor.boxedObject(), to: &buffer, userInfo: codec.userInfo)
    }
  }

  /// Whether the stored value, if the row has one, is the property's value in the object that the row decodes to.
  func agrees(withObjectAt object: UnsafeRawPointer, row: Bytes) throws -> Bool {
    guard let stored = try stored(in: row) else { return true }
    if let offset, stored.isEncoding(ofValueAt: object + offset, traits: traits) { return true }
    return try codec.withEncoder { encoder in
      let value = try property.encodeValue(inObjectAt: object, with: encoder)
      return try value.isSame(as: stored) || value.hasSameKey(as: stored, catalog: codec.catalog)
    }
  }

  /// Whether both rows store the same value. False says nothing.
  func hasSameValue(in row: Bytes, and other: Bytes) throws -> Bool {
    guard let value = try stored(in: row), let otherValue = try stored(in: other) else { return false }
    return otherValue.isSame(as: value)
  }

  @inline(never)
  private func learn(shape: Int, level: Int) throws {
    let last = steps[level]
    if last.lastShape >= 0 {
      if earlierPositions.isEmpty { earlierPositions = Array(repeating: [:], count: stepCount) }
      earlierPositions[level][last.lastShape] = last.lastPosition
    }
    let known = earlierPositions.isEmpty ? nil : earlierPositions[level][shape]
    let position = try known ?? codec.catalog.shape(numbered: shape).position(of: path[level]) ?? -1
    steps[level] = Step(lastShape: shape, lastPosition: position)
  }

  @inline(never)
  private func substitute(level: Int) -> EncodedValue? {
    codec.hasDefaults ? codec.defaults[level == stepCount - 1 ? path : Array(path[...level])] : nil
  }
}
