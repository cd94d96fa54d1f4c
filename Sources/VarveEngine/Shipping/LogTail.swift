/// Reads one file of a store as raw bytes, beside its writers. It takes no lock and needs no key. One thread at a time.
///
/// It offers only commits that are synced. A copy that held one which a power cut then took from the store could never
/// be continued.
package final class LogTail {
  package let identity: LogIdentity

  private let place: StorePlace
  private let file: StoreFile
  private let header: FileHeader
  /// The store in this process that writes the file, if there is one.
  private let writer: KeyValueStore?
  /// How far a long commit that is under way has been read.
  private var unfinished: (start: LogPoint, end: LogPosition)?
  /// A sync of ours failed with the log this long. A later one would report success over the lost pages.
  private var doubtedEnd: Int = 0

  package init(path: String, in fileSystem: any FileSystem, writer: KeyValueStore?) throws {
    place = StorePlace(fileSystem: fileSystem, path: path)
    guard let file = try place.open(.read) else {
      throw VarveError(.notFound, "There is no store at \(path). Check the path.")
    }
    self.file = file
    self.writer = writer
    header = try FileHeader(reading: file)
    identity = LogIdentity(header)
    // The file may owe its name to a rename that is not synced yet.
    try place.syncDirectory()
  }

  package var start: LogPoint { LogPoint(header.start) }

  /// False once a compaction has replaced the file, which then gains no more commits.
  package var isCurrent: Bool { get throws { try place.keeps(file) } }

  package func holds(_ point: LogPoint) throws -> Bool { try file.find(point.position, header: header) != nil }

  /// The first whole commit from a number on. In a compacted file, the first of all stands for every earlier one.
  package func firstCommit(from number: UInt64 = 0) throws -> LogPoint? {
    let reader = CommitReader(file, salt: header.salt, after: header.start, limit: try file.size())
    while let frame = try reader.next() {
      if frame.header.isLast, frame.header.commit >= number { return LogPoint(reader.position) }
    }
    return nil
  }

  /// Throws `.corrupt` unless every frame up to a point still has its checksums.
  package func checkFrames(upTo point: LogPoint) throws {
    let reader = CommitReader(file, salt: header.salt, after: header.start, limit: point.end)
    while reader.position.end < point.end { _ = try reader.requireNext() }
  }

  /// Syncs the commits that follow a point, and returns the ends of some: one about every `strideBytes`, and the last.
  package func durableCommits(after point: LogPoint, strideBytes: Int) throws -> [LogPoint] {
    let sealedEnd = try Seals(reading: file, salt: header.salt).end
    let syncer = writersSyncer
    guard try max(sealedEnd, syncer?.durableEnd ?? 0) > point.end || hasNews(after: point) else { return [] }
    // The writer's own syncer must see any failure, so where there is one, it makes the sync.
    try syncer?.syncCommits()
    let limit = syncer?.durableEnd
    var recovery = Recovery(file, salt: header.salt, from: point.position, syncedEnd: max(sealedEnd, limit ?? 0))
    var (cuts, last): ([LogPoint], LogPoint) = ([], point)
    try recovery.replayRacing { frame in
      guard frame.header.isLast, frame.end.end <= limit ?? .max else { return }
      if last.end - (cuts.last ?? point).end >= strideBytes { cuts.append(last) }
      last = LogPoint(frame.end)
    }
    guard last != point else { return [] }
    if limit == nil, recovery.claimedEnd < last.end { try makeDurable(upTo: last, claimedEnd: recovery.claimedEnd) }
    return cuts + [last]
  }

  /// Copies bytes of the file, which must be there. The seals change in place, so they are given as in a new file.
  package func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws {
    guard let start = buffer.baseAddress else { return }
    try file.read(into: start, exactly: buffer.count, at: offset)
    guard offset < FileHeader.contentStart else { return }
    var seal = ByteList()
    seal.append(zeros: Seals.byteCount)
    for sealOffset in Seals.offsets {
      Seals.encode(end: header.logStart, salt: header.salt, offset: sealOffset, into: seal.start)
      for index in 0..<seal.count where buffer.indices.contains(sealOffset + index - offset) {
        buffer[sealOffset + index - offset] = seal[index]
      }
    }
  }

  /// A shared store syncs only in its turn, and waiting for that could hold up a save.
  private var writersSyncer: LogSyncer? {
    guard let writer, !writer.isShared, !writer.options.isReadOnly,
      let generation = try? RetainedSnapshot(of: writer.engine.versions).generation,
      generation.file.handle.identity == file.handle.identity
    else { return nil }
    return generation.syncer
  }

  /// Whether a whole commit follows, or bytes that are no frame. A long commit is read only as far as it has grown.
  private func hasNews(after point: LogPoint) throws -> Bool {
    var from = point.position
    if let (start, end) = unfinished.take(), start == point {
      // A writer that gave up has erased those frames.
      var crc: UInt32 = 0
      _ = try file.read(into: &crc, upTo: 4, at: end.headerOffset + FrameHeader.crcOffset)
      if crc == end.headerCRC { from = end }
    }
    let reader = CommitReader(file, salt: header.salt, after: from, limit: try file.size())
    do {
      while let frame = try reader.next() {
        if frame.header.isLast { return true }
      }
      if reader.position.end > point.end { unfinished = (point, reader.position) }
      return try reader.window.bytes(at: reader.position.end, count: FrameHeader.byteCount)?.lastNonZero != nil
    } catch let error as VarveError where error.kind == .io {
      // The writer may have trimmed the file meanwhile, which a recovery can tell from a failure.
      return true
    }
  }

  private func makeDurable(upTo point: LogPoint, claimedEnd: Int) throws {
    guard claimedEnd >= doubtedEnd else {
      throw VarveError(
        .io, "A sync of \(place.path) has failed. Its last commits wait until its writer has synced them.")
    }
    do { try file.sync() } catch {
      doubtedEnd = point.end
      throw error
    }
    // A writer withdraws a commit whose write reported failure, even if all of it is there.
    guard try holds(point) else {
      throw VarveError(.io, "Commit \(point.commit) was withdrawn from \(place.path) while it was read.")
    }
  }
}

extension KeyValueStore {
  /// Nil in memory.
  package var fileSystem: (any FileSystem)? { engine.settings.isInMemory ? nil : engine.place.fileSystem }

  /// The number of the latest commit that this process knows of, or nil once the store is closed.
  package var knownCommit: UInt64? { (try? engine.retainLatest())?.view.commitNumber }

  package var isClosed: Bool { (try? RetainedSnapshot(of: engine.versions)) == nil }
}
