/// Builds one commit at a time on a log and its index. Records gather in the frame, and reach the index only when
/// something reads it or the frame is written, so that the index can prefetch for a whole batch. One thread at a time.
final class CommitBuilder {
  let log: LogWriter
  let index: IndexWriter
  @exclusivity(unchecked) private(set) var commit: UInt64 = 0
  /// A failure that left the commit incomplete. It fails every later step, even if the caller caught it.
  @exclusivity(unchecked) private(set) var failure: (any Error)?

  @exclusivity(unchecked) var backlog: Backlog

  private let file: StoreFile
  private let syncer: LogSyncer
  private let frameBytes: Int
  private let compressionFloorBytes: Int
  @exclusivity(unchecked) private var microseconds: Int64 = 0
  /// How much of the frame's payload the index has.
  @exclusivity(unchecked) private var appliedCount: Int = 0
  private var compressed: ByteList = ByteList()

  init(_ file: StoreFile, log: LogWriter, index: IndexWriter, syncer: LogSyncer, options: KeyValueStore.Options) {
    self.file = file
    self.log = log
    self.index = index
    self.syncer = syncer
    backlog = Backlog(options.tuning)
    frameBytes = options.tuning.frameBytes
    compressionFloorBytes = options.compresses ? options.tuning.compressionFloorBytes : .max
  }

  func begin(commit: UInt64, microseconds: Int64) {
    self.commit = commit
    self.microseconds = microseconds
  }

  @inline(__always)
  func put(_ key: Bytes, _ value: Bytes, slot: Int) throws {
    if value.count >= compressionFloorBytes { return try putLarge(key, value, slot: slot) }
    try append(Record(.put, slot: slot, key: key, value: value))
  }

  /// Keyspaces reach the index at once, since the next record is checked against them.
  func createKeyspace(_ name: String, slot: Int) throws {
    try name.withStoredBytes { try append(Record(.createKeyspace, slot: slot, key: Bytes($0))) }
    try updateIndex()
  }

  func dropKeyspace(slot: Int) throws {
    try append(Record(.dropKeyspace, slot: slot))
    try updateIndex()
  }

  @inline(__always)
  func append(_ record: Record) throws {
    try makeRoom()
    record.encode(onto: &log.frame)
  }

  /// Copies whole records with the checksums that they have.
  @inline(__always)
  func append(encoded records: Bytes) throws {
    try makeRoom()
    log.frame.append(bytes: records)
  }

  func updateIndex() throws {
    try prepareIndex()
    try failing { try index.applyBatch(of: file) }
  }

  /// Whether the commit could go to the backlog. Ask once.
  @inline(__always)
  var mayDeferIndex: Bool {
    appliedCount == 0 && !log.hasFragment && backlog.admits(frameOf: log.frame.count, to: index)
  }

  /// Writes the records gathered so far. The last frame makes the commit.
  @inline(never)
  func writeFrame(isLast: Bool) throws { try writeFrame(isLast: isLast, isSynced: false, defersIndex: false) }

  /// Inlined, as is all else between a commit and its system call: where the kernel guards against speculation, every
  /// return that follows one is mispredicted.
  @inline(__always)
  func writeFrame(isLast: Bool, isSynced: Bool, defersIndex: Bool) throws {
    if let failure { throw failure }
    // A small commit's leaves arrive from memory while the system call runs. A large one is indexed while the disk works.
    if !defersIndex, log.payload.count < 1024 { try prepareIndex() }
    let end = try failing {
      try syncer.checkHealth()
      return try log.writeFrame(
        commit: commit, microseconds: microseconds, durableEnd: syncer.durableEnd, isLast: isLast, isSynced: isSynced)
    }
    if defersIndex { backlog.append(log.frame.bytes) } else { try updateIndex() }
    log.acceptFrame(endingAt: end)
    appliedCount = 0
  }

  /// Forgets the commit. What it has put in the file is the caller's to erase.
  func rollBack(to version: Version) {
    log.rollBack()
    index.rollBack(to: version)
    backlog.rewind()
    appliedCount = 0
    failure = nil
  }

  /// Leaves records in the index's batch, which must be applied before the frame changes.
  private func prepareIndex() throws {
    if let failure { throw failure }
    let payload = log.payload
    guard appliedCount < payload.count || backlog.isAheadOfIndex else { return }
    try failing {
      try backlog.feed(index, endingAt: log.committed.end, of: file)
      try index.add(payload.dropping(appliedCount), at: log.payloadOffset + appliedCount, of: file)
    }
    appliedCount = payload.count
    index.scout()
  }

  @inline(__always)
  private func makeRoom() throws {
    if log.payload.count >= frameBytes || failure != nil { try writeFrame(isLast: false) }
  }

  @inline(never)
  private func putLarge(_ key: Bytes, _ value: Bytes, slot: Int) throws {
    defer { compressed.removeAll(keepingAtMost: 1 << 20) }
    var record = Record(.put, slot: slot, key: key, value: value)
    if LZ4.compress(value, into: &compressed) { (record.kind, record.value) = (.putCompressed, compressed.bytes) }
    try append(record)
  }

  @inline(__always)
  private func failing<R>(_ step: () throws -> R) throws -> R {
    do { return try step() } catch {
      failure = VarveError(error)
      throw error
    }
  }
}
