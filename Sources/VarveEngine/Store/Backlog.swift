import Synchronization

/// Buffered commits that are in the file, and acknowledged, but in no version yet.
///
/// A commit of one key copies a whole path of pages and waits for each. While nobody reads, a run of small commits
/// therefore reaches the index as one batch. The published version points at the backlog, so no reader misses it:
/// see `Engine.catchUp`. All but `noteReader` is for the holder of the write lock.
struct Backlog: ~Copyable {
  /// The most live bytes that a backlog may replace or delete, unseen by the policy that bounds the file's size.
  private static var stakeBytes: Int { 2 << 20 }

  private(set) var frames: BacklogFrames?
  private var count: Int = 0
  private var indexedCount: Int = 0
  private let tuning: Tuning
  /// Commits since the open, or since a reader had to catch up.
  private let quietCount: Atomic<Int> = Atomic(0)

  init(_ tuning: Tuning) { self.tuning = tuning }

  var isEmpty: Bool { count == 0 }
  var isAheadOfIndex: Bool { indexedCount < count }

  func noteReader() { quietCount.store(0, ordering: .relaxed) }

  /// Counts a commit, and returns whether its frame may join. That takes an index which is all in memory: once a commit
  /// is acknowledged, indexing it must not fail on a damaged page.
  @inline(__always)
  func admits(frameOf byteCount: Int, to index: IndexWriter) -> Bool {
    let quiet = quietCount.load(ordering: .relaxed)
    if quiet < tuning.quietCommits { quietCount.store(quiet &+ 1, ordering: .relaxed) }
    guard quiet >= tuning.quietCommits, byteCount <= tuning.backlogBytes / 4, count &+ byteCount <= tuning.backlogBytes,
      let largest = index.largestRecordBytes
    else { return false }
    return (count &+ byteCount) / Record.shortestHeader &* largest <= Self.stakeBytes
  }

  @inline(__always)
  mutating func append(_ frame: Bytes) {
    if count == 0 { frames = BacklogFrames(capacity: tuning.backlogBytes) }
    (frames.unsafelyUnwrapped.start + count).copyMemory(from: frame.start, byteCount: frame.count)
    count &+= frame.count
  }

  /// Adds the records that the index lacks to its batch. The log's commits end where the backlog does.
  @inline(__always)
  mutating func feed(_ index: IndexWriter, endingAt end: Int, of file: StoreFile) throws {
    guard isAheadOfIndex else { return }
    try frames?.feed(indexedCount..<count, to: index, at: end - count, of: file)
    indexedCount = count
  }

  /// For when the index has gone back to the last version.
  mutating func rewind() { indexedCount = 0 }

  /// For when a version has been made of the index.
  @inline(__always)
  mutating func clear() {
    assert(!isAheadOfIndex)
    if count > 0 { (frames, count, indexedCount) = (nil, 0, 0) }
  }
}

/// A backlog's frames, as they are in the file. The writer only appends, so readers may use what has been published.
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
      let index = IndexWriter(branching: base.version, pageBytes: pageBytes)
      let last = try feed(0..<count, to: index, at: offset, of: file)
      index.scout()
      try index.applyBatch(of: file)
      let made = (count, index, LogPosition(after: FrameHeader(trusting: start + last), at: offset + last))
      branch = made
      return made
    }
  }

  /// `offset` is where the first frame lies in the file. Returns where the range's last frame starts.
  @discardableResult
  fileprivate func feed(_ range: Range<Int>, to index: IndexWriter, at offset: Int, of file: StoreFile) throws -> Int {
    var (next, last) = (range.lowerBound, range.lowerBound)
    while next < range.upperBound {
      let (payloadStart, count) = (next + FrameHeader.byteCount, FrameHeader(trusting: start + next).payloadCount)
      try index.add(Bytes(start: start + payloadStart, count: count), at: offset + payloadStart, of: file)
      (next, last) = (payloadStart + count, next)
    }
    return last
  }
}
