/// Keeps a store's shapes in one of its keyspaces.
extension ShapeCatalog {
  static var keyspaceName: String { "varve.shapes" }

  /// Makes the catalog of `store`, which is read when first needed, or one that is never stored.
  package convenience init(store: KeyValueStore?, isReadOnly: Bool = false, userInfo: UserInfo = .none) {
    let store = store.map { $0.isShared ? $0.unowning : $0 }
    let source = store.map { store -> Source in { try Self.shapes(from: $0, in: store) } }
    var arbiter: Arbiter?
    if let store, store.isShared, !isReadOnly { arbiter = { try store.withTurn($0) } }
    self.init(source: source, arbiter: arbiter, isReadOnly: isReadOnly, userInfo: userInfo)
  }

  /// Stores the shapes that the transaction does not see. Nothing is remembered, so a failed commit needs no undoing.
  func persist(in transaction: inout Transaction) throws {
    let shapes = self.shapes
    let existing = transaction.keyspace(named: Self.keyspaceName)
    let storedCount = try existing.map { try transaction.count(in: $0) } ?? 0
    guard storedCount < shapes.count else { return }
    transaction.allowReservedKeyspaces()
    let keyspace = try existing ?? transaction.createKeyspace(Self.keyspaceName)
    var value = ByteBuffer()
    for number in storedCount..<shapes.count {
      value.removeAll()
      try shapes[number].append(to: &value)
      try transaction.put(Self.key(number), value.bytes, in: keyspace)
    }
  }

  private static func shapes(from first: Int, in store: KeyValueStore) throws -> [Shape] {
    var shapes: [Shape] = []
    // Following other processes would check their shapes against this catalog, whose lock is held.
    let snapshot = try store.retainKnownSnapshot()
    defer { extendLifetime(snapshot) }
    guard let keyspace = snapshot.view.keyspace(named: keyspaceName) else { return [] }
    try snapshot.view.scan(KeyRange(lower: key(first), upper: nil), in: keyspace, reversed: false) { key, value in
      guard key.elementsEqual(Self.key(first + shapes.count)) else {
        throw VarveError.damagedRow("shape \(first + shapes.count) is missing from the catalog")
      }
      shapes.append(try Shape(parsing: value))
      return true
    }
    return shapes
  }

  private static func key(_ number: Int) -> [UInt8] {
    withUnsafeBytes(of: UInt32(truncatingIfNeeded: number).bigEndian) { Array($0) }
  }
}
