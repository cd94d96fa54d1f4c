/// What one decoding node keeps for one type of key: the container that it hands out, and where the keys lie in the
/// shapes that it has met. It is a handle, and lives as long as its node.
struct KeySlot {
  typealias List = UnsafeMutablePointer<Storage>?

  struct Storage: Linked {
    let keyType: Any.Type
    let node: DecodingNode
    var next: List
    var container: KeptContainer?
    // The first four repeat `plan`, so that reading a field counts no references.
    fileprivate var positions: UnsafeMutablePointer<Int16>
    fileprivate var codecSerial: Int = 0
    fileprivate var shapeNumber: Int = 0
    fileprivate var fieldCount: Int = 0
    fileprivate var plan: FieldPlan
    fileprivate var knownPlans: [FieldPlan] = []
  }

  private let storage: UnsafeMutablePointer<Storage>

  /// Finds the slot in a node's list, or adds it.
  @inline(__always)
  init<Key: CodingKey>(for type: Key.Type, in list: inout List, node: DecodingNode) {
    storage =
      Storage.find(in: &list) { $0.pointee.keyType == type } ?? KeySlot(adding: type, to: &list, node: node).storage
  }

  @inline(never)
  private init<Key: CodingKey>(adding type: Key.Type, to list: inout List, node: DecodingNode) {
    let plan = FieldPlan(shape: Shape([]))
    storage = UnsafeMutablePointer(
      forever: Storage(keyType: type, node: node, next: list, positions: plan.positions, plan: plan))
    storage.pointee.container = KeptContainer(KeyedDecodingContainer(RecordReader<Key>(slot: self)))
    list = storage
  }

  var node: DecodingNode { storage.pointee.node }
  var container: KeptContainer { storage.pointee.container.unsafelyUnwrapped }
  /// nil once the node is closed.
  var shape: Shape? { node.isKeyed ? storage.pointee.plan.shape : nil }

  /// Gets ready for a record of this shape, and returns how many values it has.
  @inline(__always)
  func prepare(forShape number: Int) throws -> Int {
    if storage.pointee.shapeNumber != number || storage.pointee.codecSerial != node.decoder.codecSerial {
      try adopt(plan(forShape: number))
    }
    return storage.pointee.fieldCount
  }

  func prepare(forUnnumbered shape: Shape) { adopt(FieldPlan(shape: shape)) }

  @inline(__always)
  func field(ordinal: Int, name: () -> String) -> PlacedValue? {
    node.field(at: Int(storage.pointee.positions[ordinal])) ?? unplacedField(ordinal: ordinal, name: name)
  }

  @inline(never)
  func field(named name: String) -> PlacedValue? {
    shape?.position(of: name).flatMap(node.field) ?? node.defaultField(named: name)
  }

  /// A field that has not been asked for in this shape yet, or that the shape lacks.
  @inline(never)
  private func unplacedField(ordinal: Int, name: () -> String) -> PlacedValue? {
    guard node.isKeyed else { return nil }
    let plan = storage.pointee.plan
    if plan.positions[ordinal] == FieldPlan.unknown {
      if let position = plan.shape.position(of: name()) {
        plan.positions[ordinal] = Int16(exactly: position) ?? FieldPlan.unknown
        return node.field(at: position)
      }
      plan.positions[ordinal] = FieldPlan.missing
    }
    guard node.decoder.codec.hasDefaults else { return nil }
    guard node.isRow else { return node.defaultField(named: name()) }
    if plan.rowDefaults.isEmpty { plan.rowDefaults = Array(repeating: .none, count: 256) }
    let value = plan.rowDefaults[ordinal] ?? node.decoder.codec.defaults[[name()]]
    plan.rowDefaults[ordinal] = .some(value)
    return value.map { ($0, node.placeOfDefault($0, name: name)) }
  }

  @inline(never)
  private func plan(forShape number: Int) throws -> FieldPlan {
    let (serial, known) = (node.decoder.codecSerial, storage.pointee.knownPlans)
    if let plan = known.first(where: { $0.shapeNumber == number && $0.codecSerial == serial }) { return plan }
    // Another store, or another entity, has most likely had the same names.
    let shape = try node.decoder.codec.catalog.shape(numbered: number)
    let twin = known.first { $0.shape.names == shape.names }
    let plan = twin ?? FieldPlan(shape: shape)
    if twin == nil { storage.pointee.knownPlans = known.suffix(63) + [plan] }
    (plan.codecSerial, plan.shapeNumber, plan.rowDefaults) = (serial, number, [])
    return plan
  }

  private func adopt(_ plan: FieldPlan) {
    storage.pointee.plan = plan
    storage.pointee.positions = plan.positions
    storage.pointee.codecSerial = plan.codecSerial
    storage.pointee.shapeNumber = plan.shapeNumber
    storage.pointee.fieldCount = plan.shape.names.count
  }
}

/// Where the keys of one key type lie in one shape, learned as they are asked for.
private final class FieldPlan {
  static var unknown: Int16 { -1 }
  static var missing: Int16 { -2 }

  let shape: Shape
  /// A position, `unknown` or `missing`, by the key's ordinal.
  let positions: UnsafeMutablePointer<Int16> = .allocate(capacity: 256)
  /// The codec to which `shapeNumber` and `rowDefaults` belong.
  @exclusivity(unchecked) var codecSerial: Int = 0
  @exclusivity(unchecked) var shapeNumber: Int = 0
  /// The defaults of a row's missing fields, by the key's ordinal.
  @exclusivity(unchecked) var rowDefaults: [EncodedValue??] = []

  init(shape: Shape) {
    self.shape = shape
    positions.initialize(repeating: Self.unknown, count: 256)
  }

  deinit { positions.deallocate() }
}
