// The containers of an EncodingNode. Common types have their own overloads, which skip the look-up of their traits.

struct RecordWriter<Key: CodingKey>: KeyedEncodingContainerProtocol {
  let node: EncodingNode

  var codingPath: [any CodingKey] { node.codingPath }

  func encodeNil(forKey key: Key) throws {
    try node.beginField(key)
    node.output.pointee.append(Tag.null)
  }

  func encode(_ value: Bool, forKey key: Key) throws {
    try node.beginField(key)
    node.output.pointee.appendValue(value)
  }

  func encode(_ value: String, forKey key: Key) throws {
    try node.beginField(key)
    node.output.pointee.appendValue(value)
  }

  func encode(_ value: Double, forKey key: Key) throws {
    try node.beginField(key)
    node.output.pointee.appendValue(value)
  }

  func encode(_ value: Int, forKey key: Key) throws {
    try node.beginField(key)
    node.output.pointee.appendValue(integer: Int64(value))
  }

  func encode(_ value: Int128, forKey key: Key) throws { try write(value, key) }
  func encode(_ value: UInt128, forKey key: Key) throws { try write(value, key) }
  func encode<T: Encodable>(_ value: T, forKey key: Key) throws { try write(value, key) }

  // The default for each of these leaves nil out, but a missing field has to mean that the row is older than the field.

  func encodeIfPresent(_ value: Bool?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try encodeNil(forKey: key) }
  }

  func encodeIfPresent(_ value: String?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try encodeNil(forKey: key) }
  }

  func encodeIfPresent(_ value: Double?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try encodeNil(forKey: key) }
  }

  func encodeIfPresent(_ value: Int?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try encodeNil(forKey: key) }
  }

  func encodeIfPresent(_ value: Int8?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: Int16?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: Int32?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: Int64?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: Int128?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt8?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt16?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt32?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt64?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: UInt128?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent(_ value: Float?, forKey key: Key) throws { try write(optional: value, key) }
  func encodeIfPresent<T: Encodable>(_ value: T?, forKey key: Key) throws { try write(optional: value, key) }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) -> KeyedEncodingContainer<Nested>
  {
    node.detachedField(key).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
    node.detachedField(key).unkeyedContainer()
  }

  func superEncoder() -> any Encoder { node.detachedField(SuperKey.super) }
  func superEncoder(forKey key: Key) -> any Encoder { node.detachedField(key) }

  @inline(__always)
  private func write<T: Encodable>(_ value: T, _ key: Key) throws {
    try node.appendField(key) { try node.encoder.append(value, to: node.output, parent: node) }
  }

  private func write<T: Encodable>(optional value: T?, _ key: Key) throws {
    guard let value else { return try encodeNil(forKey: key) }
    let start = node.output.pointee.count
    try write(value, key)
    node.output.pointee.wrapValue(at: start)
  }
}

private enum SuperKey: CodingKey {
  case `super`
}

struct ListWriter: UnkeyedEncodingContainer {
  let node: EncodingNode

  var codingPath: [any CodingKey] { node.codingPath }
  var count: Int { node.elementCount }

  func encodeNil() throws { try node.appendElement { node.output.pointee.append(Tag.null) } }
  func encode(_ value: Int128) throws { try write(value) }
  func encode(_ value: UInt128) throws { try write(value) }
  func encode<T: Encodable>(_ value: T) throws { try write(value) }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedEncodingContainer<Nested> {
    node.detachedElement().container(keyedBy: type)
  }

  func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { node.detachedElement().unkeyedContainer() }
  func superEncoder() -> any Encoder { node.detachedElement() }

  private func write<T: Encodable>(_ value: T) throws {
    try node.appendElement { try node.encoder.append(value, to: node.output, parent: node) }
  }
}

struct SingleValueWriter: SingleValueEncodingContainer {
  let node: EncodingNode

  var codingPath: [any CodingKey] { node.codingPath }

  func encodeNil() throws { try node.appendSingle { node.output.pointee.append(Tag.null) } }
  func encode(_ value: Int128) throws { try node.appendInPlace(value) }
  func encode(_ value: UInt128) throws { try node.appendInPlace(value) }
  func encode<T: Encodable>(_ value: T) throws { try node.appendInPlace(value) }
}
