// The containers of a DecodingNode. Common types have their own overloads, which skip the look-up of their traits.

struct RecordReader<Key: CodingKey>: KeyedDecodingContainerProtocol {
  private typealias Field = (value: EncodedValue, place: Place)

  let node: DecodingNode
  let plan: FieldPlan

  var codingPath: [any CodingKey] { node.codingPath }

  var allKeys: [Key] {
    plan.shape.names.enumerated().compactMap { plan.shape.position(of: $1) == $0 ? Key(stringValue: $1) : nil }
  }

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
    let key = PathKey.superKey
    guard let field = stored(at: plan.shape.position(of: key.stringValue)) ?? node.defaultField(named: key.stringValue)
    else { throw missing(key) }
    return node.decoder.takeNode(field.value, at: field.place)
  }

  func superDecoder(forKey key: Key) throws -> any Decoder {
    let field = try field(key)
    return node.decoder.takeNode(field.value, at: field.place)
  }

  @inline(__always)
  private func scalar<T>(_ field: Field, _ convert: (EncodedValue) -> T?) throws -> T {
    guard let result = convert(field.value) else { throw node.decoder.mismatch(T.self, field.value, at: field.place) }
    return result
  }

  @inline(__always)
  private func read<T: Decodable>(_ field: Field) throws -> T {
    try node.decoder.decode(T.self, from: field.value, at: field.place)
  }

  @inline(__always)
  private func field(_ key: Key) throws -> Field {
    guard let field = find(key) else { throw missing(key) }
    return field
  }

  @inline(__always)
  private func present(_ key: Key) -> Field? {
    guard let field = find(key), !field.value.isNull else { return nil }
    return field
  }

  @inline(__always)
  private func find(_ key: Key) -> Field? {
    if Key.hasOrdinals, let field = stored(at: Int(plan.positions[key.ordinal])) { return field }
    return findByName(key)
  }

  @inline(__always)
  private func stored(at position: Int?) -> Field? {
    guard let position, position >= 0, position < node.fieldCount else { return nil }
    return (node.fields[position], Place(parent: node, position: position))
  }

  @inline(never)
  private func findByName(_ key: Key) -> Field? {
    guard Key.hasOrdinals else {
      return stored(at: plan.shape.position(of: key.stringValue)) ?? node.defaultField(named: key.stringValue)
    }
    let ordinal = key.ordinal
    if plan.positions[ordinal] == FieldPlan.unknown {
      let position = plan.shape.position(of: key.stringValue)
      plan.positions[ordinal] = position.flatMap { Int32(exactly: $0) } ?? FieldPlan.missing
      if let field = stored(at: position) { return field }
    }
    if node.decoder.defaults.isEmpty { return nil }
    guard node.isRow else { return node.defaultField(named: key.stringValue) }
    if plan.rowDefaults.isEmpty { plan.rowDefaults = Array(repeating: .none, count: 256) }
    let value = plan.rowDefaults[ordinal] ?? node.decoder.defaults[[key.stringValue]]
    plan.rowDefaults[ordinal] = .some(value)
    return value.map { ($0, node.placeOfDefault($0, named: key.stringValue)) }
  }

  @inline(never)
  private func missing(_ key: any CodingKey) -> DecodingError {
    .keyNotFound(key, .init(codingPath: codingPath, debugDescription: "the field \(key.stringValue) is not stored"))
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

  private func read<T: Decodable>() throws -> T { try node.decoder.decode(T.self, from: node.value, at: node.place) }
}
