// An encrypted manifest is one box. It begins with the log's writers, which an open could otherwise learn only by
// reading every frame.
extension Manifest {
  static func encrypt(_ encoded: Bytes, upTo position: LogPosition, at offset: Int, with cipher: FileCipher) throws
    -> ByteList
  {
    var plain = ByteList()
    defer { extendLifetime(plain) }
    cipher.writers.encode(upTo: position.end, onto: &plain)
    plain.append(bytes: encoded)
    var box = ByteList()
    try cipher.appendBox(of: plain.bytes, at: BoxPlace(purpose: .manifest, offset: offset), to: &box)
    return box
  }

  /// Decrypts the caller's own bytes where they lie, and tells the cipher of the writers. If the checkpoint is then not
  /// used, the replay corrects that.
  static func decrypt(_ box: Bytes, at offset: Int, with cipher: FileCipher) throws -> Manifest? {
    guard let plain = try cipher.decryptInPlace(box, at: BoxPlace(purpose: .manifest, offset: offset)) else {
      return nil
    }
    var reader = ByteReader(bytes: plain)
    return cipher.writers.load(from: &reader) ? decode(plain.dropping(reader.offset)) : nil
  }
}
