import CVarve

// Finding a key: by its hash for a get, and by the signposts for a seek. Both take a key within the segment's range.
extension Segment {
  /// The value, which lasts until the buffer's next use, and the block that holds it.
  @inline(__always)
  func find(_ key: Bytes, hash: KeyHash, buffer: inout BlockBuffer) throws -> (value: PackedValue, block: Block)? {
    var (number, remaining) = (hash.bucket(among: figures.bucketCount), figures.bucketCount)
    while remaining > 0 {
      let offset = figures.bucketsStart &+ Bucket.byteCount &* number
      var bucket = Bucket(start: try bytes(at: offset, count: Bucket.byteCount, scratch: &buffer.stored))
      var slots = bucket.slots(tagged: hash.tag)
      while slots != 0 {
        let blockOffset = bucket.blockOffset(inSlot: slots.trailingZeroBitCount)
        prefetchBlock(at: blockOffset)
        // The damage may be in the slot, or in another key's block. The signposts can tell.
        guard let block = try? block(at: blockOffset, buffer: &buffer) else {
          return try seekValue(key, buffer: &buffer)
        }
        if let value = try value(for: key, in: block) { return (value, block) }
        slots &= slots &- 1
        bucket = Bucket(start: try bytes(at: offset, count: Bucket.byteCount, scratch: &buffer.stored))
      }
      guard bucket.isIntact(at: offset, seed: figures.seed) else { return try seekValue(key, buffer: &buffer) }
      if !bucket.isFull { return nil }
      number = number &+ 1 == figures.bucketCount ? 0 : number &+ 1
      remaining &-= 1
    }
    return nil
  }

  /// The plain value, which lasts until the buffer's next use.
  @inline(__always)
  func value(for key: Bytes, hash: KeyHash, buffer: inout BlockBuffer) throws -> Bytes? {
    guard let (value, block) = try find(key, hash: hash, buffer: &buffer) else { return nil }
    return try unpack(value, of: block, buffer: &buffer)
  }

  @inline(never)
  private func seekValue(_ key: Bytes, buffer: inout BlockBuffer) throws -> (value: PackedValue, block: Block)? {
    var block = try block(atOrBefore: key, buffer: &buffer)
    while true {
      if let value = try value(for: key, in: block) { return (value, block) }
      guard block.next < figures.blocksEnd else { return nil }
      block = try self.block(at: block.next, buffer: &buffer)
      if try firstKey(of: block).compare(key) > 0 { return nil }
    }
  }

  @inline(__always)
  func prefetchBucket(for hash: KeyHash) {
    guard let buckets = bucketsAtHand else { return }
    varve_prefetch(buckets + Bucket.byteCount &* hash.bucket(among: figures.bucketCount))
  }

  /// For a key that is likely to be missing, and so to be looked for in the next bucket too.
  @inline(__always)
  func prefetchNextBucket(for hash: KeyHash) {
    guard let buckets = bucketsAtHand else { return }
    varve_prefetch(buckets + Bucket.byteCount &* (hash.bucket(among: figures.bucketCount) &+ 1))
  }

  /// Starts fetching the block that may hold a key. Returns false only if the segment surely lacks the key.
  @inline(__always)
  func prefetchBlocks(for hash: KeyHash) -> Bool {
    guard let buckets = bucketsAtHand else { return true }
    var number = hash.bucket(among: figures.bucketCount)
    while number < figures.bucketCount {
      let offset = figures.bucketsStart &+ Bucket.byteCount &* number
      let bucket = Bucket(start: buckets + Bucket.byteCount &* number)
      let slots = bucket.slots(tagged: hash.tag)
      if slots != 0 { prefetchBlock(at: bucket.blockOffset(inSlot: slots.trailingZeroBitCount)) }
      guard slots == 0, bucket.isIntact(at: offset, seed: figures.seed) else { return true }
      if !bucket.isFull { return false }
      number &+= 1
    }
    return true
  }

  /// Prefetches do not fault, so an offset from a damaged slot does no harm.
  @inline(__always)
  func prefetchBlock(at offset: Int) {
    if let mapped { (mapped + offset).prefetch(bytes: usualBlockBytes) }
  }

  /// A block whose first key is not above `key`, or else the first block. Unless a signpost is damaged, it is the last
  /// such block.
  func block(atOrBefore key: Bytes, buffer: inout BlockBuffer) throws -> Block {
    let head = Self.head(of: key, after: prefixCount)
    var (low, high) = (0, figures.blockCount)
    while high &- low > 1 {
      let middle = (low &+ high) / 2
      let signpost = try signpost(middle, scratch: &buffer.stored)
      var isBefore = signpost.head < head
      if signpost.head == head {
        isBefore = try firstKey(of: block(at: signpost.offset, buffer: &buffer)).compare(key) <= 0
      }
      if isBefore { low = middle } else { high = middle }
    }
    let offset = try signpost(low, scratch: &buffer.stored).offset
    prefetchBlock(at: offset)
    var block = try block(at: offset, buffer: &buffer)
    while block.previous != block.offset, try firstKey(of: block).compare(key) > 0 {
      block = try self.block(at: block.previous, buffer: &buffer)
    }
    return block
  }

  func lastBlock(buffer: inout BlockBuffer) throws -> Block {
    var block = try block(at: signpost(figures.blockCount - 1, scratch: &buffer.stored).offset, buffer: &buffer)
    while block.next < figures.blocksEnd { block = try self.block(at: block.next, buffer: &buffer) }
    return block
  }

  @inline(__always)
  func signpost(_ number: Int, scratch: inout ByteList) throws -> (head: UInt64, offset: Int) {
    let at = try bytes(
      at: figures.blocksEnd &+ Self.signpostBytes &* number, count: Self.signpostBytes, scratch: &scratch)
    return (at.u64(0).byteSwapped, Int(truncatingIfNeeded: at.u32(8)))
  }

  @inline(__always)
  func firstKey(of block: Block) throws -> Bytes {
    var entries = EntryReader(block)
    guard entries.advance() else { throw damaged("the block", at: block.offset) }
    return entries.suffix
  }
}
