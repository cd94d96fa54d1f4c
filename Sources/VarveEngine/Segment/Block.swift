/// A value as a segment stores it.
struct PackedValue: BitwiseCopyable {
  /// A longer value lies after its block with a checksum of its own, so that reading keys never reads it.
  @inline(__always) static var inlineLimit: Int { 1024 }

  /// Meaningless if the value lies after its block.
  var start: UnsafeRawPointer
  var storedCount: UInt32
  /// The length once decompressed, or 0 if it is stored as it is.
  var plainCount: UInt32

  @inline(__always) var followsBlock: Bool { storedCount > UInt32(truncatingIfNeeded: Self.inlineLimit) }
  @inline(__always) var bytes: Bytes { Bytes(start: start, count: Int(truncatingIfNeeded: storedCount)) }
}

extension PackedValue {
  @inline(__always)
  init(_ stored: Bytes, plainCount: Int = 0) {
    self.init(
      start: stored.start, storedCount: UInt32(truncatingIfNeeded: stored.count),
      plainCount: UInt32(truncatingIfNeeded: plainCount))
  }
}

/// Room for what cannot be lent from the mapping. It allocates only when that happens.
struct BlockBuffer: ~Copyable {
  var stored: ByteList = ByteList()
  var plainBody: ByteList = ByteList()
  var plainValue: ByteList = ByteList()
  /// The caller's own memory, which a short value takes instead of `plainValue`.
  var room: UnsafeMutableRawBufferPointer = UnsafeMutableRawBufferPointer(start: nil, count: 0)
}

/// A few entries of a segment, whose checksum has been checked. Each key is stored as what it adds to the one before.
///
/// A block knows where its neighbours lie. So the signposts that lead to it are only hints, and need no checksum.
struct Block: BitwiseCopyable {
  /// Bounds the work of decoding one, and so of a get.
  static var entryLimit: Int { 32 }
  /// The checksum and four numbers.
  @inline(__always) static var headerLimit: Int { 4 + 4 * 5 }
  @inline(__always) static var plainLimit: Int { 64 << 10 }

  /// The entries, decompressed.
  var body: Bytes
  var offset: Int
  /// Equal to `offset` in the first block.
  var previous: Int
  /// Where the last entry's value lies, if it follows the block. Its checksum comes first.
  var bodyEnd: Int
  var followingBytes: Int

  /// Equal to the segment's `blocksEnd` in the last block.
  @inline(__always) var next: Int { (bodyEnd &+ followingBytes &+ 3) & ~3 }
}

/// Steps through a block's entries. Every length is checked against the block, since a checksum can be forged.
struct EntryReader {
  private var reader: ByteReader
  /// How many bytes the key shares with the one before.
  private(set) var sharedCount: Int = 0
  private(set) var suffix: Bytes = .empty
  private(set) var value: PackedValue = PackedValue(.empty)

  @inline(__always) init(_ block: Block) { reader = ByteReader(bytes: block.body) }

  @inline(__always) var isAtEnd: Bool { reader.offset == reader.bytes.count }

  /// Returns false if the next entry is malformed.
  @inline(__always)
  mutating func advance() -> Bool {
    let (at, left) = (reader.bytes.start + reader.offset, reader.bytes.count &- reader.offset)
    var (suffixCount, code, plainCount) = (0, 0, 0)
    let lastKeyCount = sharedCount &+ suffix.count
    if left >= 4, at.u32(0) & 0x8080_8080 == 0 || at.u32(0) & 0x0081_8080 == 0 {
      // Every number is one byte, as is usual.
      (sharedCount, suffixCount) = (Int(truncatingIfNeeded: at.u8(0)), Int(truncatingIfNeeded: at.u8(1)))
      code = Int(truncatingIfNeeded: at.u8(2))
      plainCount = code & 1 == 0 ? 0 : Int(truncatingIfNeeded: at.u8(3))
      reader.offset &+= 3 &+ code & 1
    } else if left >= 4, at.u32(0) & 0x8081_8080 == 0x0080_0000 {
      // The same but for the length of a plain value.
      (sharedCount, suffixCount) = (Int(truncatingIfNeeded: at.u8(0)), Int(truncatingIfNeeded: at.u8(1)))
      code = Int(truncatingIfNeeded: at.u8(2) & 0x7F) | Int(truncatingIfNeeded: at.u8(3)) &<< 7
      reader.offset &+= 4
    } else {
      guard let shared = reader.varint(), let count = reader.varint(), let valueCode = reader.varint(),
        let plain = valueCode & 1 == 0 ? 0 : reader.varint(),
        valueCode &>> 1 <= Limits.valueBytes, plain <= Limits.valueBytes
      else { return false }
      (sharedCount, suffixCount, code, plainCount) = (shared, count, valueCode, plain)
    }
    let storedCount = code &>> 1
    let inlineCount = storedCount > PackedValue.inlineLimit ? 0 : storedCount
    // LZ4 cannot expand further, so no buffer is ever sized by a length that the bytes could not fill.
    guard sharedCount <= lastKeyCount, sharedCount &+ suffixCount <= Limits.keyBytes, plainCount <= storedCount &* 255,
      let rest = reader.take(suffixCount &+ inlineCount)
    else { return false }
    suffix = Bytes(start: rest.start, count: suffixCount)
    value = PackedValue(Bytes(start: rest.start + suffixCount, count: storedCount), plainCount: plainCount)
    return true
  }
}

extension Segment {
  /// The block lasts until the buffer's next use.
  @inline(__always)
  func block(at offset: Int, buffer: inout BlockBuffer) throws -> Block {
    let room = figures.blocksEnd &- offset
    guard offset >= figures.firstBlock, room > 4 else { throw damaged("the block", at: offset) }
    let headerRoom = room < Block.headerLimit ? room : Block.headerLimit
    var reader = ByteReader(
      bytes: Bytes(start: try bytes(at: offset, count: headerRoom, scratch: &buffer.stored), count: headerRoom),
      offset: 4)
    guard let bodyCount = reader.varint(), let distance = reader.varint(), let followingBytes = reader.varint(),
      let plainCount = figures.dictionaryBytes == 0 ? 0 : reader.varint(), bodyCount <= Block.plainLimit,
      reader.offset &+ bodyCount &+ followingBytes <= room
    else { throw damaged("the block", at: offset) }
    let count = reader.offset &+ bodyCount
    let start = try bytes(at: offset, count: count, scratch: &buffer.stored)
    guard start.u32(0) == Self.crc(of: Bytes(start: start + 4, count: count &- 4), at: offset, seed: figures.seed),
      bodyCount > 0, (distance == 0) == (offset == figures.firstBlock)
    else { throw damaged("the block", at: offset) }
    var body = Bytes(start: start + reader.offset, count: bodyCount)
    if let decryptor {
      let (stored, headerCount) = (Bytes(start: start + 4, count: count &- 4), reader.offset &- 4)
      body = try decryptor.borrow {
        try $0.body(of: stored, headerCount: headerCount, at: offset, in: self, scratch: &buffer.stored)
      }
    }
    if plainCount > 0 { body = try decompress(body, count: plainCount, ofBlockAt: offset, into: &buffer.plainBody) }
    return Block(
      body: body, offset: offset, previous: offset &- 4 &* distance, bodyEnd: offset &+ count,
      followingBytes: followingBytes)
  }

  @inline(never)
  private func decompress(_ body: Bytes, count: Int, ofBlockAt offset: Int, into output: inout ByteList) throws -> Bytes
  {
    output.count = 0
    guard count <= Block.plainLimit,
      LZ4.decompress(body, dictionary: try dictionary.bytes(of: self), into: output.reserve(count + 16), count: count)
    else { throw damaged("the block", at: offset) }
    return Bytes(start: output.start, count: count)
  }

  /// Finds a key without putting any key together.
  @inline(__always)
  func value(for key: Bytes, in block: Block) throws -> PackedValue? {
    var entries = EntryReader(block)
    // How much of `key` the last entry's key starts with. That key was below it.
    var matched = 0
    while !entries.isAtEnd {
      guard entries.advance() else { throw damaged("the block", at: block.offset) }
      if entries.sharedCount > matched { continue }
      if entries.sharedCount < matched { return nil }
      let (suffix, rest) = (entries.suffix, key.dropping(matched))
      let common = suffix.sharedPrefix(with: rest)
      if common == rest.count { return common == suffix.count ? entries.value : nil }
      if common < suffix.count, suffix.start.u8(common) > rest.start.u8(common) { return nil }
      matched &+= common
    }
    return nil
  }

  /// A value of the block with its stored bytes at hand. They last until the next use of `scratch`.
  @inline(__always)
  func load(_ value: PackedValue, of block: Block, scratch: inout ByteList) throws -> PackedValue {
    value.followsBlock ? try loadFollowing(value, of: block, scratch: &scratch) : value
  }

  @inline(never)
  private func loadFollowing(_ value: PackedValue, of block: Block, scratch: inout ByteList) throws -> PackedValue {
    let count = value.bytes.count + (decryptor == nil ? 0 : Box.overhead)
    guard block.followingBytes == count + 4 else { throw damaged("the block", at: block.offset) }
    let stored = Bytes(start: try bytes(at: block.bodyEnd, count: count + 4, scratch: &scratch) + 4, count: count)
    guard (stored.start - 4).u32(0) == Self.crc(of: stored, at: block.bodyEnd, seed: figures.seed) else {
      throw damaged("the value", at: block.bodyEnd)
    }
    var loaded = value
    loaded.start =
      try decryptor?.borrow { try $0.longValue(in: stored, at: block.bodyEnd, in: self, scratch: &scratch).start }
      ?? stored.start
    return loaded
  }

  /// The plain bytes of a value of the block. They last as long as the block, and until the buffer's next use.
  @inline(__always)
  func unpack(_ value: PackedValue, of block: Block, buffer: inout BlockBuffer) throws -> Bytes {
    let value = try load(value, of: block, scratch: &buffer.stored)
    if value.plainCount == 0 { return value.bytes }
    let count = Int(truncatingIfNeeded: value.plainCount)
    buffer.plainValue.count = 0
    let output =
      count <= buffer.room.count
      ? buffer.room.baseAddress.unsafelyUnwrapped : UnsafeMutableRawPointer(buffer.plainValue.reserve(count))
    guard LZ4.decompress(value.bytes, dictionary: .empty, into: output, count: count) else {
      throw damaged("a value in the block", at: block.offset)
    }
    return Bytes(start: output, count: count)
  }
}
