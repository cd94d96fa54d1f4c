import VarveEngine

/// What precedes the bytes of a piece. Any one header says which pieces a restore of it needs. FORMAT.md has the layout.
struct PieceHeader: Equatable, Sendable {
  /// The last piece that holds a whole file, and the first commit in that file.
  struct Base: Equatable, Sendable {
    var number: Int
    var shippedAt: Int64
    var firstCommit: UInt64
    var firstMicroseconds: Int64
  }

  static var byteCount: Int { 160 }
  static var numberLimit: Int { 1 << 62 }
  /// "\u{89}VarveRp"
  private static var magic: UInt64 { 0x7052_6576_7261_5689 }
  private static var version: UInt32 { 1 }

  var number: Int
  /// The `crc` of the header before it, or 0 in the first.
  var previousCRC: UInt32
  /// It rises with each new writer.
  var epoch: UInt64
  /// Drawn by that writer.
  var token: UInt64
  var shippedAt: Int64
  var log: LogIdentity
  var base: Base
  /// The piece holds the file's bytes from `start` to `last.end`.
  var start: Int
  var last: LogPoint
  var bodyCRC: UInt32

  var isBase: Bool { base.number == number }
  var body: Range<Int> { start..<last.end }
  var crc: UInt32 { encoded.withUnsafeBytes { Bytes($0).start.u32(Self.byteCount - 4) } }

  func follows(_ previous: PieceHeader) -> Bool {
    previousCRC == previous.crc && (isBase || (log == previous.log && start == previous.last.end))
  }

  var encoded: [UInt8] {
    var bytes = [UInt8](repeating: 0, count: Self.byteCount)
    bytes.withUnsafeMutableBytes { buffer in
      guard let at = buffer.baseAddress else { return }
      at.set(u64: Self.magic, 0)
      at.set(u32: Self.version, 8)
      at.set(u32: previousCRC, 12)
      at.set(u64: UInt64(number), 16)
      at.set(u64: epoch, 24)
      at.set(u64: token, 32)
      at.set(u64: UInt64(bitPattern: shippedAt), 40)
      at.set(u64: UInt64(truncatingIfNeeded: log.storeID), 48)
      at.set(u64: UInt64(log.storeID >> 64), 56)
      at.set(u64: log.salt, 64)
      at.set(u64: UInt64(base.number), 72)
      at.set(u64: UInt64(bitPattern: base.shippedAt), 80)
      at.set(u64: base.firstCommit, 88)
      at.set(u64: UInt64(bitPattern: base.firstMicroseconds), 96)
      at.set(u64: UInt64(start), 104)
      at.set(u64: UInt64(last.end), 112)
      at.set(u64: last.commit, 120)
      at.set(u64: UInt64(bitPattern: last.microseconds), 128)
      at.set(u64: UInt64(last.frameOffset), 136)
      at.set(u32: last.nonce, 144)
      at.set(u32: last.frameCRC, 148)
      at.set(u32: bodyCRC, 152)
      at.set(u32: Bytes(start: at, count: 156).crc(), 156)
    }
    return bytes
  }
}

extension PieceHeader {
  /// Nil if the bytes do not begin with a valid header. `name` is for the error about a newer one.
  init?(_ bytes: Bytes, of name: @autoclosure () -> String) throws {
    let at = bytes.start
    guard bytes.count >= Self.byteCount, at.u64(0) == Self.magic, at.u32(156) == bytes.slice(0, count: 156).crc() else {
      return nil
    }
    guard at.u32(8) == Self.version else {
      throw VarveError(.newerFormat, "\(name()) was written by a later version of Varve. Update Varve.")
    }
    let (count, time) = ({ Int(clamping: at.u64($0)) }, { Int64(bitPattern: at.u64($0)) })
    self.init(
      number: count(16), previousCRC: at.u32(12), epoch: at.u64(24), token: at.u64(32), shippedAt: time(40),
      log: LogIdentity(storeID: UInt128(at.u64(56)) << 64 | UInt128(at.u64(48)), salt: at.u64(64)),
      base: Base(number: count(72), shippedAt: time(80), firstCommit: at.u64(88), firstMicroseconds: time(96)),
      start: count(104),
      last: LogPoint(
        end: count(112), commit: at.u64(120), microseconds: time(128), nonce: at.u32(144), frameOffset: count(136),
        frameCRC: at.u32(148)),
      bodyCRC: at.u32(152))
    guard 1 <= base.number, base.number <= number, number < Self.numberLimit, isBase == (start == 0), start <= last.end,
      last.frameOffset < last.end, last.end < 1 << 44
    else { return nil }
  }
}
