extension ObjectContext {
  /// Adds a new object.
  ///
  /// - Throws: `.duplicate` if its id is taken.
  public func insert<E: Entity>(_ object: E) throws {
    try put(object, as: .insert)
  }

  /// Adds new objects: all of them, or none if it throws.
  public func insert<E: Entity>(contentsOf objects: some Sequence<E>) throws {
    try atomically { for object in objects { try insert(object) } }
  }

  /// Adds the object, or replaces the one with its id. It never conflicts: the last writer wins.
  public func upsert<E: Entity>(_ object: E) throws {
    try put(object, as: .upsert)
  }

  /// Changes an object in place. If `change` throws, nothing changes.
  ///
  /// - Throws: `.notFound` if there is no such object, and `.invalid` if `change` alters the id, or reaches the
  ///   same object through the context.
  public func update<E: Entity>(_ type: E.Type, id: E.ID, _ change: (inout E) throws -> Void) throws {
    let table = try database.table(for: type)
    // One view spans the read and the edit, so that a save in between shows as a conflict.
    try withEditableView { try update(type, id: id, in: table, view: $0, change) }
  }

  /// Applies the fields in which `edited` differs from `original`, and leaves the others as they are now.
  ///
  /// Use it for a value that was read some time ago, as on an edit screen.
  public func update<E: Entity>(from original: E, to edited: E) throws {
    let table = try database.table(for: E.self)
    guard original.id == edited.id else { throw Self.changedIDError(in: table, from: original.id, to: edited.id) }
    try update(E.self, id: edited.id) { $0 = try $0.applyingChanges(from: original, to: edited, codec: table.codec) }
  }

  /// Deletes an object, and returns whether there was one. Delete rules run at the save.
  @discardableResult
  public func delete<E: Entity>(_ object: E) throws -> Bool {
    try delete(E.self, id: object.id)
  }

  /// Deletes the object with this id, and returns whether there was one. Delete rules run at the save.
  @discardableResult
  public func delete<E: Entity>(_ type: E.Type, id: E.ID) throws -> Bool {
    let table = try database.table(for: type)
    return try withEditableView { try delete(type, id: id, in: table, view: $0) }
  }

  /// Discards this context's edits of one object, such as one that made a save fail.
  public func revert<E: Entity>(_ type: E.Type, id: E.ID) throws {
    let table = try database.table(for: type)
    try withEditableView { _ in
      guard let pending = pendingTable(for: table), let position = try pending.list.position(of: makeKey(id)) else {
        return
      }
      assign(Edit(key: pending.list.edits[position].key), at: position, in: pending)
    }
  }

  func update<E: Entity>(
    _ type: E.Type, id: E.ID, in table: Table, view: StoreView, _ change: (inout E) throws -> Void
  ) throws {
    guard let object = try object(type, id: id, in: table, view: view) else {
      throw VarveError(.notFound, "There is no \(table.name) with id \(id) to update. It may have been deleted.")
    }
    try update(object, in: table, view: view, change)
  }

  /// `object` must be what the context sees now.
  func update<E: Entity>(_ object: consuming E, in table: Table, view: StoreView, _ change: (inout E) throws -> Void)
    throws
  {
    let edits = pendingTable(for: table) ?? addPendingTable(for: table)
    let (id, version) = (object.id, edits.version)
    try change(&object)
    try finishUpdate(of: id, to: object, in: table, view: view, since: edits, version: version)
  }

  /// `edits` and `version` are the entity's edits as they were before the caller's closure changed the object.
  func finishUpdate<E: Entity>(
    of id: E.ID, to object: E, in table: Table, view: StoreView, since edits: PendingTable, version: Int
  ) throws {
    guard try !hasMoved(id, in: table, since: edits, version: version) else {
      throw VarveError(
        .invalid,
        "\(table.name) \(id) was edited, saved or rolled back inside its own update, which would undo that. "
          + "Change only the closure's argument.")
    }
    guard object.id == id else { throw Self.changedIDError(in: table, from: id, to: object.id) }
    try put(object, as: .update, in: table, view: view)
  }

  @discardableResult
  func delete<E: Entity>(_ type: E.Type, id: E.ID, in table: Table, view: StoreView) throws -> Bool {
    let key = try makeKey(id)
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    guard let current = try visibleRow(for: key, in: table, view: view, buffer: &buffer) else { return false }
    record(Edit(key: key, base: current, row: nil, state: .checked), id: id, in: table, view: view)
    return true
  }

  private enum Intent {
    case insert, upsert, update
  }

  private func put<E: Entity>(_ object: E, as intent: Intent) throws {
    let table = try database.table(for: E.self)
    try withEditableView { try put(object, as: intent, in: table, view: $0) }
  }

  private func put<E: Entity>(_ object: E, as intent: Intent, in table: Table, view: StoreView) throws {
    try table.mapping.withWriter { writer in
      let row = try writer.row(for: object)
      let id = object.id
      try put(row, key: makeKey(id), id: id, as: intent, in: table, view: view)
    }
  }

  private func put(_ row: Bytes, key: Bytes, id: any Sendable, as intent: Intent, in table: Table, view: StoreView)
    throws
  {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    let current = try visibleRow(for: key, in: table, view: view, buffer: &buffer)
    if current != nil, intent == .insert {
      throw VarveError(.duplicate, "\(table.name) \(id) exists already. Use `upsert` to replace it.")
        .blaming([table.culprit(id: id)])
    }
    let state: Edit.State = if case .upsert = intent { .overwriting } else { .checked }
    record(Edit(key: key, base: current, row: row, state: state), id: id, in: table, view: view)
  }

  /// Whether the object was edited, or its edit saved or discarded, since its table's edits were as given.
  private func hasMoved(_ id: some Encodable, in table: Table, since edits: PendingTable, version: Int) throws -> Bool {
    let present = pendingTable(for: table)
    if present === edits, edits.version == version { return false }
    let key = try makeKey(id)
    if let position = edits.list.position(of: key), edits.list.edits[position].version > version { return true }
    return present !== edits && (edits.list.activeEdit(for: key) != nil || present?.list.position(of: key) != nil)
  }

  static func changedIDError<ID>(in table: Table, from old: ID, to new: ID) -> VarveError {
    VarveError(.invalid, "An update cannot change the id of \(table.name) \(old) to \(new). Delete it and insert anew.")
  }

  @inline(__always)
  func withEditableView<R>(_ body: (StoreView) throws -> R) throws -> R {
    try withView { view in
      guard canEdit else {
        throw VarveError(
          .readOnly, "The context of `store.read` cannot edit. Use `store.write` or `store.newContext()`.")
      }
      return try body(view)
    }
  }

  /// Folds `change`, whose base is the row that this context sees now, into the object's edit. Copies its bytes.
  func record(_ change: Edit, id: @autoclosure () -> any Sendable, in table: Table, view: StoreView) {
    let edits = pendingTable(for: table) ?? addPendingTable(for: table)
    let known = edits.position(of: change.key)
    if known == nil, change.isActive, !table.holdSameObject(change.base, change.row) {
      let position = edits.add(change, id: id())
      edits.noteBase(from: view.commitNumber)
      guard journal.isRecording else { return }
      let empty = Edit(key: edits.list.edits[position].key)
      return journal.add(UndoJournal.Step(table: edits, position: position, edit: empty))
    }
    let position = known ?? edits.position(of: change.key, id: id())
    let arena = edits.list.arena
    var edit = edits.list.edits[position]
    let wasActive = edit.isActive
    if !wasActive {
      edit.base = arena.copy(ifPresent: change.base)
      edit.state = .checked
      edits.noteBase(from: view.commitNumber)
    }
    if change.state == .overwriting { edit.state = .overwriting }
    let isUnchanged = table.holdSameObject(edit.base, change.row)
    edit.row = isUnchanged ? edit.base : arena.copy(ifPresent: change.row)
    // While a save runs, the base is about to be replaced, so going back to it is a change.
    if isUnchanged, flight == nil || !wasActive {
      if edit.row == nil {
        edit.state = .cancelled
      } else if edit.state == .checked {
        edit.state = .none
      }
    }
    guard wasActive || edit.state != .none else { return }
    assign(edit, at: position, in: edits)
  }

  func addPendingTable(for table: Table) -> PendingTable {
    if pending.isEmpty { pending = [PendingTable?](repeating: nil, count: database.tables.count) }
    let edits = PendingTable(table: table)
    pending[table.slot] = edits
    return edits
  }

  private func assign(_ edit: Edit, at position: Int, in table: PendingTable) {
    let previous = table.replace(at: position, with: edit)
    if journal.isRecording {
      journal.add(UndoJournal.Step(table: table, position: position, edit: previous))
    } else {
      table.trimMemory()
    }
  }
}

extension Table {
  /// Whether writing `new` over `stored` would change nothing but, at most, an older row's layout.
  fileprivate func holdSameObject(_ stored: Bytes?, _ new: Bytes?) -> Bool {
    if areSame(stored, new) { return true }
    guard mayHoldOlderRows, let stored, let new, let current = try? reencode(stored) else { return false }
    return current.withUnsafeBytes { areSame($0, new) }
  }
}
