// What a user's `init(from:)` holds. Each is a node, and the lease that keeps it alive unless it is pooled. Common types
// have their own overloads, which skip the look-up of their traits.

struct ValueDecoder: Decoder, SingleValueDecodingContainer {
  private let givenNode: DecodingNode
  private let generation: Int
  private let lease: DecodingLease?

  @_transparent
  init(_ node: DecodingNode, lease: DecodingLease?) {
    givenNode = node
    generation = node.own.generation
    self.lease = lease
  }

  /// False once the node has been closed, after which it may hold another value.
  @_transparent
  private var isCurrent: Bool {
    if givenNode.own.generation == generation && givenNode.isOpen { return true }
    givenNode.decoder.noteUseOfClosedNode()
    return false
  }

  var codingPath: [any CodingKey] { isCurrent ? givenNode.pathForUser : [] }

  var userInfo: [CodingUserInfoKey: Any] {
    guard isCurrent else { return [:] }
    givenNode.decoder.own.contextReadCount &+= 1
    return givenNode.decoder.codec.userInfo.values
  }

  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
    let node = try currentNode()
    let slot = KeySlot(for: type, of: node)
    try node.readFields(for: slot)
    if let kept = slot.container { return kept.get() }
    return leasedContainer(slot: slot)
  }

  @inline(never)
  private func leasedContainer<Key: CodingKey>(slot: KeySlot) -> KeyedDecodingContainer<Key> {
    KeyedDecodingContainer(LeasedRecordReader(reader: RecordReader<Key>(slot: slot), lease: lease))
  }

  func unkeyedContainer() throws -> any UnkeyedDecodingContainer {
    let node = try currentNode()
    guard node.value.isList || node.decoder.readsAsList(node.value, in: node) else {
      throw node.decoder.mismatch([Any].self, node.value, at: node.here)
    }
    try node.checkLevel()
    return try ListReader(node: node, lease: lease)
  }

  func singleValueContainer() -> any SingleValueDecodingContainer { self }

  func decodeNil() -> Bool { !isCurrent || givenNode.decoder.answerIsNil(givenNode) }
  func decode(_ type: Int128.Type) throws -> Int128 { try read() }
  func decode(_ type: UInt128.Type) throws -> UInt128 { try read() }
  func decode<T: Decodable>(_ type: T.Type) throws -> T { try read() }

  @_transparent
  private func read<T: Decodable>() throws -> T {
    let node = try currentNode()
    return try node.decoder.decode(T.self, from: node.value, at: node.here)
  }

  @_transparent
  private func currentNode() throws -> DecodingNode {
    guard isCurrent else { throw Self.usedTooLate }
    return givenNode
  }

  @inline(never)
  private static var usedTooLate: DecodingError {
    .valueNotFound(Any.self, .init(codingPath: [], debugDescription: "the decoder was used after its row was read"))
  }
}

extension DecodingNode {
  fileprivate var pathForUser: [any CodingKey] {
    if isOpen { decoder.own.contextReadCount &+= 1 }
    return place.codingPath
  }
}

/// The standard library copies a container for every field. This one is a single word whatever its key, so that takes
/// one move and counts no references.
struct RecordReader<Key: CodingKey>: KeyedDecodingContainerProtocol {
  let slot: KeySlot

  @_transparent private var node: DecodingNode { slot.node }
  var codingPath: [any CodingKey] { node.pathForUser }

  var allKeys: [Key] {
    guard let shape = slot.shape else {
      node.decoder.noteUseOfClosedNode()
      return []
    }
    guard node.decoder.own.isDraft else { return shape.distinctNames.compactMap(Key.init(stringValue:)) }
    return shape.distinctNames.compactMap(Key.init(stringValue:)).filter(contains)
  }

  func contains(_ key: Key) -> Bool {
    guard let field = slot.field(for: key) else { return false }
    // A default of nil says only that the row is older than the field.
    return !node.decoder.isOmitted(field.value) && !(field.place.position < 0 && field.value.isNull)
  }

  func decodeNil(forKey key: Key) throws -> Bool { node.decoder.isNil(try field(key).value, in: node) }

  func decode(_ type: Bool.Type, forKey key: Key) throws -> Bool { try bool(field(key)) }
  func decode(_ type: String.Type, forKey key: Key) throws -> String { try string(field(key)) }
  func decode(_ type: Double.Type, forKey key: Key) throws -> Double { try double(field(key)) }
  func decode(_ type: Int.Type, forKey key: Key) throws -> Int { try int(field(key)) }
  func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try read(field(key)) }
  func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try read(field(key)) }
  func decode<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T { try read(field(key)) }

  func decodeIfPresent(_ type: Bool.Type, forKey key: Key) throws -> Bool? {
    guard let field = presentScalar(key) else { return nil }
    return try bool(field)
  }

  func decodeIfPresent(_ type: String.Type, forKey key: Key) throws -> String? {
    guard let field = presentScalar(key) else { return nil }
    return try string(field)
  }

  func decodeIfPresent(_ type: Double.Type, forKey key: Key) throws -> Double? {
    guard let field = presentScalar(key) else { return nil }
    return try double(field)
  }

  func decodeIfPresent(_ type: Int.Type, forKey key: Key) throws -> Int? {
    guard let field = presentScalar(key) else { return nil }
    return try int(field)
  }

  // The default for each of these asks `contains`, which would count as telling nil from absent.

  func decodeIfPresent(_ type: Float.Type, forKey key: Key) throws -> Float? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int8.Type, forKey key: Key) throws -> Int8? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int16.Type, forKey key: Key) throws -> Int16? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int32.Type, forKey key: Key) throws -> Int32? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int64.Type, forKey key: Key) throws -> Int64? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int128.Type, forKey key: Key) throws -> Int128? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt.Type, forKey key: Key) throws -> UInt? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt8.Type, forKey key: Key) throws -> UInt8? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt16.Type, forKey key: Key) throws -> UInt16? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt32.Type, forKey key: Key) throws -> UInt32? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt64.Type, forKey key: Key) throws -> UInt64? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: UInt128.Type, forKey key: Key) throws -> UInt128? { try scalarIfPresent(key) }

  func decodeIfPresent<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T? {
    guard let field = slot.field(for: key), field.value.tag != Tag.omitted, !node.decoder.isNil(field.value, in: node)
    else { return nil }
    return try node.decoder.decode(type, from: field.value.unwrapped, at: field.place)
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws
    -> KeyedDecodingContainer<Nested>
  {
    try node.nested(field(key)).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
    try node.nested(field(key)).unkeyedContainer()
  }

  func superDecoder() -> any Decoder { superDecoder(of: slot.field(named: PathKey.superKey.stringValue)) }
  func superDecoder(forKey key: Key) -> any Decoder { superDecoder(of: slot.field(for: key)) }

  /// As in Foundation, a missing field has a decoder that holds nil.
  private func superDecoder(of field: PlacedValue?) -> ValueDecoder {
    guard let field, field.value.tag != Tag.omitted else {
      return node.nested(PlacedValue(value: .null, place: field?.place ?? Place(parent: node, position: .max)))
    }
    return node.nested(field)
  }

  @_transparent
  private func bool(_ field: PlacedValue) throws -> Bool { try field.value.bool ?? misfit(field) }

  @_transparent
  private func string(_ field: PlacedValue) throws -> String { try field.value.text ?? misfit(field) }

  @_transparent
  private func double(_ field: PlacedValue) throws -> Double { try field.value.double ?? misfit(field) }

  @_transparent
  private func int(_ field: PlacedValue) throws -> Int { try field.value.int ?? misfit(field) }

  @_transparent
  private func misfit<T: Decodable>(_ field: PlacedValue) throws -> T {
    try node.decoder.decodeMisfit(T.self, from: field.value, at: field.place)
  }

  @_transparent
  private func read<T: Decodable>(_ field: PlacedValue) throws -> T {
    try node.decoder.decode(T.self, from: field.value, at: field.place)
  }

  @_transparent
  private func field(_ key: Key) throws -> PlacedValue {
    guard let field = slot.field(for: key), !node.decoder.isOmitted(field.value) else { throw node.missing(key) }
    return field
  }

  /// To a scalar, every level of nil is nil.
  @_transparent
  private func presentScalar(_ key: Key) -> PlacedValue? {
    guard let field = slot.field(for: key), field.value.tag > Tag.wrapped, field.value.tag != Tag.omitted else {
      return nil
    }
    return field
  }

  @_transparent
  func scalarIfPresent<T: Decodable>(_ key: Key) throws -> T? {
    guard let field = presentScalar(key) else { return nil }
    return try read(field) as T
  }
}

struct ListReader: UnkeyedDecodingContainer {
  let count: Int?
  private(set) var currentIndex: Int = 0
  private var reader: ValueReader
  private let node: DecodingNode
  private let generation: Int
  private let lease: DecodingLease?

  init(node: DecodingNode, lease: DecodingLease?) throws {
    self.node = node
    self.lease = lease
    reader = node.reader
    count = try reader.remainingCount()
    generation = node.own.generation
  }

  var codingPath: [any CodingKey] { generation == node.own.generation ? node.pathForUser : [] }

  var isAtEnd: Bool {
    if generation == node.own.generation { return reader.isAtEnd }
    node.decoder.noteUseOfClosedNode()
    return true
  }

  mutating func decodeNil() throws -> Bool {
    let (element, rest) = try peek(for: Any?.self)
    guard node.decoder.isNil(element.value, in: node) else { return false }
    advance(to: rest)
    return true
  }

  mutating func decode(_ type: Int128.Type) throws -> Int128 { try read() }
  mutating func decode(_ type: UInt128.Type) throws -> UInt128 { try read() }
  mutating func decode<T: Decodable>(_ type: T.Type) throws -> T { try read() }
  mutating func decodeIfPresent<T: Decodable>(_ type: T.Type) throws -> T? { try isAtEnd ? nil : read() as T? }

  mutating func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) throws -> KeyedDecodingContainer<Nested> {
    let (element, rest) = try peek(for: [String: Any].self)
    let container = try node.nested(element).container(keyedBy: type)
    advance(to: rest)
    return container
  }

  mutating func nestedUnkeyedContainer() throws -> any UnkeyedDecodingContainer {
    let (element, rest) = try peek(for: [Any].self)
    let container = try node.nested(element).unkeyedContainer()
    advance(to: rest)
    return container
  }

  mutating func superDecoder() throws -> any Decoder {
    let (element, rest) = try peek(for: Any.self)
    advance(to: rest)
    return node.nested(element)
  }

  @_transparent
  private mutating func read<T: Decodable>() throws -> T {
    let (element, rest) = try peek(for: T.self)
    let result = try node.decoder.decode(T.self, from: element.value, at: element.place)
    advance(to: rest)
    return result
  }

  /// The next element. The reader moves past it only once it has been read, so that the caller may try another type.
  @_transparent
  private func peek(for type: @autoclosure () -> Any.Type) throws -> (element: PlacedValue, rest: ValueReader) {
    guard !isAtEnd else { throw endsEarly(type()) }
    var rest = reader
    let value = try rest.next()
    if node.decoder.isOmitted(value) { throw endsEarly(type()) }
    return (PlacedValue(value: value, place: Place(parent: node, position: currentIndex)), rest)
  }

  @_transparent
  private mutating func advance(to rest: ValueReader) {
    reader = rest
    currentIndex &+= 1
  }

  @inline(never)
  private func endsEarly(_ type: Any.Type) -> DecodingError {
    .valueNotFound(
      type, .init(codingPath: codingPath + [PathKey(index: currentIndex)], debugDescription: "the list ends early"))
  }
}
