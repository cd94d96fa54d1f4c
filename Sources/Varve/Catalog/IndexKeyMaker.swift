/// Makes the keys that one index holds for row after row. One thread uses it, and `IndexDefinition` says what they are.
final class IndexKeyMaker {
  let fieldMapVersion: Int
  private let eachElement: Bool
  /// Nil if no part has one.
  private let forms: [TextForm?]?
  private let cursor: RowCursor
  /// Owns `readers`.
  private let owned: [FieldReader]
  @exclusivity(unchecked) private var readers: RawList<Unmanaged<FieldReader>> = RawList()
  @exclusivity(unchecked) private var key: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var entry: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var elements: ElementKeys = ElementKeys()

  init(_ rule: IndexRule, parts: [IndexDefinition.Part], codec: RowCodec, type: any Entity.Type, fieldMapVersion: Int) {
    self.fieldMapVersion = fieldMapVersion
    eachElement = rule.eachElement
    forms = rule.forms.contains { $0 != nil } ? rule.forms : nil
    cursor = RowCursor(codec: codec, type: type)
    owned = parts.map { FieldReader(property: $0.property, field: $0.field, codec: codec) }
    for reader in owned { readers.append(.passUnretained(reader)) }
  }

  /// Lets go of the last row's object, and of the memory that a large key took.
  @inline(__always)
  func reset() {
    key.reset()
    cursor.move(to: Bytes(start: nil, count: 0))
  }

  @inline(__always)
  func forEachKey(ofRow row: Bytes, _ body: (_ fieldKey: Bytes, _ hasNil: Bool) throws -> Void) throws {
    let hasNil = try makeKey(ofRow: row)
    guard eachElement else { return try body(key.bytes, hasNil) }
    elements.split(key.bytes, cutAt: Int.max)
    while let element = elements.next() { try body(element.buffer, element.start.u8(0) == KeyEncoding.Mark.null) }
  }

  @inline(__always)
  func forEachEntry(ofRow row: Bytes, idKey: Bytes, _ body: (_ entryKey: Bytes) throws -> Void) throws {
    _ = try makeKey(ofRow: row)
    guard eachElement else {
      key.truncate(to: IndexDefinition.cutLength)
      try key.append(idKey)
      return try body(key.bytes)
    }
    elements.split(key.bytes, cutAt: IndexDefinition.cutLength)
    while let element = elements.next() {
      entry.removeAll()
      try entry.append(bytes: element)
      try entry.append(idKey)
      try body(entry.bytes)
    }
  }

  func hasSameStoredValues(in row: Bytes, and other: Bytes) throws -> Bool {
    var position = 0
    while position < readers.count {
      guard try readers[position].takeUnretainedValue().hasSameValue(in: row, and: other) else { return false }
      position &+= 1
    }
    return true
  }

  /// Puts the row's field key in `key`, and returns whether a part of it is nil.
  private func makeKey(ofRow row: Bytes) throws -> Bool {
    key.removeAll()
    cursor.move(to: row)
    var (position, hasNil) = (0, false)
    while position < readers.count {
      let start = key.count
      try readers[position].takeUnretainedValue().appendKey(at: cursor, to: &key)
      if let forms, let form = forms[position] { try form.rewriteKey(in: &key, from: start) }
      if key[start] <= KeyEncoding.Mark.wrapped { hasNil = true }
      position &+= 1
    }
    return hasNil
  }
}
