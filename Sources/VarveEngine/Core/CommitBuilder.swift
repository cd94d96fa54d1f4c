/// Builds one commit at a time on a log and its index, and is the only thing that can change either. A store's builder
/// is lent only to a `WriteSession`. One thread at a time.
///
/// Records gather in the frame, and reach the index only when something reads it or the frame is written, so that the
/// index can prefetch for a whole batch.
final class CommitBuilder {
  let log: LogWriter
  let index: IndexWriter
  @exclusivity(unchecked) private(set) var label: CommitLabel = CommitLabel(of: LogPosition())
  /// A failure that left the commit incomplete. It fails every later step, even if the caller caught it.
  @exclusivity(unchecked) private(set) var failure: (any Error)?
  @exclusivity(unchecked) var backlog: Backlog
  var seals: Seals
  /// Both are nil for a store in memory, and for a log that is not a store's yet.
  @exclusivity(unchecked) var fileWatch: FileWatch?
  @exclusivity(unchecked) var diskWatch: DiskWatch?

  private let file: StoreFile
  private let syncer: LogSyncer
  private let frameBytes: Int
  private let compressionFloorBytes: Int
  private let recordGap: Int
  /// Drawn for each open. See `FrameHeader.nonce`.
  private let nonce: UInt32
  /// At least the store's live bytes before this commit.
  @exclusivity(unchecked) private var liveBytesBefore: Int = 0
  @exclusivity(unchecked) private var hasRemoval: Bool = false
  /// How much of the frame's payload the index has.
  @exclusivity(unchecked) private var appliedCount: Int = 0
  /// Where the last box starts in the payload of an encrypted frame.
  @exclusivity(unchecked) private var boxStart: Int = 0
  private var compressed: ByteList = ByteList()

  /// For a log that is synced up to `position`, and an index that has it all.
  init(
    _ file: StoreFile, in place: StorePlace, salt: UInt64, seals: Seals, index: IndexWriter, syncer: LogSyncer,
    at position: LogPosition, fileSize: Int, settings: Settings
  ) {
    self.file = file
    self.seals = seals
    self.index = index
    self.syncer = syncer
    log = LogWriter(file, salt: salt, at: position, fileSize: fileSize, tuning: settings.tuning)
    nonce = UInt32(truncatingIfNeeded: place.fileSystem.random())
    backlog = Backlog(settings.tuning)
    frameBytes = settings.tuning.frameBytes
    recordGap = file.recordGap
    compressionFloorBytes = settings.compresses ? settings.tuning.compressionFloorBytes : .max
  }

  /// Begins the commit after the last. `indexedLiveBytes` is the newest version's, which lacks the backlog.
  @inline(__always)
  func beginNext(at microseconds: Int64, indexedLiveBytes: Int) {
    assert(log.isEmpty && failure == nil)
    label = CommitLabel(number: log.committed.commit + 1, microseconds: microseconds, nonce: nonce)
    liveBytesBefore = indexedLiveBytes &+ backlog.byteCount
    hasRemoval = false
  }

  /// Begins, or goes on with, the copy of a commit from another log.
  func begin(copying label: CommitLabel) { self.label = label }

  // MARK: Records

  @inline(__always)
  func put(_ key: Bytes, _ value: Bytes, slot: Int) throws {
    if value.count >= compressionFloorBytes { return try putLarge(key, value, slot: slot) }
    try append(Record(.put, slot: slot, key: key, value: value))
  }

  @inline(__always)
  func delete(_ key: Bytes, slot: Int) throws {
    hasRemoval = true
    try append(Record(.delete, slot: slot, key: key))
  }

  /// Keyspaces reach the index at once, since the next record is checked against them.
  func createKeyspace(_ name: String, slot: Int) throws {
    try name.withStoredBytes { try append(Record(.createKeyspace, slot: slot, key: Bytes($0))) }
    try updateIndex()
  }

  func dropKeyspace(slot: Int) throws {
    hasRemoval = true
    try append(Record(.dropKeyspace, slot: slot))
    try updateIndex()
  }

  @inline(__always)
  func append(_ record: Record) throws {
    try spillIfFull()
    let before = log.frame.count
    record.encode(onto: &log.frame)
    if recordGap > 0 { boxLastRecord(count: log.frame.count &- before) }
  }

  /// Copies whole records, which lie end to end, with the checksums that they have.
  @inline(__always)
  func append(encoded records: Bytes) throws {
    if recordGap > 0 { return try appendWithGaps(records) }
    try spillIfFull()
    log.frame.append(bytes: records)
  }

  @inline(never)
  private func appendWithGaps(_ records: Bytes) throws {
    var rest = records
    while rest.count > 0 {
      guard let record = Record(parsing: rest) else {
        throw Record.parseError(for: rest, at: log.frameEnd, of: file)
      }
      try spillIfFull()
      log.frame.append(bytes: record.bytes)
      boxLastRecord(count: record.bytes.count)
      rest = rest.dropping(record.bytes.count)
    }
  }

  /// Moves the record into the last box if it fits there, unless the index has seen that box end. Then leaves the gap.
  @inline(never)
  private func boxLastRecord(count: Int) {
    let start = log.payload.count &- count
    if start > appliedCount, log.payload.count &- recordGap &- boxStart <= RecordBox.sharedBytes {
      let record = UnsafeMutableRawPointer(log.frame.start + (log.frame.count &- count))
      (record - recordGap).copyMemory(from: record, byteCount: count)
      log.frame.count &-= recordGap
    } else {
      boxStart = start
    }
    let boxedCount = log.payload.count &- boxStart
    RecordBox.close(after: boxedCount, in: &log.frame)
  }

  @inline(never)
  private func putLarge(_ key: Bytes, _ value: Bytes, slot: Int) throws {
    defer { compressed.removeAll(keepingAtMost: 1 << 20) }
    var record = Record(.put, slot: slot, key: key, value: value)
    if LZ4.compress(value, into: &compressed) { (record.kind, record.value) = (.putCompressed, compressed.bytes) }
    try append(record)
  }

  // MARK: Frames

  /// Writes the records gathered so far. The last frame makes the commit.
  @inline(never)
  func writeFrame(isLast: Bool) throws { try writeFrame(isLast: isLast, isSynced: false, mayDeferIndex: false) }

  /// Returns whether the commit went to the backlog, and not to the index.
  ///
  /// Inlined, as is all else between a commit and its system call: where the kernel guards against speculation, every
  /// return that follows one is mispredicted.
  @inline(__always) @discardableResult
  func writeFrame(isLast: Bool, isSynced: Bool, mayDeferIndex: Bool) throws -> Bool {
    if let failure { throw failure }
    try failing { try admitFrame(isSynced: isSynced, isWholeCommit: isLast && !log.hasFragment) }
    var defersIndex =
      mayDeferIndex && appliedCount == 0 && !log.hasFragment && backlog.admits(frameOf: log.frame.count, to: index)
    // A small commit's leaves arrive from memory while the system call runs. A large one is indexed while the disk works.
    if !defersIndex, log.payload.count < 1024 { try prepareIndex() }
    let end = try failing {
      do {
        return try log.writeFrame(of: label, durableEnd: syncer.durableEnd, isLast: isLast, isSynced: isSynced)
      } catch {
        if VarveError(error).kind == .diskFull { diskWatch?.noteRefusal(ofFrameOf: log) }
        throw error
      }
    }
    // Making room for the frame may have put it in the index after all.
    defersIndex = defersIndex && appliedCount == 0
    if defersIndex { backlog.append(log.frame.bytes) } else { try updateIndex() }
    log.acceptFrame(endingAt: end)
    appliedCount = 0
    return defersIndex
  }

  /// Forgets the commit. What it has put in the file is the caller's to erase.
  func rollBack(to state: IndexState) {
    log.rollBack()
    index.rollBack(to: state)
    backlog.rewind()
    appliedCount = 0
    failure = nil
  }

  /// Every refusal that can be foreseen comes before the write, when it leaves nothing in doubt.
  @inline(__always)
  private func admitFrame(isSynced: Bool, isWholeCommit: Bool) throws {
    try syncer.checkHealth()
    try fileWatch?.admitFrame(after: log.committed, at: label.microseconds, mustLook: isSynced || !isWholeCommit)
    if isSynced { try syncer.prepare() }
    if log.frameEnd > diskWatch?.trustedEnd ?? .max { try lookAtDisk() }
  }

  @inline(never)
  private func lookAtDisk() throws {
    let liveBytes = max(liveBytesBefore, index.view.size.liveBytes)
    try diskWatch?.admitFrame(of: log, liveBytes: liveBytes, removesData: removesData)
  }

  /// Whether the commit so far deletes something, and leaves no more live data than there was.
  private func removesData() throws -> Bool {
    guard hasRemoval else { return false }
    try updateIndex()
    return index.view.size.liveBytes <= liveBytesBefore
  }

  @inline(__always)
  private func spillIfFull() throws {
    if log.payload.count >= frameBytes || failure != nil { try writeFrame(isLast: false) }
  }

  // MARK: The index

  /// Brings the index up to date with the backlog and every record so far.
  func updateIndex() throws {
    try prepareIndex()
    try failing { try index.applyBatch(of: file) }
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
    index.prefetchBatch()
  }

  @inline(__always)
  private func failing<R>(_ step: () throws -> R) throws -> R {
    do { return try step() } catch {
      failure = VarveError(error)
      throw error
    }
  }
}
