/// One context's edits of one entity, as they were when a query began.
final class PendingLayer {
  let list: EditList
  private let table: PendingTable
  private let version: Int
  /// Indexes over `list` itself. They are made only once the table has moved on, and its own indexes with it.
  private var indexes: [PendingIndex] = []

  init(_ table: PendingTable) {
    self.table = table
    list = table.snapshot()
    version = table.version
  }

  private var isCurrent: Bool { table.version == version }

  /// Visits the entries that the live rows would have in an index, or for nil their id keys, in order, until `body`
  /// returns false. `body` must not edit the context.
  func scanKeys(_ interval: KeyInterval, of index: TableIndex?, reversed: Bool, _ body: (Bytes) throws -> Bool) throws {
    try pendingIndex(like: index).scanKeys(interval, reversed: reversed, in: list.edits, body)
  }

  func entryCount(in index: TableIndex, _ interval: KeyInterval) throws -> Int {
    try pendingIndex(like: index).entryCount(in: interval, edits: list.edits)
  }

  /// What is left of a scan after a first stretch of rows that are known to be edited here.
  func uneditedRest(of scan: StoredScan) -> KeyInterval? {
    isCurrent ? table.uneditedRests.first { $0.scan == scan }?.rest : nil
  }

  func setUneditedRest(_ rest: KeyInterval, of scan: StoredScan) {
    guard isCurrent else { return }
    table.uneditedRests.removeAll { $0.scan.indexPosition == scan.indexPosition }
    table.uneditedRests.append((scan, rest))
  }

  private func pendingIndex(like index: TableIndex?) -> PendingIndex {
    let (definition, editCount) = (index?.definition, list.edits.count)
    guard isCurrent else { return indexes.index(like: definition, editCount: editCount) }
    return table.index(like: definition, editCount: editCount)
  }
}
