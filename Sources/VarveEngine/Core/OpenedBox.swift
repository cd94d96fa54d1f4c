/// The box of an encrypted log that a reader opened last. Neighbouring keys often share one.
struct OpenedBox: ~Copyable {
  private var room: ByteList = ByteList()
  private var plain: Bytes = .empty
  /// A writer encrypts no offset twice, so the two name a box in any file. No box lies at zero.
  private var name: (offset: Int, writer: UInt64) = (0, 0)

  /// The plain records of the box at a location that has been written. They last until the next call.
  @inline(__always)
  mutating func records(at location: Location, in view: borrowing StoreView, of file: StoreFile) throws -> Bytes {
    guard let cipher = file.cipher else { return .empty }
    let (offset, writer) = (location.offset, cipher.writers.writer(at: location.offset))
    if name.offset == offset, name.writer == writer { return plain }
    (name, plain) = ((0, 0), .empty)
    var count = min(location.extent, view.writtenEnd &- offset)
    let copy = UnsafeMutableRawPointer(room.reserve(count))
    if offset &+ count <= view.mappedEnd {
      // Mapped bytes are copied first, since they could change between their check and their decryption.
      count = RecordBox.first(in: Bytes(start: view.mapped.start + offset, count: count))?.count ?? 0
      copy.copyMemory(from: view.mapped.start + offset, byteCount: count)
    } else {
      try file.read(into: copy, exactly: count, at: offset)
    }
    guard let box = RecordBox.first(in: Bytes(start: copy, count: count)),
      let records = try cipher.decryptInPlace(box.dropping(4), at: RecordBox.place(at: offset, by: writer))
    else { throw file.forged("the record", at: offset) }
    (name, plain) = ((offset, writer), records)
    return records
  }
}
