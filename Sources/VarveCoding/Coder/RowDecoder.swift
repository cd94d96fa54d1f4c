/// Decodes rows. It is a handle to a pooled decoder, which serves one thread at a time and reuses its nodes and their
/// containers, so a row of a known shape allocates only what the object itself holds.
@usableFromInline
package struct RowDecoder {
  struct State {
    var codec: Unmanaged<RowCodec>
    var codecSerial: Int = 0
    /// Holds no value and is always closed. It only heads the list of nodes.
    var head: DecodingNode!
    /// The last node in use.
    var top: DecodingNode!
    var depth: CallDepth = CallDepth()
    var pooledContainerCount: Int = 0
    var spareNodes: [DecodingNode] = []
    /// The path of the field that `decodeValue` was given, so that defaults inside it are found.
    var rootPath: [String] = []
    /// Whether a draft is being read, in which omitted nils are marked.
    var isDraft: Bool = false
    var askedAboutOmittedNil: Bool = false
    /// Rises whenever a result may depend on more than the stored bytes, and so must not be remembered.
    var contextReadCount: Int = 0
    /// Whether `review` holds anything. It alone is looked at while all goes well.
    var needsReview: Bool = false
    var review: Review = Review()
    /// Room for a scalar or a collection on its way to a generic caller.
    let scratch: UnsafeMutableRawPointer = .allocate(byteCount: scratchBytes, alignment: 16)
    let cases: CaseMemo = CaseMemo()
    let rowCopy: UnsafeMutablePointer<ByteBuffer> = UnsafeMutablePointer(allocating: ByteBuffer())
  }

  private static let pool: CoderPool = CoderPool()
  @_transparent private static var scratchBytes: Int { 64 }

  private let state: UnsafeMutablePointer<State>

  var own: State {
    @_transparent unsafeAddress { UnsafePointer(state) }
    @_transparent nonmutating unsafeMutableAddress { state }
  }

  /// Takes a decoder from the pool. The caller keeps `codec` alive until `giveBack()`.
  @usableFromInline
  package init(borrowedFor codec: RowCodec) {
    state = Self.pool.take()?.assumingMemoryBound(to: State.self) ?? RowDecoder(newFor: codec).state
    own.codec = .passUnretained(codec)
    own.codecSerial = codec.serial
  }

  @inline(never)
  private init(newFor codec: RowCodec) {
    state = UnsafeMutablePointer(allocating: State(codec: .passUnretained(codec)))
    own.head = DecodingNode(decoder: self, isLeased: false)
    own.top = own.head
  }

  @usableFromInline
  package func giveBack() {
    own.rowCopy.pointee.reset()
    Self.pool.put(state)
  }

  /// Room for a row whose lender cannot wait for it to be decoded. It starts empty.
  package var rowCopy: UnsafeMutablePointer<ByteBuffer> { own.rowCopy }

  /// Valid only until `giveBack()`.
  var codec: RowCodec { own.codec.takeUnretainedValue() }

  // MARK: Whole values

  // Inlined, it would copy the object on its way out.
  @usableFromInline @inline(never)
  package func decodeRow<E: Decodable>(_ type: E.Type, from row: RawBytes) throws -> E {
    do {
      return try decodeWhole(type, from: EncodedValue(row: row), isRow: true)
    } catch {
      throw explain(error, row: row)
    }
  }

  /// Decodes any `Decodable` type from the value of the field at `path`.
  package func decodeValue<T>(_ type: T.Type, from value: EncodedValue, path: @autoclosure () -> [String] = []) throws
    -> T
  {
    let traits = TypeTraits.of(type)
    if fitsScratch(type), value.decodeScalar(traits.pointee.kind, into: own.scratch) { return takeScratch() }
    guard let decodable = traits.pointee.decodable else {
      throw VarveError(.invalid, "\(type) is not Codable, so it cannot be read from a store.")
    }
    func open<Opened: Decodable>(_ opened: Opened.Type) throws -> T {
      reinterpret(try decodeWhole(opened, from: value, isRow: false))
    }
    let needsPath = codec.hasDefaults
    if needsPath { own.rootPath = path() }
    defer { if needsPath { own.rootPath = [] } }
    do {
      return try open(decodable)
    } catch {
      throw explain(error)
    }
  }

  /// Decodes what an encoder has just written, with its omitted nils marked, and sets `askedAboutOmittedNil`.
  func decodeDraft<T: Decodable>(_ type: T.Type, from draft: EncodedValue, isRow: Bool) throws -> T {
    own.isDraft = true
    own.askedAboutOmittedNil = false
    defer { own.isDraft = false }
    return try decodeWhole(type, from: draft, isRow: isRow)
  }

  @_transparent
  func decodeWhole<T: Decodable>(_ type: T.Type, from value: EncodedValue, isRow: Bool) throws -> T {
    if RepeatableIDs.current != nil { return try decodeWithoutTakingIDs(type, from: value, isRow: isRow) }
    var failure: (any Error)?
    do {
      let result = try decodeOnce(type, from: value, isRow: isRow)
      if !own.needsReview || acceptResult() { return result }
    } catch {
      failure = error
    }
    return try decodeAgain(type, from: value, isRow: isRow, after: failure)
  }

  @inline(never)
  private func decodeWithoutTakingIDs<T: Decodable>(_ type: T.Type, from value: EncodedValue, isRow: Bool) throws -> T {
    try RepeatableIDs.suspended { try decodeWhole(type, from: value, isRow: isRow) }
  }

  @_transparent
  func decodeOnce<T: Decodable>(_ type: T.Type, from value: EncodedValue, isRow: Bool) throws -> T {
    isRow ? try decodeItself(type, from: value, at: .root) : try decode(type, from: value, at: .root)
  }

  // MARK: Inner values

  @_transparent
  func decode<T: Decodable>(_ type: T.Type, from value: EncodedValue, at place: Place) throws -> T {
    let traits = TypeTraits.of(type)
    if traits.pointee.decodesItself { return try decodeItself(type, from: value, at: place) }
    if fitsScratch(type), try decodeToScratch(traits, from: value, at: place) { return takeScratch() }
    return try decodeRest(type, traits: traits, from: value, at: place)
  }

  /// Returns false for what is neither a scalar in its usual form, nor an optional or a collection.
  @_transparent
  private func decodeToScratch(_ traits: UnsafePointer<TypeTraits>, from value: EncodedValue, at place: Place) throws
    -> Bool
  {
    guard let builtIn = traits.pointee.builtInDecodable else {
      return value.decodeScalar(traits.pointee.kind, into: own.scratch)
    }
    try builtIn.decode(value, at: place, decoder: self, into: own.scratch)
    return true
  }

  @_transparent
  private func decodeRest<T: Decodable>(
    _ type: T.Type, traits: UnsafePointer<TypeTraits>, from value: EncodedValue, at place: Place
  ) throws -> T {
    if traits.pointee.plainCaseCount > 0 { return try decodeCase(type, from: value, at: place) }
    return try decodeInTemporary(type, traits: traits, from: value, at: place)
  }

  /// Decodes a value by its own `init(from:)`.
  @inline(never)
  func decodeItself<T: Decodable>(_ type: T.Type, from value: EncodedValue, at place: Place) throws -> T {
    let frame = try beginFrame(value, at: place, type: type)
    defer { close(frame) }
    do {
      return try T(from: ValueDecoder(frame.node, lease: frame.node.lease))
    } catch {
      if own.needsReview { noteFailure(at: place) }
      throw error
    }
  }

  @inline(never)
  private func decodeCase<T: Decodable>(_ type: T.Type, from value: EncodedValue, at place: Place) throws -> T {
    guard let subject = CaseMemo.Subject(type, value: value, codecSerial: own.codecSerial) else {
      return try decodeItself(type, from: value, at: place)
    }
    if let byte = own.cases[subject] { return VarveBase.value(withOnlyByte: byte) }
    let contextReadCount = own.contextReadCount
    let result = try decodeItself(type, from: value, at: place)
    if own.contextReadCount == contextReadCount { own.cases[subject] = onlyByte(of: result) }
    return result
  }

  /// Decodes a scalar, an optional or a collection for which the scratch space would not do.
  @inline(never)
  private func decodeInTemporary<T: Decodable>(
    _ type: T.Type, traits: UnsafePointer<TypeTraits>, from value: EncodedValue, at place: Place
  ) throws -> T {
    try withUnsafeTemporaryAllocation(of: T.self, capacity: 1) { room in
      let result = room.baseAddress!
      if let builtIn = traits.pointee.builtInDecodable {
        try builtIn.decode(value, at: place, decoder: self, into: result)
      } else if !value.decodeScalar(traits.pointee.kind, into: result) {
        return try decodeMisfit(type, from: value, at: place)
      }
      return result.move()
    }
  }

  /// Decodes a scalar that is not stored in its usual way.
  @inline(never)
  func decodeMisfit<T: Decodable>(_ type: T.Type, from value: EncodedValue, at place: Place) throws -> T {
    let kind = TypeTraits.of(type).pointee.kind
    if let converted = try convert(value, toScalar: kind, in: place.parent) as? T { return converted }
    switch kind {
    case .decimal where value.tag == Tag.decimal: throw VarveError.damagedRow("a Decimal is malformed")
    // A wrapper may have called the value's own `encode(to:)`.
    case .decimal where value.tag == Tag.record, .data where value.isList, .uuid, .objectID:
      return try decodeItself(type, from: value, at: place)
    default: throw mismatch(type, value, at: place)
    }
  }

  @_transparent
  private func fitsScratch<T>(_ type: T.Type) -> Bool {
    MemoryLayout<T>.size <= Self.scratchBytes && MemoryLayout<T>.alignment <= 16
  }

  @_transparent
  private func takeScratch<T>() -> T { own.scratch.assumingMemoryBound(to: T.self).move() }

  /// Whether this is a nil that Foundation's encoders would have left out. Asking is noted.
  @_transparent
  func isOmitted(_ value: EncodedValue) -> Bool {
    guard value.tag == Tag.omitted else { return false }
    own.askedAboutOmittedNil = true
    own.contextReadCount &+= 1
    return true
  }

  // MARK: Frames

  /// The nodes that one value takes: its own, and those of the containers that it opens by hand.
  struct Frame {
    let node: DecodingNode
    fileprivate let outerTop: DecodingNode
    fileprivate let outerContainerCount: Int
  }

  /// `type` is the user's type whose `init(from:)` will run, if any.
  @_transparent
  func beginFrame(_ value: EncodedValue, at place: Place, type: Any.Type?) throws -> Frame {
    guard own.depth.enter() else { throw refuse(own.depth.refusal(pastLimit: .rowNestedTooDeeply)) }
    let outerTop: DecodingNode = own.top
    let node = (own.needsReview ? nodeUnderReview(at: place) : nil) ?? takePooledNode()
    node.begin(value, at: place, type: type)
    return Frame(node: node, outerTop: outerTop, outerContainerCount: own.pooledContainerCount)
  }

  @_transparent
  func close(_ frame: Frame) {
    while own.top.pointer != frame.outerTop.pointer {
      own.top.close()
      own.top = own.top.own.previous
    }
    own.pooledContainerCount = frame.outerContainerCount
    own.depth.leave()
  }

  /// A node that is the caller's until the innermost frame ends.
  @_transparent
  func takePooledNode() -> DecodingNode {
    own.top = own.top.next
    return own.top
  }

  // MARK: Errors

  /// Inside `init(from:)` errors are the standard ones, since hand-written code catches those.
  @inline(never)
  func mismatch(_ type: Any.Type, _ value: EncodedValue, at place: Place) -> DecodingError {
    if value.tag == Tag.wrapped { _ = allows(.nestedNil, in: place.parent) }
    let found = value.isInteger && type is any FixedWidthInteger.Type ? "a number out of its range" : value.kindName
    let context = DecodingError.Context(
      codingPath: place.codingPath, debugDescription: "\(type) is expected, but \(found) is stored")
    return value.isNull ? .valueNotFound(type, context) : .typeMismatch(type, context)
  }

  @inline(never)
  private func explain(_ error: any Error, row: RawBytes? = nil) -> any Error {
    guard let context = (error as? DecodingError)?.context else { return VarveError.reading(codec.entityName, error) }
    let path = PathKey.describe(context.codingPath, in: codec.entityName)
    let id = row.flatMap { try? codec.untyped($0)["id"] }.map { " of id \(SchemaText.of($0))" } ?? ""
    return VarveError(
      .schemaMismatch,
      "Cannot read \(path)\(id): \(context.debugDescription). Declare a default or a migration for rows stored before.")
  }
}

extension DecodingError {
  package var context: Context? {
    switch self {
    case .typeMismatch(_, let context), .valueNotFound(_, let context), .keyNotFound(_, let context),
      .dataCorrupted(let context):
      context
    @unknown default: nil
    }
  }
}
