import Synchronization

/// Buffered commits that are in the file, and acknowledged, but in no version yet.
///
/// A commit of one key copies a whole path of pages and waits for each. While nobody reads, a run of small commits
/// therefore reaches the index as one batch. The published version points at the backlog, so no reader misses it:
/// see `Engine.catchUp`. For the holder of the write lock.
struct Backlog: ~Copyable {
  /// The most live bytes that a backlog may replace or delete. Compaction cannot see that they are dead.
  private static var hiddenDeadBytes: Int { 2 << 20 }

  private(set) var frames: BacklogFrames?
  private(set) var byteCount: Int = 0
  private var indexedCount: Int = 0
  private let tuning: Tuning
  let quiet: QuietCount = QuietCount()

  init(_ tuning: Tuning) { self.tuning = tuning }

  var isEmpty: Bool { byteCount == 0 }
  var isAheadOfIndex: Bool { indexedCount < byteCount }

  /// Counts a commit, and returns whether its frame may join.
  @inline(__always)
  func admits(frameOf frameBytes: Int, to index: IndexWriter) -> Bool {
    let total = byteCount &+ frameBytes
    guard quiet.countCommit(upTo: tuning.quietCommits), frameBytes <= tuning.backlogBytes / 4,
      total <= tuning.backlogBytes
    else { return false }
    return total / Record.shortestHeader &* index.totals.largestBytes <= Self.hiddenDeadBytes
  }

  @inline(__always)
  mutating func append(_ frame: Bytes) {
    assert(byteCount + frame.count <= tuning.backlogBytes)
    if byteCount == 0 { frames = BacklogFrames(capacity: tuning.backlogBytes) }
    (frames.unsafelyUnwrapped.start + byteCount).copyMemory(from: frame.start, byteCount: frame.count)
    byteCount &+= frame.count
  }

  /// Adds the records that the index lacks to its batch. The log's commits end where the backlog does.
  @inline(__always)
  mutating func feed(_ index: IndexWriter, endingAt end: Int, of file: StoreFile) throws {
    guard isAheadOfIndex else { return }
    try frames?.feed(indexedCount..<byteCount, to: index, at: end - byteCount, of: file)
    indexedCount = byteCount
  }

  /// For when the index has gone back to the last version.
  mutating func rewind() { indexedCount = 0 }

  /// For when a version has been made of the index.
  @inline(__always)
  mutating func clear() {
    assert(!isAheadOfIndex)
    if byteCount > 0 { (frames, byteCount, indexedCount) = (nil, 0, 0) }
  }
}

/// Counts buffered commits since the open, or since a reader last had to catch up with a backlog.
final class QuietCount: Sendable {
  /// Relaxed: it guards no other memory, and a lost update only moves the moment at which backlogs resume.
  private let count: Atomic<Int> = Atomic(0)

  func noteReader() { count.store(0, ordering: .relaxed) }

  /// Returns whether the count had reached the limit before this commit.
  @inline(__always)
  func countCommit(upTo limit: Int) -> Bool {
    let before = count.load(ordering: .relaxed)
    if before < limit { count.store(before &+ 1, ordering: .relaxed) }
    return before >= limit
  }
}

/// A backlog's frames, as they are in the file but for encryption. The writer only appends, so readers may use what has been published.
// Unchecked: see above. `lock` guards `branch`, and only readers take it.
final class BacklogFrames: @unchecked Sendable {
  /// The index of the version beneath, with the first `count` bytes applied. It never changes.
  typealias Branch = (count: Int, index: IndexWriter, position: LogPosition)

  fileprivate let start: UnsafeMutableRawPointer
  private let lock: Lock = Lock()
  private var branch: Branch?

  fileprivate init(capacity: Int) { start = .allocate(byteCount: capacity, alignment: 16) }

  deinit { start.deallocate() }

  func bytes(count: Int) -> Bytes { Bytes(start: start, count: count) }

  /// For a reader that has pinned the version beneath. Readers share a branch until the backlog grows.
  func branch(of base: RetainedSnapshot, pageBytes: Int) throws -> Branch {
    try lock.withLock {
      let (offset, file) = (base.version.position.end, base.generation.file)
      let count = base.version.backlogEnd.load(ordering: .acquiring) - offset
      if let branch, branch.count == count { return branch }
      let index = IndexWriter(branching: base.version.indexState, pageBytes: pageBytes)
      let end = try feed(0..<count, to: index, at: offset, of: file)
      index.prefetchBatch()
      try index.applyBatch(of: file)
      let made = (count, index, end)
      branch = made
      return made
    }
  }

  /// `offset` is where the first frame lies in the file. Returns the position after the range's last frame.
  @discardableResult
  fileprivate func feed(_ range: Range<Int>, to index: IndexWriter, at offset: Int, of file: StoreFile) throws
    -> LogPosition
  {
    var end = LogPosition()
    let frames = bytes(count: range.upperBound).dropping(range.lowerBound)
    try CommitReader.forEachFrame(in: frames, at: offset + range.lowerBound) { frame in
      let records = frame.records(in: file)
      try index.add(records.bytes, at: records.offset, of: file)
      end = frame.end
    }
    return end
  }
}
