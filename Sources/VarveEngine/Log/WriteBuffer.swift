/// Gathers consecutive writes into pieces that start at multiples of one size. The page cache sizes its folios by the
/// write, and maps an aligned 2 MiB one as a huge page, which spares later reads most of their TLB misses.
struct WriteBuffer: ~Copyable {
  private let pieceBytes: Int
  private var pending: ByteList = ByteList()
  private var pendingOffset: Int

  init(at offset: Int, pieceBytes: Int) {
    self.pieceBytes = pieceBytes
    pendingOffset = offset
  }

  mutating func append(_ bytes: Bytes, to file: StoreFile) throws {
    var rest = bytes
    while rest.count > 0 {
      let room = pieceBytes - (pendingOffset + pending.count) % pieceBytes
      let count = min(room, rest.count)
      pending.append(bytes: rest.slice(0, count: count))
      rest = rest.dropping(count)
      guard count == room else { return }
      try flush(to: file)
      file.handle.startWriteback(at: pendingOffset - pieceBytes, count: pieceBytes)
    }
  }

  mutating func flush(to file: StoreFile) throws {
    try file.write(pending.bytes, at: pendingOffset)
    pendingOffset += pending.count
    pending.count = 0
  }
}
