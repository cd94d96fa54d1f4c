/// The `Encoder` for one value.
///
/// Fields are written in place as they come. A nested container or super encoder may be written to at any time, so it
/// gets a buffer of its own, which is spliced in when this node finishes.
final class EncodingNode: Encoder {
  private enum State: UInt8 {
    case empty, single, record, array, set, dictionary
    /// The value is finished. A container that was kept can do no harm.
    case closed
    /// Containers of two kinds were asked for.
    case mixed
    case tooDeep
  }

  private struct Detached {
    let node: EncodingNode
    let offset: Int
    let name: String?
  }

  private final class Holder<Key: CodingKey> {
    let container: KeyedEncodingContainer<Key>

    init(_ container: KeyedEncodingContainer<Key>) { self.container = container }
  }

  let encoder: RowEncoder
  @exclusivity(unchecked) private(set) var output: RowEncoder.Output
  /// Read only while this node is open, and so while its parent is.
  @exclusivity(unchecked) private unowned(unsafe) var parent: EncodingNode?
  @exclusivity(unchecked) private var state: State = .closed
  @exclusivity(unchecked) private var isRow: Bool = false
  @exclusivity(unchecked) private var level: Int = 0
  @exclusivity(unchecked) private var payloadStart: Int = 0
  @exclusivity(unchecked) private var step: Int = 0
  /// The names so far, once a key has come that is not from an enum. Such keys are data, and stay out of the catalog.
  @exclusivity(unchecked) private var dynamicNames: [String]?
  @exclusivity(unchecked) private var detached: [Detached] = []
  @exclusivity(unchecked) private var holders: [(keyType: Any.Type, holder: AnyObject)] = []
  @exclusivity(unchecked) private var detachedKey: PathKey?
  @exclusivity(unchecked) private(set) var elementCount: Int = 0
  private lazy var ownOutput: RowEncoder.Output = RowEncoder.Output()

  init(encoder: RowEncoder) {
    self.encoder = encoder
    output = encoder.output
  }

  var userInfo: [CodingUserInfoKey: Any] { [:] }

  var codingPath: [any CodingKey] {
    guard state != .closed, let parent else { return [] }
    let name = (parent.dynamicNames ?? encoder.trie.names(upTo: parent.step)).last
    let key = detachedKey ?? name.map { PathKey(stringValue: $0) } ?? PathKey(intValue: parent.elementCount)
    return parent.codingPath + [key]
  }

  func container<Key: CodingKey>(keyedBy type: Key.Type) -> KeyedEncodingContainer<Key> {
    open(.record, tag: Tag.record)
    for index in holders.indices where holders[index].keyType == type {
      return unsafeDowncast(holders[index].holder, to: Holder<Key>.self).container
    }
    let container = KeyedEncodingContainer(RecordWriter<Key>(node: self))
    holders.append((type, Holder(container)))
    return container
  }

  func unkeyedContainer() -> any UnkeyedEncodingContainer {
    open(.array, tag: Tag.array)
    return ListWriter(node: self)
  }

  func singleValueContainer() -> any SingleValueEncodingContainer { SingleValueWriter(node: self) }

  // MARK: Life cycle

  @inline(__always)
  func begin(output: RowEncoder.Output, parent: EncodingNode?, isRow: Bool) {
    if self.output !== output { self.output = output }
    self.parent = parent
    self.isRow = isRow
    level = (parent?.level ?? 0) + 1
    state = .empty
    step = 0
    elementCount = 0
  }

  func beginCollection(_ kind: TypeTraits.Kind) throws {
    switch kind {
    case .set: open(.set, tag: Tag.set)
    case .dictionary: open(.dictionary, tag: Tag.dictionary)
    default: open(.array, tag: Tag.array)
    }
    if state == .tooDeep { throw misuse }
  }

  func finish() throws {
    if state == .empty { open(.record, tag: Tag.record) }
    if !detached.isEmpty { try spliceDetached() }
    switch state {
    case .record:
      if let dynamicNames {
        try finishDynamicRecord(dynamicNames)
      } else {
        output.buffer.setVarint(try encoder.trie.shapeNumber(at: step, catalog: encoder.catalog), at: payloadStart)
      }
      if !isRow { output.buffer.endContainer(at: payloadStart) }
    case _ where isRow && state != .mixed:
      throw VarveError(.invalid, "\(encoder.entityName) must encode named fields. Use a keyed container.")
    case .single:
      break
    case .array, .set, .dictionary:
      if state != .array { try output.buffer.sortEntries(from: payloadStart, valuesPerEntry: state == .set ? 1 : 2) }
      output.buffer.endContainer(at: payloadStart)
    case .empty, .closed, .mixed, .tooDeep:
      throw misuse
    }
  }

  @inline(__always)
  func close() {
    state = .closed
    parent = nil
    if dynamicNames != nil { dynamicNames = nil }
    if !detached.isEmpty { detached = [] }
    if detachedKey != nil {
      detachedKey = nil
      ownOutput.buffer.reset()
    }
  }

  func forgetContainers() { holders = [] }

  // MARK: Writing

  /// Names the field whose value the caller is about to append.
  @inline(__always)
  func beginField<Key: CodingKey>(_ key: Key) throws {
    guard state == .record else { throw misuse }
    if Key.hasOrdinals && dynamicNames == nil {
      step = encoder.trie.step(from: step, by: key)
    } else {
      addDynamicName(key.stringValue)
    }
  }

  /// Names a field and appends its value. If that throws, the field is left out, since the caller may carry on.
  @inline(__always)
  func appendField<Key: CodingKey>(_ key: Key, _ appendValue: () throws -> Void) throws {
    let previousStep = step
    try beginField(key)
    do {
      try appendValue()
    } catch {
      step = previousStep
      dynamicNames?.removeLast()
      throw error
    }
  }

  func appendElement(_ appendValue: () throws -> Void) throws {
    guard state == .array else { throw misuse }
    try appendValue()
    elementCount += 1
  }

  func appendSingle(_ appendValue: () throws -> Void) throws {
    guard state == .empty else { throw misuse }
    try appendValue()
    state = .single
  }

  /// Writes a value that takes this node's place, and so its level too.
  func appendInPlace<T: Encodable>(_ value: T) throws {
    guard TypeTraits.of(T.self).pointee.kind != .other else {
      return try encoder.recurse { try value.encode(to: self) }
    }
    try appendSingle { try encoder.append(value, to: output, parent: parent) }
  }

  /// The node for a field that is written later. Asking again gives the same node.
  func detachedField(_ key: some CodingKey) -> EncodingNode {
    let name = key.stringValue
    if let existing = detached.last(where: { $0.name == name }) { return existing.node }
    // A node in the wrong state reports that when it finishes.
    try? beginField(key)
    return detach(PathKey(stringValue: name), name: name)
  }

  func detachedElement() -> EncodingNode {
    defer { elementCount += 1 }
    return detach(PathKey(intValue: elementCount), name: nil)
  }

  private func detach(_ key: PathKey, name: String?) -> EncodingNode {
    guard state == .record || state == .array else { return EncodingNode(encoder: encoder) }
    let node = encoder.takeNode()
    node.begin(output: node.ownOutput, parent: self, isRow: false)
    node.detachedKey = key
    detached.append(Detached(node: node, offset: output.buffer.count, name: name))
    return node
  }

  @inline(__always)
  private func open(_ kind: State, tag: UInt8) {
    guard state == .empty else {
      if state != kind && state != .closed && state != .tooDeep { state = .mixed }
      return
    }
    state = level > CodingLimits.nesting ? .tooDeep : kind
    payloadStart = isRow ? output.buffer.count : output.buffer.beginContainer(tag)
    if kind == .record { output.buffer.append(0) }
  }

  private func addDynamicName(_ name: String) {
    if dynamicNames == nil { dynamicNames = encoder.trie.names(upTo: step) }
    dynamicNames?.append(name)
  }

  private func spliceDetached() throws {
    let start = detached[0].offset
    try Array(output.buffer.bytes(from: start)).withUnsafeBytes { written in
      output.buffer.truncate(to: start)
      var copied = 0
      for child in detached {
        try child.node.finish()
        output.buffer.append(written.slice(copied..<child.offset - start))
        output.buffer.append(child.node.output.buffer.bytes)
        copied = child.offset - start
      }
      output.buffer.append(written.slice(copied..<written.count))
    }
  }

  /// Dynamic keys may come in hash order, so they are sorted. Inside a row they become a dictionary.
  private func finishDynamicRecord(_ names: [String]) throws {
    try Array(output.buffer.bytes(from: payloadStart + 1)).withUnsafeBytes { written in
      var reader = ValueReader(written)
      var values: [String: Bytes] = [:]
      for name in names { values[name] = try reader.nextBytes() }
      let fields = values.sorted { $0.key.utf8.lexicographicallyPrecedes($1.key.utf8) }
      output.buffer.truncate(to: payloadStart)
      if isRow { output.buffer.appendVarint(try encoder.catalog.number(of: fields.map(\.key))) }
      for (name, value) in fields {
        if !isRow { output.buffer.appendValue(name) }
        output.buffer.append(value)
      }
    }
    guard !isRow else { return }
    output.buffer[payloadStart - 2] = Tag.dictionary
    try output.buffer.sortEntries(from: payloadStart, valuesPerEntry: 2)
  }

  private var misuse: VarveError {
    guard state != .tooDeep else { return .valueNestedTooDeeply }
    let path = ([encoder.entityName] + codingPath.map(\.stringValue)).joined(separator: ".")
    return VarveError(
      .invalid, "encode(to:) of \(path) must write one value through one kind of container, before it returns.")
  }
}
