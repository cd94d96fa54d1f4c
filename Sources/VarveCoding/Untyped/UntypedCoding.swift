#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

// Untyped values to bytes and back. `level` counts the records and collections around a value.

extension StoredValue {
  package init(_ value: EncodedValue, catalog: ShapeCatalog, level: Int) throws {
    if value.tag == Tag.record {
      self = .record(try StoredRow(value, catalog: catalog, level: level + 1))
    } else if value.holdsValues {
      if try needsLargeStack(at: level + 1, or: .rowNestedTooDeeply) {
        self = try onLargeStack { try StoredValue(value, catalog: catalog, level: level) }
        return
      }
      var reader = ValueReader(value.payload)
      var elements: [StoredValue] = []
      while !reader.isAtEnd { elements.append(try StoredValue(reader.next(), catalog: catalog, level: level + 1)) }
      self = try Self.collection(elements, tag: value.tag)
    } else {
      guard let scalar = Self.scalar(value) else { throw VarveError.damagedRow("\(value.kindName) is malformed") }
      self = scalar
    }
  }

  package func append(to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int) throws {
    func appendCollection(_ elements: [StoredValue], tag: UInt8) throws {
      if try needsLargeStack(at: level + 1, or: .valueNestedTooDeeply) {
        return try onLargeStack { try appendCollection(elements, tag: tag) }
      }
      let start = try buffer.beginContainer(tag)
      var written: Set<StoredValue> = []
      for element in elements {
        let offset = buffer.count
        try element.append(to: &buffer, catalog: catalog, level: level + 1)
        // Hashing recurses, so it comes after the append has checked the element's depth.
        if tag == Tag.set, !written.insert(element).inserted { buffer.truncate(to: offset) }
      }
      try buffer.endCollection(tag, at: start)
    }
    switch self {
    case .wrapped: try appendWrapped(to: &buffer, catalog: catalog, level: level)
    case .array(let elements): try appendCollection(elements, tag: Tag.array)
    case .set(let elements): try appendCollection(elements, tag: Tag.set)
    case .dictionary(let entries): try appendCollection(entries.flatMap { [$0.key, $0.value] }, tag: Tag.dictionary)
    case .record(let row):
      let start = try buffer.beginContainer(Tag.record)
      try row.appendPayload(to: &buffer, catalog: catalog, level: level + 1)
      try buffer.endContainer(at: start)
    default:
      try checkSize(buffer.count + (string?.utf8.count ?? data?.count ?? 0))
      _ = try appendScalar(to: &buffer)
    }
  }

  private func appendWrapped(to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int) throws {
    var (inner, count) = (self, 0)
    while case .wrapped(let next) = inner { (inner, count) = (next, count + 1) }
    guard count <= CodingLimits.nesting else { throw VarveError.valueNestedTooDeeply }
    let start = buffer.count
    try inner.append(to: &buffer, catalog: catalog, level: level)
    for _ in 0..<count { try buffer.wrapValue(at: start) }
  }

  private var data: Data? {
    if case .data(let value) = self { value } else { nil }
  }

  /// Appends the value and returns true, if it holds no other value.
  package func appendScalar(to buffer: inout ByteBuffer) throws -> Bool {
    switch self {
    case .null: try buffer.append(Tag.null)
    case .bool(let value): try buffer.appendValue(value)
    case .integer(let value): try buffer.appendValue(wide: value)
    case .largeInteger(let value): try buffer.appendValue(wide: value)
    case .float(let value): try buffer.appendValue(value)
    case .double(let value): try buffer.appendValue(value)
    case .date(let value): try buffer.appendValue(value)
    case .decimal(let value): try buffer.appendValue(value)
    case .string(let value): try buffer.appendValue(value)
    case .data(let value): try buffer.appendValue(value)
    case .uuid(let value): try buffer.appendValue(value)
    case .objectID(let bits): try buffer.appendValue(ObjectID<Never>(bits: bits))
    case .wrapped, .array, .set, .dictionary, .record: return false
    }
    return true
  }

  /// Bytes that need no catalog: the value, and then each shape that it uses as an array of names.
  package func selfContainedBytes() throws -> [UInt8] {
    let catalog = ShapeCatalog()
    var buffer = ByteBuffer()
    try append(to: &buffer, catalog: catalog, level: 0)
    for shape in catalog.shapes {
      let start = try buffer.beginContainer(Tag.array)
      try shape.append(to: &buffer)
      try buffer.endContainer(at: start)
    }
    return buffer.array
  }

  package init(selfContained bytes: [UInt8]) throws {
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
    case Tag.wrapped: return (0..<value.count).reduce(.null) { inner, _ in .wrapped(inner) }
    case Tag.float: return value.float.map(Self.float)
    case Tag.double: return value.double.map { .double($0) }
    case Tag.date: return value.double.map { .date(Date(timeIntervalSinceReferenceDate: $0)) }
    case Tag.decimal: return value.decimal.map(Self.decimal)
    case Tag.data: return .data(Data(value.payload))
    case Tag.uuid: return value.uuid.map(Self.uuid)
    case Tag.objectID: return value.objectID.map { .objectID($0.bits) }
    default: return value.bool.map { .bool($0) }
    }
  }
}

extension StoredRow {
  package init(_ record: EncodedValue, catalog: ShapeCatalog, level: Int) throws {
    if try needsLargeStack(at: level, or: .rowNestedTooDeeply) {
      self = try onLargeStack { try StoredRow(record, catalog: catalog, level: level) }
      return
    }
    var reader = ValueReader(record.payload)
    let shape = try catalog.shape(numbered: reader.varint())
    for (position, name) in shape.names.enumerated() {
      let value = try StoredValue(reader.next(), catalog: catalog, level: level)
      if shape.position(of: name) == position { fields.append((name, value)) }
    }
    guard reader.isAtEnd else { throw VarveError.damagedRow("a record has more values than names") }
  }

  package func appendPayload(to buffer: inout ByteBuffer, catalog: ShapeCatalog, level: Int) throws {
    if try needsLargeStack(at: level, or: .valueNestedTooDeeply) {
      return try onLargeStack { try appendPayload(to: &buffer, catalog: catalog, level: level) }
    }
    try buffer.appendVarint(try catalog.number(of: fieldNames))
    for field in fields { try field.value.append(to: &buffer, catalog: catalog, level: level) }
  }
}

private func checkSize(_ byteCount: Int) throws {
  guard byteCount > CodingLimits.rowBytes else { return }
  throw VarveError.rowTooLarge("A row", byteCount: byteCount, limit: CodingLimits.rowBytes)
}
