/// The first bytes of a store, written once.
struct FileHeader: Sendable {
  /// What every format begins with.
  static var byteCount: Int { 48 }
  static var blockBytes: Int { 4096 }
  static var saltOffset: Int { 36 }
  /// The header and the two seals have a block each. Then comes the base, if there is one, and then the log.
  static var contentStart: Int { 3 * blockBytes }
  /// Format 2 goes on with where the base ends, under a checksum of its own.
  static var extendedCount: Int { 68 }
  /// "\u{89}Varve\r\n", which a transfer in text mode would change.
  private static var magic: UInt64 { 0x0A0D_6576_7261_5689 }
  private static var reservedFeatures: [String] { ["encryption", "expiry", "retained history", "shared writing"] }

  var format: Int
  var storeID: (UInt64, UInt64)
  /// New for every rewrite. It seeds the checksums of frames and seals, so no other file's bytes pass for ours.
  var salt: UInt64
  /// Where the first frame lies.
  var logStart: Int = FileHeader.contentStart
  /// Where a copy of the records that describe the base begins, for a salvage. Zeros follow it, up to `logStart`.
  var spareStart: Int = FileHeader.contentStart
  /// Required feature 0, which only format 2 has.
  var isEncrypted: Bool = false

  var hasBase: Bool { logStart > Self.contentStart }
  /// Before the first commit.
  var start: LogPosition { LogPosition(startingAt: logStart) }
  var hashSeed: UInt64 { storeID.0 }

  init(format: Int, storeID: (UInt64, UInt64)? = nil, drawingFrom fileSystem: any FileSystem) {
    self.format = format
    self.storeID = storeID ?? (fileSystem.random(), fileSystem.random())
    salt = fileSystem.random()
  }

  init(reading file: StoreFile) throws {
    var storage = ByteList()
    defer { extendLifetime(storage) }
    let at = UnsafeRawPointer(storage.reserve(Self.extendedCount))
    let count = try file.read(into: storage.start, upTo: Self.extendedCount, at: 0)
    guard count >= 8, at.u64(0) == Self.magic else {
      let isSQLite = count >= 6 && Bytes(start: at, count: 6).buffer.elementsEqual("SQLite".utf8)
      let what = count == 0 ? "it is empty" : isSQLite ? "it is an SQLite database" : "it does not begin like one"
      throw VarveError(.notAStore, "\(file.path) is not a Varve store: \(what). Check the path.")
    }
    guard count >= Self.byteCount else { throw file.corrupt("it ends at offset \(count), inside its header") }
    guard at.u32(44) == Bytes(start: at, count: 44).crc(), at.u32(8) != 0 else {
      throw file.corrupt("the header at offset 0 fails its checksum")
    }
    format = Int(at.u32(8))
    guard format <= Limits.newestFormat else { throw file.newerFormat("format \(format)") }
    isEncrypted = format > 1 && at.u32(12) & 1 == 1
    let required = at.u32(12) & (isEncrypted ? ~1 : ~0)
    guard required == 0 else {
      let names = (0..<32).filter { required >> $0 & 1 == 1 }.map {
        $0 < Self.reservedFeatures.count ? Self.reservedFeatures[$0] : "feature \($0)"
      }
      throw file.newerFormat(names.joined(separator: " and "))
    }
    storeID = (at.u64(20), at.u64(28))
    salt = at.u64(Self.saltOffset)
    guard format > 1 else { return }
    guard count == Self.extendedCount, let extent = Self.baseExtent(inHeader: at, salt: salt) else {
      throw file.corrupt("the header at offset 0 fails its checksum")
    }
    (spareStart, logStart) = extent
  }

  /// Nil if that part of a header is damaged, or of format 1.
  static func baseExtent(inHeader at: UnsafeRawPointer, salt: UInt64) -> (spareStart: Int, logStart: Int)? {
    let (logStart, spareStart) = (Int(clamping: at.u64(48)), Int(clamping: at.u64(56)))
    guard at.u32(64) == Bytes(start: at + 48, count: 16).crc(seed: crcSeed(salt, 48)), contentStart <= spareStart,
      spareStart <= logStart, logStart < Location.offsetLimit
    else { return nil }
    return (spareStart, logStart)
  }

  /// Writes the header, and seals that claim an empty log.
  func write(to file: StoreFile) throws {
    assert(format > 1 || !(hasBase || isEncrypted))
    var blocks = ByteList()
    blocks.append(zeros: Self.contentStart)
    let at = UnsafeMutableRawPointer(blocks.start)
    at.set(u64: Self.magic, 0)
    at.set(u32: UInt32(format), 8)
    at.set(u32: isEncrypted ? 1 : 0, 12)
    at.set(u64: storeID.0, 20)
    at.set(u64: storeID.1, 28)
    at.set(u64: salt, Self.saltOffset)
    at.set(u32: Bytes(start: at, count: 44).crc(), 44)
    if format > 1 {
      at.set(u64: UInt64(logStart), 48)
      at.set(u64: UInt64(spareStart), 56)
      at.set(u32: Bytes(start: at + 48, count: 16).crc(seed: crcSeed(salt, 48)), 64)
    }
    for offset in Seals.offsets {
      Seals.encode(end: logStart, salt: salt, offset: offset, into: at + offset)
    }
    if let cipher = file.cipher { try Self.encodeKeyBlocks(of: cipher, into: at) }
    try file.write(blocks.bytes, at: 0)
  }
}

extension StoreFile {
  func newerFormat(_ what: String) -> VarveError {
    VarveError(.newerFormat, "\(path) uses \(what), which this version of Varve does not know. Update Varve.")
  }
}
