/// Says which keys an index holds for a row.
///
/// An entry's key is the field key, which joins the keys of the indexed values, and then the object's id key.
/// A long field key is cut, so whoever reads such an entry must check the row.
///
/// The indexed values are always those of the decoded object. They are read from the stored bytes instead only while
/// every row has been seen to agree: see ``check(objectAt:box:row:)``.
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

  /// What one thread needs to make keys.
  private final class Workspace {
    let fieldMapVersion: Int
    let isPending: Bool
    let cursor: RowCursor
    let readers: [FieldReader]
    let hasForms: Bool
    @exclusivity(unchecked) var key: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) var entry: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) var elements: ElementKeys = ElementKeys()

    init(_ index: IndexDefinition) {
      fieldMapVersion = index.fields.version
      isPending = index.binding.withLock { $0 == .pending }
      hasForms = index.rule.forms.contains { $0 != nil }
      cursor = RowCursor(codec: index.codec, type: index.type)
      readers = index.parts.map { FieldReader(property: $0.property, field: $0.field, codec: index.codec) }
    }
  }

  static var cutLength: Int { 500 }

  let rule: IndexRule
  let eachElement: Bool
  private let codec: RowCodec
  private let fields: FieldMap
  private let type: any Entity.Type
  private let binding: Locked<Binding> = Locked(.pending)
  private let workspaces: Spare<Workspace> = Spare()

  /// Names the index's keyspace, and is the same in every launch.
  var signature: String { rule.stored.signature }
  var label: String { stored.name }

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

  /// Must see each row, with the object that it decodes to, before the row's keys are made. The first one shows which
  /// fields hold the properties. One that disagrees marks the field as altered, so even a wrong guess is safe.
  func check(objectAt object: UnsafeRawPointer, box: () -> AnyObject, row: Bytes) throws {
    var workspace = takeWorkspace()
    defer { workspaces.put(workspace) }
    if workspace.isPending {
      bind(to: rule.properties.compactMap { $0.probe(in: [box()], userInfo: codec.userInfo).path })
      workspace = Workspace(self)
    }
    var position = 0
    while position < workspace.readers.count {
      let reader = workspace.readers[position]
      if try !reader.agrees(withObjectAt: object, row: row) { fields.note(altered: [reader.path]) }
      position &+= 1
    }
  }

  /// Visits the row's field keys, uncut and each once. For a reference, a field key is the target's id key.
  func forEachKey(ofRow row: Bytes, _ body: (_ fieldKey: Bytes, _ hasNil: Bool) throws -> Void) throws {
    try withKey(ofRow: row) { workspace, hasNil in
      guard eachElement else { return try body(workspace.key.bytes, hasNil) }
      workspace.elements.split(workspace.key.bytes, cutAt: Int.max)
      while let key = workspace.elements.next() { try body(key.buffer, key.start.u8(0) == KeyEncoding.Mark.null) }
    }
  }

  /// Visits the keys of the row's entries, each once.
  func forEachEntry(ofRow row: Bytes, idKey: Bytes, _ body: (_ entryKey: Bytes) throws -> Void) throws {
    try withKey(ofRow: row) { workspace, _ in
      guard eachElement else {
        workspace.key.truncate(to: Self.cutLength)
        try workspace.key.append(idKey)
        return try body(workspace.key.bytes)
      }
      workspace.elements.split(workspace.key.bytes, cutAt: Self.cutLength)
      while let key = workspace.elements.next() {
        workspace.entry.removeAll()
        try workspace.entry.append(bytes: key)
        try workspace.entry.append(idKey)
        try body(workspace.entry.bytes)
      }
    }
  }

  /// Whether the bytes alone show that two rows have the same keys. False says nothing.
  func hasSameStoredValues(in row: Bytes, and other: Bytes) throws -> Bool {
    let workspace = takeWorkspace()
    defer { workspaces.put(workspace) }
    for reader in workspace.readers {
      guard let value = try reader.stored(in: row), try reader.stored(in: other)?.isSame(as: value) == true else {
        return false
      }
    }
    return true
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
  private func withKey(ofRow row: Bytes, _ body: (Workspace, _ hasNil: Bool) throws -> Void) throws {
    let workspace = takeWorkspace()
    defer {
      workspace.key.reset()
      workspace.cursor.move(to: Bytes(start: nil, count: 0))
      workspaces.put(workspace)
    }
    workspace.cursor.move(to: row)
    var hasNil = false
    var position = 0
    while position < workspace.readers.count {
      defer { position += 1 }
      let start = workspace.key.count
      try workspace.readers[position].appendKey(at: workspace.cursor, to: &workspace.key)
      if workspace.hasForms, let form = rule.forms[position] { try form.rewriteKey(in: &workspace.key, from: start) }
      if workspace.key[start] <= KeyEncoding.Mark.wrapped { hasNil = true }
    }
    try body(workspace, hasNil)
  }

  @inline(__always)
  private func takeWorkspace() -> Workspace {
    if let spare = workspaces.take(), spare.fieldMapVersion == fields.version, !spare.isPending { return spare }
    return Workspace(self)
  }
}
