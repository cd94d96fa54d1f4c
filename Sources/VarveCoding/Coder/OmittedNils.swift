// Foundation's coders leave out a nil that `encodeIfPresent` is given. A row normally holds it, so that one type has one
// shape, and a missing field means a row that is older than the field. Synthesized decoders cannot tell the two ways
// apart, but one that asks `contains` can. So a value with such nils is first written as a draft, in which they are
// marked, and decoded. If its decoder asked about one of them, they are left out as it expects.

/// What an encoder does with the nils that `encodeIfPresent` is given, and what it has met in the present value.
struct OmittedNils {
  enum Style {
    case written, marked, leftOut
  }

  var style: Style = .written
  var count: Int = 0
  /// Whether one was under a key that is data. Keys drop the nils of records, but not those of dictionaries.
  var affectsKey: Bool = false
}

extension RowEncoder {
  /// The row to store for `object`, valid until the encoder's next use.
  package func encodeForStorage<E: Codable>(_ object: E) throws -> RawBytes {
    let draft = try encode(object, isRow: true, omittedNils: .marked)
    guard own.omittedNils.count > 0 else { return draft }
    if expectsNilsLeftOut(E.self, in: EncodedValue(row: draft), isRow: true) {
      return try encode(object, isRow: true, omittedNils: .leftOut)
    }
    try unmarkNils(in: EncodedValue(row: draft))
    return draft
  }

  /// Sets `row` as `encodeForStorage(_:)` would, and returns what it decodes as. Most rows are decoded only once. If the
  /// row does not decode, this throws what `refusal` makes of the error.
  package func encodeAndReadBack<E: Codable>(
    _ object: E, into row: inout RawBytes, with decoder: RowDecoder, refusal: (any Error) -> any Error
  ) throws -> E {
    row = try encode(object, isRow: true, omittedNils: .marked)
    if own.omittedNils.count > 0 {
      var isDecoded = false
      do {
        let decoded = try decoder.decodeDraft(E.self, from: EncodedValue(row: row), isRow: true)
        isDecoded = true
        if !decoder.own.askedAboutOmittedNil {
          try unmarkNils(in: EncodedValue(row: row))
          return decoded
        }
        row = try encode(object, isRow: true, omittedNils: .leftOut)
      } catch  where !isDecoded {
        try unmarkNils(in: EncodedValue(row: row))
      }
    }
    do { return try decoder.decodeRow(E.self, from: row) } catch { throw refusal(error) }
  }

  /// A value as it would lie in a stored row, valid until the encoder's next use.
  package func encodeValueForStorage<T>(_ value: T) throws -> EncodedValue {
    let draft = try encodeValue(value, omittedNils: .marked)
    guard own.omittedNils.count > 0 else { return draft }
    if let type = TypeTraits.of(T.self).pointee.decodable, expectsNilsLeftOut(type, in: draft, isRow: false) {
      return try encodeValue(value, omittedNils: .leftOut)
    }
    try unmarkNils(in: draft)
    return draft
  }

  /// A value whose key is that of the same value in a stored row.
  func encodeValueForKey<T>(_ value: T) throws -> EncodedValue {
    let written = try encodeValue(value)
    return own.omittedNils.affectsKey ? try encodeValueForStorage(value) : written
  }

  private func expectsNilsLeftOut<T: Decodable>(_ type: T.Type, in draft: EncodedValue, isRow: Bool) -> Bool {
    codec.withDecoder { (try? $0.decodeDraft(type, from: draft, isRow: isRow)) != nil && $0.own.askedAboutOmittedNil }
  }

  /// Turns the marks inside a value of the encoder's output into plain nils.
  private func unmarkNils(in container: EncodedValue) throws {
    guard container.holdsValues else { return }
    let (output, countBefore) = (own.output, own.omittedNils.count)
    let origin = Bytes(output.pointee.bytes.bytes).start
    var reader = ValueReader(inside: container, isDraft: true)
    if container.tag == Tag.record { _ = try reader.varint() }
    while own.omittedNils.count > 0, !reader.isAtEnd {
      let value = try reader.next()
      if value.tag == Tag.omitted {
        output.pointee.bytes[value.start - origin - 1] = Tag.null
        own.omittedNils.count -= 1
      } else if value.holdsValues {
        try unmarkNils(in: value)
      }
    }
    guard own.omittedNils.count < countBefore, container.tag == Tag.set || container.tag == Tag.dictionary else {
      return
    }
    let start = container.start - origin
    try output.pointee.bytes.sortEntries(
      in: start..<start + container.count, valuesPerEntry: container.tag == Tag.set ? 1 : 2)
  }
}
