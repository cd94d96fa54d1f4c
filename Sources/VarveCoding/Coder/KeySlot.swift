/// What one decoding node keeps for one type of key: the container that it hands out, and where the keys lie in the
/// shapes that it has met. It is a handle, and lives as long as its node.
struct KeySlot {
  typealias List = UnsafeMutablePointer<Storage>?

  struct Storage: Linked {
    let keyType: Any.Type
    let node: DecodingNode
    var next: List
    /// Nil if the node is leased, since each of its containers holds the lease.
    var container: KeptContainer?
    // The first four repeat `plan`, so that reading a field counts no references.
    fileprivate var positions: UnsafeMutablePointer<Int16>
    fileprivate var codecSerial: Int = 0
    fileprivate var shapeNumber: Int = 0
    fileprivate var fieldCount: Int = 0
    fileprivate var plan: FieldPlan
    fileprivate var knownPlans: [FieldPlan] = []
    fileprivate let keyConformance: any CodingKey.Type
  }

  private let storage: UnsafeMutablePointer<Storage>

  /// Finds the slot among those of a node, or adds it.
  @_transparent
  init<Key: CodingKey>(for type: Key.Type, of node: DecodingNode) {
    if let first = node.own.slots, first.pointee.keyType == type {
      storage = first
    } else {
      storage =
        Storage.find(in: &node.own.slots) { $0.pointee.keyType == type } ?? KeySlot(adding: type, to: node).storage
    }
  }

  @inline(never)
  private init<Key: CodingKey>(adding type: Key.Type, to node: DecodingNode) {
    let plan = FieldPlan(shape: Shape([]))
    storage = UnsafeMutablePointer(
      allocating: Storage(
        keyType: type, node: node, next: node.own.slots, positions: plan.positions, plan: plan, keyConformance: type))
    if !node.own.isLeased {
      storage.pointee.container = KeptContainer(KeyedDecodingContainer(RecordReader<Key>(slot: self)))
    }
    node.own.slots = storage
  }

  /// Frees the slots of a leased node.
  static func destroy(_ list: List) {
    var next = list
    while let storage = next {
      next = storage.pointee.next
      storage.destroy()
    }
  }

  /// Lets go of the names of a large record.
  static func forgetShapes(in list: List) {
    guard let first = list else { return }
    for storage in sequence(first: first, next: \.pointee.next) {
      KeySlot(storage: storage).prepare(forUnnumbered: Shape([]))
    }
  }

  private init(storage: UnsafeMutablePointer<Storage>) { self.storage = storage }

  @_transparent var node: DecodingNode { storage.pointee.node }
  @_transparent var container: KeptContainer? { storage.pointee.container }
  /// Nil once the node is closed.
  var shape: Shape? { node.isKeyed ? storage.pointee.plan.shape : nil }

  func key(named name: String) -> (any CodingKey)? { storage.pointee.keyConformance.init(stringValue: name) }

  /// Gets ready for a record of this shape, and returns how many values it has.
  @_transparent
  func prepare(forShape number: Int) throws -> Int {
    if storage.pointee.shapeNumber != number || storage.pointee.codecSerial != node.decoder.own.codecSerial {
      try adopt(plan(forShape: number))
    }
    return storage.pointee.fieldCount
  }

  func prepare(forUnnumbered shape: Shape) { adopt(FieldPlan(shape: shape)) }

  /// The stored field, or its default.
  @_transparent
  func field<Key: CodingKey>(for key: Key) -> PlacedValue? {
    guard hasOrdinals(Key.self) else { return field(named: key.stringValue) }
    let ordinal = Int(truncatingIfNeeded: onlyByte(of: key))
    if let field = node.field(at: Int(truncatingIfNeeded: storage.pointee.positions[ordinal])) { return field }
    return unplacedField(ordinal: ordinal) { key.stringValue }
  }

  @inline(never)
  func field(named name: String) -> PlacedValue? {
    guard let shape else { return fieldOfClosedNode() }
    return shape.position(of: name).flatMap(node.field) ?? node.indexOfDefault(named: name).map(node.defaultField)
  }

  /// A field that has not been asked for in this shape yet, or that the shape lacks.
  @inline(never)
  private func unplacedField(ordinal: Int, name: () -> String) -> PlacedValue? {
    guard node.isKeyed else { return fieldOfClosedNode() }
    let plan = storage.pointee.plan
    if plan.positions[ordinal] == FieldPlan.unknown {
      if let position = plan.shape.position(of: name()) {
        plan.positions[ordinal] = Int16(exactly: position) ?? FieldPlan.unknown
        return node.field(at: position)
      }
      plan.positions[ordinal] = FieldPlan.missing
    }
    guard node.decoder.codec.hasDefaults else { return nil }
    guard node.isRow else { return node.indexOfDefault(named: name()).map(node.defaultField) }
    if plan.rowDefaults.isEmpty { plan.rowDefaults = Array(repeating: .none, count: 256) }
    let index = plan.rowDefaults[ordinal] ?? node.indexOfDefault(named: name())
    plan.rowDefaults[ordinal] = .some(index)
    return index.map(node.defaultField)
  }

  private func fieldOfClosedNode() -> PlacedValue? {
    node.decoder.noteUseOfClosedNode()
    return nil
  }

  @inline(never)
  private func plan(forShape number: Int) throws -> FieldPlan {
    let (serial, known) = (node.decoder.own.codecSerial, storage.pointee.knownPlans)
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
  /// Which defaults stand in for a row's missing fields, by the key's ordinal.
  @exclusivity(unchecked) var rowDefaults: [Int??] = []

  init(shape: Shape) {
    self.shape = shape
    positions.initialize(repeating: Self.unknown, count: 256)
  }

  deinit { positions.deallocate() }
}
