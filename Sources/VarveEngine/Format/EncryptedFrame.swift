// In an encrypted log, a frame's payload is a voucher and then boxes of records, each after its length. In memory the same
// frame has each box's plain records and then a gap, so that every box has the same offset in both forms.

/// What begins the payload of an encrypted frame: its writer, that of the frame before, and an empty box over those and
/// the header. A writer encrypts no offset twice, so naming the one before pins down the whole log up to here.
struct Voucher {
  @inline(__always) static var byteCount: Int { 16 + Box.overhead }

  let writer: UInt64
  let previousWriter: UInt64

  /// Nil unless the frame, which starts with its header, has a voucher that was made for it at this offset.
  static func authentic(in frame: Bytes, at offset: Int, cipher: FileCipher) throws -> Voucher? {
    guard frame.count >= FrameHeader.byteCount + byteCount else { return nil }
    let stored = frame.slice(FrameHeader.byteCount, count: byteCount)
    let voucher = Voucher(writer: stored.start.u64(0), previousWriter: stored.start.u64(8))
    let opened = try voucher.withPlace(header: frame.start, offset: offset) {
      try cipher.decrypt(stored.dropping(16), into: UnsafeMutableRawPointer(mutating: UnsafeRawPointer.nowhere), at: $0)
    }
    return opened == nil ? nil : voucher
  }

  /// The frame must have its header, but for the checksums of the payload and of itself.
  func encode(into frame: UnsafeMutableRawPointer, at offset: Int, cipher: FileCipher, nonces: inout Nonces) throws {
    let start = frame + FrameHeader.byteCount
    start.set(u64: writer, 0)
    start.set(u64: previousWriter, 8)
    try withPlace(header: frame, offset: offset) {
      try cipher.encrypt(.empty, into: start + 16, at: $0, nonces: &nonces)
    }
  }

  private func withPlace<R>(header: UnsafeRawPointer, offset: Int, _ body: (BoxPlace) throws -> R) rethrows -> R {
    var plain = (header.u64(0), header.u64(8), header.u64(16), header.u64(24), header.u64(32), previousWriter)
    return try withUnsafeBytes(of: &plain) {
      try body(BoxPlace(purpose: .frame, offset: offset, owner: writer, plain: Bytes($0)))
    }
  }
}

/// Records as an encrypted log stores them. Short neighbours share a box, since a cipher spends as long on starting
/// one as on a few hundred bytes.
enum RecordBox {
  /// What it takes beyond its records.
  @inline(__always) static var overhead: Int { 4 + Box.overhead }
  /// The most bytes of records in a box that has several, and so the most that reading a short one decrypts.
  @inline(__always) static var sharedBytes: Int { 512 }

  /// A gap has the length of the records before it, and then a zero where a record has its kind.
  @inline(__always)
  static func markGap(at gap: UnsafeMutableRawPointer, after count: Int) {
    gap.set(u64: UInt64(truncatingIfNeeded: count), 0)
  }

  @inline(__always)
  static func isGap(at place: UnsafeRawPointer) -> Bool { place.u8(4) == 0 }

  /// Appends the gap after the last `count` bytes.
  @inline(__always)
  static func close(after count: Int, in records: inout ByteList) {
    markGap(at: records.reserve(overhead), after: count)
    records.count &+= overhead
  }

  /// The one that starts `available`, or nil if that is shorter than it says.
  @inline(__always)
  static func first(in available: Bytes) -> Bytes? {
    guard available.count >= overhead, case let count = Int(truncatingIfNeeded: available.start.u32(0)) &+ overhead,
      count <= available.count
    else { return nil }
    return available.slice(0, count: count)
  }

  @inline(__always)
  static func place(at offset: Int, by writer: UInt64) -> BoxPlace {
    BoxPlace(purpose: .record, offset: offset, owner: writer)
  }
}

extension StoreFile {
  /// What follows the records of each box, in a frame in memory.
  @inline(__always) var recordGap: Int { cipher == nil ? 0 : RecordBox.overhead }
  /// What comes before the first record of a frame's payload.
  @inline(__always) var voucherBytes: Int { cipher == nil ? 0 : Voucher.byteCount }

  /// Something has changed bytes that only the key's holder could have written.
  @inline(never)
  func forged(_ what: String, at offset: Int) -> VarveError {
    corrupt("\(what) at offset \(offset) fails authentication")
  }
}
