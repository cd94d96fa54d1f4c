/// How a stored row differs, at one place, from what its type writes after decoding it.
struct Difference: Hashable {
  enum Kind {
    /// The type no longer writes a field that has a value.
    case lost
    case changed
    /// The value is kept in another form or order, or a nil has become a value.
    case restated
    /// The row lacks a field that the type writes, and no default is frozen for it.
    case gained, gainedNil
  }

  let kind: Kind
  let path: [String]
}

/// Compares stored rows, with their frozen defaults, to their re-encodings. It works on the bytes, and remembers how
/// each pair of shapes lines up, so that rows which only lack a default cost little. One thread uses it.
final class RowComparison {
  /// What has been worked out for one path.
  private final class Place {
    let path: [String]
    var inner: [String: Place] = [:]
    var pairings: [Int: [Pairing]] = [:]

    init(_ path: [String]) { self.path = path }

    subscript(name: String) -> Place {
      if let known = inner[name] { return known }
      let place = Place(path + [name])
      inner[name] = place
      return place
    }
  }

  /// Where one field lies in the stored record and in the new one.
  private struct Pairing {
    let place: Place
    let oldPosition: Int?
    let newPosition: Int?
    let frozen: EncodedValue?
  }

  /// Matching elements that have changed places takes quadratic time, so longer lists are only checked for lost fields.
  private static let matchingLimit: Int = 1000

  private let codec: RowCodec
  private let root: Place = Place([])
  /// A default hides in no row, so while one has a value even equal bytes have to be walked.
  let walksEqualBytes: Bool
  private var found: [Difference] = []
  private var missedDefaults: Set<[String]> = []
  private var keptDefaults: Set<[String]> = []

  /// The defaults that gave some row a value, and that the type has never written. One that it writes only at times
  /// belongs to one variant of a record.
  var lostDefaults: [[String]] { missedDefaults.subtracting(keptDefaults).sorted { $0.lexicographicallyPrecedes($1) } }

  init(codec: RowCodec) {
    self.codec = codec
    walksEqualBytes = codec.defaults.fields.contains { $0.value != .null }
  }

  func differences(from stored: Bytes, to rewritten: Bytes) throws -> [Difference] {
    found = []
    try compare(EncodedValue(row: stored), EncodedValue(row: rewritten), at: root)
    return found
  }

  private func compare(_ old: EncodedValue, _ new: EncodedValue, at place: Place) throws {
    if old.isSame(as: new), !walksEqualBytes || !(old.isList || old.tag >= Tag.dictionary && old.tag <= Tag.record) {
      return
    }
    guard place.path.count <= CodingLimits.nesting else { throw VarveError.rowNestedTooDeeply }
    if old.tag == Tag.record, new.tag == Tag.record { return try compareRecords(old, new, at: place) }
    if old.isList, new.isList { return try compareLists(old, new, at: place) }
    if old.tag == Tag.dictionary, new.tag == Tag.dictionary { return try compareDictionaries(old, new, at: place) }
    guard try !old.hasSameKey(as: new, catalog: codec.catalog) else { return }
    found.append(Difference(kind: old.isNull || old.isSameNumber(as: new) ? .restated : .changed, path: place.path))
  }

  private func compareRecords(_ old: EncodedValue, _ new: EncodedValue, at place: Place) throws {
    var (oldReader, newReader) = (ValueReader(old.payload), ValueReader(new.payload))
    let pairings = try pairings(from: oldReader.varint(), to: newReader.varint(), at: place)
    let (oldValues, newValues) = (try oldReader.remainingValues(), try newReader.remainingValues())
    for pairing in pairings {
      guard pairing.oldPosition ?? -1 < oldValues.count, pairing.newPosition ?? -1 < newValues.count else {
        throw VarveError.damagedRow("a record has fewer values than names")
      }
      let (old, new) = (pairing.oldPosition.map { oldValues[$0] }, pairing.newPosition.map { newValues[$0] })
      if let new, let old = old ?? pairing.frozen {
        try compare(old, new, at: pairing.place)
      } else if let new {
        found.append(Difference(kind: new.isNull ? .gainedNil : .gained, path: pairing.place.path))
      } else if old?.isNull == false {
        found.append(Difference(kind: .lost, path: pairing.place.path))
      }
    }
  }

  private func pairings(from oldShape: Int, to newShape: Int, at place: Place) throws -> [Pairing] {
    let key = oldShape &<< 32 ^ newShape
    if let known = place.pairings[key] { return known }
    let (old, new) = (try codec.catalog.shape(numbered: oldShape), try codec.catalog.shape(numbered: newShape))
    for field in codec.defaults.fields where field.value != .null && field.path.dropLast() == place.path[...] {
      let name = field.path[place.path.count]
      if new.position(of: name) != nil {
        keptDefaults.insert(field.path)
      } else if old.position(of: name) == nil {
        missedDefaults.insert(field.path)
      }
    }
    let pairings = (old.distinctNames + new.distinctNames.filter { old.position(of: $0) == nil }).map { name in
      Pairing(
        place: place[name], oldPosition: old.position(of: name), newPosition: new.position(of: name),
        frozen: codec.defaults[place.path + [name]])
    }
    place.pairings[key] = pairings
    return pairings
  }

  private func compareLists(_ old: EncodedValue, _ new: EncodedValue, at place: Place) throws {
    let (oldValues, newValues) = (try old.elements(), try new.elements())
    guard oldValues.count == newValues.count else { return found.append(Difference(kind: .changed, path: place.path)) }
    let (start, inner) = (found.count, place[FieldDefault.anyElement])
    for (old, new) in zip(oldValues, newValues) { try compare(old, new, at: inner) }
    if old.tag != new.tag { found.append(Difference(kind: .restated, path: place.path)) }
    // A set has no order to keep, and nor has an array that a set wrote. An array that becomes a set loses its own.
    guard found[start...].contains(where: { $0.kind != .gained && $0.kind != .gainedNil }),
      old.tag == Tag.set || new.tag == Tag.array
    else { return }
    try compareInAnyOrder(oldValues, newValues, at: place, replacingFindingsFrom: start)
  }

  /// Keeps what was found position by position, unless every element has a match somewhere.
  @inline(never)
  private func compareInAnyOrder(
    _ old: [EncodedValue], _ new: [EncodedValue], at place: Place, replacingFindingsFrom start: Int
  ) throws {
    let byPosition = found
    guard old.count > 1 else { return }
    found.removeSubrange(start...)
    found.append(Difference(kind: .restated, path: place.path))
    func sorted(_ values: [EncodedValue]) -> [[UInt8]] {
      values.map { [$0.tag] + $0.payload }.sorted { $0.lexicographicallyPrecedes($1) }
    }
    if sorted(old) == sorted(new) { return }
    guard old.count <= Self.matchingLimit else {
      let isOfRecords = old.allSatisfy { $0.tag == Tag.record }
      found += byPosition[start...].filter { $0.kind != .changed || !isOfRecords }
      return
    }
    var unmatched = new
    for value in old {
      guard let position = try unmatched.firstIndex(where: { try keeps(value, in: $0, at: place) }) else {
        found = byPosition
        return
      }
      unmatched.remove(at: position)
    }
  }

  private func keeps(_ old: EncodedValue, in new: EncodedValue, at list: Place) throws -> Bool {
    let start = found.count
    try compare(old, new, at: list[FieldDefault.anyElement])
    guard found[start...].contains(where: { $0.kind == .lost || $0.kind == .changed }) else { return true }
    found.removeSubrange(start...)
    return false
  }

  private func compareDictionaries(_ old: EncodedValue, _ new: EncodedValue, at place: Place) throws {
    var newEntries = try entries(of: new)
    for (key, old) in try entries(of: old) {
      if let new = newEntries.removeValue(forKey: key) {
        try compare(old, new, at: place[FieldDefault.anyElement])
      } else if !old.isNull {
        found.append(Difference(kind: .changed, path: place.path))
      }
    }
    if !newEntries.isEmpty { found.append(Difference(kind: .restated, path: place.path)) }
  }

  @inline(never)
  private func entries(of dictionary: EncodedValue) throws -> [[UInt8]: EncodedValue] {
    var reader = ValueReader(dictionary.payload)
    var entries: [[UInt8]: EncodedValue] = [:]
    while !reader.isAtEnd {
      let key = try reader.next().key(catalog: codec.catalog)
      entries[key] = try reader.next()
    }
    return entries
  }
}

extension ValueReader {
  fileprivate mutating func remainingValues() throws -> [EncodedValue] {
    var values: [EncodedValue] = []
    values.reserveCapacity(16)
    while !isAtEnd { values.append(try next()) }
    return values
  }
}

extension EncodedValue {
  @inline(__always)
  func isSame(as other: EncodedValue) -> Bool { tag == other.tag && payload.hasSameBytes(as: other.payload) }

  /// Whether every query takes them for one value.
  func hasSameKey(as other: EncodedValue, catalog: ShapeCatalog) throws -> Bool {
    try key(catalog: catalog) == other.key(catalog: catalog)
  }

  fileprivate func key(catalog: ShapeCatalog) throws -> [UInt8] {
    var buffer = ByteBuffer()
    try KeyEncoding.append(self, to: &buffer, catalog: catalog)
    return buffer.array
  }

  fileprivate func isSameNumber(as other: EncodedValue) -> Bool {
    guard let integer = int64 ?? other.int64, let real = double ?? other.double else { return false }
    return Int64(exactly: real) == integer
  }

  fileprivate func elements() throws -> [EncodedValue] {
    var reader = ValueReader(payload)
    return try reader.remainingValues()
  }
}
