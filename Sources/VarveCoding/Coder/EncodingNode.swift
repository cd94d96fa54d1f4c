/// One value that is being written: a handle to memory that belongs to a pooled encoder, or to an `EncodingLease`.
///
/// Fields are written in place as they come. `EncodingNode+Nested.swift` has what cannot be.
struct EncodingNode {
  enum State: UInt8 {
    case empty, single, record, array, set, dictionary
    /// The value is finished. A container that was kept can do no harm.
    case closed
    /// Containers of two kinds were asked for.
    case mixed
    case tooDeep
  }

  /// The keyed containers of a node, one for each type of key.
  struct Kept: Linked {
    let keyType: Any.Type
    let container: KeptContainer
    var next: UnsafeMutablePointer<Kept>?
  }

  struct Storage {
    let encoder: RowEncoder
    let isLeased: Bool
    var output: RowEncoder.Output
    var keys: KeySequence
    /// The next node of the encoder, or of the lease.
    var next: EncodingNode?
    var parent: EncodingNode?
    var kept: UnsafeMutablePointer<Kept>?
    var state: State = .closed
    var isRow: Bool = false
    /// The records and collections around this value, plus one.
    var level: Int = 0
    var payloadStart: Int = 0
    var elementCount: Int = 0
    /// Where the key of a dictionary's latest entry lies in the output.
    var entryStart: Int = 0
    /// Whether a key has come that is not from an enum. Such keys are data, and stay out of the catalog.
    var hasDynamicKeys: Bool = false
    /// Whether `dynamicFields` or `nesting` is in use, and must be cleared.
    var isUnusual: Bool = false
    var dynamicFields: [(name: String, isOmitted: Bool)] = []
    var lastDynamicKey: (any CodingKey)?
    var nesting: Nesting = Nesting()
  }

  let pointer: UnsafeMutablePointer<Storage>

  var own: Storage {
    @_transparent unsafeAddress { UnsafePointer(pointer) }
    @_transparent nonmutating unsafeMutableAddress { pointer }
  }

  @inline(never)
  init(encoder: RowEncoder, isLeased: Bool) {
    pointer = UnsafeMutablePointer(
      allocating: Storage(encoder: encoder, isLeased: isLeased, output: encoder.own.output, keys: encoder.own.noKeys))
  }

  @_transparent var encoder: RowEncoder { own.encoder }
  @_transparent var output: RowEncoder.Output { own.output }

  @_transparent
  var next: EncodingNode {
    if let next = own.next { return next }
    let next = EncodingNode(encoder: encoder, isLeased: false)
    own.next = next
    return next
  }

  var codingPath: [any CodingKey] {
    var path: [any CodingKey] = []
    var node = self
    while let parent = node.own.parent {
      if let key = node.own.nesting.key ?? parent.latestKey { path.append(key) }
      node = parent
    }
    return path.reversed()
  }

  /// The step to the value that is being appended, or nil if that takes this node's place.
  private var latestKey: (any CodingKey)? {
    switch own.state {
    case .record: return own.hasDynamicKeys ? own.lastDynamicKey : own.keys.lastKey
    case .array, .set: return PathKey(index: own.elementCount)
    case .dictionary where own.entryStart >= 0:
      let key = try? EncodedValue(parsing: output.pointee.bytes.bytes(from: own.entryStart))
      return key.map { PathKey(dictionaryKey: $0, catalog: encoder.codec.catalog) }
    default: return nil
    }
  }

  // MARK: Life cycle

  @_transparent
  func begin(output: RowEncoder.Output, parent: EncodingNode?, isRow: Bool) {
    own.output = output
    own.parent = parent
    own.isRow = isRow
    own.level = 1
    if let parent {
      // A parent that has opened no container gives its place, and so its level, to this value.
      if case .empty = parent.own.state { own.level = parent.own.level } else { own.level = parent.own.level &+ 1 }
    }
    own.state = .empty
    own.keys = encoder.own.noKeys
    own.elementCount = 0
    own.hasDynamicKeys = false
  }

  @_transparent
  func openRecord() {
    switch own.state {
    case .empty:
      open(.record, tag: Tag.record)
    case .record, .closed, .tooDeep: break
    default: own.state = .mixed
    }
  }

  func openList() {
    switch own.state {
    case .empty: open(.array, tag: Tag.array)
    case .array, .closed, .tooDeep: break
    default: own.state = .mixed
    }
  }

  func beginCollection(_ kind: TypeTraits.Kind) throws {
    switch kind {
    case .set: open(.set, tag: Tag.set)
    case .dictionary: open(.dictionary, tag: Tag.dictionary)
    default: open(.array, tag: Tag.array)
    }
    if own.state == .tooDeep || own.state == .mixed { throw misuse }
  }

  @_transparent
  private func open(_ kind: State, tag: UInt8) {
    own.state = own.level > CodingLimits.nesting ? .tooDeep : kind
    do {
      own.payloadStart = try own.isRow ? output.pointee.bytes.count : output.pointee.bytes.beginContainer(tag)
      // Room for the shape's number.
      if tag == Tag.record { try output.pointee.bytes.append(0) }
    } catch {
      // Asking for a container cannot throw. The node takes nothing more, and the encoder reports why.
      own.state = .mixed
      if encoder.own.refusal == nil { encoder.own.refusal = error }
    }
  }

  func finish() throws {
    if case .empty = own.state { openRecord() }
    if own.isUnusual { try spliceNested() }
    switch own.state {
    case .record:
      if own.hasDynamicKeys {
        try finishDynamicRecord()
      } else {
        try output.pointee.bytes.setVarint(try own.keys.shapeNumber(for: encoder), at: own.payloadStart)
      }
      if !own.isRow { try output.pointee.bytes.endContainer(at: own.payloadStart) }
    case .single where !own.isRow: break
    case .array where !own.isRow: try output.pointee.bytes.endContainer(at: own.payloadStart)
    case .set: try output.pointee.bytes.endCollection(Tag.set, at: own.payloadStart)
    case .dictionary: try output.pointee.bytes.endCollection(Tag.dictionary, at: own.payloadStart)
    case .single, .array: throw unkeyedRow
    case .empty, .closed, .mixed, .tooDeep: throw misuse
    }
  }

  /// Closes this node and those after it, up to `last`.
  @_transparent
  func close(through last: EncodingNode) {
    var node = self
    while true {
      node.close()
      if node.pointer == last.pointer { return }
      node = node.own.next!
    }
  }

  @_transparent
  func close() {
    own.state = .closed
    own.parent = nil
    if own.isUnusual { forgetUnusual() }
  }

  @inline(never)
  private func forgetUnusual() {
    own.isUnusual = false
    if own.hasDynamicKeys { (own.dynamicFields, own.lastDynamicKey) = ([], nil) }
    forgetNesting()
  }

  // MARK: Writing

  /// Names the field whose value the caller is about to append.
  @_transparent
  func beginField<Key: CodingKey>(_ key: Key) throws {
    guard case .record = own.state else { throw misuse }
    try encoder.makeRoom(for: 0, in: output)
    if hasOrdinals(Key.self) && !own.hasDynamicKeys {
      own.keys.append(key, encoder: encoder)
    } else {
      addDynamicKey(key)
    }
  }

  /// Names a field and appends its value. If that throws, the field is left out, since the caller may carry on.
  @_transparent
  func appendField<Key: CodingKey, T: Encodable>(_ key: Key, value: T) throws {
    let previous = own.keys
    try beginField(key)
    do {
      try encoder.append(value, to: output, parent: self)
    } catch {
      dropField(returningTo: previous)
      throw error
    }
  }

  /// Takes the nil that `encodeIfPresent` was given.
  func appendOmittedField<Key: CodingKey>(_ key: Key) throws {
    let previous = own.keys
    try beginField(key)
    if own.hasDynamicKeys {
      own.dynamicFields[own.dynamicFields.count - 1].isOmitted = true
      encoder.own.omittedNils.affectsKey = true
    } else if own.keys.repeatsName {
      // It must not replace what was written before.
      return dropField(returningTo: previous)
    }
    encoder.own.omittedNils.count += 1
    switch encoder.own.omittedNils.style {
    case .marked: try output.pointee.bytes.append(Tag.omitted)
    case .leftOut where !wouldReadAsDefault(key.stringValue): dropField(returningTo: previous)
    default: try output.pointee.bytes.append(Tag.null)
    }
  }

  /// Checks that an element may be appended. The caller counts it afterwards.
  @_transparent
  func beginElement() throws {
    guard case .array = own.state else { throw misuse }
    try encoder.makeRoom(for: 0, in: output)
  }

  @inline(never)
  private func dropField(returningTo previous: KeySequence) {
    own.keys = previous
    if own.hasDynamicKeys { own.dynamicFields.removeLast() }
  }

  /// Whether a default that is not nil would take the place of this field if it were missing.
  @inline(never)
  private func wouldReadAsDefault(_ name: String) -> Bool {
    let path = codingPath.map(\.stringValue) + [name]
    return encoder.codec.defaults.fields.contains { field in
      field.value != .null && field.path.elementsEqual(path) { $0 == $1 || $0 == FieldDefault.anyElement }
    }
  }

  @inline(never)
  private func addDynamicKey(_ key: some CodingKey) {
    if !own.hasDynamicKeys { own.dynamicFields = own.keys.names.map { ($0, false) } }
    (own.isUnusual, own.hasDynamicKeys, own.lastDynamicKey) = (true, true, key)
    own.dynamicFields.append((key.stringValue, false))
  }

  /// Dynamic keys may come in hash order, so they are sorted. Inside a row they become a dictionary.
  @inline(never)
  private func finishDynamicRecord() throws {
    try Array(output.pointee.bytes.bytes(from: own.payloadStart + 1)).withUnsafeBytes { written in
      var reader = ValueReader(draft: written)
      var values: [String: RawBytes] = [:]
      for (name, isOmitted) in own.dynamicFields {
        let value = try reader.nextBytes()
        if !isOmitted || values[name] == nil { values[name] = value }
      }
      let fields = values.sorted { $0.key.utf8.lexicographicallyPrecedes($1.key.utf8) }
      output.pointee.bytes.truncate(to: own.payloadStart)
      if own.isRow { try output.pointee.bytes.appendVarint(try encoder.codec.catalog.number(of: fields.map(\.key))) }
      for (name, value) in fields {
        if !own.isRow { try encoder.append(string: name, to: output) }
        try output.pointee.bytes.append(value)
      }
    }
    guard !own.isRow else { return }
    output.pointee.bytes[own.payloadStart - 2] = Tag.dictionary
    try output.pointee.bytes.sortEntries(in: own.payloadStart..<output.pointee.bytes.count, valuesPerEntry: 2)
  }

  // MARK: Errors

  @inline(never)
  var misuse: any Error {
    if case .tooDeep = own.state { return encoder.refuse(.valueNestedTooDeeply) }
    let path = PathKey.describe(codingPath, in: own.state == .closed ? "a value" : encoder.codec.entityName)
    return VarveError(
      .invalid, "encode(to:) of \(path) must write one value through one kind of container, before it returns.")
  }

  @inline(never)
  private var unkeyedRow: VarveError {
    VarveError(.invalid, "\(encoder.codec.entityName) must encode named fields. Use a keyed container.")
  }
}
