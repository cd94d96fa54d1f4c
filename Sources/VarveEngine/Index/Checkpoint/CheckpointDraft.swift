/// Writes the frozen trees of an index as runs, a step at a time. The index must stay as it is meanwhile.
///
/// Each tree is merged with the newest runs of its keyspace once three of them are about its size. So a key is written
/// once for each factor of four that the log grows by, and a keyspace has a few runs of each size.
final class CheckpointDraft {
  private enum Task {
    /// The frozen tree, with so many of the newest runs.
    case merge(slot: Int, runCount: Int)
    /// A run that stays as it is, but in a new file.
    case copy(slot: Int, run: Int)
  }

  let file: StoreFile
  let isNewFile: Bool
  var position: LogPosition { state.position }

  private let state: IndexState
  private let log: LogSource
  private let writer: RunWriter
  private let oldMapping: (any Mapping)?
  private var manifest: Manifest
  /// The last comes first.
  private var tasks: [Task] = []
  @exclusivity(unchecked) private var cursor: MergeCursor?
  private var copied: (segments: Int, bytes: Int) = (0, 0)

  convenience init(
    _ state: IndexState, log: LogSource, appendingTo old: SegmentFile, at offset: Int, checksumSeed: UInt32
  ) {
    self.init(state, log: log, file: old.file, at: offset, old: old, checksumSeed: checksumSeed)
  }

  convenience init(_ state: IndexState, log: LogSource, into file: StoreFile, checksumSeed: UInt32) {
    self.init(state, log: log, file: file, at: CheckpointHeader.byteCount, old: nil, checksumSeed: checksumSeed)
  }

  private init(
    _ state: IndexState, log: LogSource, file: StoreFile, at offset: Int, old: SegmentFile?, checksumSeed: UInt32
  ) {
    self.state = state
    self.log = log
    var file = file
    file.cipher = log.file.cipher
    self.file = file
    isNewFile = old == nil
    oldMapping = old?.mapping
    writer = log.makeRunWriter(to: file, at: offset, checksumSeed: checksumSeed)
    let catalog = state.view.catalog.takeUnretainedValue()
    manifest = Manifest(
      position: state.position, syncedEnd: 0, totals: state.totals, slots: [],
      dictionaries: catalog.dictionaries.map(\.location))
    for (number, slot) in state.view.slots.enumerated() {
      let stack = catalog.stacks[number]
      let runs = stack?.runs ?? []
      let entry = Manifest.Entry(
        name: catalog.names[number], tally: slot.tally, base: stack?.base.map { Array($0.description.buffer) } ?? [],
        runs: runs.map { ($0.logEnd, Array($0.run.description.buffer)) })
      manifest.slots.append(slot.isVacant ? nil : entry)
      let merged = Self.mergedCount(of: runs, with: slot.frozen, smallCount: log.tuning.segmentKeys / 16)
      if merged > 0 || !slot.frozen.isEmpty { tasks.append(.merge(slot: number, runCount: merged)) }
      if isNewFile { tasks += (merged..<runs.count).map { .copy(slot: number, run: $0) } }
    }
  }

  /// How many of the newest runs to merge a tree with.
  private static func mergedCount(of runs: [CheckpointRun], with tree: Tree, smallCount: Int) -> Int {
    // What stands in for a damaged run has all the older ones' keys too.
    if runs.contains(where: \.isDamaged) { return runs.count }
    guard !tree.isEmpty else { return 0 }
    var (count, keyCount) = (0, tree.entryCount)
    while true {
      let peers = runs[count...].prefix { $0.run.keyCount <= max(2 * keyCount, smallCount) }
      let peerKeyCount = peers.reduce(0) { $0 + $1.run.keyCount }
      guard peers.count >= 3 || (peers.count > 0 && peerKeyCount <= smallCount) else { return count }
      (count, keyCount) = (count + peers.count, keyCount + peerKeyCount)
    }
  }

  /// Writes about a frame's worth. Returns false once all runs are written.
  func step() throws -> Bool {
    switch tasks.last {
    case nil: return false
    case .merge(let slot, let runCount): if try !merge(slot, runCount: runCount) { tasks.removeLast() }
    case .copy(let slot, let run): if try !copy(run, of: slot) { tasks.removeLast() }
    }
    return true
  }

  private func merge(_ number: Int, runCount: Int) throws -> Bool {
    var cursor: MergeCursor
    if let started = self.cursor.take() {
      cursor = started
    } else {
      let slot = state.view.slots[number]
      cursor = MergeCursor(
        trees: (Tree(), slot.frozen), runs: UnsafeBufferPointer(rebasing: slot.runs[..<runCount]), base: .empty,
        showsDeletions: slot.base.count > 0 || runCount < slot.runs.count)
      try cursor.seek(from: nil, to: nil)
    }
    let writer = writer
    var budget = log.tuning.frameBytes
    while let layer = cursor.current, budget > 0 {
      // A longer one is forged, and its bytes need not be where it says.
      guard layer.pointee.value.storedCount <= 8 else { throw forged }
      try writer.add(layer.pointee.key, layer.pointee.value)
      budget &-= layer.pointee.key.count &+ 16
      try cursor.step()
    }
    guard cursor.current == nil else {
      self.cursor = consume cursor
      return true
    }
    let description = try writer.finishRun()
    manifest.slots[number]?.runs.replaceSubrange(
      0..<runCount, with: description.isEmpty ? [] : [(position.end, description)])
    if runCount == 0, !description.isEmpty { joinNewestRuns(of: number) }
    return false
  }

  private var forged: VarveError {
    VarveError(
      .corrupt, "The checkpoint of \(log.file.path) breaks the format's rules. Remove it, and open the store again.")
  }

  /// Keys that ascend make runs that follow one another, and those are one run without any copying.
  private func joinNewestRuns(of number: Int) {
    let slot = state.view.slots[number]
    guard let older = slot.runs.first?.view, let leaf = LeafCursor(slot.frozen.root, at: nil)?.leaf,
      slot.frozen.entryCount > log.tuning.segmentKeys / 16,
      older.segments[older.count - 1].lastKey.buffer.lexicographicallyPrecedes(leaf.key(0)),
      let joined = manifest.slots[number].map({ $0.runs[1].description + $0.runs[0].description })
    else { return }
    manifest.slots[number]?.runs.replaceSubrange(0...1, with: [(position.end, joined)])
  }

  private func copy(_ run: Int, of number: Int) throws -> Bool {
    let view = state.view.slots[number].runs[run].view
    guard copied.segments < view.count else {
      manifest.slots[number]?.runs[run].description = try writer.finishRun()
      copied = (0, 0)
      return false
    }
    let segment = view.segments + copied.segments
    copied.bytes = try writer.copy(segment.pointee, from: copied.bytes, byteLimit: log.tuning.frameBytes)
    if copied.bytes == segment.pointee.figures.byteCount { copied = (copied.segments + 1, 0) }
    return true
  }

  func writeManifest(syncedEnd: Int, mapsFile: Bool) throws -> (header: CheckpointHeader, segments: SegmentFile) {
    assert(tasks.isEmpty)
    manifest.syncedEnd = min(syncedEnd, position.end)
    var bytes = ByteList()
    manifest.encode(onto: &bytes)
    let end = writer.end
    if let cipher = file.cipher { bytes = try Manifest.encrypt(bytes.bytes, upTo: position, at: end, with: cipher) }
    try file.write(bytes.bytes, at: end)
    let mapping = oldMapping?.bytes.count ?? 0 >= end ? oldMapping : mapsFile ? file.handle.map(atLeast: end) : nil
    let header = CheckpointHeader(
      logSalt: log.header.salt, manifestOffset: end, manifestCount: bytes.count, manifestCRC: bytes.bytes.crc())
    return (header, SegmentFile(file, end: end, mapping: mapping))
  }

  /// The layers that stand for the frozen trees and the runs of the index.
  func stacks(in segments: SegmentFile) throws -> RunStacks {
    var stacks = RunStacks()
    for case (let slot, let entry?) in manifest.slots.enumerated() {
      let old = state.view.catalog.takeUnretainedValue().stacks[slot]
      guard !state.view.slots[slot].frozen.isEmpty || old?.runs.isEmpty == false else { continue }
      let runs = try entry.runs.map { logEnd, description in
        guard let run = Run(description, in: segments) else { throw forged }
        return CheckpointRun(run, slot: slot, logEnd: logEnd, log: log)
      }
      stacks[slot] = RunStack(runs: runs, base: old?.base)
    }
    return stacks
  }
}
