/// The store as it was at a place in its history: a snapshot, under a private branch of the index that puts back what
/// has changed since. Time and memory follow those changes, and not the store's size.
// Unchecked: nothing changes once it is made.
package final class PastSnapshot: @unchecked Sendable {
  /// The keyspaces that were created since, and those that an upgrade has changed since.
  package private(set) var rebuiltKeyspaces: Set<String> = []
  /// Whether a migration has run since.
  package let precedesMigration: Bool
  /// Good for as long as this object.
  package private(set) var view: StoreView

  private let base: RetainedSnapshot
  private let index: IndexWriter
  /// The records that undo the changes, which the view finds as if they came after the log's end.
  private var records: ByteList = ByteList()
  private var appliedCount: Int = 0

  /// With `keepsLaterKeyspaces`, one that was created since is there, and empty.
  init(of history: HistoryReader, at mark: HistoryToken.Mark, keepsLaterKeyspaces: Bool, pageBytes: Int) throws {
    base = history.snapshot
    index = IndexWriter(branching: base.version.indexState, pageBytes: pageBytes)
    view = base.view
    precedesMigration = history.state.lastMigration > mark.number
    var targets: [Keyspace: Target] = [:]
    var number = mark.number
    while let header = try history.header(after: number) {
      number = header.mark.number
      var target: Target?
      try history.forEachEntry(of: header) { entry in
        switch entry {
        case .keyspace(let name, let existedBefore, _):
          let keyspace = Keyspace(name: name, slot: 0, stamp: Keyspace.stamp(of: name))
          if targets[keyspace] == nil {
            targets[keyspace] = try restore(keyspace, existed: existedBefore, keepsIfLater: keepsLaterKeyspaces)
          }
          if header.kind != .ordinary { rebuiltKeyspaces.insert(name) }
          target = targets[keyspace]
        case .change(let key, let old, _):
          // The first change of a key has the value that it had at the mark.
          guard let target, let slot = target.slot, target.restoredKeys.insert(Array(key)).inserted else { return }
          key.withUnsafeBytes { key in
            (old ?? []).withUnsafeBytes {
              append(Record(old == nil ? .delete : .put, slot: slot, key: Bytes(key), value: Bytes($0)))
            }
          }
        }
      }
    }
    try applyRecords()
    view.commitNumber = mark.number
    guard records.count > 0 else { return }
    assert(view.unwritten.count == 0 || !base.version.hasBacklog)
    (view.index, view.unwritten) = (index.view, records.bytes)
  }

  /// Where the old values of one keyspace go.
  private final class Target {
    /// Nil if it had none at the mark.
    let slot: Int?
    var restoredKeys: Set<[UInt8]> = []

    init(slot: Int?) { self.slot = slot }
  }

  /// Makes a keyspace exist, or not, as it did at the mark.
  private func restore(_ keyspace: Keyspace, existed: Bool, keepsIfLater: Bool) throws -> Target {
    let present = index.view.slot(of: keyspace)
    if existed, let present { return Target(slot: present) }
    let slot = present ?? index.view.vacantSlot
    if present != nil { append(Record(.dropKeyspace, slot: slot)) }
    if existed || (present != nil && keepsIfLater) {
      keyspace.name.withStoredBytes { append(Record(.createKeyspace, slot: slot, key: Bytes($0))) }
    }
    try applyRecords()
    if !existed { rebuiltKeyspaces.insert(keyspace.name) }
    return Target(slot: existed ? slot : nil)
  }

  /// The index expects the form of the store's own file, which has boxes if it is encrypted.
  private func append(_ record: Record) {
    let before = records.count
    record.encode(onto: &records)
    let count = records.count - before
    if view.file.recordGap > 0 { RecordBox.close(after: count, in: &records) }
  }

  private func applyRecords() throws {
    try index.apply(records.bytes.dropping(appliedCount), at: view.writtenEnd + appliedCount, of: view.file)
    appliedCount = records.count
  }
}
