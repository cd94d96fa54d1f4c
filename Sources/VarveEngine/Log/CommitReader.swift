import CVarve

/// The one walk over a log's frames. Recovery, compaction, the repair of a checkpoint and every report go through it, so
/// they cannot disagree on what a log holds. A frame's bytes last until the reader's next call.
final class CommitReader {
  /// A part of a log that may be damaged: one frame, or what lies between two.
  struct Stretch {
    var offset: Int
    /// It passes the reader's limit if the file has been cut.
    var end: Int
    /// Nil if it fails its checksum. The payload's is not checked.
    var header: FrameHeader?
    /// False if it comes straight after a valid header and does not continue from that.
    var isInSequence: Bool = true
  }

  let window: LogWindow
  /// Just after the last frame that was returned.
  private(set) var position: LogPosition
  private let salt: UInt64
  /// False until the first frame, for a reader that was given only an offset.
  private var knowsPrevious: Bool = true
  private var stretchEnd: Int
  private var plain: ByteList = ByteList()

  init(_ file: StoreFile, salt: UInt64, after position: LogPosition, limit: Int) {
    window = LogWindow(file, limit: limit)
    self.salt = salt
    self.position = position
    stretchEnd = position.end
  }

  /// Starts at the end of some commit, of which nothing else is known. Only `nextChained()` can go on from there.
  convenience init(_ file: StoreFile, salt: UInt64, atOffset offset: Int, limit: Int) {
    self.init(file, salt: salt, after: LogPosition(startingAt: offset), limit: limit)
    knowsPrevious = false
  }

  // MARK: Up to the first damage

  /// The next frame, if it is all there, both its checksums hold, and it names the header before it.
  func nextChained() throws -> Frame? {
    let offset = position.end
    guard let header = try header(at: offset) else { return nil }
    guard header.payloadCount <= FrameHeader.payloadLimit else {
      throw window.file.corrupt("the frame at offset \(offset) claims \(header.payloadCount) bytes")
    }
    guard let bytes = try window.bytes(at: offset, count: FrameHeader.byteCount + header.payloadCount) else {
      return nil
    }
    let frame = Frame(header: header, offset: offset, bytes: bytes)
    guard frame.payload.crc() == header.payloadCRC else { return nil }
    guard header.previousCRC == position.headerCRC || !knowsPrevious else { return nil }
    (position, knowsPrevious) = (frame.end, true)
    return frame
  }

  /// The frame that continues the log, or nil if none does. Throws if its checksums hold but its content cannot be
  /// right: that is a newer or a broken writer, and no crash.
  func next() throws -> Frame? {
    assert(knowsPrevious)
    let previous = position
    guard let frame = try nextChained() else { return nil }
    let (header, file) = (frame.header, window.file)
    guard header.isKnown else {
      throw file.newerFormat("a frame of kind \(header.kind) with flags \(header.flags) at offset \(frame.offset)")
    }
    guard header.follows(previous) else {
      throw file.corrupt("the frame at offset \(frame.offset) does not follow from the one before it")
    }
    return frame
  }

  /// The same, where the log is known to go on.
  func requireNext() throws -> Frame {
    guard let frame = try next() else {
      throw window.file.corrupt("the frame at offset \(position.end) fails its checksum")
    }
    return frame
  }

  /// The next frame of a log that is known to be whole up to the reader's limit, or nil at that limit.
  /// Unlike the calls above it decrypts, if the file has been unlocked.
  func nextBeforeLimit() throws -> Frame? {
    position.end < window.limit ? try decrypting(requireNext(), extendsLog: false) : nil
  }

  /// The frame that was just returned, with plain records if the file has been unlocked. See `Frame.decrypted`.
  @inline(__always)
  func decrypting(_ frame: Frame, extendsLog: Bool) throws -> Frame {
    guard let cipher = window.file.cipher else { return frame }
    return try frame.decrypted(by: cipher, of: window.file, extendsLog: extendsLog, into: &plain)
  }

  /// The first frame of the next commit, or nil unless that commit is whole: a longer one is first read to its end.
  func nextOfWholeCommit() throws -> Frame? {
    let start = position
    guard let first = try next() else { return nil }
    if first.header.isLast { return first }
    while !position.endsCommit, try next() != nil {}
    let isWhole = position.endsCommit
    position = start
    return isWhole ? try requireNext() : nil
  }

  /// Walks whole frames that this process made and still has in memory, so nothing is checked.
  @inline(__always)
  static func forEachFrame(in frames: Bytes, at offset: Int, _ body: (Frame) throws -> Void) rethrows {
    var done = 0
    while done < frames.count {
      let header = FrameHeader(trusting: frames.slice(done, count: FrameHeader.byteCount).start)
      let bytes = frames.slice(done, count: FrameHeader.byteCount + header.payloadCount)
      try body(Frame(header: header, offset: offset + done, bytes: bytes))
      done += bytes.count
    }
  }

  // MARK: Past damage

  /// Covers the log up to the limit, stepping over damage to the next valid header.
  func nextStretch() throws -> Stretch? {
    let offset = stretchEnd
    guard offset < window.limit else { return nil }
    guard let header = try header(at: offset), header.payloadCount <= FrameHeader.payloadLimit else {
      stretchEnd = try findHeader(from: offset + 1)?.offset ?? window.limit
      return Stretch(offset: offset, end: stretchEnd)
    }
    let continues = header.previousCRC == position.headerCRC && header.follows(position) && header.isKnown
    let isInSequence = continues || position.end != offset
    position = LogPosition(after: header, at: offset)
    stretchEnd = position.end
    return Stretch(offset: offset, end: stretchEnd, header: header, isInSequence: isInSequence)
  }

  /// The furthest that any valid header claims to be synced, among those that start in a range of offsets.
  /// Every offset is tried, since a torn header's length cannot be trusted to lead to the next.
  func furthestClaim(in offsets: Range<Int>) throws -> Int {
    var (claim, offset) = (0, offsets.lowerBound)
    while offset < offsets.upperBound, let (header, found) = try findHeader(from: offset) {
      claim = max(claim, header.durableEnd)
      offset = found + 1
    }
    return claim
  }

  /// The first valid header from an offset on. It looks as far as the limit, however far that is.
  private func findHeader(from start: Int) throws -> (header: FrameHeader, offset: Int)? {
    var offset = start
    while window.limit - offset >= FrameHeader.byteCount {
      guard let chunk = try window.bytes(at: offset, count: min(window.limit - offset, 64 << 10)) else { break }
      let starts = chunk.count - FrameHeader.byteCount + 1
      var index = 0
      while let hit = varve_find_byte(chunk.start + index, FrameHeader.marker.0, starts - index) {
        index = hit - chunk.start
        if let header = FrameHeader.decode(hit, salt: salt, offset: offset + index) { return (header, offset + index) }
        index += 1
      }
      offset += starts
    }
    return nil
  }

  fileprivate func header(at offset: Int) throws -> FrameHeader? {
    guard let bytes = try window.bytes(at: offset, count: FrameHeader.byteCount) else { return nil }
    return FrameHeader.decode(bytes.start, salt: salt, offset: offset)
  }
}

extension StoreFile {
  /// The end of a commit as the file itself gives it, or nil if that commit is not there.
  func find(_ position: LogPosition, header: FileHeader) throws -> LogPosition? {
    if position.end <= header.logStart {
      return position.end == header.logStart && position.commit == 0 && !header.hasBase ? header.start : nil
    }
    let size = try size()
    guard position.end <= size else { return nil }
    let limit = min(size, position.headerOffset + FrameHeader.byteCount)
    let reader = CommitReader(self, salt: header.salt, after: header.start, limit: limit)
    guard let frame = try reader.header(at: position.headerOffset) else { return nil }
    let found = LogPosition(after: frame, at: position.headerOffset)
    let isSame = found.end == position.end && found.headerCRC == position.headerCRC && found.commit == position.commit
    return isSame && found.endsCommit && found.commit < 1 << 62 ? found : nil
  }
}
