import CVarve

/// The hash of a key. Its seed belongs to the store, so that nobody outside can choose keys that collide.
struct KeyHash: BitwiseCopyable {
  let bits: UInt64

  /// For a lookup that will reach no segment.
  static var unused: KeyHash { KeyHash(.empty, seed: 0) }

  @inline(__always)
  init(_ key: Bytes, seed: UInt64) {
    var (state, offset) = (seed &+ UInt64(truncatingIfNeeded: key.count) &* Self.multiplier, 0)
    while offset &+ 8 < key.count {
      state = Self.stir(state ^ key.start.u64(offset))
      offset &+= 8
    }
    let last = key.count >= 8 ? key.start.u64(key.count &- 8) : Segment.head(of: key, after: 0)
    bits = Self.stir(Self.stir(state ^ last))
  }

  /// What a slot holds above a block's offset. It is never zero, which marks a free slot.
  @inline(__always)
  var tag: UInt32 {
    let tag = UInt32(truncatingIfNeeded: bits) &>> Bucket.offsetBits
    return tag == 0 ? 1 : tag
  }

  @inline(__always)
  func bucket(among count: Int) -> Int {
    Int(truncatingIfNeeded: ((bits &>> 32) &* UInt64(truncatingIfNeeded: count)) &>> 32)
  }

  @inline(__always) private static var multiplier: UInt64 { 0x9E37_79B9_7F4A_7C15 }

  @inline(__always)
  private static func stir(_ value: UInt64) -> UInt64 {
    let (high, low) = value.multipliedFullWidth(by: multiplier)
    return high ^ low
  }
}

/// One cache line of a segment's hash table: slots that each name a block, filled from the front, and a checksum.
/// A key whose bucket is full goes to the next.
///
/// A slot that leads to the key needs no check, since the block has its own. Only "no such key" rests on the bucket.
struct Bucket: BitwiseCopyable {
  @inline(__always) static var byteCount: Int { 64 }
  @inline(__always) static var slotCount: Int { 15 }
  /// Fuller buckets would overflow so often that a miss reads several.
  static var keysInBase: Int { 12 }
  /// Every new key misses in each run of a checkpoint, so there one bucket in 25 is full, and not one in four.
  static var keysInCheckpoint: Int { 9 }
  /// Blocks start at multiples of four, so this many bits reach 8 MiB.
  @inline(__always) static var offsetBits: Int { 21 }

  let start: UnsafeRawPointer

  @inline(__always) var isFull: Bool { start.u32(56) != 0 }

  /// One bit for each slot that has the tag.
  @inline(__always)
  func slots(tagged tag: UInt32) -> UInt32 {
    varve_match_slots(start, tag, UInt32(truncatingIfNeeded: Self.offsetBits))
  }

  @inline(__always)
  func blockOffset(inSlot slot: Int) -> Int {
    Int(truncatingIfNeeded: start.u32(4 &* slot)) & (1 &<< Self.offsetBits &- 1) &* 4
  }

  @inline(__always)
  func isIntact(at offset: Int, seed: UInt32) -> Bool {
    start.u32(60) == Segment.crc(of: Bytes(start: start, count: 60), at: offset, seed: seed)
  }
}

/// Gathers the keys of a segment, and makes its buckets once their number is known.
struct BucketBuilder: ~Copyable {
  struct Key: BitwiseCopyable {
    let hash: KeyHash
    let blockOffset: Int
  }

  private var keys: RawList<Key> = RawList()
  private var fills: ByteList = ByteList()

  @inline(__always)
  mutating func add(_ hash: KeyHash, inBlockAt offset: Int) { keys.append(Key(hash: hash, blockOffset: offset)) }

  /// Appends the buckets, which will lie at `offset` in their segment, and forgets the keys. Returns their number.
  mutating func finish(
    at offset: Int, seed: UInt32, keysPerBucket: Int = Bucket.keysInBase, onto output: inout ByteList
  ) -> Int {
    let count = keys.count / keysPerBucket + 1
    fills.count = 0
    fills.append(zeros: count)
    output.append(zeros: count * Bucket.byteCount)
    let table = UnsafeMutableRawPointer(output.start + output.count - count * Bucket.byteCount)
    var index = 0
    while index < keys.count {
      let key = keys.start[index]
      var bucket = key.hash.bucket(among: count)
      while fills.start[bucket] == Bucket.slotCount { bucket = bucket &+ 1 == count ? 0 : bucket &+ 1 }
      let slot = key.hash.tag &<< Bucket.offsetBits | UInt32(truncatingIfNeeded: key.blockOffset / 4)
      table.set(u32: slot, Bucket.byteCount &* bucket &+ 4 &* Int(truncatingIfNeeded: fills.start[bucket]))
      fills.start[bucket] &+= 1
      index &+= 1
    }
    for place in stride(from: 0, to: count * Bucket.byteCount, by: Bucket.byteCount) {
      table.set(
        u32: Segment.crc(of: Bytes(start: table + place, count: 60), at: offset + place, seed: seed), place + 60)
    }
    keys.count = 0
    return count
  }
}
