/// The second copy of the records that describe a base. An encrypted file stores them all as if they were one record.
enum Spare {
  /// Does nothing for a plain file.
  static func encrypt(_ records: inout ByteList, for file: StoreFile, at offset: Int) throws {
    guard let cipher = file.cipher else { return }
    var stored = ByteList()
    stored.append(integer: UInt32(records.count))
    try cipher.appendBox(of: records.bytes, at: BoxPlace(purpose: .spare, offset: offset), to: &stored)
    records = stored
  }

  /// The records end to end, or nothing if they do not decrypt. That happens in `stored`, which must be the caller's own.
  static func records(in stored: Bytes, of file: StoreFile, at offset: Int) throws -> Bytes {
    guard let cipher = file.cipher else { return stored }
    guard let box = RecordBox.first(in: stored) else { return .empty }
    return try cipher.decryptInPlace(box.dropping(4), at: BoxPlace(purpose: .spare, offset: offset)) ?? .empty
  }
}
