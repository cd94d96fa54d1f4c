import Synchronization

/// Buffered commits that are in the file, and acknowledged, but in no version yet.
///
/// A commit of one key copies a whole path of pages and waits for each. While nobody reads, a run of small commits
/// therefore reaches the index as one batch. The published version says where the backlog ends, so no reader misses it:
/// see `Engine.catchUp`. All but `noteReader` is for the holder of the write lock.
struct Backlog: ~Copyable {
  /// Whole frames, which end where the log's commits do.
  private var frames: ByteList = ByteList()
  private var indexedCount: Int = 0
  private let tuning: Tuning
  /// Commits since the open, or since a reader had to catch up.
  private let quietCount: Atomic<Int> = Atomic(0)

  init(_ tuning: Tuning) { self.tuning = tuning }

  var isEmpty: Bool { frames.count == 0 }
  var isAheadOfIndex: Bool { indexedCount < frames.count }

  func noteReader() { quietCount.store(0, ordering: .relaxed) }

  /// Counts a commit, and returns whether its frame may join.
  @inline(__always)
  func admits(frameOf byteCount: Int) -> Bool {
    let quiet = quietCount.load(ordering: .relaxed)
    if quiet < tuning.quietCommits { quietCount.store(quiet &+ 1, ordering: .relaxed) }
    return quiet >= tuning.quietCommits && byteCount <= tuning.backlogBytes / 4
      && frames.count &+ byteCount <= tuning.backlogBytes
  }

  @inline(__always)
  mutating func append(_ frame: Bytes) { frames.append(bytes: frame) }

  /// Adds the records that the index lacks to its batch.
  @inline(__always)
  mutating func feed(_ index: IndexWriter, endingAt end: Int, of file: StoreFile) throws {
    while isAheadOfIndex {
      let start = indexedCount + FrameHeader.byteCount
      let payload = frames.bytes.slice(start, count: FrameHeader.payloadCount(at: frames.start + indexedCount))
      try index.add(payload, at: end - frames.count + start, of: file)
      indexedCount = start + payload.count
    }
  }

  /// For when the index has gone back to the last version.
  mutating func rewind() { indexedCount = 0 }

  /// For when a version has been made of the index.
  mutating func clear() {
    assert(!isAheadOfIndex)
    (frames.count, indexedCount) = (0, 0)
  }
}
