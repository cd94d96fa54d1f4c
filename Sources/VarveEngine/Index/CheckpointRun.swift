/// A log, for those who have to read it from its start.
struct LogSource: Sendable {
  let file: StoreFile
  let header: FileHeader
  let tuning: Tuning

  func makeReader(limit: Int) -> CommitReader {
    CommitReader(file, salt: header.salt, after: header.start, limit: limit)
  }

  func makeRunWriter(to target: StoreFile, at offset: Int, checksumSeed: UInt32) -> RunWriter {
    let writer = RunWriter(
      to: target, at: offset, hashSeed: header.hashSeed, checksumSeed: checksumSeed, compresses: false, tuning: tuning)
    writer.keysPerBucket = Bucket.keysInCheckpoint
    return writer
  }
}

/// A run of the checkpoint: the places in the log of one keyspace's keys. The checkpoint is never synced, so a run may
/// turn out to be damaged at any read. The log has all that it takes to make another.
final class CheckpointRun: Sendable {
  let run: Run
  /// It knows of no change past this offset of the log.
  let logEnd: Int
  private let slot: Int
  private let log: LogSource
  private let replacement: Locked<Run??> = Locked(nil)

  init(_ run: Run, slot: Int, logEnd: Int, log: LogSource) {
    self.run = run
    self.slot = slot
    self.logEnd = logEnd
    self.log = log
  }

  var isDamaged: Bool { replacement.withLock { $0 != nil } }

  /// A run in memory that can stand in its place. It has every change to the keyspace up to `logEnd`, so it also hides
  /// the older runs, as rightly as they hide each other.
  func rebuilt() throws -> Run.View {
    try replacement.withLock { known in
      if known == nil { known = .some(try rebuild()) }
      return known ?? nil
    }?.view ?? .empty
  }

  private func rebuild() throws -> Run? {
    var editor = TreeEditor(pageBytes: log.tuning.pageBytes, serial: .opening)
    var tree = Tree()
    defer { extendLifetime(editor) }
    let reader = log.makeReader(limit: logEnd)
    while let frame = try reader.nextBeforeLimit() {
      try frame.forEachRecord(of: log.file) { record, location in
        guard record.slot == slot else { return }
        if record.kind.isPut || record.kind == .delete {
          _ = editor.put(record.key, record.kind == .delete ? .deletion : location, in: &tree)
        } else if record.kind == .dropKeyspace {
          editor.discard(&tree)
        }
      }
    }
    let file = try StoreFile.inMemory(named: log.file.path)
    let writer = log.makeRunWriter(to: file, at: 0, checksumSeed: 0)
    var key = ByteList()
    try tree.forEachLeaf(from: .empty, to: nil, reversed: false) { leaf, part in
      for index in part {
        key.count = 0
        leaf.appendKey(index, to: &key)
        try writer.add(key.bytes, leaf.packedLocation(index))
      }
      return true
    }
    let description = try writer.finishRun()
    let segments = SegmentFile(file, end: writer.end, mapping: file.handle.map(atLeast: writer.end))
    return Run(description, in: segments)
  }
}

extension StoreFile {
  static func inMemory(named path: String) throws -> StoreFile {
    StoreFile(handle: try MemoryFileSystem().open("/runs", .create(isPrivate: true)), path: path)
  }
}

extension Page {
  /// A leaf's location as a run stores it. It lasts as long as the page.
  @inline(__always)
  func packedLocation(_ index: Int) -> PackedValue {
    PackedValue(Bytes(start: cell(index), count: location(index).isDeletion ? 0 : 8))
  }
}
