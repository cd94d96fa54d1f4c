/// One log file with its index. A compaction replaces the generation; snapshots keep the old one alive, with its
/// descriptor, mappings and pages, until the last of them ends.
// Unchecked: the builder and the variables belong to whoever holds the write lock, and the checkpoint writer to whoever
// holds the job lock. Readers use only the constants, through versions.
final class Generation: @unchecked Sendable {
  let file: StoreFile
  let header: FileHeader
  let syncer: LogSyncer
  let publisher: Publisher
  let quietCount: QuietCount
  /// Nil if the file has no base.
  let baseFile: SegmentFile?
  /// Where the log ended when it became this store's.
  let openedEnd: Int
  /// Tells the checkpoint that lay beside it then from a later one.
  let openedManifestCRC: UInt32?
  let checkpoints: CheckpointWriter
  /// Reads past here use `pread`. A writer in another process may yet cut off what it has not claimed as synced, and
  /// under a mapping that would raise SIGBUS.
  @exclusivity(unchecked) var mappableEnd: Int = .max

  private let builder: CommitBuilder
  @exclusivity(unchecked) private(set) var mapping: (any Mapping)?
  @exclusivity(unchecked) private var mappedBytes: Bytes = .empty
  /// How far the file may grow before it is mapped again.
  @exclusivity(unchecked) private var remapEnd: Int

  /// For an index that has the log up to `position`.
  init(
    _ file: StoreFile, in place: StorePlace, header: FileHeader, baseFile: SegmentFile?, seals: Seals,
    index: IndexWriter,
    position: LogPosition, syncedEnd: Int, fileSize: Int, checkpoint: Checkpoint?, settings: Settings
  ) {
    precondition(header.isEncrypted == (file.cipher != nil), "an encrypted file was not unlocked")
    self.file = file
    self.header = header
    syncer = LogSyncer(file, in: place, salt: header.salt, syncedEnd: syncedEnd)
    publisher = Publisher(syncer)
    builder = CommitBuilder(
      file, in: place, salt: header.salt, seals: seals, index: index, syncer: syncer, at: position, fileSize: fileSize,
      settings: settings)
    quietCount = builder.backlog.quiet
    self.baseFile = baseFile
    openedEnd = position.end
    openedManifestCRC = checkpoint?.manifestCRC
    checkpoints = CheckpointWriter(
      for: LogSource(file: file, header: header, tuning: settings.tuning), in: place, resuming: checkpoint,
      mapsFile: settings.mapsFile)
    mapping = baseFile?.mapping
    mappedBytes = mapping.map { Bytes($0.bytes) } ?? .empty
    remapEnd = settings.mapsFile ? mappedBytes.count : .max
  }

  /// Starts a log in a file that has nothing but, perhaps, a base. It syncs nothing. The generation has no other users
  /// yet, so its maker gets the builder. A file that comes with a header has its cipher already.
  static func create(_ file: StoreFile, in place: StorePlace, header: FileHeader? = nil, settings: Settings) throws -> (
    generation: Generation, builder: CommitBuilder
  ) {
    var file = file
    let header = try header ?? FileHeader(for: &file, settings: settings, in: place.fileSystem)
    try header.write(to: file)
    let baseFile = SegmentFile(baseOf: file, header: header, settings: settings)
    let generation = Generation(
      file, in: place, header: header, baseFile: baseFile, seals: Seals(salt: header.salt, end: header.logStart),
      index: IndexWriter(pageBytes: settings.tuning.pageBytes, hashSeed: header.hashSeed, baseFile: baseFile),
      position: header.start, syncedEnd: header.logStart, fileSize: header.logStart, checkpoint: nil, settings: settings
    )
    return (generation, generation.builder)
  }

  /// The only way to the builder of a generation that is shared.
  @inline(__always)
  func builder(for session: borrowing WriteSession) -> CommitBuilder {
    session.assertHoldsLock()
    return builder
  }

  /// The index as it stands, with the records that are not written yet. Having the builder proves the right to ask.
  func draftView(of builder: CommitBuilder) -> StoreView {
    assert(builder === self.builder)
    if builder.log.highWater > remapEnd { remap() }
    let writtenEnd = builder.log.written.end
    let mappedEnd = min(mappedBytes.count, min(writtenEnd, mappableEnd))
    return StoreView(
      index: builder.index.view, generation: .passUnretained(self),
      mapped: mappedBytes.slice(0, count: header.isEncrypted ? 0 : mappedEnd), mappedEnd: mappedEnd,
      writtenEnd: writtenEnd,
      unwritten: builder.log.frame.bytes, commitNumber: builder.label.number)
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
