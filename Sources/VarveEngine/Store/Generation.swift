import Synchronization

/// One log file with its index. A compaction replaces the generation; snapshots keep the old one alive, with its
/// descriptor, mappings and pages, until the last of them ends.
// Unchecked: the builder and the mapping belong to whoever holds the write lock, and the seals and the checkpoint
// writer to whoever holds the job lock. Readers use only the constants, through versions.
final class Generation: @unchecked Sendable {
  let file: StoreFile
  let header: FileHeader
  let builder: CommitBuilder
  let syncer: LogSyncer
  let checkpointPages: CheckpointPages?
  let checkpoints: CheckpointWriter
  var seals: Seals
  /// Where the commit that a rewrite began the log with ends. Up to here there is nothing to reclaim.
  let baseEnd: Atomic<Int> = Atomic(FileHeader.logStart)
  /// Set before the first version is published.
  @exclusivity(unchecked) var sideHashDemand: SideHashDemand?

  @exclusivity(unchecked) private(set) var mapping: (any Mapping)?
  @exclusivity(unchecked) private var mappedBytes: Bytes = .empty
  /// How far the file may grow before it is mapped again.
  @exclusivity(unchecked) private var remapEnd: Int

  /// For a log that is synced up to `position`, and an index that has it all.
  init(
    _ file: StoreFile, in place: StorePlace, header: FileHeader, seals: Seals, index: IndexWriter,
    position: LogPosition, fileSize: Int, checkpoint: Checkpoint?, options: KeyValueStore.Options
  ) {
    self.file = file
    self.header = header
    self.seals = seals
    syncer = LogSyncer(file, in: place, syncedEnd: position.end)
    let log = LogWriter(
      file, salt: header.salt, nonce: place.fileSystem.random(), at: position, fileSize: fileSize,
      tuning: options.tuning)
    builder = CommitBuilder(file, log: log, index: index, syncer: syncer, options: options)
    checkpointPages = checkpoint?.pages
    checkpoints = CheckpointWriter(
      for: file, in: place, salt: header.salt, resuming: checkpoint, tuning: options.tuning)
    remapEnd = options.mapsFile ? 0 : .max
  }

  /// Starts a log in an empty file. Nothing is synced.
  convenience init(
    creating file: StoreFile, in place: StorePlace, storeID: (UInt64, UInt64)? = nil, options: KeyValueStore.Options
  ) throws {
    let header = FileHeader(storeID: storeID, drawingFrom: place.fileSystem)
    try header.write(to: file)
    self.init(
      file, in: place, header: header, seals: Seals(salt: header.salt),
      index: IndexWriter(pageBytes: options.tuning.pageBytes), position: LogPosition(), fileSize: FileHeader.logStart,
      checkpoint: nil, options: options)
  }

  /// The index as it stands, with the records that are not written yet.
  func draftView() -> StoreView {
    if builder.log.highWater > remapEnd { remap() }
    let writtenEnd = builder.log.written.end
    return StoreView(
      trees: builder.index.trees.elements, pages: builder.index.editor.source,
      catalog: .passUnretained(builder.index.catalog), generation: .passUnretained(self),
      mapped: mappedBytes.slice(0, count: min(mappedBytes.count, writtenEnd)), writtenEnd: writtenEnd,
      unwritten: builder.log.frame.bytes, commitNumber: builder.commit)
  }

  /// Syncs a log that has no other users yet.
  func syncUnshared() throws {
    try builder.log.flush()
    try file.sync()
    syncer.noteSynced(end: builder.log.committed.end)
  }

  /// The same, and seals it.
  func syncAndSeal() throws {
    try syncUnshared()
    try seals.write(syncedEnd: builder.log.committed.end, to: file)
  }

  /// Without a mapping, reads use `pread`.
  @inline(never)
  private func remap() {
    let needed = builder.log.highWater
    mapping = file.handle.map(atLeast: needed)
    mappedBytes = mapping.map { Bytes($0.bytes) } ?? .empty
    remapEnd = mapping == nil ? 2 * needed : mappedBytes.count
  }
}
