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

  /// How many records ahead leaves are prefetched.
  private static var lookahead: Int { 4 }
  /// A smaller tree stays in the processor's caches, where a second descent would only cost.
  private static var prefetchFloorBytes: Int { 512 << 10 }

  init(pageBytes: Int) {
    editor = TreeEditor(pageBytes: pageBytes, birth: TreeEditor.firstBirth)
    trees.append(Tree(stamp: Keyspace.default.stamp))
  }

  /// Applies whole records that lie, or will lie, at `offset` in the file.
  func apply(_ records: Bytes, at offset: Int, of file: StoreFile) throws {
    var (done, scouted, lead) = (0, 0, 0)
    while done < records.count {
      while lead <= Self.lookahead, let next = Record(parsing: records.dropping(scouted)) {
        scouted &+= next.bytes.count
        lead &+= 1
        if next.bytes.count < records.count { prefetchLeaf(for: next, skipped: lead &- 1) }
      }
      guard let record = Record(parsing: records.dropping(done)) else {
        throw Self.unreadable(records.dropping(done), at: offset + done, of: file)
      }
      let location = Location(offset: offset &+ done, size: record.bytes.count)
      if record.kind.isPut, isOccupied(record.slot), record.kind != .putWithDictionary || hasDictionary(for: record) {
        markChanged(record)
        try editor.put(record.key, location, in: &trees[record.slot])
        totals.plainBytes &+= record.plainCount
        totals.storedBytes &+= record.value.count
      } else if try !applyRare(record, at: location) {
        throw file.corrupt(
          "the record at offset \(offset + done) does not fit the keyspaces and dictionaries before it")
      }
      done &+= record.bytes.count
      lead &-= 1
    }
  }

  /// Starts fetching the leaves that the first of these records will change.
  @inline(__always)
  func prefetchFirstLeaves(for records: Bytes) {
    var (scouted, lead) = (0, 0)
    while lead < Self.lookahead, let next = Record(parsing: records.dropping(scouted)) {
      prefetchLeaf(for: next, skipped: lead)
      scouted &+= next.bytes.count
      lead &+= 1
    }
  }

  /// Undoes everything since `version` was captured.
  func rollBack(to version: Version) {
    for tree in trees.elements { editor.releaseNewPages(under: tree.root) }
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

  /// The slot for the next keyspace.
  var vacantSlot: Int { trees.elements.firstIndex { $0.stamp == 0 } ?? trees.count }

  @inline(__always)
  private func prefetchLeaf(for record: Record, skipped: Int) {
    guard record.slot < trees.count, trees[record.slot].pageBytes >= Self.prefetchFloorBytes else { return }
    editor.prefetchLeaf(for: record.key, in: trees[record.slot], skipped: skipped)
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
