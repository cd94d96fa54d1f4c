import CVarve

/// Reads frames with `pread` through a window that grows as reading goes on. Bytes that it returns last until its
/// next call. A failed or short read throws: it is never taken for the end of the log.
final class FrameReader {
  struct Frame {
    var header: FrameHeader
    var payload: Bytes
    var payloadOffset: Int
    var position: LogPosition
  }

  let file: StoreFile
  /// Nothing from here on is read.
  let limit: Int
  private let salt: UInt64
  private var window: ByteList = ByteList()
  private var windowOffset: Int = 0
  private var readAheadBytes: Int = 4096

  init(_ file: StoreFile, salt: UInt64, limit: Int) {
    self.file = file
    self.salt = salt
    self.limit = limit
  }

  /// Nil if they would pass `limit`.
  func bytes(at offset: Int, count: Int) throws -> Bytes? {
    guard offset <= limit, count <= limit - offset else { return nil }
    if offset < windowOffset || offset + count > windowOffset + window.count {
      let wanted = min(max(count, readAheadBytes), limit - offset)
      readAheadBytes = min(readAheadBytes * 4, 256 << 10)
      window.count = 0
      // Only the bytes asked for must be there: beside a writer, a tail that is read ahead may have been trimmed.
      let found = try file.read(into: window.reserve(wanted), upTo: wanted, at: offset)
      window.count = found
      windowOffset = offset
      guard found >= count else { throw file.cutShort(at: offset + found) }
    }
    return window.bytes.slice(offset - windowOffset, count: count)
  }

  func header(at offset: Int) throws -> FrameHeader? {
    guard let bytes = try bytes(at: offset, count: FrameHeader.byteCount) else { return nil }
    return FrameHeader.decode(bytes.start, salt: salt, offset: offset)
  }

  /// The frame at an offset, if it is all there and both its checksums hold.
  func frame(at offset: Int) throws -> Frame? {
    guard let header = try header(at: offset) else { return nil }
    guard header.payloadCount <= FrameHeader.payloadLimit else {
      throw file.corrupt("the frame at offset \(offset) claims \(header.payloadCount) bytes")
    }
    guard let whole = try bytes(at: offset, count: FrameHeader.byteCount + header.payloadCount) else { return nil }
    let payload = whole.dropping(FrameHeader.byteCount)
    guard payload.crc() == header.payloadCRC else { return nil }
    return Frame(
      header: header, payload: payload, payloadOffset: offset + FrameHeader.byteCount,
      position: LogPosition(after: header, at: offset))
  }

  /// The frame that continues the log, or nil if none does. Throws if its checksums hold but its content cannot be
  /// right: that is a newer or a broken writer, and no crash.
  func frame(after position: LogPosition) throws -> Frame? {
    guard let frame = try frame(at: position.end), frame.header.previousCRC == position.headerCRC else { return nil }
    let header = frame.header
    guard header.isKnown else {
      throw file.newerFormat("a frame of kind \(header.kind) with flags \(header.flags) at offset \(position.end)")
    }
    guard header.follows(position) else {
      throw file.corrupt("the frame at offset \(position.end) does not follow from the one before it")
    }
    return frame
  }

  /// The same, where the log is known to go on.
  func requireFrame(after position: LogPosition) throws -> Frame {
    guard let frame = try frame(after: position) else {
      throw file.corrupt("the frame at offset \(position.end) fails its checksum")
    }
    return frame
  }

  /// The first valid header from an offset on. It looks as far as `limit`, however far that is.
  func findHeader(from start: Int) throws -> (header: FrameHeader, offset: Int)? {
    var offset = start
    while limit - offset >= FrameHeader.byteCount {
      guard let chunk = try bytes(at: offset, count: min(limit - offset, 64 << 10)) else { break }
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

  /// The offset after the last byte that is not zero, or `start` if only zeros follow that.
  func endOfContent(from start: Int) throws -> Int {
    var (offset, end) = (start, start)
    while offset < limit, let chunk = try bytes(at: offset, count: min(limit - offset, 64 << 10)) {
      if let last = chunk.lastNonZero { end = offset + last + 1 }
      offset += chunk.count
    }
    return end
  }
}

extension StoreFile {
  /// Whether the frame that led to a position is still there.
  func holds(_ position: LogPosition, salt: UInt64) throws -> Bool {
    if position.end == FileHeader.logStart { return position.headerCRC == 0 && position.commit == 0 }
    let size = try size()
    guard position.end <= size else { return false }
    let reader = FrameReader(self, salt: salt, limit: min(size, position.headerOffset + FrameHeader.byteCount))
    guard let header = try reader.header(at: position.headerOffset) else { return false }
    let found = LogPosition(after: header, at: position.headerOffset)
    return found.endsCommit && found.end == position.end && found.headerCRC == position.headerCRC
      && found.commit == position.commit && found.commit < 1 << 62
  }
}
