#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Encodes values straight into a buffer. It is a handle to a pooled encoder, which serves one thread at a time and
/// reuses its nodes and their containers, so a row of a known shape allocates nothing.
struct RowEncoder {
  /// A buffer that several nodes write to in turn.
  typealias Output = UnsafeMutablePointer<ByteBuffer>

  private struct State {
    var codec: Unmanaged<RowCodec>
    var catalogSerial: Int = 0
    /// The last node in use. The first node holds no value, and only heads the list.
    var top: EncodingNode?
    var recursion: Int = 0
    let output: Output = Output(forever: ByteBuffer())
    let noKeys: KeySequence = KeySequence()
  }

  private static let pool: CoderPool = CoderPool()

  private let state: UnsafeMutablePointer<State>

  /// Takes an encoder from the pool. The caller keeps `codec` alive until `giveBack()`.
  @inline(__always)
  init(borrowedFor codec: RowCodec) {
    state = Self.pool.take()?.assumingMemoryBound(to: State.self) ?? RowEncoder(newFor: codec).state
    state.pointee.codec = .passUnretained(codec)
    state.pointee.catalogSerial = codec.catalog.serial
  }

  @inline(never)
  private init(newFor codec: RowCodec) {
    state = UnsafeMutablePointer(forever: State(codec: .passUnretained(codec)))
    state.pointee.top = EncodingNode(encoder: self)
  }

  @inline(__always)
  func giveBack() {
    output.pointee.reset()
    Self.pool.put(state)
  }

  /// Valid only while a node is open.
  var codec: RowCodec { state.pointee.codec.takeUnretainedValue() }
  var catalogSerial: Int { state.pointee.catalogSerial }
  var output: Output { state.pointee.output }
  var noKeys: KeySequence { state.pointee.noKeys }

  /// The row for `object`, valid until the encoder's next use.
  func encodeRow<E: Encodable>(_ object: E) throws -> Bytes {
    output.pointee.removeAll()
    do {
      try withNode(output: output, parent: nil, isRow: true) { try object.encode(to: $0) }
    } catch EncodingError.invalidValue(_, let context) {
      throw VarveError(.invalid, "\(codec.entityName) cannot be encoded: \(context.debugDescription)")
    }
    return output.pointee.bytes
  }

  /// Any `Encodable` value, valid until the encoder's next use.
  func encodeValue<T>(_ value: T) throws -> EncodedValue {
    output.pointee.removeAll()
    guard let type = TypeTraits.of(T.self).pointee.encodable else {
      throw VarveError(.invalid, "\(T.self) is not Codable, so it cannot be stored.")
    }
    try withUnsafePointer(to: value) { pointer in
      func open<Opened: Encodable>(_ type: Opened.Type) throws {
        try append(at: UnsafeRawPointer(pointer).assumingMemoryBound(to: Opened.self), to: output, parent: nil)
      }
      try open(type)
    }
    return try EncodedValue(parsing: output.pointee.bytes)
  }

  /// Appends one whole value, or nothing if it throws.
  @inline(__always)
  func append<T: Encodable>(_ value: T, to output: Output, parent: EncodingNode?) throws {
    try withUnsafePointer(to: value) { try append(at: $0, to: output, parent: parent) }
  }

  @inline(__always)
  func append<T: Encodable>(at pointer: UnsafePointer<T>, to output: Output, parent: EncodingNode?) throws {
    let traits = TypeTraits.of(T.self)
    if output.pointee.appendScalar(at: pointer, kind: traits.pointee.kind) { return }
    try appendOther(at: pointer, traits: traits, to: output, parent: parent)
  }

  @inline(never)
  private func appendOther<T: Encodable>(
    at pointer: UnsafePointer<T>, traits: UnsafePointer<TypeTraits>, to output: Output, parent: EncodingNode?
  ) throws {
    guard let builtIn = traits.pointee.builtInEncodable else {
      return try withNode(output: output, parent: parent, isRow: false) { try pointer.pointee.encode(to: $0) }
    }
    if traits.pointee.kind == .optional {
      return try builtIn.append(at: pointer, to: output, encoder: self, parent: parent)
    }
    try withNode(output: output, parent: parent, isRow: false) { node in
      try node.beginCollection(traits.pointee.kind)
      try builtIn.append(at: pointer, to: output, encoder: self, parent: node)
    }
  }

  /// Runs code that may call `Codable` again, unless that has already gone too deep.
  @inline(__always)
  func recurse(_ body: () throws -> Void) throws {
    guard state.pointee.recursion < CodingLimits.recursion else { throw VarveError.valueNestedTooDeeply }
    state.pointee.recursion &+= 1
    defer { state.pointee.recursion &-= 1 }
    try body()
  }

  /// A node that is the caller's until the innermost `withNode` ends.
  @inline(__always)
  func takeNode() -> EncodingNode {
    let node = state.pointee.top.unsafelyUnwrapped.next
    state.pointee.top = node
    return node
  }

  @inline(__always)
  private func withNode(output: Output, parent: EncodingNode?, isRow: Bool, _ body: (EncodingNode) throws -> Void)
    throws
  {
    let (mark, start) = (state.pointee.top, output.pointee.count)
    let node = takeNode()
    node.begin(output: output, parent: parent, isRow: isRow)
    defer {
      node.close(through: state.pointee.top.unsafelyUnwrapped)
      state.pointee.top = mark
    }
    do {
      try recurse { try body(node) }
      try node.finish()
    } catch {
      output.pointee.truncate(to: start)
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
