// The containers of a DecodingNode. Common types have their own overloads, which skip the look-up of their traits.

struct RecordReader<Key: CodingKey>: KeyedDecodingContainerProtocol {
  let slot: KeySlot

  private var node: DecodingNode { slot.node }
  var codingPath: [any CodingKey] { node.codingPath }
  var allKeys: [Key] { slot.shape?.distinctNames.compactMap(Key.init(stringValue:)) ?? [] }

  func contains(_ key: Key) -> Bool { find(key) != nil }
  func decodeNil(forKey key: Key) throws -> Bool { try field(key).value.isNull }

  func decode(_ type: Bool.Type, forKey key: Key) throws -> Bool { try scalar(field(key)) { $0.bool } }
  func decode(_ type: String.Type, forKey key: Key) throws -> String { try scalar(field(key)) { $0.text } }
  func decode(_ type: Double.Type, forKey key: Key) throws -> Double { try scalar(field(key)) { $0.double } }
  func decode(_ type: Int.Type, forKey key: Key) throws -> Int { try scalar(field(key)) { $0.integer(as: Int.self) } }
  func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try read(field(key)) }
  func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try read(field(key)) }
  func decode<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T { try read(field(key)) }

  func decodeIfPresent(_ type: Bool.Type, forKey key: Key) throws -> Bool? {
    guard let field = present(key) else { return nil }
    return try scalar(field) { $0.bool }
  }

  func decodeIfPresent(_ type: String.Type, forKey key: Key) throws -> String? {
    guard let field = present(key) else { return nil }
    return try scalar(field) { $0.text }
  }

  func decodeIfPresent(_ type: Double.Type, forKey key: Key) throws -> Double? {
    guard let field = present(key) else { return nil }
    return try scalar(field) { $0.double }
  }

  func decodeIfPresent(_ type: Int.Type, forKey key: Key) throws -> Int? {
    guard let field = present(key) else { return nil }
    return try scalar(field) { $0.integer(as: Int.self) }
  }

  func decodeIfPresent<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T? {
    guard let field = present(key) else { return nil }
    return try node.decoder.decode(type, from: field.value.unwrapped, at: field.place)
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws
    -> KeyedDecodingContainer<Nested>
  {
    try superDecoder(forKey: key).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
    try superDecoder(forKey: key).unkeyedContainer()
  }

  func superDecoder() throws -> any Decoder {
    guard let field = slot.field(named: PathKey.superKey.stringValue) else { throw node.missing(PathKey.superKey) }
    return node.decoder.takeNode(field.value, at: field.place)
  }

  func superDecoder(forKey key: Key) throws -> any Decoder {
    let field = try field(key)
    return node.decoder.takeNode(field.value, at: field.place)
  }

  @inline(__always)
  private func scalar<T>(_ field: PlacedValue, _ convert: (EncodedValue) -> T?) throws -> T {
    guard let result = convert(field.value) else { throw node.decoder.mismatch(T.self, field.value, at: field.place) }
    return result
  }

  @inline(__always)
  private func read<T: Decodable>(_ field: PlacedValue) throws -> T {
    try node.decoder.decode(T.self, from: field.value, at: field.place)
  }

  @inline(__always)
  private func field(_ key: Key) throws -> PlacedValue {
    guard let field = find(key) else { throw node.missing(key) }
    return field
  }

  @inline(__always)
  private func present(_ key: Key) -> PlacedValue? {
    guard let field = find(key), !field.value.isNull else { return nil }
    return field
  }

  @inline(__always)
  private func find(_ key: Key) -> PlacedValue? {
    guard Key.hasOrdinals else { return slot.field(named: key.stringValue) }
    return slot.field(ordinal: key.ordinal) { key.stringValue }
  }
}

struct ListReader: UnkeyedDecodingContainer {
  let node: DecodingNode
  let count: Int?
  private(set) var currentIndex: Int = 0
  private var reader: ValueReader
  private let generation: Int

  init(node: DecodingNode) throws {
    self.node = node
    reader = ValueReader(node.value.payload)
    count = try reader.remainingCount()
    generation = node.generation
  }

  var codingPath: [any CodingKey] { node.codingPath }
  var isAtEnd: Bool { reader.isAtEnd || generation != node.generation }

  mutating func decodeNil() throws -> Bool {
    var copy = self
    guard try copy.advance({ value, _ in value.isNull }) else { return false }
    self = copy
    return true
  }

  mutating func decode(_ type: Int128.Type) throws -> Int128 { try read() }
  mutating func decode(_ type: UInt128.Type) throws -> UInt128 { try read() }
  mutating func decode<T: Decodable>(_ type: T.Type) throws -> T { try read() }
  mutating func decodeIfPresent<T: Decodable>(_ type: T.Type) throws -> T? { try isAtEnd ? nil : read() as T? }

  mutating func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) throws -> KeyedDecodingContainer<Nested> {
    try advance { [node] in try node.decoder.takeNode($0, at: $1).container(keyedBy: type) }
  }

  mutating func nestedUnkeyedContainer() throws -> any UnkeyedDecodingContainer {
    try advance { [node] in try node.decoder.takeNode($0, at: $1).unkeyedContainer() }
  }

  mutating func superDecoder() throws -> any Decoder {
    try advance { [node] in node.decoder.takeNode($0, at: $1) }
  }

  private mutating func read<T: Decodable>() throws -> T {
    try advance { [node] in try node.decoder.decode(T.self, from: $0, at: $1) }
  }

  /// Moves past the next element only if `body` succeeds, so that the caller may try another type.
  private mutating func advance<R>(_ body: (EncodedValue, Place) throws -> R) throws -> R {
    guard !isAtEnd else {
      throw DecodingError.valueNotFound(R.self, .init(codingPath: codingPath, debugDescription: "the list ends early"))
    }
    var rest = reader
    let result = try body(rest.next(), Place(parent: node, position: currentIndex))
    reader = rest
    currentIndex += 1
    return result
  }
}

struct SingleValueReader: SingleValueDecodingContainer {
  let node: DecodingNode

  var codingPath: [any CodingKey] { node.codingPath }

  func decodeNil() -> Bool { node.value.isNull }
  func decode(_ type: Int128.Type) throws -> Int128 { try read() }
  func decode(_ type: UInt128.Type) throws -> UInt128 { try read() }
  func decode<T: Decodable>(_ type: T.Type) throws -> T { try read() }

  @inline(__always)
  private func read<T: Decodable>() throws -> T {
    guard node.isOpen else { throw node.decoder.mismatch(T.self, .null, at: node.place) }
    return try node.decoder.decode(T.self, from: node.value, at: node.place)
  }
}
