// What a user's `encode(to:)` holds. Each is a node, and the lease that keeps it alive unless it is pooled. Common types
// have their own overloads, which skip the look-up of their traits.

struct ValueEncoder: Encoder, SingleValueEncodingContainer {
  let node: EncodingNode
  let lease: EncodingLease?

  var codingPath: [any CodingKey] { node.codingPath }
  var userInfo: [CodingUserInfoKey: Any] { (node.own.state == .closed ? .none : node.encoder.codec.userInfo).values }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    node.openRecord()
    if let first = node.own.kept, first.pointee.keyType == type { return first.pointee.container.get() }
    return findContainer(keyedBy: type)
  }

  @inline(never)
  private func findContainer<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    if let kept = EncodingNode.Kept.find(in: &node.own.kept, where: { $0.pointee.keyType == type }) {
      return kept.pointee.container.get()
    }
    let container = KeyedEncodingContainer(RecordWriter<Key>(node: node, lease: lease))
    guard lease == nil else { return container }
    node.own.kept = UnsafeMutablePointer(
      allocating: EncodingNode.Kept(keyType: type, container: KeptContainer(container), next: node.own.kept))
    return container
  }

  func unkeyedContainer() -> any UnkeyedEncodingContainer {
    node.openList()
    return ListWriter(node: node, lease: lease)
  }

  func singleValueContainer() -> any SingleValueEncodingContainer { self }

  func encodeNil() throws { try write(Bool?.none) }
  func encode(_ value: Int128) throws { try write(value) }
  func encode(_ value: UInt128) throws { try write(value) }
  func encode<T: Encodable>(_ value: T) throws { try write(value) }

  /// Writes a value that takes this node's place.
  private func write<T: Encodable>(_ value: T) throws {
    let encoder = node.encoder
    if case .closed = node.own.state { throw node.misuse }
    if case .other = TypeTraits.of(T.self).pointee.kind {
      try encoder.enterCall()
      defer { encoder.own.depth.leave() }
      return try value.encode(to: self)
    }
    guard case .empty = node.own.state else { throw node.misuse }
    try encoder.append(value, to: node.output, parent: node)
    node.own.state = .single
  }
}

struct RecordWriter<Key: CodingKey>: KeyedEncodingContainerProtocol {
  let node: EncodingNode
  let lease: EncodingLease?

  var codingPath: [any CodingKey] { node.codingPath }

  func encodeNil(forKey key: Key) throws {
    try node.beginField(key)
    try node.output.pointee.bytes.append(Tag.null)
  }

  func encode(_ value: Bool, forKey key: Key) throws {
    try node.beginField(key)
    try node.output.pointee.bytes.appendValue(value)
  }

  func encode(_ value: String, forKey key: Key) throws {
    try node.beginField(key)
    try node.encoder.append(string: value, to: node.output)
  }

  func encode(_ value: Double, forKey key: Key) throws {
    try node.beginField(key)
    try node.output.pointee.bytes.appendValue(value)
  }

  func encode(_ value: Int, forKey key: Key) throws {
    try node.beginField(key)
    try node.output.pointee.bytes.appendValue(integer: Int64(truncatingIfNeeded: value))
  }

  func encode(_ value: Int128, forKey key: Key) throws { try node.appendField(key, value: value) }
  func encode(_ value: UInt128, forKey key: Key) throws { try node.appendField(key, value: value) }
  func encode<T: Encodable>(_ value: T, forKey key: Key) throws { try node.appendField(key, value: value) }

  // The default for each of these always leaves nil out. `OmittedNils.swift` says why a row may hold it.

  func encodeIfPresent(_ value: Bool?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try node.appendOmittedField(key) }
  }

  func encodeIfPresent(_ value: String?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try node.appendOmittedField(key) }
  }

  func encodeIfPresent(_ value: Double?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try node.appendOmittedField(key) }
  }

  func encodeIfPresent(_ value: Int?, forKey key: Key) throws {
    if let value { try encode(value, forKey: key) } else { try node.appendOmittedField(key) }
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
    node.nestedField(key, lease: lease).container(keyedBy: type)
  }

  func nestedUnkeyedContainer(forKey key: Key) -> any UnkeyedEncodingContainer {
    node.nestedField(key, lease: lease).unkeyedContainer()
  }

  func superEncoder() -> any Encoder { node.nestedField(SuperKey.super, lease: lease) }
  func superEncoder(forKey key: Key) -> any Encoder { node.nestedField(key, lease: lease) }

  private func write<T: Encodable>(optional value: T?, _ key: Key) throws {
    guard let value else { return try node.appendOmittedField(key) }
    let start = node.output.pointee.bytes.count
    try node.appendField(key, value: value)
    try node.output.pointee.bytes.wrapValue(at: start)
  }
}

private enum SuperKey: CodingKey {
  case `super`
}

struct ListWriter: UnkeyedEncodingContainer {
  let node: EncodingNode
  let lease: EncodingLease?

  var codingPath: [any CodingKey] { node.codingPath }
  var count: Int { node.own.elementCount }

  func encodeNil() throws { try write(Bool?.none) }
  func encode(_ value: Int128) throws { try write(value) }
  func encode(_ value: UInt128) throws { try write(value) }
  func encode<T: Encodable>(_ value: T) throws { try write(value) }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type) -> KeyedEncodingContainer<Nested> {
    node.nestedElement(lease: lease).container(keyedBy: type)
  }

  func nestedUnkeyedContainer() -> any UnkeyedEncodingContainer { node.nestedElement(lease: lease).unkeyedContainer() }
  func superEncoder() -> any Encoder { node.nestedElement(lease: lease) }

  @_transparent
  private func write<T: Encodable>(_ value: T) throws {
    try node.beginElement()
    try node.encoder.append(value, to: node.output, parent: node)
    node.own.elementCount += 1
  }
}
