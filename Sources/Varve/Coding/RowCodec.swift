import Synchronization

/// The value that a field has in rows written before the field existed.
package struct FieldDefault: Hashable, Sendable {
  /// Stands in a path for any element of a collection.
  static var anyElement: String { "*" }

  /// The field's name, after those of the fields around it.
  let path: [String]
  let value: StoredValue
}

/// Turns the objects of one entity into rows and back. Any thread may use it: each call borrows a coder from a pool.
package final class RowCodec: Sendable {
  let entityName: String
  let catalog: ShapeCatalog
  let defaults: EncodedDefaults
  private let encoders: Pool<RowEncoder> = Pool()
  private let decoders: Pool<RowDecoder> = Pool()

  package init(entityName: String, catalog: ShapeCatalog, defaults: [FieldDefault] = []) throws {
    self.entityName = entityName
    self.catalog = catalog
    self.defaults = try EncodedDefaults(defaults, catalog: catalog)
  }

  /// Makes a codec whose bytes mean something to it alone.
  init(scratchFor name: String, catalog: ShapeCatalog = ShapeCatalog(store: nil)) {
    entityName = name
    self.catalog = catalog
    defaults = EncodedDefaults()
  }

  deinit {
    for encoder in encoders.removeAll() { encoder.breakCycles() }
    for decoder in decoders.removeAll() { decoder.breakCycles() }
  }

  func encode<E: Encodable>(_ value: E) throws -> [UInt8] {
    try withEncoder { try Array($0.encodeRow(value)) }
  }

  func encode<E: Encodable>(_ value: E, into buffer: inout ByteBuffer) throws {
    try withEncoder { try buffer.append($0.encodeRow(value)) }
  }

  func decode<E: Decodable>(_ type: E.Type, from row: Bytes) throws -> E {
    try withDecoder { try $0.decodeRow(type, from: row) }
  }

  func decode<E: Decodable>(_ type: E.Type, from row: [UInt8]) throws -> E {
    try row.withUnsafeBytes { try decode(type, from: $0) }
  }

  /// Reads a row without its Swift type.
  package func untyped(_ row: Bytes) throws -> StoredRow {
    var result = try StoredRow(EncodedValue(row: row), catalog: catalog, level: 1)
    for field in defaults.fields { result.fill(field.path[...], with: field.value) }
    return result
  }

  package func untyped(_ row: [UInt8]) throws -> StoredRow {
    try row.withUnsafeBytes { try untyped($0) }
  }

  func encode(untyped row: StoredRow) throws -> [UInt8] {
    var buffer = ByteBuffer()
    try row.appendPayload(to: &buffer, catalog: catalog, level: 1)
    return buffer.array
  }

  @inline(__always)
  func withEncoder<R>(_ body: (RowEncoder) throws -> R) rethrows -> R {
    let encoder = encoders.take() ?? RowEncoder(entityName: entityName, catalog: catalog)
    defer {
      encoder.output.buffer.reset()
      encoders.put(encoder)
    }
    return try body(encoder)
  }

  @inline(__always)
  func withDecoder<R>(_ body: (RowDecoder) throws -> R) rethrows -> R {
    let decoder = takeDecoder()
    defer { giveBack(decoder) }
    return try body(decoder)
  }

  /// A decoder that is the caller's until it is given back.
  func takeDecoder() -> RowDecoder {
    decoders.take() ?? RowDecoder(entityName: entityName, catalog: catalog, defaults: defaults)
  }

  func giveBack(_ decoder: RowDecoder) { decoders.put(decoder) }
}

/// An entity's defaults as stored values.
///
/// Unchecked because it points into its own buffer, which never changes once it is made.
final class EncodedDefaults: @unchecked Sendable {
  /// Outer fields first.
  private(set) var fields: [FieldDefault] = []
  private var buffer: ByteBuffer = ByteBuffer()
  private var values: [[String]: EncodedValue] = [:]

  init() {}

  init(_ defaults: [FieldDefault], catalog: ShapeCatalog) throws {
    fields = defaults.sorted { $0.path.count < $1.path.count }
    for field in fields { try field.value.append(to: &buffer, catalog: catalog, level: field.path.count) }
    var reader = ValueReader(buffer.bytes)
    for field in fields { values[field.path] = try reader.next() }
  }

  var isEmpty: Bool { fields.isEmpty }

  subscript(path: [String]) -> EncodedValue? { values[path] }
}

/// Objects that are costly to make and are used by one thread at a time.
///
/// Unchecked because an element is reachable either from the pool, under its lock, or from the one thread that took it.
final class Pool<Element: AnyObject>: @unchecked Sendable {
  private let lock: Mutex<Void> = Mutex(())
  @exclusivity(unchecked) private var elements: [Element] = []

  func take() -> Element? {
    var element: Element?
    lock.withLock { _ in element = elements.popLast() }
    return element
  }

  func put(_ element: Element) {
    lock.withLock { _ in elements.append(element) }
  }

  func removeAll() -> [Element] { Array(AnyIterator(take)) }
}
