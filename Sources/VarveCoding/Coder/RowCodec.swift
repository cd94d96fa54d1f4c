/// Turns the objects of one entity into rows and back. Any thread may use it: each call borrows a coder from a pool.
@usableFromInline
package final class RowCodec: Sendable {
  package let entityName: String
  package let catalog: ShapeCatalog
  package let userInfo: UserInfo
  package let defaults: EncodedDefaults
  package let hasDefaults: Bool
  let byteLimit: Int
  let serial: Int = nextSerial()

  package init(entityName: String, catalog: ShapeCatalog, defaults: [FieldDefault] = []) throws {
    self.entityName = entityName
    self.catalog = catalog
    self.defaults = try EncodedDefaults(defaults, catalog: catalog)
    userInfo = catalog.userInfo
    hasDefaults = !defaults.isEmpty
    byteLimit = CodingLimits.rowBytes
  }

  /// Makes a codec whose bytes mean something to it alone.
  package init(
    scratchFor name: String, catalog: ShapeCatalog = ShapeCatalog(), userInfo: UserInfo? = nil,
    byteLimit: Int = CodingLimits.rowBytes
  ) {
    entityName = name
    self.catalog = catalog
    self.userInfo = userInfo ?? catalog.userInfo
    self.byteLimit = byteLimit
    defaults = EncodedDefaults()
    hasDefaults = false
  }

  /// The row to store. See `RowEncoder.encodeForStorage(_:)`.
  package func encode<E: Codable>(_ value: E) throws -> [UInt8] {
    try withEncoder { try Array($0.encodeForStorage(value)) }
  }

  @inlinable @inline(__always)
  package func decode<E: Decodable>(_ type: E.Type, from row: RawBytes) throws -> E {
    let decoder = RowDecoder(borrowedFor: self)
    defer {
      decoder.giveBack()
      extendLifetime(self)
    }
    return try decoder.decodeRow(type, from: row)
  }

  package func decode<E: Decodable>(_ type: E.Type, from row: [UInt8]) throws -> E {
    try row.withUnsafeBytes { try decode(type, from: $0) }
  }

  /// What the type's `init(from:)` throws for a row, as it was thrown, and the innermost place that it was reading.
  package func failure<E: Decodable>(decoding type: E.Type, from row: RawBytes)
    -> (error: any Error, codingPath: [any CodingKey])?
  {
    withDecoder { $0.failure(decoding: type, from: row) }
  }

  /// Reads a row without its Swift type.
  package func untyped(_ row: RawBytes) throws -> StoredRow {
    var result = try StoredRow(EncodedValue(row: row), catalog: catalog, level: 1)
    for field in defaults.fields { result.fill(field.path[...], with: field.value) }
    return result
  }

  package func untyped(_ row: [UInt8]) throws -> StoredRow {
    try row.withUnsafeBytes { try untyped($0) }
  }

  package func encode(untyped row: StoredRow) throws -> [UInt8] {
    var buffer = ByteBuffer()
    try row.appendPayload(to: &buffer, catalog: catalog, level: 1)
    return buffer.array
  }

  @inlinable @inline(__always)
  package func withEncoder<R>(_ body: (RowEncoder) throws -> R) rethrows -> R {
    let encoder = RowEncoder(borrowedFor: self)
    defer {
      encoder.giveBack()
      extendLifetime(self)
    }
    return try body(encoder)
  }

  @inlinable @inline(__always)
  package func withDecoder<R>(_ body: (RowDecoder) throws -> R) rethrows -> R {
    let decoder = RowDecoder(borrowedFor: self)
    defer {
      decoder.giveBack()
      extendLifetime(self)
    }
    return try body(decoder)
  }
}
