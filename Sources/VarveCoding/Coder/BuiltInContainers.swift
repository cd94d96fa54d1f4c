// The coder handles optionals and collections itself. Their own Codable would lose the levels of an optional, and
// would write sets and dictionaries in hash order.

protocol BuiltInContainer {
  static var kind: TypeTraits.Kind { get }
  static var elementType: Any.Type { get }
}

protocol BuiltInEncodable {
  /// Appends the optional at `pointer`, or the elements of the collection there, whose node is then `parent`.
  static func append(
    at pointer: UnsafeRawPointer, to output: RowEncoder.Output, encoder: RowEncoder, parent: EncodingNode?) throws

  /// See `EncodedValue.isEncoding(ofValueAt:traits:)`.
  static func isEncoded(at pointer: UnsafeRawPointer, as value: EncodedValue) -> Bool
}

extension BuiltInEncodable {
  static func isEncoded(at pointer: UnsafeRawPointer, as value: EncodedValue) -> Bool { false }
}

protocol BuiltInDecodable {
  /// Initializes `result`, after everything inside the value has been decoded.
  static func decode(_ value: EncodedValue, at place: Place, decoder: RowDecoder, into result: UnsafeMutableRawPointer)
    throws
}

extension Optional: BuiltInContainer {
  static var kind: TypeTraits.Kind { .optional }
  static var elementType: Any.Type { Wrapped.self }
}

extension Optional: BuiltInEncodable where Wrapped: Encodable {
  static func append(
    at pointer: UnsafeRawPointer, to output: RowEncoder.Output, encoder: RowEncoder, parent: EncodingNode?
  ) throws {
    guard let value = pointer.assumingMemoryBound(to: Self.self).pointee else {
      return try output.pointee.bytes.append(Tag.null)
    }
    let start = output.pointee.bytes.count
    try encoder.append(value, to: output, parent: parent)
    try output.pointee.bytes.wrapValue(at: start)
  }
}

extension Optional: BuiltInDecodable where Wrapped: Decodable {
  static func decode(_ value: EncodedValue, at place: Place, decoder: RowDecoder, into result: UnsafeMutableRawPointer)
    throws
  {
    if value.tag == Tag.wrapped { decoder.noteOpening(of: value) }
    let decoded: Self =
      decoder.isNil(value, in: place.parent)
      ? .none : .some(try decoder.decode(Wrapped.self, from: value.unwrapped, at: place))
    result.assumingMemoryBound(to: Self.self).initialize(to: decoded)
  }
}

extension Array: BuiltInContainer {
  static var kind: TypeTraits.Kind { .array }
  static var elementType: Any.Type { Element.self }
}

extension Array: BuiltInEncodable where Element: Encodable {
  static func append(
    at pointer: UnsafeRawPointer, to output: RowEncoder.Output, encoder: RowEncoder, parent: EncodingNode?
  ) throws {
    let (traits, node) = (TypeTraits.of(Element.self), parent!)
    if let elements = CommonElements(ofArrayAt: pointer, kind: traits.pointee.kind) {
      var offset = 0
      while offset < elements.bytes.count {
        _ = try encoder.appendScalar(at: elements.bytes.start + offset, kind: traits.pointee.kind, to: output)
        offset &+= elements.stride
        node.own.elementCount &+= 1
      }
      return
    }
    try pointer.assumingMemoryBound(to: Self.self).pointee.withUnsafeBufferPointer { elements in
      guard var element = elements.baseAddress else { return }
      let count = elements.count
      while node.own.elementCount < count {
        if case .other = traits.pointee.kind {
          try encoder.appendItself(element.pointee, to: output, parent: node, isRow: false)
        } else {
          try encoder.appendBuiltIn(at: element, traits: traits, to: output, parent: node)
        }
        element += 1
        node.own.elementCount &+= 1
      }
    }
  }

  static func isEncoded(at pointer: UnsafeRawPointer, as value: EncodedValue) -> Bool {
    guard MemoryLayout<Element>.size > 0 else { return false }
    return pointer.assumingMemoryBound(to: Self.self).pointee.withUnsafeBytes {
      value.isEncoding(ofElements: Bytes($0), stride: MemoryLayout<Element>.stride, traits: TypeTraits.of(Element.self))
    }
  }
}

extension Array: BuiltInDecodable where Element: Decodable {
  static func decode(_ value: EncodedValue, at place: Place, decoder: RowDecoder, into result: UnsafeMutableRawPointer)
    throws
  {
    let frame = try decoder.beginList(value, at: place, of: Self.self)
    defer { decoder.close(frame) }
    // Filling no elements would write to the one empty array that all threads share.
    guard value.count > 0 else { return result.assumingMemoryBound(to: Self.self).initialize(to: Self()) }
    let traits = TypeTraits.of(Element.self)
    guard !traits.pointee.kind.isScalar else { return try decodeScalars(of: frame.node, traits: traits, into: result) }
    let elements = try Self(unsafeUninitializedCapacity: frame.node.reader.remainingCount()) { elements, count in
      var reader = frame.node.reader
      while !reader.isAtEnd {
        let (value, place) = (try reader.next(), Place(parent: frame.node, position: count))
        // Going there directly saves a frame of stack at each level of a recursive type.
        (elements.baseAddress! + count).initialize(
          to: try traits.pointee.decodesItself
            ? decoder.decodeItself(Element.self, from: value, at: place)
            : decoder.decode(Element.self, from: value, at: place))
        count &+= 1
      }
    }
    result.assumingMemoryBound(to: Self.self).initialize(to: elements)
  }

  private static func decodeScalars(
    of node: DecodingNode, traits: UnsafePointer<TypeTraits>, into result: UnsafeMutableRawPointer
  ) throws {
    // Naming the commonest types gets them code of their own.
    switch traits.pointee.kind {
    case .int: try [Int].decodeScalars(of: node, kind: .int, into: result)
    case .double: try [Double].decodeScalars(of: node, kind: .double, into: result)
    case .string: try [String].decodeScalars(of: node, kind: .string, into: result)
    case let kind: try decodeScalars(of: node, kind: kind, into: result)
    }
  }

  private static func decodeScalars(of node: DecodingNode, kind: TypeTraits.Kind, into result: UnsafeMutableRawPointer)
    throws
  {
    var reader = node.reader
    let elements = try Self(unsafeUninitializedCapacity: reader.remainingCount()) { elements, count in
      let first = elements.baseAddress!
      while !reader.isAtEnd {
        let value = try reader.next()
        if !value.decodeScalar(kind, into: first + count) {
          let place = Place(parent: node, position: count)
          (first + count).initialize(to: try node.decoder.decodeMisfit(Element.self, from: value, at: place))
        }
        count &+= 1
      }
    }
    result.assumingMemoryBound(to: Self.self).initialize(to: elements)
  }
}

extension RowDecoder {
  @_transparent
  fileprivate func beginList(_ value: EncodedValue, at place: Place, of type: Any.Type) throws -> Frame {
    guard value.isList || readsAsList(value, in: place.parent) else { throw mismatch(type, value, at: place) }
    guard place.level <= CodingLimits.nesting else { throw refuse(.rowNestedTooDeeply) }
    return try beginFrame(value, at: place, type: nil)
  }
}

extension Set: BuiltInContainer {
  static var kind: TypeTraits.Kind { .set }
  static var elementType: Any.Type { Element.self }
}

extension Set: BuiltInEncodable where Element: Encodable {
  static func append(
    at pointer: UnsafeRawPointer, to output: RowEncoder.Output, encoder: RowEncoder, parent: EncodingNode?
  ) throws {
    let node = parent!
    for element in pointer.assumingMemoryBound(to: Self.self).pointee {
      try encoder.append(element, to: output, parent: node)
      node.own.elementCount &+= 1
    }
  }
}

extension Set: BuiltInDecodable where Element: Decodable {
  static func decode(_ value: EncodedValue, at place: Place, decoder: RowDecoder, into result: UnsafeMutableRawPointer)
    throws
  {
    let elements = Set(try decoder.decode([Element].self, from: value, at: place))
    result.assumingMemoryBound(to: Self.self).initialize(to: elements)
  }
}

extension Dictionary: BuiltInContainer {
  static var kind: TypeTraits.Kind { .dictionary }
  static var elementType: Any.Type { Element.self }
}

extension Dictionary: BuiltInEncodable where Key: Encodable, Value: Encodable {
  static func append(
    at pointer: UnsafeRawPointer, to output: RowEncoder.Output, encoder: RowEncoder, parent: EncodingNode?
  ) throws {
    let node = parent!
    for (key, value) in pointer.assumingMemoryBound(to: Self.self).pointee {
      let start = output.pointee.bytes.count
      node.own.entryStart = -1
      try encoder.append(key, to: output, parent: node)
      node.own.entryStart = start
      try encoder.append(value, to: output, parent: node)
    }
  }
}

extension Dictionary: BuiltInDecodable where Key: Decodable, Value: Decodable {
  static func decode(_ value: EncodedValue, at place: Place, decoder: RowDecoder, into result: UnsafeMutableRawPointer)
    throws
  {
    let frame = try decoder.beginFrame(value, at: place, type: nil)
    defer { decoder.close(frame) }
    let result = result.assumingMemoryBound(to: Self.self)
    var (entries, reader): (Self, _) = ([:], frame.node.reader)
    guard try frame.node.beginEntries() else { return try decodeByOwnInit(frame.node, into: result) }
    while !reader.isAtEnd {
      let place = Place(parent: frame.node, position: reader.position - value.start)
      guard let key = try nextKey(&reader, at: place, decoder: decoder) else {
        return try decodeByOwnInit(frame.node, into: result)
      }
      let value = try reader.next()
      if !decoder.isOmitted(value) {
        entries.updateValue(try decoder.decode(Value.self, from: value, at: place), forKey: key)
      }
    }
    result.initialize(to: entries)
  }

  /// Nil if it is the first, and is a field's name rather than a key of this type.
  private static func nextKey(_ reader: inout ValueReader, at place: Place, decoder: RowDecoder) throws -> Key? {
    let stored = try reader.next()
    do {
      return try decoder.decode(Key.self, from: stored, at: place)
    } catch is DecodingError where place.position == 0 && stored.fieldName != nil {
      return nil
    }
  }

  /// If it was written by hand or by its own `encode(to:)`, it is a record, a list, or has its keys as text.
  @inline(never)
  private static func decodeByOwnInit(_ node: DecodingNode, into result: UnsafeMutablePointer<Self>) throws {
    node.own.isReadByEntry = false
    let entries = try Self(from: ValueDecoder(node, lease: node.lease))
    result.initialize(to: entries)
  }
}

extension DecodingNode {
  /// Returns false unless a dictionary is stored.
  fileprivate func beginEntries() throws -> Bool {
    guard value.tag == Tag.dictionary else { return false }
    try checkLevel()
    own.isReadByEntry = true
    return true
  }
}
