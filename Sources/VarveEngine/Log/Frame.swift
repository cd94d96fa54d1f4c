/// One frame of a log, with borrowed bytes.
struct Frame {
  var header: FrameHeader
  /// Where the header lies in the file.
  var offset: Int
  /// The header and the payload.
  var bytes: Bytes

  @inline(__always) var payload: Bytes { bytes.dropping(FrameHeader.byteCount) }
  @inline(__always) var payloadOffset: Int { offset + FrameHeader.byteCount }
  var end: LogPosition { LogPosition(after: header, at: offset) }

  /// The payload without its voucher, and where that lies in the file. An encrypted frame must have been decrypted.
  @inline(__always)
  func records(in file: StoreFile) -> (bytes: Bytes, offset: Int) {
    (payload.dropping(file.voucherBytes), payloadOffset &+ file.voucherBytes)
  }

  func forEachRecord(of file: StoreFile, _ body: (Record, Location) throws -> Void) throws {
    var (rest, offset) = records(in: file)
    while rest.count > 0 {
      guard let record = Record(parsing: rest), case let size = record.bytes.count + file.recordGap, size <= rest.count
      else { throw Record.parseError(for: rest, at: offset, of: file) }
      try body(record, Location(offset: offset, size: size))
      rest = rest.dropping(size)
      offset += size
    }
  }
}
