import Dispatch
import Synchronization

extension ObjectContext {
  /// Writes every edit in one atomic, durable commit. A child context adds its edits to its parent's instead.
  ///
  /// If it throws, the edits stay pending, and nothing was stored unless the kind is `.outcomeUnknown`.
  /// With no changes it writes nothing.
  @discardableResult
  public func save() throws -> SavedChanges {
    try saveNow()
  }

  /// Saves on a background thread. Edits made while it is suspended stay pending, and a second save waits for it.
  @discardableResult
  nonisolated(nonsending) public func save() async throws -> SavedChanges {
    guard case .latest = source else { return try saveNow() }
    while let earlier = flight {
      await earlier.landed()
      settle(earlier)
    }
    guard let batch = makeBatch() else { return try saveNow() }
    let flight = SaveFlight(batch)
    self.flight = flight
    defer { settle(flight) }
    return try await BlockingPool.writes.run { [database] in try flight.run(in: database) }
  }

  private func saveNow() throws -> SavedChanges {
    switch source {
    case .latest: return try saveToStore()
    case .parent(let parent): return try save(into: parent)
    case .expired: throw Self.expiredError
    case .reading:
      throw VarveError(.readOnly, "The context of `store.read` cannot save. Use `store.write` or `store.newContext()`.")
    case .writing:
      throw VarveError(.invalid, "Do not call `save()` inside `store.write`, which saves when its closure returns.")
    }
  }

  private func saveToStore() throws -> SavedChanges {
    if let earlier = flight {
      guard !database.storage.isWritingOnThisThread else {
        throw VarveError(.invalid, "A save cannot be nested in `store.write`. Edit the context that it lends instead.")
      }
      earlier.waitUntilLanded()
      settle(earlier)
    }
    guard let batch = makeBatch() else {
      // There is nothing to write, but a closed store still says so.
      try withView { _ in rollback() }
      return SavedChanges()
    }
    let changes = try database.save(batch)
    rollback()
    database.hub.callHandlers(with: changes)
    return changes
  }

  private func save(into parent: ObjectContext) throws -> SavedChanges {
    try withEditableView { view in
      var batch = makeBatch(evenIfOnlyCancelled: true) ?? SaveBatch(parts: [], policy: conflictPolicy)
      try batch.rebase { try rowBeneath(for: $0, in: $1, view: view, buffer: &$2) }
      parent.atomically {
        for part in batch.parts {
          for (edit, id) in zip(part.list.edits, part.list.ids) where edit.state != .none {
            parent.record(edit, id: id, in: part.table, view: view)
          }
        }
      }
      rollback()
      return SavedChanges(batch, commitNumber: 0)
    }
  }

  /// A copy of the edits that later ones do not disturb, or nil if there are none.
  func makeBatch(evenIfOnlyCancelled: Bool = false) -> SaveBatch? {
    var batch = SaveBatch(parts: [], policy: conflictPolicy)
    var hasWork = evenIfOnlyCancelled
    for case let edits? in pending {
      batch.parts.append(SaveBatch.Part(table: edits.table, list: edits.list.forked(), origin: edits))
      batch.oldestBaseCommit = Swift.min(batch.oldestBaseCommit, edits.oldestBaseCommit)
      hasWork = hasWork || edits.list.edits.contains { $0.isActive }
    }
    return hasWork ? batch : nil
  }

  /// Takes the outcome of an async save that has landed. Whoever gets here first does it.
  private func settle(_ landed: SaveFlight) {
    guard flight === landed else { return }
    flight = nil
    if landed.didSucceed { history.clear() }
    for part in landed.batch.parts {
      // After a rollback the table is another one, which owes nothing to this save.
      guard let edits = pendingTable(for: part.table), edits === part.origin else { continue }
      if landed.didSucceed { edits.rebase(onSaved: part.list) }
      edits.dropEmptyEdits()
      if landed.didSucceed, edits.list.edits.allSatisfy({ $0.state == .none }) { pending[part.table.slot] = nil }
    }
  }
}

/// An async save, shared by its context and the thread that runs it.
final class SaveFlight: Sendable {
  let batch: SaveBatch
  private let landing: DispatchGroup = DispatchGroup()
  private let succeeded: Atomic<Bool> = Atomic(false)

  init(_ batch: SaveBatch) {
    self.batch = batch
    landing.enter()
  }

  var didSucceed: Bool { succeeded.load(ordering: .acquiring) }

  func run(in database: Database) throws -> SavedChanges {
    let changes: SavedChanges
    do {
      // It lands before the handlers run, since one of them may wait for a thread that is waiting to save.
      defer { landing.leave() }
      changes = try database.save(batch)
      succeeded.store(true, ordering: .releasing)
    }
    database.hub.callHandlers(with: changes)
    return changes
  }

  func waitUntilLanded() {
    landing.wait()
  }

  nonisolated(nonsending) func landed() async {
    await withCheckedContinuation { continuation in
      landing.notify(queue: .global()) { continuation.resume() }
    }
  }
}
