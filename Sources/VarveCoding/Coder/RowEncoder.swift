#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Encodes values straight into a buffer. It is a handle to a pooled encoder, which serves one thread at a time and
/// reuses its nodes and their containers, so a row of a known shape allocates nothing.
@usableFromInline
package struct RowEncoder {
  /// A buffer that several nodes write to in turn.
  typealias Output = UnsafeMutablePointer<OutputBuffer>

  struct OutputBuffer: ~Copyable {
    var bytes: ByteBuffer = ByteBuffer()
    /// Its share of `State.chargedBytes`.
    var chargedBytes: Int = 0
  }

  struct State {
    var codec: Unmanaged<RowCodec>
    var catalogSerial: Int = 0
    var byteLimit: Int = 0
    /// What all outputs held when each last grew. It never exceeds the size of the row, and is not far below it.
    var chargedBytes: Int = 0
    /// The last node in use. The first node holds no value, and only heads the list.
    var top: EncodingNode!
    var depth: CallDepth = CallDepth()
    var pooledContainerCount: Int = 0
    var spareNodes: [EncodingNode] = []
    var omittedNils: OmittedNils = OmittedNils()
    /// A limit that the value has passed. It is thrown again at the end, in case `encode(to:)` has swallowed it.
    var refusal: (any Error)?
    let output: Output = Output(allocating: OutputBuffer())
    let noKeys: KeySequence = KeySequence()
    var keySequenceCount: Int = 0
  }

  private static let pool: CoderPool = CoderPool()
  /// More key sequences than any model has by itself mean that data chooses the keys.
  private static var keptKeySequenceLimit: Int { 20_000 }

  private let state: UnsafeMutablePointer<State>

  var own: State {
    @_transparent unsafeAddress { UnsafePointer(state) }
    @_transparent nonmutating unsafeMutableAddress { state }
  }

  /// Takes an encoder from the pool. The caller keeps `codec` alive until `giveBack()`.
  @usableFromInline
  package init(borrowedFor codec: RowCodec) {
    state = Self.pool.take()?.assumingMemoryBound(to: State.self) ?? RowEncoder(newFor: codec).state
    own.codec = .passUnretained(codec)
    own.catalogSerial = codec.catalog.serial
    own.byteLimit = codec.byteLimit
  }

  @inline(never)
  private init(newFor codec: RowCodec) {
    state = UnsafeMutablePointer(allocating: State(codec: .passUnretained(codec)))
    own.top = EncodingNode(encoder: self, isLeased: false)
  }

  @usableFromInline
  package func giveBack() {
    own.output.pointee.bytes.reset()
    if own.keySequenceCount > Self.keptKeySequenceLimit {
      own.noKeys.forgetLonger()
      own.keySequenceCount = 0
    }
    Self.pool.put(state)
  }

  /// Valid only until `giveBack()`.
  var codec: RowCodec { own.codec.takeUnretainedValue() }

  // MARK: Whole values

  /// The row for `object`, with every nil written, and so only for comparing. It runs no `init(from:)`, and is valid until the encoder's next use.
  package func encodeRow<E: Encodable>(_ object: E) throws -> RawBytes {
    try encode(object, isRow: true, omittedNils: .written)
  }

  /// Any `Encodable` value, with every nil written. It is valid until the encoder's next use.
  package func encodeValue<T>(_ value: T) throws -> EncodedValue {
    try encodeValue(value, omittedNils: .written)
  }

  func encodeValue<T>(_ value: T, omittedNils: OmittedNils.Style) throws -> EncodedValue {
    guard let type = TypeTraits.of(T.self).pointee.encodable else {
      throw VarveError(.invalid, "\(T.self) is not Codable, so it cannot be stored.")
    }
    func open<Opened: Encodable>(_ type: Opened.Type) throws -> RawBytes {
      try encode(reinterpret(value) as Opened, isRow: false, omittedNils: omittedNils)
    }
    return try EncodedValue(parsing: open(type))
  }

  func encode<T: Encodable>(_ value: T, isRow: Bool, omittedNils: OmittedNils.Style) throws -> RawBytes {
    let output = own.output
    output.pointee.bytes.removeAll()
    output.pointee.chargedBytes = 0
    own.chargedBytes = 0
    own.omittedNils = OmittedNils(style: omittedNils)
    do {
      if isRow {
        try appendItself(value, to: output, parent: nil, isRow: true)
      } else {
        try append(value, to: output, parent: nil)
      }
      if let refusal = own.refusal { throw refusal }
      if output.pointee.bytes.count > own.byteLimit { throw refuse(byteCount: output.pointee.bytes.count) }
    } catch {
      let error = own.refusal.take() ?? error
      guard own.depth.takeNeedForLargeStack() else { throw explain(error, isRow: isRow) }
      return try onLargeStack { try encode(value, isRow: isRow, omittedNils: omittedNils) }
    }
    return output.pointee.bytes.bytes
  }

  @inline(never)
  private func explain(_ error: any Error, isRow: Bool) -> any Error {
    guard isRow, case EncodingError.invalidValue(_, let context) = error else { return error }
    let path = PathKey.describe(context.codingPath, in: codec.entityName)
    return VarveError(.invalid, "\(path) cannot be encoded: \(context.debugDescription)")
  }

  // MARK: Inner values

  /// Appends one whole value, or nothing if it throws.
  @_transparent
  func append<T: Encodable>(_ value: T, to output: Output, parent: EncodingNode?) throws {
    let traits = TypeTraits.of(T.self)
    if case .other = traits.pointee.kind { return try appendItself(value, to: output, parent: parent, isRow: false) }
    // Lending a generic value by its address takes a call, and most values fit two words. Only an optional can hold one
    // of the user's types in place, whose bits may not be free to move.
    var words: (UInt64, UInt64) = (0, 0)
    if case .optional = traits.pointee.kind {
      return try appendByAddress(value, traits: traits, to: output, parent: parent)
    } else if MemoryLayout<T>.size == 8 {
      words.0 = unsafeBitCast(value, to: UInt64.self)
    } else if MemoryLayout<T>.size == 16, MemoryLayout<T>.alignment <= 8 {
      words = unsafeBitCast(value, to: (UInt64, UInt64).self)
    } else {
      return try appendByAddress(value, traits: traits, to: output, parent: parent)
    }
    defer { extendLifetime(value) }
    try appendBuiltIn(at: &words, traits: traits, to: output, parent: parent)
  }

  func appendByAddress<T>(_ value: T, traits: UnsafePointer<TypeTraits>, to output: Output, parent: EncodingNode?)
    throws
  {
    try withUnsafePointer(to: value) { try appendBuiltIn(at: $0, traits: traits, to: output, parent: parent) }
  }

  /// Appends a value by its own `encode(to:)`.
  @inline(never)
  func appendItself<T: Encodable>(_ value: T, to output: Output, parent: EncodingNode?, isRow: Bool) throws {
    let frame = try beginFrame(output: output, parent: parent, isRow: isRow)
    do {
      try value.encode(to: ValueEncoder(node: frame.node, lease: nil))
    } catch {
      abandon(frame)
      throw error
    }
    try finish(frame)
  }

  /// Appends a scalar, an optional or a collection.
  @inline(never)
  func appendBuiltIn(
    at pointer: UnsafeRawPointer, traits: UnsafePointer<TypeTraits>, to output: Output, parent: EncodingNode?
  ) throws {
    if try appendScalar(at: pointer, kind: traits.pointee.kind, to: output) { return }
    let builtIn = traits.pointee.builtInEncodable!
    if case .optional = traits.pointee.kind {
      return try builtIn.append(at: pointer, to: output, encoder: self, parent: parent)
    }
    let frame = try beginFrame(output: output, parent: parent, isRow: false)
    do {
      try frame.node.beginCollection(traits.pointee.kind)
      try builtIn.append(at: pointer, to: output, encoder: self, parent: frame.node)
    } catch {
      abandon(frame)
      throw error
    }
    try finish(frame)
  }

  @_transparent
  func append(string: String, to output: Output) throws {
    if let (low, high, count) = SmallString.ascii(of: string) {
      try makeRoom(for: 0, in: output)
      try output.pointee.bytes.append(Tag.shortString | UInt8(truncatingIfNeeded: count))
      try output.pointee.bytes.append(littleEndian: low, byteCount: count < 8 ? count : 8)
      return try output.pointee.bytes.append(littleEndian: high, byteCount: count < 8 ? 0 : count &- 8)
    }
    if let bytes = StringBytes.ofLong(string) {
      defer { extendLifetime(string) }
      return try append(utf8: bytes, to: output)
    }
    var string = string
    try string.withUTF8 { try append(utf8: Bytes(RawBytes($0)), to: output) }
  }

  @_transparent
  private func append(utf8: Bytes, to output: Output) throws {
    try makeRoom(for: utf8.count, in: output)
    try output.pointee.bytes.appendString(utf8)
  }

  /// Appends the value at `pointer` and returns true, if `kind` is a scalar.
  @inline(never)
  func appendScalar(at pointer: UnsafeRawPointer, kind: TypeTraits.Kind, to output: Output) throws -> Bool {
    @_transparent func read<T>(_ type: T.Type) -> T { pointer.assumingMemoryBound(to: T.self).pointee }
    try makeRoom(for: 0, in: output)
    switch kind {
    case .bool: try output.pointee.bytes.appendValue(read(Bool.self))
    case .int, .int64: try output.pointee.bytes.appendValue(integer: Int64(bitPattern: pointer.u64(0)))
    case .int8: try output.pointee.bytes.appendValue(integer: Int64(read(Int8.self)))
    case .int16: try output.pointee.bytes.appendValue(integer: Int64(read(Int16.self)))
    case .int32: try output.pointee.bytes.appendValue(integer: Int64(read(Int32.self)))
    case .int128: try output.pointee.bytes.appendValue(wide: read(Int128.self))
    case .uint, .uint64: try output.pointee.bytes.appendValue(wide: UInt128(pointer.u64(0)))
    case .uint8: try output.pointee.bytes.appendValue(integer: Int64(read(UInt8.self)))
    case .uint16: try output.pointee.bytes.appendValue(integer: Int64(read(UInt16.self)))
    case .uint32: try output.pointee.bytes.appendValue(integer: Int64(read(UInt32.self)))
    case .uint128: try output.pointee.bytes.appendValue(wide: read(UInt128.self))
    case .float: try output.pointee.bytes.appendValue(read(Float.self))
    case .double: try output.pointee.bytes.appendValue(read(Double.self))
    case .date: try output.pointee.bytes.appendValue(read(Date.self))
    case .decimal: try output.pointee.bytes.appendValue(read(Decimal.self))
    case .string:
      if let bytes = StringBytes.at(pointer) {
        try append(utf8: bytes, to: output)
      } else {
        try append(string: read(String.self), to: output)
      }
    case .data:
      try makeRoom(for: read(Data.self).count, in: output)
      try output.pointee.bytes.appendValue(read(Data.self))
    case .uuid: try output.pointee.bytes.appendValue(read(UUID.self))
    // An id holds nothing of its owner, so all ids are alike in memory.
    case .objectID: try output.pointee.bytes.appendValue(pointer.load(as: ObjectID<Never>.self))
    case .optional, .array, .set, .dictionary, .other: return false
    }
    return true
  }

  // MARK: Frames

  /// The nodes that one value takes: its own, and those of the containers that it opens by hand.
  private struct Frame {
    let node: EncodingNode
    let outerTop: EncodingNode
    let outerContainerCount: Int
    let outputStart: Int
  }

  @_transparent
  private func beginFrame(output: Output, parent: EncodingNode?, isRow: Bool) throws -> Frame {
    try enterCall()
    let frame = Frame(
      node: own.top.next, outerTop: own.top, outerContainerCount: own.pooledContainerCount,
      outputStart: output.pointee.bytes.count)
    own.top = frame.node
    frame.node.begin(output: output, parent: parent, isRow: isRow)
    return frame
  }

  @_transparent
  private func finish(_ frame: Frame) throws {
    do {
      try frame.node.finish()
    } catch {
      abandon(frame)
      throw error
    }
    close(frame)
  }

  @inline(never)
  private func abandon(_ frame: Frame) {
    frame.node.output.pointee.bytes.truncate(to: frame.outputStart)
    close(frame)
  }

  @_transparent
  private func close(_ frame: Frame) {
    frame.node.close(through: own.top)
    own.top = frame.outerTop
    own.pooledContainerCount = frame.outerContainerCount
    own.depth.leave()
  }

  // MARK: Limits

  /// The caller must leave `own.depth` again, unless this throws.
  @_transparent
  func enterCall() throws {
    guard own.depth.enter() else { throw refuse(own.depth.refusal(pastLimit: .valueNestedTooDeeply)) }
  }

  /// Makes room for a small value and `byteCount` bytes, so that a row past its limit is refused before it is copied.
  @_transparent
  func makeRoom(for byteCount: Int, in output: Output) throws {
    if output.pointee.bytes.capacity &- output.pointee.bytes.count < byteCount &+ 32 { try grow(output, by: byteCount) }
  }

  /// Stops counting an output's bytes, which are about to move to another.
  func discharge(_ output: Output) {
    own.chargedBytes -= output.pointee.chargedBytes
    output.pointee.chargedBytes = 0
  }

  @inline(never)
  private func grow(_ output: Output, by byteCount: Int) throws {
    if let refusal = own.refusal { throw refusal }
    discharge(output)
    output.pointee.chargedBytes = output.pointee.bytes.count + byteCount
    own.chargedBytes += output.pointee.chargedBytes
    guard own.chargedBytes <= own.byteLimit else { throw refuse(byteCount: own.chargedBytes) }
    guard output.pointee.bytes.tryToReserve(byteCount + 32) else {
      throw refuse(
        VarveError(
          .tooLarge, "\(codec.entityName) takes at least \(own.chargedBytes) bytes, and memory ran out. Split it up."))
    }
  }

  @inline(never)
  private func refuse(byteCount: Int) -> any Error {
    refuse(.rowTooLarge(codec.entityName, byteCount: byteCount, limit: own.byteLimit))
  }

  @inline(never)
  func refuse(_ error: VarveError) -> any Error {
    if own.refusal == nil { own.refusal = error }
    return error
  }
}
