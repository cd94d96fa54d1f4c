/// What one save has written into its transaction.
struct Commit: Sendable {
  /// The edits, from what was stored before to what is stored now, with those of delete rules.
  let batch: SaveBatch
  let changes: SavedChanges

  static var empty: Commit { Commit(batch: SaveBatch(parts: [], policy: .fail), changes: SavedChanges()) }

  /// Turns a batch of edits into the writes of one transaction.
  ///
  /// It writes first and judges afterwards, by reading the transaction. Rules therefore see the state that the save
  /// would leave, and a broken one throws, which discards the transaction.
  static func run(_ batch: SaveBatch, in transaction: inout Transaction, layout: Layout) throws -> Commit {
    var batch = batch
    transaction.allowReservedKeyspaces()
    transaction.author = batch.author
    // Another process may withdraw a commit that was read, and give its number to the next.
    if !batch.isCurrent, layout.catalog.isShared || batch.oldestBaseCommit &+ 1 != transaction.commitNumber {
      let view = try transaction.view()
      try batch.rebase { try view.value(for: $0, in: $1.keyspace, buffer: &$2) }
    }
    var changes = SavedChanges(batch, commitNumber: transaction.commitNumber)
    guard !changes.isEmpty else { return .empty }

    try layout.catalog.persist(in: &transaction)
    var mayChangeKeys = false
    for part in batch.parts where try transaction.applyReportingKeys(part.list.edits, to: part.table) {
      mayChangeKeys = true
    }
    if var deletion = Deletion(batch: batch, layout: layout) {
      try deletion.applyRules(in: &transaction)
      // A nullified row may have a shape that no row had before.
      try layout.catalog.persist(in: &transaction)
      try deletion.requireNoDenial(in: transaction.view())
      (batch, mayChangeKeys) = (deletion.batch, true)
      changes = SavedChanges(batch, commitNumber: transaction.commitNumber)
    }
    if layout.catalog.isShared { try batch.requireNoLossToOlderModel() }
    for part in batch.parts where part.list.edits.contains(where: \.isChange) {
      let rows = part.list.edits.lazy.filter(\.isChange).compactMap(\.row)
      try part.table.record.persist(describing: rows, in: &transaction)
    }
    for part in batch.parts where part.table.model.hasRowRules {
      // Unique rules and references judge only indexed values that are new.
      guard mayChangeKeys || !part.table.model.checks.isEmpty, let rules = RowRules(of: part.table, in: layout) else {
        continue
      }
      let view = try transaction.view()
      for edit in part.list.edits where edit.isChange {
        if let row = edit.row { try rules.check(row, key: edit.key, replacing: edit.base, in: view) }
      }
    }
    return Commit(batch: batch, changes: changes)
  }
}
