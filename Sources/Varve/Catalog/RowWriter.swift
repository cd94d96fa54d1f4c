/// Turns objects into rows that are known to come back. One thread uses it, inside `RowMapping.withWriter`.
struct RowWriter {
  private let mapping: RowMapping
  private let indexedFields: IndexedFields
  private let encoder: RowEncoder
  private let decoder: RowDecoder

  @inline(__always)
  init(_ mapping: RowMapping, indexedFields: IndexedFields) {
    self.mapping = mapping
    self.indexedFields = indexedFields
    encoder = RowEncoder(borrowedFor: mapping.codec)
    decoder = RowDecoder(borrowedFor: mapping.codec)
  }

  @inline(__always)
  func giveBack() {
    encoder.giveBack()
    decoder.giveBack()
    mapping.giveBack(indexedFields)
  }

  /// The row for an object, which is read back first. It is valid until the next call.
  ///
  /// It refuses a row that would not come back. Once saved, one that does not decode would fail every fetch that meets
  /// it, and one whose id or fields drift would be lost to lookups and indexes. Fields that come back as other values,
  /// but always the same ones, are only noted as altered.
  func row<E: Entity>(for object: E) throws -> Bytes {
    var row = Bytes(start: nil, count: 0)
    var decoded = try encoder.encodeAndReadBack(object, into: &row, with: decoder) {
      mapping.unreadable(id: object.id, because: $0)
    }
    guard decoded.id == object.id else { throw mapping.drift(of: ["id"], in: decoded) }
    try check(&decoded, readBackFrom: row, of: object)
    return row
  }

  @inline(__always)
  private func check<E: Entity>(_ decoded: UnsafePointer<E>, readBackFrom row: Bytes, of object: E) throws {
    // An object that came back as it went in would encode as it did.
    let likeness = mapping.model.likeness
    if !withUnsafePointer(to: object, { likeness.areAlike($0, decoded) }) {
      try compareEncoding(of: decoded.pointee, with: row)
    }
    try indexedFields.check(E.self, at: decoded, against: row, in: mapping)
  }

  @inline(never)
  private func compareEncoding<E: Entity>(of decoded: E, with row: Bytes) throws {
    try mapping.codec.withEncoder { encoder in
      let again = try encoder.encodeRow(decoded)
      if !again.hasSameBytes(as: row) { try mapping.noteAlterations(of: row, decodedAs: decoded, writing: again) }
    }
  }
}
