// The key block of an encrypted file. It lies twice in the file, since nothing could be read without it. Each copy is
// followed by an empty box that vouches for the file header, and by a checksum.

extension FileHeader {
  static var keyBlockOffsets: [Int] { [512, 2 * blockBytes + 512] }
  private static var keyAreaBytes: Int { KeyBlock.byteCount + Box.overhead + 4 }

  /// For a new file, which gets a key of its own if the keyring has a secret.
  init(for file: inout StoreFile, storeID: (UInt64, UInt64)? = nil, settings: Settings, in fileSystem: any FileSystem)
    throws
  {
    self.init(format: settings.format, storeID: storeID, drawingFrom: fileSystem)
    file.cipher = try settings.keyring.makeCipher { fileSystem.random() }
    isEncrypted = file.cipher != nil
  }

  /// Returns the file with its cipher, if it is encrypted. Throws unless the keyring has just what the file needs.
  func unlock(_ file: StoreFile, with keyring: Keyring, in fileSystem: any FileSystem) throws -> StoreFile {
    let offset = Self.keyBlockOffsets[0]
    let block = isEncrypted ? try Self.keyBlock(at: offset, of: file) : nil
    guard isEncrypted == (block != nil) else {
      throw file.corrupt("the key block at offset \(offset) fails its checksum")
    }
    var unlocked = file
    unlocked.cipher = try keyring.unlock(block, of: file.path) { fileSystem.random() }
    guard try !isEncrypted || Self.isVouchedFor(at: offset, in: unlocked) else {
      throw file.corrupt("the header at offset 0 fails authentication")
    }
    return unlocked
  }

  /// Nil if that copy fails its checksum.
  static func keyBlock(at offset: Int, of file: StoreFile) throws -> KeyBlock? {
    guard let area = try keyArea(at: offset, of: file) else { return nil }
    let block = KeyBlock(bytes: Array(area[..<KeyBlock.byteCount]))
    guard block.scheme == KeyBlock.knownScheme else { throw file.newerFormat("encryption scheme \(block.scheme)") }
    guard block.rounds <= Encryption.roundsLimit else {
      throw file.corrupt("the key block at offset \(offset) asks for \(block.rounds) rounds, which is past the limit")
    }
    return block
  }

  /// Whether a copy of the key block is the one of the file's cipher, and the header is as that copy's box says.
  static func isVouchedFor(at offset: Int, in file: StoreFile) throws -> Bool {
    var header = [UInt8](repeating: 0, count: extendedCount)
    guard let cipher = file.cipher, var area = try keyArea(at: offset, of: file),
      area.starts(with: cipher.keyBlock.bytes),
      try file.read(into: &header, upTo: extendedCount, at: 0) == extendedCount
    else { return false }
    return try header.withUnsafeBytes { header in
      try area.withUnsafeMutableBytes { area in
        let box = Bytes(UnsafeRawBufferPointer(area)).slice(KeyBlock.byteCount, count: Box.overhead)
        return try cipher.decryptInPlace(box, at: BoxPlace(purpose: .fileHeader, offset: 0, plain: Bytes(header)))
          != nil
      }
    }
  }

  /// `blocks` is the start of a file, and has its header already.
  static func encodeKeyBlocks(of cipher: FileCipher, into blocks: UnsafeMutableRawPointer) throws {
    var area = ByteList()
    defer { extendLifetime(area) }
    cipher.keyBlock.bytes.withUnsafeBytes { area.append(bytes: Bytes($0)) }
    let place = BoxPlace(purpose: .fileHeader, offset: 0, plain: Bytes(start: blocks, count: extendedCount))
    try cipher.appendBox(of: .empty, at: place, to: &area)
    area.append(integer: area.bytes.crc())
    for offset in keyBlockOffsets { (blocks + offset).copyMemory(from: area.start, byteCount: area.count) }
  }

  private static func keyArea(at offset: Int, of file: StoreFile) throws -> [UInt8]? {
    var area = [UInt8](repeating: 0, count: keyAreaBytes)
    guard try file.read(into: &area, upTo: keyAreaBytes, at: offset) == keyAreaBytes else { return nil }
    let isIntact = area.withUnsafeBytes {
      Bytes($0).start.u32(keyAreaBytes - 4) == Bytes($0).slice(0, count: keyAreaBytes - 4).crc()
    }
    return isIntact ? area : nil
  }
}
