/// Encrypts the frames of one `LogWriter`. One thread at a time.
final class FrameEncryptor {
  private let cipher: FileCipher
  private var nonces: Nonces?
  private var writer: UInt64 = 0
  /// How far `writer` has encrypted. Going back over that, as after a failed write, takes a new writer.
  private var writerEnd: Int = .max
  private var output: ByteList = ByteList()

  init(_ cipher: FileCipher) { self.cipher = cipher }

  /// Returns the frame as the file stores it, which lasts until the next call, and completes `header`.
  @inline(never)
  func encrypt(_ frame: Bytes, header: inout FrameHeader, salt: UInt64, at offset: Int) throws -> Bytes {
    if offset < writerEnd { writer = max(1, cipher.entropy()) }
    writerEnd = offset + frame.count
    var nonces = self.nonces ?? Nonces(from: cipher)
    nonces.renew(from: cipher)
    defer { self.nonces = nonces }
    let start = UnsafeMutableRawPointer(output.reserve(frame.count))
    // Each gap says where its box starts, so going back parses no record.
    var place = frame.count
    while place > FrameHeader.byteCount + Voucher.byteCount {
      let count = frame.start.u32(place - RecordBox.overhead)
      place -= Int(count) + RecordBox.overhead
      start.set(u32: count, place)
      try cipher.encrypt(
        frame.slice(place, count: Int(count)), into: start + place + 4,
        at: RecordBox.place(at: offset + place, by: writer), nonces: &nonces)
    }
    header.encode(into: start, salt: salt, offset: offset)
    let voucher = Voucher(writer: writer, previousWriter: cipher.writers.writer(at: offset - 1))
    try voucher.encode(into: start, at: offset, cipher: cipher, nonces: &nonces)
    let stored = Bytes(start: start, count: frame.count)
    header.payloadCRC = stored.dropping(FrameHeader.byteCount).crc()
    header.encode(into: start, salt: salt, offset: offset)
    cipher.writers.note(writer, from: offset)
    return stored
  }

  func releaseRoom() { output = ByteList() }
}

extension Frame {
  /// The same frame with plain records, in `output`. Its checksums hold, so a box that does not open is no torn tail.
  ///
  /// With `extendsLog` it must follow the frames that are known so far, and becomes known. Otherwise it must be one of them.
  @inline(never)
  func decrypted(by cipher: FileCipher, of file: StoreFile, extendsLog: Bool, into output: inout ByteList) throws
    -> Frame
  {
    guard let voucher = try Voucher.authentic(in: bytes, at: offset, cipher: cipher),
      voucher.previousWriter == cipher.writers.writer(at: offset - 1),
      extendsLog || voucher.writer == cipher.writers.writer(at: offset)
    else { throw file.forged("the frame", at: offset) }
    let start = UnsafeMutableRawPointer(output.reserve(bytes.count))
    var done = FrameHeader.byteCount + Voucher.byteCount
    start.copyMemory(from: bytes.start, byteCount: done)
    while done < bytes.count {
      guard let box = RecordBox.first(in: bytes.dropping(done)),
        try cipher.decrypt(
          box.dropping(4), into: start + done, at: RecordBox.place(at: offset &+ done, by: voucher.writer)) != nil
      else { throw file.forged("the record", at: offset + done) }
      let count = box.count &- RecordBox.overhead
      RecordBox.markGap(at: start + done + count, after: count)
      done &+= box.count
    }
    if extendsLog { cipher.writers.note(voucher.writer, from: offset) }
    return Frame(header: header, offset: offset, bytes: Bytes(start: start, count: bytes.count))
  }
}

extension StoreFile {
  /// Whether the frame that led to a position is the one that the cipher's table of writers knows. True of a plain log.
  func vouches(for position: LogPosition) throws -> Bool {
    guard let cipher, position.commit > 0 else { return true }
    let window = LogWindow(self, limit: position.end)
    defer { extendLifetime(window) }
    guard let start = try window.bytes(at: position.headerOffset, count: FrameHeader.byteCount + Voucher.byteCount)
    else { return false }
    return try Voucher.authentic(in: start, at: position.headerOffset, cipher: cipher)?.writer
      == cipher.writers.writer(at: position.headerOffset)
  }
}
