/// Copies a snapshot's live records, in key order, into a new log as one commit with the snapshot's own number.
/// It goes a step at a time and holds one frame, one dictionary and the new index. Keyspaces keep their slots, so
/// that later commits can be copied after it unchanged.
final class Rewrite {
  let output: Generation

  private let snapshot: RetainedSnapshot
  private let options: KeyValueStore.Options
  private var slot: Int = -1
  private var cursor: LeafCursor?
  private var compressor: DictionaryCompressor?
  private var dictionaryCount: Int = 0
  private var copiedCount: Int = 0
  private var flushedEnd: Int = 0
  @exclusivity(unchecked) private var buffer: ValueBuffer = ValueBuffer()
  @exclusivity(unchecked) private var compressed: ByteList = ByteList()

  init(of snapshot: RetainedSnapshot, into file: StoreFile, in place: StorePlace, options: KeyValueStore.Options) throws
  {
    self.snapshot = snapshot
    self.options = options
    output = try Generation(creating: file, in: place, storeID: snapshot.generation.header.storeID, options: options)
    output.builder.log.startBuffering()
    output.builder.index.editor.leavesRoom = true
    let position = snapshot.version.position
    output.builder.begin(commit: position.commit, microseconds: position.microseconds)
  }

  var fraction: Double { min(1, Double(copiedCount) / Double(max(1, snapshot.version.whole.count))) }

  /// Copies about a frame. Returns false once the commit is written, synced and sealed.
  func step() throws -> Bool {
    let (view, log) = (snapshot.view, output.builder.log)
    var stepBytes = 0
    while stepBytes < options.tuning.frameBytes {
      if let leaf = cursor?.leaf {
        stepBytes += try copy(leaf, from: view)
        if try cursor?.advance() != true { cursor = nil }
      } else if slot + 1 < view.trees.count {
        slot += 1
        if view.trees[slot].stamp != 0 { try beginKeyspace(in: view) }
      } else {
        if view.commitNumber > 0 { try output.builder.writeFrame(isLast: true) }
        output.builder.index.editor.leavesRoom = false
        output.baseEnd.store(log.committed.end, ordering: .relaxed)
        try output.syncAndSeal()
        return false
      }
    }
    // One great sync at the end would stall the commits that share the disk.
    if log.written.end - flushedEnd >= 32 * options.tuning.frameBytes {
      try output.file.sync()
      flushedEnd = log.written.end
    }
    return true
  }

  private func beginKeyspace(in view: StoreView) throws {
    let tree = view.trees[slot]
    if slot > 0 { try output.builder.createKeyspace(snapshot.version.catalog.names[slot], slot: slot) }
    cursor = try LeafCursor(tree.root, source: view.pages, at: nil)
    compressor =
      options.compresses
      ? try DictionaryCompressor(sampling: tree, in: view, floorBytes: options.tuning.dictionaryFloorBytes) : nil
    guard let compressor else { return }
    var record = Record(.dictionary, slot: slot, value: compressor.dictionary)
    record.dictionary = dictionaryCount
    try output.builder.append(record)
    dictionaryCount += 1
  }

  /// Returns the bytes read. Every record is checked against its checksum before anything is made of it.
  private func copy(_ leaf: Page, from view: StoreView) throws -> Int {
    let (builder, compressor, slot) = (output.builder, compressor, slot)
    var readBytes = 0
    for index in 0..<leaf.count { view.prefetch(leaf.location(index)) }
    for index in 0..<leaf.count {
      let location = leaf.location(index)
      let record = try view.record(at: location, buffer: &buffer)
      guard record.kind.isPut, record.slot == slot else {
        throw view.file.corrupt("the record at offset \(location.offset) is not the one that the index names")
      }
      readBytes += record.bytes.count
      let sharer = record.plainCount <= DictionaryCompressor.valueLimit ? compressor : nil
      if sharer == nil, record.kind != .putWithDictionary {
        try builder.append(encoded: record.bytes)
        continue
      }
      let value = try view.value(of: record, at: location, buffer: &buffer)
      guard let sharer, sharer.compress(value, into: &compressed) else {
        try builder.put(record.key, value, slot: slot)
        continue
      }
      var packed = Record(.putWithDictionary, slot: slot, key: record.key, value: compressed.bytes)
      (packed.plainCount, packed.dictionary) = (value.count, dictionaryCount - 1)
      try builder.append(packed)
    }
    copiedCount += leaf.count
    return readBytes
  }
}
