#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Decodes rows. It serves one thread at a time, and reuses its nodes and their containers, so a row of a known shape
/// allocates only what the object itself holds.
final class RowDecoder {
  let entityName: String
  let defaults: EncodedDefaults
  private let catalog: ShapeCatalog
  @exclusivity(unchecked) private var shapes: [Int: Shape] = [:]
  @exclusivity(unchecked) private var nodes: [DecodingNode] = []
  @exclusivity(unchecked) private var nodesInUse: Int = 0
  @exclusivity(unchecked) private var recursion: Int = 0
  /// The path of the field that `decodeValue` was given, so that defaults inside it are found.
  @exclusivity(unchecked) private(set) var rootPath: [String] = []

  init(entityName: String, catalog: ShapeCatalog, defaults: EncodedDefaults) {
    self.entityName = entityName
    self.catalog = catalog
    self.defaults = defaults
  }

  func breakCycles() {
    for node in nodes { node.forgetContainers() }
    nodes = []
  }

  func shape(numbered number: Int) throws -> Shape {
    if let shape = shapes[number] { return shape }
    let shape = try catalog.shape(numbered: number)
    shapes[number] = shape
    return shape
  }

  @inline(__always)
  func decodeRow<E: Decodable>(_ type: E.Type, from row: Bytes) throws -> E {
    do {
      return try withNode(EncodedValue(row: row), at: Place(parent: nil, position: 0)) { try E(from: $0) }
    } catch {
      throw explain(error)
    }
  }

  /// Decodes any `Decodable` type from the value of the field at `path`.
  func decodeValue<T>(_ type: T.Type, from value: EncodedValue, path: [String] = []) throws -> T {
    guard let decodable = TypeTraits.of(type).pointee.decodable else {
      throw VarveError(.invalid, "\(type) is not Codable, so it cannot be read from a store.")
    }
    func open<Opened: Decodable>(_ opened: Opened.Type) throws -> T {
      reinterpret(try decode(opened, from: value, at: Place(parent: nil, position: 0)))
    }
    rootPath = path
    defer { rootPath = [] }
    do {
      return try open(decodable)
    } catch {
      throw explain(error)
    }
  }

  func decode<T: Decodable>(_ type: T.Type, from value: EncodedValue, at place: Place) throws -> T {
    let traits = TypeTraits.of(type)
    func integer<Integer: FixedWidthInteger>(_ type: Integer.Type) throws -> T {
      guard let result = value.integer(as: type) else { throw mismatch(type, value, at: place) }
      return reinterpret(result)
    }
    func scalar<Scalar>(_ result: Scalar?) throws -> T {
      guard let result else { throw mismatch(type, value, at: place) }
      return reinterpret(result)
    }
    switch traits.pointee.kind {
    case .bool: return try scalar(value.bool)
    case .int: return try integer(Int.self)
    case .int8: return try integer(Int8.self)
    case .int16: return try integer(Int16.self)
    case .int32: return try integer(Int32.self)
    case .int64: return try integer(Int64.self)
    case .int128: return try integer(Int128.self)
    case .uint: return try integer(UInt.self)
    case .uint8: return try integer(UInt8.self)
    case .uint16: return try integer(UInt16.self)
    case .uint32: return try integer(UInt32.self)
    case .uint64: return try integer(UInt64.self)
    case .uint128: return try integer(UInt128.self)
    case .float: return try scalar(value.float)
    case .double: return try scalar(value.double)
    case .string: return try scalar(value.text)
    case .date:
      guard let seconds = value.double else { throw mismatch(type, value, at: place) }
      return reinterpret(Date(timeIntervalSinceReferenceDate: seconds))
    case .decimal where value.tag == Tag.decimal:
      guard let decimal = value.decimal else { throw VarveError.damagedRow("a Decimal is malformed") }
      return reinterpret(decimal)
    case .data where value.tag == Tag.data: return reinterpret(Data(value.payload))
    case .uuid where value.tag == Tag.uuid: return try scalar(value.uuid)
    case .objectID where value.tag == Tag.objectID: return try scalar(value.objectID)
    default:
      // Also for the four above, when a wrapper called their own `encode(to:)`.
      guard let builtIn = traits.pointee.builtInDecodable else {
        return try withNode(value, at: place) { try T(from: $0) }
      }
      return try withUnsafeTemporaryAllocation(of: T.self, capacity: 1) { room in
        let result = room.baseAddress.unsafelyUnwrapped
        try builtIn.decode(value, at: place, decoder: self, into: result)
        return result.move()
      }
    }
  }

  @inline(__always)
  func withNode<R>(_ value: EncodedValue, at place: Place, _ body: (DecodingNode) throws -> R) throws -> R {
    let mark = nodesInUse
    defer {
      for index in mark..<nodesInUse { nodes[index].close() }
      nodesInUse = mark
    }
    let node = takeNode(value, at: place)
    return try recurse { try body(node) }
  }

  /// Runs code that may call `Codable` again, unless that has already gone too deep.
  @inline(__always)
  func recurse<R>(_ body: () throws -> R) throws -> R {
    guard recursion < CodingLimits.recursion else { throw VarveError.rowNestedTooDeeply }
    recursion += 1
    defer { recursion -= 1 }
    return try body()
  }

  /// A node that is the caller's until the innermost `withNode` ends.
  @inline(__always)
  func takeNode(_ value: EncodedValue, at place: Place) -> DecodingNode {
    if nodesInUse == nodes.count { nodes.append(DecodingNode(decoder: self)) }
    let node = nodes[nodesInUse]
    nodesInUse += 1
    node.begin(value, at: place)
    return node
  }

  /// Inside `init(from:)` errors are the standard ones, since hand-written code catches those.
  @inline(never)
  func mismatch(_ type: Any.Type, _ value: EncodedValue, at place: Place) -> DecodingError {
    let found = value.isInteger && type is any FixedWidthInteger.Type ? "a number out of its range" : value.kindName
    let context = DecodingError.Context(
      codingPath: place.codingPath, debugDescription: "\(type) is expected, but \(found) is stored")
    return value.isNull ? .valueNotFound(type, context) : .typeMismatch(type, context)
  }

  @inline(never)
  private func explain(_ error: any Error) -> any Error {
    let context: DecodingError.Context
    switch error as? DecodingError {
    case .typeMismatch(_, let found), .valueNotFound(_, let found), .keyNotFound(_, let found),
      .dataCorrupted(let found):
      context = found
    default: return VarveError.reading(entityName, error)
    }
    let path = ([entityName] + rootPath + context.codingPath.map(\.stringValue)).joined(separator: ".")
    return VarveError(
      .schemaMismatch,
      "Cannot read \(path): \(context.debugDescription). Declare a default or a migration for rows stored before.")
  }
}

/// Where a value lies: the node around it, and its position there.
struct Place {
  /// Read only while the parent is open.
  unowned(unsafe) let parent: DecodingNode?
  let position: Int

  var codingPath: [any CodingKey] { parent.map { $0.codingPath + [$0.key(at: position)] } ?? [] }
}

extension EncodedValue {
  /// A string, or the text of an id whose own `init(from:)` was called.
  @inline(__always)
  var text: String? { string ?? uuid?.uuidString ?? objectID?.description }
}

/// `value` as the generic type that the caller knows it to be, without the cost of a cast.
@inline(__always)
func reinterpret<Known, Generic>(_ value: Known) -> Generic {
  withUnsafePointer(to: value) { UnsafeRawPointer($0).assumingMemoryBound(to: Generic.self).pointee }
}
