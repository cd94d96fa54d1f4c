/// A `RecordReader` that keeps a leased node alive. It is a type apart so that the usual one holds no reference.
struct LeasedRecordReader<Key: CodingKey>: KeyedDecodingContainerProtocol {
  let reader: RecordReader<Key>
  let lease: DecodingLease?

  var codingPath: [any CodingKey] { held { reader.codingPath } }
  var allKeys: [Key] { held { reader.allKeys } }

  func contains(_ key: Key) -> Bool { held { reader.contains(key) } }
  func decodeNil(forKey key: Key) throws -> Bool { try held { try reader.decodeNil(forKey: key) } }

  func decode(_ type: Int128.Type, forKey key: Key) throws -> Int128 { try read(key) }
  func decode(_ type: UInt128.Type, forKey key: Key) throws -> UInt128 { try read(key) }
  func decode<T: Decodable>(_ type: T.Type, forKey key: Key) throws -> T { try read(key) }

  func decodeIfPresent(_ type: Bool.Type, forKey key: Key) throws -> Bool? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: String.Type, forKey key: Key) throws -> String? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Double.Type, forKey key: Key) throws -> Double? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Float.Type, forKey key: Key) throws -> Float? { try scalarIfPresent(key) }
  func decodeIfPresent(_ type: Int.Type, forKey key: Key) throws -> Int? { try scalarIfPresent(key) }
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
    defer { extendLifetime(lease) }
    return try reader.decodeIfPresent(type, forKey: key)
  }

  func nestedContainer<Nested: CodingKey>(keyedBy type: Nested.Type, forKey key: Key) throws
    -> KeyedDecodingContainer<Nested>
  {
    try held { try reader.nestedContainer(keyedBy: type, forKey: key) }
  }

  func nestedUnkeyedContainer(forKey key: Key) throws -> any UnkeyedDecodingContainer {
    try held { try reader.nestedUnkeyedContainer(forKey: key) }
  }

  func superDecoder() -> any Decoder { held { reader.superDecoder() } }
  func superDecoder(forKey key: Key) -> any Decoder { held { reader.superDecoder(forKey: key) } }

  @_transparent
  private func read<T: Decodable>(_ key: Key) throws -> T {
    defer { extendLifetime(lease) }
    return try reader.decode(T.self, forKey: key)
  }

  private func scalarIfPresent<T: Decodable>(_ key: Key) throws -> T? {
    defer { extendLifetime(lease) }
    return try reader.scalarIfPresent(key)
  }

  private func held<R>(_ body: () throws -> R) rethrows -> R {
    defer { extendLifetime(lease) }
    return try body()
  }
}
