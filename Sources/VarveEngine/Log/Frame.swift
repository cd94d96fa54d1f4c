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
    let (bytes, offset) = records(in: file)
    var walk = RecordWalk(bytes, at: offset, of: file)
    while !walk.isAtEnd {
      guard let (record, location) = walk.next() else { throw walk.error(in: file) }
      try body(record, location)
    }
  }
}
