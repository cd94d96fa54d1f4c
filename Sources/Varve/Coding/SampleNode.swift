/// A `Decoder` that has a value for every question, and notes the questions as a `FieldType`.
final class SampleNode: Decoder, SingleValueDecodingContainer {
  private struct Field {
    let name: String
    let node: SampleNode
  }

  private let sampler: Sampler
  /// The one key that this record has, when it stands for a case of an enum.
  private let onlyKey: String?
  private var valueType: FieldType?
  private var fields: [Field]?
  private var elements: [SampleNode]?
  private var mayBeAbsent: Bool = false
  /// What `allKeys` could have held, if it was asked for.
  private(set) var listedKeys: [String]?

  init(sampler: Sampler, onlyKey: String? = nil) {
    self.sampler = sampler
    self.onlyKey = onlyKey
  }

  var codingPath: [any CodingKey] { [] }
  var userInfo: [CodingUserInfoKey: Any] { [:] }

  var type: FieldType {
    var type = valueType ?? .unknown
    if let fields {
      type = .record(fields.map { FieldType.Field(name: $0.name, type: $0.node.type) })
    } else if let types = elements?.map(\.type) {
      type = .array(Set(types).count == 1 ? types[0] : .unknown)
    }
    return mayBeAbsent && !type.isOptional ? .optional(type) : type
  }

  func type(ofField name: String) -> FieldType { fields?.first { $0.name == name }?.node.type ?? .unknown }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedDecodingContainer<Key> {
    fields = fields ?? []
    return KeyedDecodingContainer(Record(node: self))
  }

  func unkeyedContainer() -> any UnkeyedDecodingContainer {
    elements = []
    return List(node: self)
  }

  func singleValueContainer() -> any SingleValueDecodingContainer { self }

  func decodeNil() -> Bool {
    mayBeAbsent = true
    return false
  }

  func decode(_ type: Int128.Type) throws -> Int128 { try make() }
  func decode(_ type: UInt128.Type) throws -> UInt128 { try make() }
  func decode<T: Decodable>(_ type: T.Type) throws -> T { try make() }

  private func make<T: Decodable>() throws -> T {
    let (value, type) = sampler.sample(T.self)
    valueType = type
    guard let value else { throw Sampler.NoSample() }
    return value
  }

  private func field(_ key: some CodingKey) -> SampleNode {
    if let known = fields?.first(where: { $0.name == key.stringValue }) { return known.node }
    let node = SampleNode(sampler: sampler)
    fields?.append(Field(name: key.stringValue, node: node))
    return node
  }

  private struct Record<Key: CodingKey>: KeyedDecodingContainerProtocol {
    let node: SampleNode

    var codingPath: [any CodingKey] { [] }

    var allKeys: [Key] {
      let keys = PlainEnum.cases(of: Key.self) ?? []
      node.listedKeys = keys.map(\.stringValue)
      return keys.filter { node.onlyKey == nil || node.onlyKey == $0.stringValue }
    }

    func contains(_ key: Key) -> Bool {
      if let onlyKey = node.onlyKey { return onlyKey == key.stringValue }
      node.field(key).mayBeAbsent = true
      return true
    }

    func decodeNil(forKey key: Key) -> Bool { node.field(key).decodeNil() }
    func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try node.field(key).make() }
    func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try node.field(key).make() }
    func decode<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T { try node.field(key).make() }
    func decodeIfPresent<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T? {
      try node.field(key).make() as T?
    }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedDecodingContainer<
      Nested
    > {
      node.field(key).container(keyedBy: type)
    }

    func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedDecodingContainer { node.field(key).unkeyedContainer() }
    func superDecoder() -> any Decoder { node.field(PathKey.superKey) }
    func superDecoder(forKey key: Key) -> any Decoder { node.field(key) }
  }

  /// Claims to hold one element, but gives as many as are asked for.
  private struct List: UnkeyedDecodingContainer {
    let node: SampleNode

    var codingPath: [any CodingKey] { [] }
    var count: Int? { nil }
    var isAtEnd: Bool { currentIndex > 0 }
    var currentIndex: Int { node.elements?.count ?? 0 }

    func decodeNil() -> Bool { false }
    func decode(_ type: Int128.Type) throws -> Int128 { try next().make() }
    func decode(_ type: UInt128.Type) throws -> UInt128 { try next().make() }
    func decode<T: Decodable>(_ type: T.Type) throws -> T { try next().make() }

    func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedDecodingContainer<Nested> {
      next().container(keyedBy: type)
    }

    func nestedUnkeyedContainer() -> any UnkeyedDecodingContainer { next().unkeyedContainer() }
    func superDecoder() -> any Decoder { next() }

    private func next() -> SampleNode {
      let element = SampleNode(sampler: node.sampler)
      node.elements?.append(element)
      return element
    }
  }
}
