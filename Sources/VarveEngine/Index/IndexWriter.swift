/// The one way to change an index. Commits, replay and rewrites all go through `add`, so the index in memory is by
/// construction the one that the log would give. One thread at a time.
final class IndexWriter {
  @exclusivity(unchecked) var editor: TreeEditor
  /// Slot 0 is the default keyspace.
  @exclusivity(unchecked) private(set) var slots: RawList<KeyspaceSlot> = RawList()
  @exclusivity(unchecked) private(set) var catalog: Catalog = .initial
  @exclusivity(unchecked) private(set) var totals: ValueTotals = ValueTotals()

  @exclusivity(unchecked) private var batch: ChangeBatch = ChangeBatch()
  @exclusivity(unchecked) private var buffer: BlockBuffer = BlockBuffer()
  /// The slot whose keys are arriving in order, or -1. They all go to its last leaf, so they need no prefetching.
  @exclusivity(unchecked) private var ascendingSlot: Int = -1
  @exclusivity(unchecked) private var sieves: TreeSieves = TreeSieves()
  /// A smaller tree stays in the processor's caches, where prefetching would only cost.
  private let prefetchFloorBytes: Int
  private let hashSeed: UInt64
  /// Nil if the file has no base.
  private let baseFile: SegmentFile?

  init(pageBytes: Int, hashSeed: UInt64, baseFile: SegmentFile?) {
    editor = TreeEditor(pageBytes: pageBytes, serial: .opening)
    prefetchFloorBytes = pageBytes * pageBytes / 2
    self.hashSeed = hashSeed
    self.baseFile = baseFile
    slots.append(KeyspaceSlot(named: ""))
  }

  /// Goes on from a checkpoint.
  convenience init(resuming saved: IndexState, pageBytes: Int) {
    self.init(pageBytes: pageBytes, hashSeed: saved.view.hashSeed, baseFile: nil)
    rollBack(to: saved)
  }

  /// An index of the caller's own, which shares the pages of a pinned version and never changes or reuses them.
  convenience init(branching base: IndexState, pageBytes: Int) {
    self.init(resuming: base, pageBytes: pageBytes)
    editor.serial = .branch
  }

  /// It lacks the records that are still in the batch.
  @inline(__always)
  var view: IndexView { IndexView(slots: slots.elements, hashSeed: hashSeed, catalog: .passUnretained(catalog)) }

  /// Makes every page so far immutable, and returns the serial of the version that sees them.
  @inline(__always)
  func freeze() -> Serial {
    assert(batch.isEmpty)
    editor.serial &+= 1
    return editor.serial &- 1
  }

  /// Undoes everything since a state was frozen.
  func rollBack(to state: IndexState) {
    for slot in slots.elements { editor.releaseNewPages(under: slot.tree.root) }
    batch.drain()
    editor.retired.count = 0
    editor.rightEdge = nil
    slots.assign(state.view.slots)
    catalog = state.view.catalog.takeUnretainedValue()
    totals = state.totals
  }

  // MARK: Checkpoints

  /// Sets every tree aside for a checkpoint to save, and begins new ones. No other checkpoint may be under way.
  func setTreesAside() {
    assert(batch.isEmpty)
    editor.rightEdge = nil
    sieves.freeze(treeBytes: view.size.pageBytes)
    for slot in 0..<slots.count {
      assert(slots[slot].frozen.isEmpty)
      (slots[slot].frozen, slots[slot].tree) = (slots[slot].tree, Tree())
    }
  }

  /// Puts saved runs in the place of the frozen trees and runs of `before`, in the keyspaces that have not been dropped since.
  func replaceLayers(of before: IndexView, with saved: RunStacks) {
    var stacks = catalog.stacks
    for slot in before.slots.indices {
      guard let stack = saved[slot], slots[slot].frozen.root == before.slots[slot].frozen.root,
        stacks[slot] === before.catalog.takeUnretainedValue().stacks[slot]
      else { continue }
      editor.discard(&slots[slot].frozen)
      stacks[slot] = stack
      slots[slot].link(stack)
    }
    catalog = catalog.replacing(stacks: stacks)
  }

  // MARK: Applying records

  /// Takes a frame from recovery.
  func replay(_ frame: Frame, of file: StoreFile) throws {
    let records = frame.records(in: file)
    try apply(records.bytes, at: records.offset, of: file)
  }

  /// Applies whole records that lie, or will lie, at `offset` in the file.
  func apply(_ records: Bytes, at offset: Int, of file: StoreFile) throws {
    try add(records, at: offset, of: file)
    prefetchBatch()
    try applyBatch(of: file)
  }

  /// Applies one record, with no batch.
  func apply(_ record: Record, at location: Location, of file: StoreFile) throws {
    assert(batch.isEmpty)
    try apply(record, at: location, along: Trail(), mayBeInFiles: mayBeInFiles(record), of: file)
  }

  /// The first step of applying many. It leaves the last few records in the batch, so their bytes must stay as they are.
  func add(_ records: Bytes, at offset: Int, of file: StoreFile) throws {
    editor.arena.wantsHugePages = records.count >= 4096
    var walk = RecordWalk(records, at: offset, of: file)
    while !walk.isAtEnd {
      guard let (record, location) = walk.next() else {
        batch.drain()
        throw walk.error(in: file)
      }
      let root = rootToPrefetch(for: record)
      if root == nil, batch.isEmpty, !mayBeInFiles(record) {
        try apply(record, at: location, along: Trail(), mayBeInFiles: false, of: file)
      } else {
        batch.append(record, at: location, under: root)
        if batch.isFull {
          prefetchBatch()
          try applyBatch(of: file)
        }
      }
    }
  }

  /// The second step, which only reads.
  func prefetchBatch() {
    batch.filter(through: view)
    batch.findTrails(for: editor)
  }

  /// The last step.
  func applyBatch(of file: StoreFile) throws {
    let (changes, lookahead) = (batch.drain(), ChangeBatch.lookahead)
    var trailsHold = true
    var index = 0
    while index < changes.count {
      let change = changes.baseAddress![index]
      defer { index &+= 1 }
      if index &+ lookahead < changes.count {
        editor.prefetch(changes.baseAddress![index &+ lookahead].trail.page, skipped: lookahead)
      }
      trailsHold = trailsHold && change.record.kind.isPut
      try apply(
        change.record, at: change.location, along: trailsHold ? change.trail : Trail(),
        mayBeInFiles: change.mayBeInFiles, of: file)
    }
  }

  @inline(__always)
  private func rootToPrefetch(for record: Record) -> Page? {
    guard record.slot != ascendingSlot, record.slot < slots.count,
      slots[record.slot].tree.pageBytes >= prefetchFloorBytes
    else { return nil }
    return slots[record.slot].tree.root.page
  }

  /// A quick look, which spares ascending keys the batch.
  @inline(__always)
  private func mayBeInFiles(_ record: Record) -> Bool {
    guard record.slot < slots.count else { return false }
    let slot = slots.start + record.slot
    func reaches(_ run: Run.View) -> Bool {
      run.count > 0 && run.segments[run.count &- 1].lastKey.compare(record.key) >= 0
    }
    var number = 0
    while number < slot.pointee.runs.count {
      if reaches(slot.pointee.runs[number].view) { return true }
      number &+= 1
    }
    return reaches(slot.pointee.base)
  }

  @inline(__always)
  private func apply(
    _ record: Record, at location: Location, along trail: Trail, mayBeInFiles: Bool, of file: StoreFile
  )
    throws
  {
    if record.kind.isPut, isOccupied(record.slot), record.kind != .putWithDictionary || hasDictionary(for: record) {
      let slot = slots.start + record.slot
      let mayBeFrozen = sieves.enter(record.key, seed: hashSeed)
      if let old = editor.put(record.key, location, in: &slot.pointee.tree, along: trail) {
        slot.pointee.tally.subtract(old)
      } else if mayBeInFiles || mayBeFrozen && !slot.pointee.frozen.isEmpty {
        slot.pointee.tally.subtract(older(record.key, in: slot, mayBeInFiles: mayBeInFiles))
      }
      slot.pointee.tally.keyCount &+= 1
      slot.pointee.tally.recordBytes &+= location.size
      ascendingSlot = editor.wasAppend ? record.slot : -1
      if record.bytes.count > totals.largestBytes { totals.largestBytes = record.bytes.count }
      totals.plainBytes &+= record.plainCount
      totals.storedBytes &+= record.value.count
    } else if try !applyRare(record, at: location, mayBeInFiles: mayBeInFiles) {
      throw file.corrupt(
        "the record at offset \(location.offset) does not fit the keyspaces and dictionaries before it")
    }
  }

  /// What the key counts for in the layers beneath the tree. It cannot fail, since a commit that has been acknowledged
  /// must reach the index, and a key that is damaged must be open to a put or a delete.
  @inline(never)
  private func older(_ key: Bytes, in slot: UnsafePointer<KeyspaceSlot>, mayBeInFiles: Bool) -> KeyspaceSlot.Tally {
    guard mayBeInFiles else { return KeyspaceSlot.Tally(of: slot.pointee.frozen.find(key) ?? .deletion) }
    let hash = KeyHash(key, seed: hashSeed)
    do {
      if let location = try slot.pointee.olderLocation(of: key, hash: hash, buffer: &buffer) {
        return KeyspaceSlot.Tally(of: location)
      }
      guard let segment = slot.pointee.base.segment(spanning: key),
        let (value, _) = try segment.pointee.find(key, hash: hash, buffer: &buffer)
      else { return KeyspaceSlot.Tally() }
      return KeyspaceSlot.Tally(keyCount: 1, baseBytes: segment.pointee.share(ofKey: key, value: value))
    } catch {
      return KeyspaceSlot.Tally(keyCount: 1, isInDoubt: true)
    }
  }

  /// The tree keeps a deletion only while there is something beneath it to hide.
  private func delete(_ key: Bytes, in slot: UnsafeMutablePointer<KeyspaceSlot>, mayBeInFiles: Bool) {
    _ = sieves.enter(key, seed: hashSeed)
    let hidden = slot.pointee.isFlat ? KeyspaceSlot.Tally() : older(key, in: slot, mayBeInFiles: mayBeInFiles)
    let old =
      hidden.keyCount > 0
      ? editor.put(key, .deletion, in: &slot.pointee.tree) : editor.remove(key, from: &slot.pointee.tree)
    slot.pointee.tally.subtract(old.map(KeyspaceSlot.Tally.init(of:)) ?? hidden)
    if hidden.isInDoubt { slot.pointee.tally.isInDoubt = true }
  }

  private func fill(_ slot: Int, withBase description: Bytes) -> Bool {
    guard isOccupied(slot), slots[slot].isFlat, slots[slot].tree.isEmpty, let baseFile,
      let base = Run(description: description, in: baseFile)
    else { return false }
    var stacks = catalog.stacks
    let stack = RunStack(runs: [], base: base)
    stacks[slot] = stack
    catalog = catalog.replacing(stacks: stacks)
    slots[slot].link(stack)
    slots[slot].tally = KeyspaceSlot.Tally(keyCount: base.keyCount, baseBytes: base.byteCount)
    for segment in base.segments {
      totals.plainBytes &+= segment.figures.plainValueBytes
      totals.storedBytes &+= segment.figures.storedValueBytes
      totals.largestBytes = max(totals.largestBytes, segment.figures.largestValueBytes + segment.lastKey.count + 32)
    }
    return true
  }

  @inline(__always)
  private func isOccupied(_ slot: Int) -> Bool { slot < slots.count && !slots[slot].isVacant }

  private func hasDictionary(for record: Record) -> Bool { record.dictionary < catalog.dictionaries.count }

  /// Applies any record but a good put. Returns false if it makes no sense here.
  @inline(never)
  private func applyRare(_ record: Record, at location: Location, mayBeInFiles: Bool) throws -> Bool {
    let slot = record.slot
    switch record.kind {
    case .put, .putCompressed, .putWithDictionary:
      return false
    case .delete:
      guard isOccupied(slot), record.value.count == 0 else { return false }
      delete(record.key, in: slots.start + slot, mayBeInFiles: mayBeInFiles)
    case .createKeyspace:
      guard slot < Limits.keyspaceCount, !isOccupied(slot), record.value.count == 0, let name = record.key.text,
        view.keyspace(named: name) == nil
      else { return false }
      var names = catalog.names
      while slots.count <= slot {
        slots.append(KeyspaceSlot())
        names.append("")
      }
      (slots[slot], names[slot]) = (KeyspaceSlot(named: name), name)
      catalog = catalog.replacing(names: names)
    case .dropKeyspace:
      guard slot > 0, isOccupied(slot), record.key.count + record.value.count == 0 else { return false }
      editor.discard(&slots[slot].tree)
      editor.discard(&slots[slot].frozen)
      var stacks = catalog.stacks
      stacks[slot] = nil
      catalog = catalog.replacing(stacks: stacks)
      slots[slot] = KeyspaceSlot()
    case .dictionary:
      guard record.dictionary == catalog.dictionaries.count, record.isWellFormedDictionary else { return false }
      catalog = catalog.replacing(dictionaries: catalog.dictionaries + [Catalog.Dictionary(record, at: location)])
      if isOccupied(slot) { slots[slot].dictionaryBytes = Int32(location.size) }
    case .base:
      return record.key.count == 0 && fill(slot, withBase: record.value)
    }
    return true
  }
}
