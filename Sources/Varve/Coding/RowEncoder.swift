#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Encodes values straight into a buffer. It serves one thread at a time, and reuses its nodes and their containers,
/// so a row of a known shape allocates nothing.
final class RowEncoder {
  /// A buffer that several nodes write to in turn.
  final class Output {
    @exclusivity(unchecked) var buffer: ByteBuffer = ByteBuffer()
  }

  let entityName: String
  let catalog: ShapeCatalog
  let output: Output = Output()
  @exclusivity(unchecked) var trie: ShapeTrie = ShapeTrie()
  @exclusivity(unchecked) private var nodes: [EncodingNode] = []
  @exclusivity(unchecked) private var nodesInUse: Int = 0
  @exclusivity(unchecked) private var recursion: Int = 0

  init(entityName: String, catalog: ShapeCatalog) {
    self.entityName = entityName
    self.catalog = catalog
  }

  func breakCycles() {
    for node in nodes { node.forgetContainers() }
    nodes = []
  }

  /// The row for `object`, valid until the encoder's next use.
  func encodeRow<E: Encodable>(_ object: E) throws -> Bytes {
    output.buffer.removeAll()
    do {
      try withNode(output: output, parent: nil, isRow: true) { try object.encode(to: $0) }
    } catch EncodingError.invalidValue(_, let context) {
      throw VarveError(.invalid, "\(entityName) cannot be encoded: \(context.debugDescription)")
    }
    return output.buffer.bytes
  }

  /// Any `Encodable` value, valid until the encoder's next use.
  func encodeValue<T>(_ value: T) throws -> EncodedValue {
    output.buffer.removeAll()
    let traits = TypeTraits.of(T.self)
    try withUnsafePointer(to: value) { pointer in
      if output.buffer.appendScalar(at: pointer, kind: traits.pointee.kind) { return }
      guard let type = traits.pointee.encodable else {
        throw VarveError(.invalid, "\(T.self) is not Codable, so it cannot be stored.")
      }
      func open<Opened: Encodable>(_ type: Opened.Type) throws {
        try append(UnsafeRawPointer(pointer).assumingMemoryBound(to: Opened.self).pointee, to: output, parent: nil)
      }
      try open(type)
    }
    return try EncodedValue(parsing: output.buffer.bytes)
  }

  /// Appends one whole value, or nothing if it throws.
  func append<T: Encodable>(_ value: T, to output: Output, parent: EncodingNode?) throws {
    let traits = TypeTraits.of(T.self)
    try withUnsafePointer(to: value) { pointer in
      if output.buffer.appendScalar(at: pointer, kind: traits.pointee.kind) { return }
      guard let builtIn = traits.pointee.builtInEncodable else {
        return try withNode(output: output, parent: parent, isRow: false) { try value.encode(to: $0) }
      }
      if traits.pointee.kind == .optional {
        return try builtIn.append(at: pointer, to: output, encoder: self, parent: parent)
      }
      try withNode(output: output, parent: parent, isRow: false) { node in
        try node.beginCollection(traits.pointee.kind)
        try builtIn.append(at: pointer, to: output, encoder: self, parent: node)
      }
    }
  }

  /// Runs code that may call `Codable` again, unless that has already gone too deep.
  @inline(__always)
  func recurse(_ body: () throws -> Void) throws {
    guard recursion < CodingLimits.recursion else { throw VarveError.valueNestedTooDeeply }
    recursion += 1
    defer { recursion -= 1 }
    try body()
  }

  /// A node that is the caller's until the innermost `withNode` ends.
  func takeNode() -> EncodingNode {
    if nodesInUse == nodes.count { nodes.append(EncodingNode(encoder: self)) }
    nodesInUse += 1
    return nodes[nodesInUse - 1]
  }

  @inline(__always)
  private func withNode(output: Output, parent: EncodingNode?, isRow: Bool, _ body: (EncodingNode) throws -> Void)
    throws
  {
    let mark = nodesInUse
    let start = output.buffer.count
    let node = takeNode()
    node.begin(output: output, parent: parent, isRow: isRow)
    defer {
      for index in mark..<nodesInUse { nodes[index].close() }
      nodesInUse = mark
    }
    do {
      try recurse { try body(node) }
      try node.finish()
    } catch {
      output.buffer.truncate(to: start)
      throw error
    }
  }
}

extension ByteBuffer {
  /// Appends the value at `pointer` and returns true, if `kind` is a scalar.
  mutating func appendScalar(at pointer: UnsafeRawPointer, kind: TypeTraits.Kind) -> Bool {
    func read<T>(_ type: T.Type) -> T { pointer.assumingMemoryBound(to: T.self).pointee }
    switch kind {
    case .bool: appendValue(read(Bool.self))
    case .int: appendValue(integer: Int64(read(Int.self)))
    case .int8: appendValue(integer: Int64(read(Int8.self)))
    case .int16: appendValue(integer: Int64(read(Int16.self)))
    case .int32: appendValue(integer: Int64(read(Int32.self)))
    case .int64: appendValue(integer: read(Int64.self))
    case .int128: appendValue(wide: read(Int128.self))
    case .uint: appendValue(wide: UInt128(read(UInt.self)))
    case .uint8: appendValue(integer: Int64(read(UInt8.self)))
    case .uint16: appendValue(integer: Int64(read(UInt16.self)))
    case .uint32: appendValue(integer: Int64(read(UInt32.self)))
    case .uint64: appendValue(wide: UInt128(read(UInt64.self)))
    case .uint128: appendValue(wide: read(UInt128.self))
    case .float: appendValue(read(Float.self))
    case .double: appendValue(read(Double.self))
    case .date: appendValue(read(Date.self))
    case .decimal: appendValue(read(Decimal.self))
    case .string: appendValue(read(String.self))
    case .data: appendValue(read(Data.self))
    case .uuid: appendValue(read(UUID.self))
    // An id's layout does not depend on its owner.
    case .objectID: appendValue(pointer.load(as: ObjectID<Never>.self))
    case .optional, .array, .set, .dictionary, .other: return false
    }
    return true
  }
}

/// The sequences of keys that an encoder has seen. Following one costs a comparison a key, and ends at its shape.
struct ShapeTrie {
  private struct Step {
    let keyType: Any.Type
    let ordinal: Int
    let parent: Int
    let nextSibling: Int
    var firstChild: Int = 0
    var shapeNumber: Int = -1
  }

  /// Step 0 is the empty sequence, and so 0 also stands for "no step".
  private var steps: [Step] = [Step(keyType: Never.self, ordinal: 0, parent: 0, nextSibling: 0)]
  private var lastNames: [String] = [""]

  @inline(__always)
  mutating func step<Key: CodingKey>(from parent: Int, by key: Key) -> Int {
    let ordinal = key.ordinal
    var child = steps[parent].firstChild
    while child != 0 {
      if steps[child].keyType == Key.self && steps[child].ordinal == ordinal { return child }
      child = steps[child].nextSibling
    }
    return add(keyType: Key.self, ordinal: ordinal, name: key.stringValue, parent: parent)
  }

  func names(upTo step: Int) -> [String] {
    sequence(first: step) { steps[$0].parent }.prefix { $0 != 0 }.map { lastNames[$0] }.reversed()
  }

  @inline(__always)
  mutating func shapeNumber(at step: Int, catalog: ShapeCatalog) throws -> Int {
    if steps[step].shapeNumber < 0 { steps[step].shapeNumber = try catalog.number(of: names(upTo: step)) }
    return steps[step].shapeNumber
  }

  private mutating func add(keyType: Any.Type, ordinal: Int, name: String, parent: Int) -> Int {
    steps.append(Step(keyType: keyType, ordinal: ordinal, parent: parent, nextSibling: steps[parent].firstChild))
    lastNames.append(name)
    steps[parent].firstChild = steps.count - 1
    return steps.count - 1
  }
}
