// Decides what a log holds. With E the end of the last whole commit that replays, and W the furthest that a seal or
// any valid header claims to be synced:
//
//   W = E, only zeros follow          clean
//   W < E, or other bytes follow      unclean: open at E, and repair before anything is written
//   W > E                             synced data is damaged: throw, and change nothing
//
// Headers past E are evidence and are never applied.

struct Recovery {
  /// Takes the frames of whole commits in order. They are decrypted if the file has been unlocked.
  typealias Sink = (Frame) throws -> Void

  /// E: the end of the last whole commit.
  private(set) var position: LogPosition
  /// W: the furthest that the file claims to be synced.
  private(set) var claimedEnd: Int
  /// The end of the bytes that are not zero.
  private(set) var contentEnd: Int
  private(set) var fileSize: Int = 0
  /// Set while the sink holds part of a commit, when a pass cannot be tried again.
  private var isApplying: Bool = false
  private let file: StoreFile
  private let salt: UInt64

  /// Starts at the log's beginning, at a checkpoint, or where a reader left off.
  init(_ file: StoreFile, salt: UInt64, from position: LogPosition, syncedEnd: Int) {
    self.file = file
    self.salt = salt
    self.position = position
    claimedEnd = syncedEnd
    contentEnd = position.end
  }

  var isClean: Bool { claimedEnd == position.end && contentEnd == position.end }

  /// For the holder of the lock, under whom the file stands still.
  mutating func replayLocked(into sink: Sink) throws {
    try pass(into: sink)
    guard claimedEnd <= position.end else { throw damage }
  }

  /// For a store that follows others all the time. It judges nothing, and so need not read the zeros past the log.
  mutating func replayWholeCommits(into sink: Sink) throws {
    fileSize = try file.size()
    let reader = CommitReader(file, salt: salt, after: position, limit: fileSize)
    while try replayCommit(from: reader, into: sink) {}
  }

  /// For a reader that may be racing a writer. A claim past E, or a short read, is damage only if a second look
  /// finds that nothing has moved.
  mutating func replayRacing(into sink: Sink) throws {
    // The first claim that the commits fell short of. The reader is done once it has reached that.
    var owedEnd: Int?
    var patience = StorePlace.raceLimit
    while true {
      let before = position.end
      do {
        try pass(into: sink)
      } catch let error as VarveError where error.kind == .io && !isApplying {
        // The writer trims the tail when it repairs, aborts or closes, and may have grown it to the same size since.
        if try file.size() == fileSize, position.end == before { patience -= 1 }
        guard patience > 0 else { throw error }
        continue
      }
      // Claims newer than the one that sent us back belong to commits that we need not see.
      if position.end >= owedEnd ?? claimedEnd { return }
      if owedEnd != nil, position.end == before { throw damage }
      owedEnd = owedEnd ?? claimedEnd
    }
  }

  /// A checkpoint may reach past what was synced, and a power cut may then have torn frames that the replay skipped.
  func checkUnclaimedFrames(upTo checkpoint: LogPosition) throws {
    guard claimedEnd < checkpoint.end else { return }
    let reader = CommitReader(file, salt: salt, atOffset: claimedEnd, limit: checkpoint.end)
    while reader.position.end < checkpoint.end, try reader.nextChained() != nil {}
    guard reader.position.end == checkpoint.end, reader.position.headerCRC == checkpoint.headerCRC else {
      throw file.corrupt("the frame at offset \(reader.position.end) is not the one that the checkpoint was made from")
    }
  }

  /// Makes the disk agree with what was replayed, and erases the rest. A failed sync can leave cached pages that the
  /// disk lacks and that no later sync would write, so [W, E) is written again, from bytes validated just now.
  func repair(after early: EarlyRepair? = nil) throws {
    let isDurable = try early?.result() == claimedEnd..<position.end
    if isDurable, fileSize == position.end { return }
    if !isDurable { try file.writeFramesAgain(from: claimedEnd, to: position.end, salt: salt) }
    try file.resize(to: position.end)
    try file.sync()
  }

  private var damage: VarveError {
    let found = fileSize < claimedEnd ? "the file ends at offset \(fileSize)" : "its commits end at \(position.end)"
    return file.corrupt("it was synced up to offset \(claimedEnd), but \(found)")
  }

  private mutating func pass(into sink: Sink) throws {
    fileSize = try file.size()
    guard fileSize >= max(position.end, FileHeader.contentStart) else {
      claimedEnd = max(claimedEnd, position.end)
      throw damage
    }
    let reader = CommitReader(file, salt: salt, after: position, limit: fileSize)
    while try replayCommit(from: reader, into: sink) {}
    contentEnd = try reader.window.endOfContent(from: position.end)
    claimedEnd = max(claimedEnd, try reader.furthestClaim(in: position.end..<contentEnd))
  }

  private mutating func replayCommit(from reader: CommitReader, into sink: Sink) throws -> Bool {
    // The sink cannot take back part of a commit, so a long one is checked to its end first. One that is claimed as
    // synced needs no such look, since the open fails if it is not whole.
    let isClaimed = position.end < claimedEnd
    guard var frame = try isClaimed ? reader.next() : reader.nextOfWholeCommit() else { return false }
    isApplying = true
    while true {
      try sink(reader.decrypting(frame, extendsLog: true))
      claimedEnd = max(claimedEnd, frame.header.durableEnd)
      if frame.header.isLast { break }
      frame = try reader.requireNext()
    }
    isApplying = false
    position = reader.position
    return true
  }
}

extension StoreFile {
  /// Makes whole commits dirty again, from bytes validated just now, so that the next sync writes them.
  func writeFramesAgain(from start: Int, to end: Int, salt: UInt64) throws {
    let reader = CommitReader(self, salt: salt, atOffset: start, limit: end)
    var batch = ByteList()
    while case let offset = reader.position.end, offset < end {
      guard let frame = try reader.nextChained() else {
        throw VarveError(.io, "Cannot repair \(path): offset \(offset) changed while it was read. Open it again.")
      }
      batch.append(bytes: frame.bytes)
      if batch.count >= 64 << 10 || reader.position.end == end {
        try write(batch.bytes, at: reader.position.end - batch.count)
        batch.count = 0
      }
    }
  }
}
