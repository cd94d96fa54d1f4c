/// The id and the number of words of each document. It holds one block of each, so visit documents in order.
/// One thread uses it.
final class DocumentTable {
  private let index: SearchIndex
  @exclusivity(unchecked) private var lengthBlock: Int = -1
  @exclusivity(unchecked) private var lengths: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var idBlock: Int = -1
  /// The ids of the block, end to end. A document that has none has an empty one.
  @exclusivity(unchecked) private var ids: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var idBounds: [Int] = []
  @exclusivity(unchecked) private var scratch: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var buffer: ValueBuffer = ValueBuffer()

  init(_ index: SearchIndex) { self.index = index }

  @inline(__always)
  func length(of document: Int, in view: StoreView) throws -> Int {
    if document / SearchIndex.lengthsPerBlock != lengthBlock { try loadLengths(around: document, in: view) }
    let offset = document % SearchIndex.lengthsPerBlock &* 4
    guard offset &+ 4 <= lengths.count else { return 0 }
    return Int(lengths.bytes.loadUnaligned(fromByteOffset: offset, as: UInt32.self).littleEndian)
  }

  /// Empty if there is no such document. The bytes are valid until the next call.
  func idKey(of document: Int, in view: StoreView) throws -> Bytes {
    let (block, position) = document.quotientAndRemainder(dividingBy: SearchIndex.idsPerBlock)
    if block != idBlock {
      var reader = SearchBytes(try value(SearchIndex.Prefix.ids, block: block, in: view))
      (idBlock, idBounds) = (-1, [0])
      idBounds.reserveCapacity(SearchIndex.idsPerBlock + 1)
      ids.removeAll()
      scratch.removeAll()
      while !reader.isAtEnd {
        try reader.string(after: &scratch)
        try ids.append(scratch.bytes)
        idBounds.append(ids.count)
      }
      idBlock = block
    }
    return ids.bytes.slice(position + 1 < idBounds.count ? idBounds[position]..<idBounds[position + 1] : 0..<0)
  }

  @inline(never)
  private func loadLengths(around document: Int, in view: StoreView) throws {
    let block = document / SearchIndex.lengthsPerBlock
    let bytes = try value(SearchIndex.Prefix.lengths, block: block, in: view)
    lengths.removeAll()
    try lengths.append(bytes)
    lengthBlock = block
  }

  private func value(_ prefix: UInt8, block: Int, in view: StoreView) throws -> Bytes {
    scratch.removeAll()
    try scratch.append(prefix)
    try scratch.append(bigEndian: UInt64(block), byteCount: 4)
    return try view.value(for: scratch.bytes, in: index.keyspace, buffer: &buffer) ?? Bytes(start: nil, count: 0)
  }
}
