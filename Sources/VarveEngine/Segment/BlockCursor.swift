import CVarve

/// The block of the base that holds an entry.
typealias BaseBlock = (segment: UnsafePointer<Segment>, block: Block)

/// Walks the blocks of a run in either direction.
struct BlockCursor: ~Copyable {
  private(set) var block: Block = Block(body: .empty, offset: 0, previous: 0, bodyEnd: 0, followingBytes: 0)
  private var run: Run.View?
  private var number: Int = 0
  private var buffer: BlockBuffer = BlockBuffer()
  /// Since the last seek.
  private var stepCount: Int = 0

  @inline(__always) private static var leadBytes: Int { 1536 }

  /// The segment of `block`.
  @inline(__always) var segment: UnsafePointer<Segment> { run.unsafelyUnwrapped.segments + number }

  /// Moves to a block from which a walk in that direction meets the keys next to `key`: going forward the first that is
  /// not below it, and going back the last that is. Without a key it moves to the first or last block. Like `advance`,
  /// it returns false if there is no such block.
  mutating func seek(_ key: Bytes?, in run: Run.View, reversed: Bool) throws -> Bool {
    (self.run, stepCount) = (run, 0)
    number = key.map { run.segmentNumber(reaching: $0) } ?? (reversed ? run.count : 0)
    guard let key, number < run.count, segment.pointee.firstKey.compare(key) < 0 else {
      return try enter(reversed ? number - 1 : number, reversed: reversed)
    }
    block = try segment.pointee.block(atOrBefore: key, buffer: &buffer)
    return true
  }

  @inline(__always)
  mutating func advance(reversed: Bool) throws -> Bool {
    let offset = reversed ? block.previous : block.next
    guard offset != block.offset, offset < segment.pointee.figures.blocksEnd else {
      return try enter(reversed ? number - 1 : number + 1, reversed: reversed)
    }
    block = try segment.pointee.block(at: offset, buffer: &buffer)
    // The processor's own prefetching stops at the end of a page. A walk that goes on is fetched further ahead.
    let isLong = !reversed && block.followingBytes == 0 && stepCount > 2
    segment.pointee.prefetchBlock(at: reversed ? block.previous : block.next &+ (isLong ? Self.leadBytes : 0))
    stepCount &+= 1
    return true
  }

  /// Lends the entries of the segment's later blocks, and stops on the last. Returns false if `body` did.
  /// Going forward only, each key can be made in the place of the one before.
  @inline(__always)
  mutating func visitRestOfSegment(_ body: (_ key: Bytes, PackedValue, BaseBlock) throws -> Bool) throws -> Bool {
    let segment = segment
    guard block.next < segment.pointee.figures.blocksEnd else { return true }
    var storage = ByteList()
    defer { extendLifetime(storage) }
    let key = UnsafeMutableRawPointer(storage.reserve(Limits.keyBytes))
    while block.next < segment.pointee.figures.blocksEnd, try advance(reversed: false) {
      let block = block
      var entries = EntryReader(block)
      while !entries.isAtEnd {
        guard entries.advance() else { throw segment.pointee.damaged("the block", at: block.offset) }
        varve_copy_short(key + entries.sharedCount, entries.suffix.start, entries.suffix.count)
        let whole = Bytes(start: key, count: entries.sharedCount &+ entries.suffix.count)
        guard try body(whole, entries.value, (segment, block)) else { return false }
      }
    }
    return true
  }

  private mutating func enter(_ next: Int, reversed: Bool) throws -> Bool {
    guard next >= 0, next < run?.count ?? 0 else { return false }
    number = next
    block =
      try reversed
      ? segment.pointee.lastBlock(buffer: &buffer)
      : segment.pointee.block(at: segment.pointee.figures.firstBlock, buffer: &buffer)
    return true
  }
}
