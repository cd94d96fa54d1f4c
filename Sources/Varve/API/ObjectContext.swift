/// A scratch pad for reading and editing a store's objects. It belongs to one task or actor at a time.
///
/// A read sees the latest saved state plus the context's own edits. Edits reach the store only at `save()`.
/// A context holds no snapshot between calls, and remembers nothing about what it only read.
public final class ObjectContext {
  /// What lies beneath the context's edits.
  enum Source {
    /// The store's latest commit.
    case latest
    /// The snapshot of an `ObjectStore.read` closure.
    case reading(StoreView)
    /// The transaction of an `ObjectStore.write` closure.
    case writing(StoreView)
    case parent(ObjectContext)
    /// The closure that was lent the context has returned.
    case expired
  }

  /// What a save does about objects that changed since this context first edited them.
  public var conflictPolicy: ConflictPolicy = .fail
  /// Who or what makes this context's saves, as the store's history will give it.
  public var author: String?

  let database: Database
  /// The oldest ancestor, or nil for a context that has no parent. The chain of parents keeps it alive.
  private unowned let root: ObjectContext?
  /// Whether the source, or that of the oldest ancestor, is `.latest`.
  private let readsLatest: Bool
  /// False in a `store.read` closure.
  let canEdit: Bool
  /// Collects what the context reads, if it was lent by a live query.
  let footprint: ReadFootprint?
  /// Stops the context's scans, if it was lent by an async read.
  let cancellation: ReadCancellation?
  @exclusivity(unchecked) private(set) var source: Source
  @exclusivity(unchecked) private var recordedEdits: [PendingTable?] = []
  /// Records the edits that a large update is holding back. It is set only while that update's closure runs.
  @exclusivity(unchecked) var heldEdits: (() -> Void)?
  @exclusivity(unchecked) var journal: UndoJournal = UndoJournal()
  /// The async save that is running, if one is.
  @exclusivity(unchecked) var flight: SaveFlight?
  /// Reused by every call. It is never in use while a closure of the caller's runs.
  @exclusivity(unchecked) var keyBuffer: ByteBuffer = ByteBuffer()

  init(database: Database, source: Source, footprint: ReadFootprint? = nil, cancellation: ReadCancellation? = nil) {
    self.database = database
    self.footprint = footprint
    self.cancellation = cancellation
    self.source = source
    root = if case .parent(let parent) = source { parent.root ?? parent } else { nil }
    (readsLatest, canEdit) =
      switch source {
      case .latest: (true, true)
      case .reading: (false, false)
      case .writing, .expired: (false, true)
      case .parent(let parent): (parent.readsLatest, parent.canEdit)
      }
  }

  deinit {
    // Frees a chain of parents one by one, since recursion would overflow the stack on a long one.
    guard var next = takeParent() else { return }
    while isKnownUniquelyReferenced(&next), let parent = next.takeParent() { next = parent }
  }

  /// Makes a context that sees this one's edits, and whose `save()` adds its own to them without touching the
  /// store. Dropping the child leaves no trace.
  public func newChild() -> ObjectContext {
    ObjectContext(database: database, source: .parent(self), footprint: footprint, cancellation: cancellation)
  }

  /// Discards every unsaved edit, and the undo history. It does not call back an async save that has begun.
  public func rollback() {
    pending = []
    journal.clear()
  }

  /// The edits, by table slot. Empty until the first.
  var pending: [PendingTable?] {
    @inline(__always) get {
      recordHeldEdits()
      return recordedEdits
    }
    set {
      recordHeldEdits()
      recordedEdits = newValue
    }
  }

  @inline(__always)
  func recordHeldEdits() {
    if heldEdits != nil { heldEdits.take()?() }
  }

  var parent: ObjectContext? {
    if case .parent(let parent) = source { parent } else { nil }
  }

  private func takeParent() -> ObjectContext? {
    guard let parent else { return nil }
    source = .expired
    return parent
  }

  func expire() {
    source = .expired
    rollback()
  }

  func pendingTable(for table: Table) -> PendingTable? {
    recordHeldEdits()
    return recordedEdits.isEmpty ? nil : recordedEdits[table.slot]
  }

  /// Nil if neither this context nor an ancestor has edited the entity.
  private func pendingRows(of table: Table) -> PendingRows? {
    var tables: [PendingTable] = []
    var next: ObjectContext? = self
    while let context = next {
      if let pending = context.pendingTable(for: table) { tables.append(pending) }
      next = context.parent
    }
    return tables.isEmpty ? nil : PendingRows(tables: tables)
  }

  /// Lends one moment of the store. It may nest.
  @inline(__always)
  func withView<R>(_ body: (StoreView) throws -> R) throws -> R {
    guard !readsLatest else { return try database.storage.read { try body($0.view) } }
    return try body(lentView())
  }

  /// The view that `store.read` or `store.write` lent to this context or to its ancestor.
  private func lentView() throws -> StoreView {
    switch root?.source ?? source {
    case .reading(let view), .writing(let view): return view
    case .latest, .parent, .expired: throw Self.expiredError
    }
  }

  func withRows<E: Entity, R>(of type: E.Type, _ body: (RowSource) throws -> R) throws -> R {
    let table = try database.table(for: type)
    return try withView { try withRows(in: table, view: $0, body) }
  }

  func withRows<R>(in table: Table, view: StoreView, _ body: (RowSource) throws -> R) throws -> R {
    let source = rowSource(for: table, view: view)
    return try withExtendedLifetime(source) { try body(source) }
  }

  /// Lends the rows that a query reads, with those of the entities that it reaches through relationships.
  func withRows<E: Entity, R>(for query: ObjectQuery<E>, _ body: (RowSource) throws -> R) throws -> R {
    let table = try database.table(for: E.self)
    return try withView { try withRows(for: query.request, in: table, view: $0, body) }
  }

  func withRows<R>(for request: Request, in table: Table, view: StoreView, _ body: (RowSource) throws -> R) throws -> R
  {
    var source = rowSource(for: table, view: view)
    let types = request.relatedTypes
    if !types.isEmpty {
      let others = try types.filter { $0 != table.model.type }.map { try database.table(for: $0) }
      source.related = [source] + others.map { rowSource(for: $0, view: view) }
    }
    return try withExtendedLifetime(source) { try body(source) }
  }

  @inline(__always)
  private func rowSource(for table: Table, view: StoreView) -> RowSource {
    RowSource(
      table: table, view: view, pending: pendingRows(of: table), mayStartThreads: database.mayStartThreads,
      footprint: footprint, cancellation: cancellation)
  }

  func object<E: Entity>(_ type: E.Type, id: E.ID, in table: Table, view: StoreView) throws -> E? {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    guard let row = try visibleRow(for: makeKey(id), in: table, view: view, buffer: &buffer) else { return nil }
    return try table.codec.decode(type, from: row)
  }

  /// The key of an id, valid until the next call.
  func makeKey(_ id: some Encodable) throws -> Bytes {
    keyBuffer.removeAll()
    try KeyEncoding.appendID(id, to: &keyBuffer, userInfo: database.catalog.userInfo)
    return keyBuffer.bytes
  }

  /// The row that this context sees, valid until the next edit or use of `buffer`.
  func visibleRow(for key: Bytes, in table: Table, view: StoreView, buffer: inout ValueBuffer) throws -> Bytes? {
    if let edit = pendingTable(for: table)?.activeEdit(for: key) { return edit.row }
    return try rowBeneath(for: key, in: table, view: view, buffer: &buffer)
  }

  /// The row that this context would see without its own edits.
  func rowBeneath(for key: Bytes, in table: Table, view: StoreView, buffer: inout ValueBuffer) throws -> Bytes? {
    var next = parent
    while let ancestor = next {
      if let edit = ancestor.pendingTable(for: table)?.activeEdit(for: key) { return edit.row }
      next = ancestor.parent
    }
    footprint?.add(idKey: key, in: table)
    return try view.value(for: key, in: table.keyspace, buffer: &buffer)
  }

  static var expiredError: VarveError {
    VarveError(.closed, "This context was lent to a closure that has returned. Use `store.newContext()` to keep one.")
  }
}

@available(*, unavailable)
extension ObjectContext: Sendable {}
