/// A context's unsaved edits of one entity, with the indexes that queries have asked for over them.
final class PendingTable {
  private static let repackFloorBytes: Int = 1 << 20

  let table: Table
  @exclusivity(unchecked) private(set) var list: EditList = EditList()
  /// The version of the latest assignment.
  @exclusivity(unchecked) private(set) var version: Int = 0
  /// The earliest commit that a base was read from. While that is the store's latest, nothing can conflict.
  @exclusivity(unchecked) private(set) var oldestBaseCommit: UInt64 = .max
  @exclusivity(unchecked) private var indexes: [PendingIndex] = []
  @exclusivity(unchecked) private var repackThresholdBytes: Int = repackFloorBytes
  /// For at most one scan of each index, the keys that are left after a first stretch of edited rows.
  @exclusivity(unchecked) var uneditedRests: [(scan: StoredScan, rest: KeyInterval)] = []

  init(table: Table) {
    self.table = table
  }

  func position(of key: Bytes, id: @autoclosure () -> any Sendable) -> Int {
    position(of: key) ?? list.append(key: key, id: id())
  }

  /// The position of the object's edit, if it has ever had one.
  @inline(__always)
  func position(of key: Bytes) -> Int? { list.isAboveAll(key) ? nil : search(for: key) }

  @inline(__always)
  func activeEdit(for key: Bytes) -> Edit? {
    guard let position = position(of: key), case let edit = list.edits[position], edit.isActive else { return nil }
    return edit
  }

  /// The list, ready for a query's many look-ups.
  func snapshot() -> EditList {
    list.hashKeys()
    return list
  }

  /// Adds the first edit of an object, with a copy of its bytes, and returns its position.
  func add(_ change: Edit, id: consuming any Sendable) -> Int {
    let arena = list.arena
    version += 1
    let edit = Edit(
      key: arena.copy(change.key), base: arena.copy(ifPresent: change.base), row: arena.copy(ifPresent: change.row),
      state: change.state, version: version)
    let position = list.append(edit, id: id)
    if !indexes.isEmpty { for index in indexes { index.noteChange(at: position) } }
    return position
  }

  private func search(for key: Bytes) -> Int? {
    list.hashKeys()
    return list.position(of: key)
  }

  func noteBase(from commit: UInt64) {
    if commit < oldestBaseCommit { oldestBaseCommit = commit }
  }

  /// Assigns the edit at `position`, whose bytes must be in the list's arena, and returns what was there.
  @discardableResult
  func replace(at position: Int, with edit: Edit) -> Edit {
    let previous = list.edits[position]
    var edit = edit
    version += 1
    edit.version = version
    list.edits[position] = edit
    for index in indexes { index.noteChange(at: position) }
    if previous.isActive && !edit.isActive { uneditedRests = [] }
    return previous
  }

  /// Keeps memory in proportion to the objects edited, however often each is. No `Edit` may be held across it.
  func trimMemory() {
    guard list.arena.byteCount > repackThresholdBytes else { return }
    list.repackIfSparse()
    repackThresholdBytes = max(Self.repackFloorBytes, 2 * list.arena.byteCount)
  }

  /// Forgets the edits in `saved`, an earlier copy of the list, and bases later edits of those objects on them.
  func rebase(onSaved saved: EditList) {
    noteBase(from: 0)
    for (position, savedEdit) in saved.edits.enumerated() {
      var edit = list.edits[position]
      if edit.version == savedEdit.version {
        edit.state = .none
      } else if savedEdit.isActive, edit.isActive {
        edit.base = list.arena.copy(ifPresent: savedEdit.row)
      }
      replace(at: position, with: edit)
    }
  }

  /// Ends the edits that went back to their base while a save was running.
  func dropEmptyEdits() {
    for (position, var edit) in list.edits.enumerated() where edit.state == .checked && !edit.isChange {
      edit.state = edit.row == nil ? .cancelled : .none
      replace(at: position, with: edit)
    }
  }

  /// The unsaved rows in the order of a stored index, or for nil in id order. It follows later edits.
  func index(like definition: IndexDefinition?, editCount: Int) -> PendingIndex {
    indexes.index(like: definition, editCount: editCount)
  }
}

/// One scan of stored keys at one commit.
struct StoredScan: Equatable {
  /// The position in `Table.indexes`, or nil for the rows' own id keys.
  let indexPosition: Int?
  let interval: KeyInterval
  let isReversed: Bool
  let commitNumber: UInt64
}
