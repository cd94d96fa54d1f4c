/// Says which keys an index holds for a row.
///
/// An entry's key is the field key, which joins the keys of the indexed values, and then the object's id key.
/// A long field key is cut, so whoever reads such an entry must check the row.
///
/// The indexed values are always those of the decoded object. They are read from the stored bytes instead only while
/// every row has been seen to agree: see `IndexedFields`.
final class IndexDefinition: Sendable {
  struct Part: Sendable {
    let property: any AnyProperty
    /// nil if the value has to be taken from the decoded object.
    let field: StoredField?
  }

  private enum Binding: Equatable {
    /// No object has been seen yet.
    case pending
    /// Some property has no field of its own.
    case decoded
    case fields([StoredField])
  }

  static var cutLength: Int { 500 }

  let rule: IndexRule
  let eachElement: Bool
  private let codec: RowCodec
  private let fields: FieldMap
  private let type: any Entity.Type
  private let binding: Locked<Binding> = Locked(.pending)
  private let keyMakers: Spare<IndexKeyMaker> = Spare()

  /// Names the index's keyspace, and is the same in every launch.
  var signature: String { rule.stored.signature }
  var label: String { stored.name }
  var isPending: Bool { binding.withLock { $0 == .pending } }

  var parts: [Part] {
    let bound: [StoredField]? = binding.withLock { if case .fields(let fields) = $0 { fields } else { nil } }
    return rule.properties.enumerated().map { position, property in
      Part(property: property, field: bound.flatMap { fields.usable($0[position], for: property) })
    }
  }

  /// The index's record, with what objects have revealed so far.
  var stored: StoredIndex {
    var stored = rule.stored
    guard case .fields(let fields) = binding.withLock({ $0 }) else { return stored }
    stored.paths = fields.map(\.path)
    if rule.isUnnamed { stored.name = fields.map { $0.path.joined(separator: ".") }.joined(separator: ", ") }
    return stored
  }

  init(_ rule: IndexRule, of type: any Entity.Type, codec: RowCodec, fields: FieldMap) {
    self.rule = rule
    eachElement = rule.eachElement
    self.codec = codec
    self.fields = fields
    self.type = type
  }

  /// Says which fields hold the properties, or for nil that they have none. Only the first call counts.
  func bind(to paths: [[String]]?) {
    let bound = paths.flatMap { $0.count == rule.properties.count ? $0 : nil }
      .map { zip($0, rule.properties).map(StoredField.init(at:of:)) }
    let isFirst = binding.withLock { binding in
      guard binding == .pending else { return false }
      binding = bound.map(Binding.fields) ?? .decoded
      return true
    }
    if isFirst { fields.adopt(bound ?? [], for: rule.properties) }
  }

  /// Visits the row's field keys, uncut and each once. For a reference, a field key is the target's id key.
  func forEachKey(ofRow row: Bytes, _ body: (_ fieldKey: Bytes, _ hasNil: Bool) throws -> Void) throws {
    try withKeyMaker { try $0.forEachKey(ofRow: row, body) }
  }

  /// Visits the keys of the row's entries, each once.
  func forEachEntry(ofRow row: Bytes, idKey: Bytes, _ body: (_ entryKey: Bytes) throws -> Void) throws {
    try withKeyMaker { try $0.forEachEntry(ofRow: row, idKey: idKey, body) }
  }

  /// Whether the bytes alone show that two rows have the same keys. False says nothing.
  func hasSameStoredValues(in row: Bytes, and other: Bytes) throws -> Bool {
    try withKeyMaker { try $0.hasSameStoredValues(in: row, and: other) }
  }

  /// Lends a maker that is good for every row that has been checked so far.
  @inline(__always)
  func withKeyMaker<R>(_ body: (IndexKeyMaker) throws -> R) rethrows -> R {
    let maker = takeKeyMaker()
    defer {
      maker.reset()
      keyMakers.put(maker)
    }
    return try body(maker)
  }

  func keys(ofRow row: [UInt8]) throws -> [[UInt8]] {
    var keys: [[UInt8]] = []
    try row.withUnsafeBytes { try forEachKey(ofRow: $0) { key, _ in keys.append(Array(key)) } }
    return keys
  }

  /// The entries that may have this field key.
  static func entryRange(forKey fieldKey: Bytes) -> KeyInterval {
    KeyInterval(point: Array(fieldKey.prefix(cutLength)))
  }

  /// Where the id key starts in an entry.
  func idOffset(inEntry entry: Bytes) -> Int { Self.end(ofParts: rule.properties.count, inEntry: entry) }

  /// The offset after the first `count` parts of an entry, or the cut length if they reach that far.
  static func end(ofParts count: Int, inEntry entry: Bytes) -> Int {
    let fieldKey = entry.slice(0..<min(entry.count, cutLength))
    var offset = 0
    for _ in 0..<count {
      guard let end = KeyEncoding.end(ofKeyAt: offset, in: fieldKey) else { return fieldKey.count }
      offset = end
    }
    return offset
  }

  /// Visits the stored objects that have exactly this field key, in id order, until `body` returns false.
  func forEachID(
    withKey fieldKey: Bytes, in view: StoreView, index: Keyspace, rows: Keyspace,
    _ body: (_ idKey: Bytes) throws -> Bool
  ) throws {
    let idOffset = min(fieldKey.count, Self.cutLength)
    try view.scanKeys(Self.entryRange(forKey: fieldKey).keyRange, in: index, reversed: false) { entry in
      let idKey = entry.slice(min(idOffset, entry.count)..<entry.count)
      guard fieldKey.count > Self.cutLength else { return try body(idKey) }
      var buffer = ValueBuffer()
      var isEqual = false
      if let row = try view.value(for: idKey, in: rows, buffer: &buffer) {
        try forEachKey(ofRow: row) { key, _ in isEqual = isEqual || key.hasSameBytes(as: fieldKey) }
      }
      _ = consume buffer
      return try !isEqual || body(idKey)
    }
  }

  @inline(__always)
  private func takeKeyMaker() -> IndexKeyMaker {
    let version = fields.version
    if let spare = keyMakers.take(), spare.fieldMapVersion == version { return spare }
    return IndexKeyMaker(rule, parts: parts, codec: codec, type: type, fieldMapVersion: version)
  }
}
