/// The sizes of all values in the log, live or dead, before and after compression.
struct ValueTotals: BitwiseCopyable {
  var plainBytes: Int = 0
  var storedBytes: Int = 0
}

/// Brings the index up to date with records. Commits, replay and rewrites all go through `apply`, so the index in
/// memory is by construction the one that the log would give. One thread at a time.
final class IndexWriter {
  @exclusivity(unchecked) var editor: TreeEditor
  /// By slot. Slot 0 is the default keyspace.
  @exclusivity(unchecked) var trees: RawList<Tree> = RawList()
  @exclusivity(unchecked) var catalog: Catalog = .initial
  @exclusivity(unchecked) var totals: ValueTotals = ValueTotals()

  @exclusivity(unchecked) private var batch: ChangeBatch = ChangeBatch()
  @exclusivity(unchecked) private var largestPutBytes: Int = 0
  /// A smaller tree stays in the processor's caches, where looking ahead would only cost.
  private let scoutFloorBytes: Int

  init(pageBytes: Int) {
    editor = TreeEditor(pageBytes: pageBytes, birth: TreeEditor.firstBirth)
    scoutFloorBytes = pageBytes * pageBytes / 2
    trees.append(Tree(stamp: Keyspace.default.stamp))
  }

  /// An index of the caller's own, which shares the pages of a pinned version and never changes or reuses them.
  convenience init(branching version: Version, pageBytes: Int) {
    self.init(pageBytes: pageBytes)
    trees.count = 0
    rollBack(to: version)
    for slot in 0..<trees.count { trees[slot].sideHash = nil }
    editor.birth = .max
    editor.source = version.view.pages
  }

  /// Applies whole records that lie, or will lie, at `offset` in the file.
  func apply(_ records: Bytes, at offset: Int, of file: StoreFile) throws {
    try add(records, at: offset, of: file)
    scout()
    try applyBatch(of: file)
  }

  /// The first step of `apply`. It leaves the last few records in the batch, so their bytes must stay as they are.
  func add(_ records: Bytes, at offset: Int, of file: StoreFile) throws {
    editor.arena.wantsHugePages = records.count >= 4096
    var done = 0
    while done < records.count {
      guard let record = Record(parsing: records.dropping(done)) else {
        batch.drain()
        throw Self.unreadable(records.dropping(done), at: offset + done, of: file)
      }
      let root = rootToScout(for: record)
      if root == nil, batch.isEmpty {
        try apply(record, at: offset &+ done, along: Trail(), of: file)
      } else {
        batch.append(record, at: offset &+ done, under: root)
        if batch.isFull {
          scout()
          try applyBatch(of: file)
        }
      }
      done &+= record.bytes.count
    }
  }

  /// The second step, which only reads.
  func scout() { batch.scout(for: editor) }

  /// The last step.
  func applyBatch(of file: StoreFile) throws {
    let (changes, lookahead) = (batch.drain(), ChangeBatch.lookahead)
    var trailsHold = true
    for (index, change) in changes.enumerated() {
      if index &+ lookahead < changes.count {
        editor.prefetch(changes[index &+ lookahead].trail.page, skipped: lookahead)
      }
      trailsHold = trailsHold && change.record.kind.isPut
      try apply(change.record, at: change.offset, along: trailsHold ? change.trail : Trail(), of: file)
    }
  }

  /// Undoes everything since `version` was captured.
  func rollBack(to version: Version) {
    for tree in trees.elements { editor.releaseNewPages(under: tree.root) }
    batch.drain()
    editor.retired.count = 0
    editor.rightEdge = nil
    trees.assign(version.trees.elements)
    catalog = version.catalog
    totals = version.totals
  }

  func setSideHash(_ table: SideHash?, slot: Int) {
    var tables = catalog.sideHashes
    tables[slot] = table
    catalog = catalog.replacing(sideHashes: tables)
    trees[slot].sideHash = table.map { .passUnretained($0) }
  }

  /// At least the size of any live record, or nil while some page is still in the checkpoint.
  @inline(__always)
  var largestRecordBytes: Int? {
    guard let loader = editor.source.loader else { return largestPutBytes }
    return loader._withUnsafeGuaranteedRef { $0.largestRecordBytes }.map { max($0, largestPutBytes) }
  }

  /// The slot for the next keyspace.
  var vacantSlot: Int { trees.elements.firstIndex { $0.stamp == 0 } ?? trees.count }

  @inline(__always)
  private func rootToScout(for record: Record) -> Page? {
    guard record.slot < trees.count, trees[record.slot].pageBytes >= scoutFloorBytes,
      editor.ascendingStamp != trees[record.slot].stamp
    else { return nil }
    return editor.source.resident(trees[record.slot].root)
  }

  @inline(__always)
  private func apply(_ record: Record, at offset: Int, along trail: Trail, of file: StoreFile) throws {
    let location = Location(offset: offset, size: record.bytes.count)
    if record.kind.isPut, isOccupied(record.slot), record.kind != .putWithDictionary || hasDictionary(for: record) {
      markChanged(record)
      try editor.put(record.key, location, in: &trees[record.slot], along: trail)
      largestPutBytes = max(largestPutBytes, record.bytes.count)
      totals.plainBytes &+= record.plainCount
      totals.storedBytes &+= record.value.count
    } else if try !applyRare(record, at: location) {
      throw file.corrupt("the record at offset \(offset) does not fit the keyspaces and dictionaries before it")
    }
  }

  @inline(__always)
  private func markChanged(_ record: Record) {
    trees[record.slot].sideHash?._withUnsafeGuaranteedRef { $0.markChanged(record.key) }
  }

  @inline(__always)
  private func isOccupied(_ slot: Int) -> Bool { slot < trees.count && trees[slot].stamp != 0 }

  private func hasDictionary(for record: Record) -> Bool { record.dictionary < catalog.dictionaries.count }

  /// Returns false if the record makes no sense here.
  @inline(never)
  private func applyRare(_ record: Record, at location: Location) throws -> Bool {
    let slot = record.slot
    switch record.kind {
    case .delete where isOccupied(slot) && record.value.count == 0:
      markChanged(record)
      try editor.delete(record.key, in: &trees[slot])
    case .createKeyspace where slot < Limits.keyspaceCount && !isOccupied(slot) && record.value.count == 0:
      guard let name = record.key.text else { return false }
      let stamp = Keyspace.stamp(of: name)
      guard !trees.elements.contains(where: { $0.stamp == stamp }) else { return false }
      var names = catalog.names
      while trees.count <= slot {
        trees.append(Tree())
        names.append("")
      }
      trees[slot].stamp = stamp
      names[slot] = name
      catalog = catalog.replacing(names: names)
    case .dropKeyspace where slot > 0 && isOccupied(slot) && record.key.count + record.value.count == 0:
      if trees[slot].sideHash != nil { setSideHash(nil, slot: slot) }
      var tree = trees[slot]
      editor.discardSubtree(tree.root, from: &tree)
      trees[slot] = Tree()
    case .dictionary where record.dictionary == catalog.dictionaries.count && record.isWellFormedDictionary:
      let dictionary = Catalog.Dictionary(location: location, bytes: Array(record.value.buffer))
      catalog = catalog.replacing(dictionaries: catalog.dictionaries + [dictionary])
    default:
      return false
    }
    return true
  }

  private static func unreadable(_ bytes: Bytes, at offset: Int, of file: StoreFile) -> VarveError {
    guard bytes.count > 4, bytes.start.u8(4) > Record.Kind.dictionary.rawValue else {
      return file.corrupt("the record at offset \(offset) is malformed")
    }
    return file.newerFormat("a record of kind \(bytes.start.u8(4)) at offset \(offset)")
  }
}

extension Record {
  var isWellFormedDictionary: Bool {
    kind == .dictionary && dictionary < Limits.keyspaceCount && key.count == 0 && value.count <= LZ4.dictionaryLimit
  }
}
