/// Builds one commit at a time on a log and its index. Records gather in the frame, and reach the index only when
/// something reads it or the frame is written, so that the index can prefetch for a whole batch. One thread at a time.
final class CommitBuilder {
  let log: LogWriter
  let index: IndexWriter
  @exclusivity(unchecked) private(set) var commit: UInt64 = 0
  /// A failure that left the commit incomplete. It fails every later step, even if the caller caught it.
  @exclusivity(unchecked) private(set) var failure: VarveError?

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
    if let failure { throw failure }
    let payload = log.payload
    guard appliedCount < payload.count else { return }
    try failing { try index.apply(payload.dropping(appliedCount), at: log.payloadOffset + appliedCount, of: file) }
    appliedCount = payload.count
  }

  /// Writes the records gathered so far. The last frame makes the commit.
  func writeFrame(isLast: Bool, isSynced: Bool = false) throws {
    if let failure { throw failure }
    // The first leaves arrive from memory while the system call runs, which is most of what a small commit waits for.
    index.prefetchFirstLeaves(for: log.payload.dropping(appliedCount))
    let end = try failing {
      try syncer.checkHealth()
      return try log.writeFrame(
        commit: commit, microseconds: microseconds, durableEnd: syncer.durableEnd, isLast: isLast, isSynced: isSynced)
    }
    try updateIndex()
    log.acceptFrame(endingAt: end)
    appliedCount = 0
  }

  /// Forgets the commit. What it has put in the file is the caller's to erase.
  func rollBack(to version: Version) {
    log.rollBack()
    index.rollBack(to: version)
    appliedCount = 0
    failure = nil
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
