#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

// Untyped values to bytes and back. `level` counts the records and collections around a value.

extension StoredValue {
  init(_ value: EncodedValue, catalog: ShapeCatalog, level: Int) throws {
    switch value.tag {
    case Tag.wrapped:
      self = .wrapped(try StoredValue(value.unwrapped, catalog: catalog, level: level))
    case Tag.record:
      self = .record(try StoredRow(value, catalog: catalog, level: level + 1))
    case Tag.array, Tag.set, Tag.dictionary:
      guard level < CodingLimits.nesting else { throw VarveError.rowNestedTooDeeply }
      var reader = ValueReader(value.payload)
      var elements: [StoredValue] = []
      while !reader.isAtEnd { elements.append(try StoredValue(reader.next(), catalog: catalog, level: level + 1)) }
      self = try Self.collection(elements, tag: value.tag)
    default:
      guard let scalar = Self.scalar(value) else { throw VarveError.damagedRow("\(value.kindName) is malformed") }
      self = scalar
    }
  }

  func append(to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int) throws {
    func appendCollection(_ elements: [StoredValue], tag: UInt8) throws {
      guard level < CodingLimits.nesting else { throw VarveError.valueNestedTooDeeply }
      let start = buffer.beginContainer(tag)
      for element in elements { try element.append(to: &buffer, catalog: catalog, level: level + 1) }
      if tag != Tag.array { try buffer.sortEntries(from: start, valuesPerEntry: tag == Tag.set ? 1 : 2) }
      buffer.endContainer(at: start)
    }
    switch self {
    case .wrapped(let inner):
      let start = buffer.count
      try inner.append(to: &buffer, catalog: catalog, level: level)
      buffer.wrapValue(at: start)
    case .array(let elements): try appendCollection(elements, tag: Tag.array)
    case .set(let elements): try appendCollection(Array(Set(elements)), tag: Tag.set)
    case .dictionary(let entries): try appendCollection(entries.flatMap { [$0.key, $0.value] }, tag: Tag.dictionary)
    case .record(let row):
      let start = buffer.beginContainer(Tag.record)
      try row.appendPayload(to: &buffer, catalog: catalog, level: level + 1)
      buffer.endContainer(at: start)
    default: _ = appendScalar(to: &buffer)
    }
  }

  /// Appends the value and returns true, if it holds no other value.
  func appendScalar(to buffer: inout ByteBuffer) -> Bool {
    switch self {
    case .null: buffer.append(Tag.null)
    case .bool(let value): buffer.appendValue(value)
    case .integer(let value): buffer.appendValue(wide: value)
    case .largeInteger(let value): buffer.appendValue(wide: value)
    case .float(let value): buffer.appendValue(value)
    case .double(let value): buffer.appendValue(value)
    case .date(let value): buffer.appendValue(value)
    case .decimal(let value): buffer.appendValue(value)
    case .string(let value): buffer.appendValue(value)
    case .data(let value): buffer.appendValue(value)
    case .uuid(let value): buffer.appendValue(value)
    case .objectID(let bits): buffer.appendValue(ObjectID<Never>(bits: bits))
    case .wrapped, .array, .set, .dictionary, .record: return false
    }
    return true
  }

  /// Bytes that need no catalog: the value, and then each shape that it uses as an array of names.
  func selfContainedBytes() throws -> [UInt8] {
    let catalog = ShapeCatalog(store: nil)
    var buffer = ByteBuffer()
    try append(to: &buffer, catalog: catalog, level: 0)
    for shape in catalog.shapes {
      let start = buffer.beginContainer(Tag.array)
      shape.append(to: &buffer)
      buffer.endContainer(at: start)
    }
    return buffer.array
  }

  init(selfContained bytes: [UInt8]) throws {
    self = try bytes.withUnsafeBytes { bytes in
      var reader = ValueReader(bytes)
      let value = try reader.next()
      var shapes: [Shape] = []
      while !reader.isAtEnd { shapes.append(try Shape(parsing: reader.next().payload)) }
      return try StoredValue(value, catalog: ShapeCatalog(shapes: shapes), level: 0)
    }
  }

  private static func collection(_ elements: [StoredValue], tag: UInt8) throws -> StoredValue {
    guard tag == Tag.dictionary else { return tag == Tag.set ? .set(elements) : .array(elements) }
    guard elements.count.isMultiple(of: 2) else { throw VarveError.damagedRow("a dictionary key has no value") }
    let pairs = stride(from: 0, to: elements.count, by: 2).map { (elements[$0], elements[$0 + 1]) }
    return .dictionary(Dictionary(pairs, uniquingKeysWith: { $1 }))
  }

  private static func scalar(_ value: EncodedValue) -> StoredValue? {
    if let string = value.string { return .string(string) }
    if value.isInteger {
      return value.integer(as: Int128.self).map(Self.integer) ?? value.integer(as: UInt128.self).map(Self.largeInteger)
    }
    switch value.tag {
    case Tag.null: return .null
    case Tag.float: return value.float.map(Self.float)
    case Tag.double: return value.double.map { .double($0) }
    case Tag.date: return value.double.map { .date(Date(timeIntervalSinceReferenceDate: $0)) }
    case Tag.decimal: return value.decimal.map(Self.decimal)
    case Tag.data: return .data(Data(value.payload))
    case Tag.uuid: return value.uuid.map(Self.uuid)
    case Tag.objectID: return value.objectID.map { .objectID(UInt128($0.high) << 64 | UInt128($0.low)) }
    default: return value.bool.map { .bool($0) }
    }
  }
}

extension StoredRow {
  init(_ record: EncodedValue, catalog: ShapeCatalog, level: Int) throws {
    guard level <= CodingLimits.nesting else { throw VarveError.rowNestedTooDeeply }
    var reader = ValueReader(record.payload)
    let shape = try catalog.shape(numbered: reader.varint())
    for (position, name) in shape.names.enumerated() {
      let value = try StoredValue(reader.next(), catalog: catalog, level: level)
      if shape.position(of: name) == position { fields.append((name, value)) }
    }
    guard reader.isAtEnd else { throw VarveError.damagedRow("a record has more values than names") }
  }

  func appendPayload(to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int) throws {
    guard level <= CodingLimits.nesting else { throw VarveError.valueNestedTooDeeply }
    buffer.appendVarint(try catalog.number(of: fieldNames))
    for field in fields { try field.value.append(to: &buffer, catalog: catalog, level: level) }
  }
}

extension ObjectID<Never> {
  init(bits: UInt128) { self.init(high: UInt64(bits >> 64), low: UInt64(truncatingIfNeeded: bits)) }
}
