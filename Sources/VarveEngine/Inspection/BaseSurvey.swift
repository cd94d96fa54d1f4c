/// Walks the base of a store, stepping over damage. It hands on each entry whose checksums hold, and reads with `pread`
/// so that a bad sector is an error and no signal.
struct BaseSurvey: ~Copyable {
  private(set) var damage: [Damage] = []
  private(set) var entryCount: Int = 0
  private let file: StoreFile
  /// Segments may reach this far, though the file may have been cut.
  private let end: Int
  private let hashSeed: UInt64?
  private var blocks: BlockBuffer = BlockBuffer()
  private var values: BlockBuffer = BlockBuffer()
  private var entries: EntryList = EntryList()

  /// With `hashSeed` it also checks what only speeds up a search, and so loses nothing.
  init(_ file: StoreFile, end: Int, hashSeed: UInt64?) {
    self.file = file
    self.end = end
    self.hashSeed = hashSeed
  }

  /// Returns false if the description is malformed. `progress` gets offsets in the file.
  mutating func run(
    _ description: Bytes, keyspace: String?, progress: (Int) throws -> Void,
    _ visit: (_ key: Bytes, _ value: Bytes) throws -> Void
  ) throws -> Bool {
    guard let run = Run(description: description, in: SegmentFile(file, end: end, mapping: nil)) else { return false }
    for segment in run.segments {
      // One read serves the whole segment, but for long values, of which it can have any amount.
      let copy = try SegmentCopy(of: segment, in: file)
      try walk(copy.segment, in: keyspace, visit)
      extendLifetime(copy)
      try progress(segment.figures.offset + segment.figures.byteCount)
    }
    extendLifetime(run)
    return true
  }

  private mutating func walk(_ segment: Segment, in keyspace: String?, _ visit: (Bytes, Bytes) throws -> Void) throws {
    let figures = segment.figures
    let knownCount = damage.count
    var (offset, previous, keyCount) = (figures.firstBlock, figures.firstBlock, 0)
    var lastKey: [UInt8]?
    var buckets = BucketBuilder()
    var signposts = ByteList()
    if figures.dictionaryBytes > 0, try unlessDamaged({ try segment.dictionary.bytes(of: segment) }) == nil {
      let what = "a dictionary of the base\(Self.suffix(keyspace)) fails its checksum"
      damage.append(Damage(offset: figures.offset, byteCount: figures.dictionaryBytes, what))
    }
    var isPadded = try hasZeros(from: figures.dictionaryBytes, to: offset, in: segment)
    while offset < figures.blocksEnd {
      guard let block = try unlessDamaged({ try segment.block(at: offset, buffer: &blocks) }), entries.assign(block),
        lastKey?.withUnsafeBytes({ Bytes($0).compare(entries.key(0)) < 0 }) ?? true
      else {
        let next = try nextIntactBlock(after: offset, in: segment)
        let keys =
          lastKey.map { "after \(Damage.name(ofKey: $0))" }
          ?? "from \(Damage.name(ofKey: Array(segment.firstKey.buffer)))"
        let what = "a block of the base fails its checksum: it held a few keys \(keys)\(Self.suffix(keyspace))"
        damage.append(Damage(offset: figures.offset + offset, byteCount: next - offset, what))
        offset = next
        continue
      }
      if hashSeed != nil, damage.count == knownCount, !canBeSearched(block, after: previous, in: segment) {
        let what = "a block of the base\(Self.suffix(keyspace)) breaks the format's rules; salvage the store"
        damage.append(Damage(offset: figures.offset + offset, byteCount: block.next - offset, what))
      }
      previous = offset
      signposts.append(
        integer: Segment.head(of: entries.key(0), after: min(segment.prefixCount, entries.key(0).count)).byteSwapped)
      signposts.append(integer: UInt32(truncatingIfNeeded: offset))
      for index in 0..<entries.count {
        let key = entries.key(index)
        if let hashSeed { buckets.add(KeyHash(key, seed: hashSeed), inBlockAt: offset) }
        if let value = try unlessDamaged({ try segment.unpack(entries.value(index), of: block, buffer: &values) }) {
          try visit(key, value)
          continue
        }
        let what = "the value of \(Damage.name(ofKey: Array(key.buffer)))\(Self.suffix(keyspace)) fails its checksum"
        var found = Damage(offset: figures.offset + block.bodyEnd, byteCount: block.followingBytes, what)
        found.record = Damage.RecordName(keyspace: keyspace, key: Array(key.buffer))
        damage.append(found)
      }
      isPadded = try isPadded && hasZeros(from: block.bodyEnd + block.followingBytes, to: block.next, in: segment)
      (offset, keyCount, lastKey) = (block.next, keyCount + entries.count, Array(entries.key(entries.count - 1).buffer))
    }
    entryCount += keyCount
    guard hashSeed != nil, damage.count == knownCount else { return }
    signposts.append(zeros: max(0, figures.bucketsStart - figures.blocksEnd - signposts.count))
    _ = buckets.finish(at: figures.bucketsStart, seed: figures.seed, onto: &signposts)
    let count = figures.byteCount - figures.blocksEnd
    let agrees = try [figures.blocksEnd..<figures.bucketsStart, figures.bucketsStart..<figures.byteCount].allSatisfy {
      part in
      try unlessDamaged { try segment.bytes(at: part.lowerBound, count: part.count, scratch: &blocks.stored) }
        .map {
          signposts.count == count
            && $0.compare(signposts.start + (part.lowerBound - figures.blocksEnd), count: part.count) == 0
        } == true
    }
    guard
      !agrees || !isPadded || keyCount != figures.keyCount
        || lastKey != Array(segment.lastKey.buffer)
    else { return }
    let what =
      "the signposts, buckets or padding of a segment\(Self.suffix(keyspace)) disagree with its blocks; a salvage loses nothing"
    damage.append(Damage(offset: figures.offset + figures.blocksEnd, byteCount: count, what))
  }

  /// A search relies on keys that ascend and share all that they can, and on the link to the block before.
  private func canBeSearched(_ block: Block, after previous: Int, in segment: Segment) -> Bool {
    var reader = EntryReader(block)
    _ = reader.advance()
    for index in 1..<entries.count {
      let (before, key) = (entries.key(index - 1), entries.key(index))
      guard reader.advance(), reader.sharedCount == before.sharedPrefix(with: key), before.compare(key) < 0 else {
        return false
      }
    }
    return block.previous == previous && (previous != block.offset || entries.key(0).compare(segment.firstKey) == 0)
  }

  private mutating func hasZeros(from start: Int, to end: Int, in segment: Segment) throws -> Bool {
    Bytes(start: try segment.bytes(at: start, count: end - start, scratch: &values.stored), count: end - start)
      .lastNonZero == nil
  }

  /// A damaged block's length cannot be believed, but only a real block has a checksum that is bound to its offset.
  private mutating func nextIntactBlock(after damaged: Int, in segment: Segment) throws -> Int {
    for number in 0..<segment.figures.blockCount {
      guard let offset = try unlessDamaged({ try segment.signpost(number, scratch: &blocks.stored).offset }),
        offset > damaged, try unlessDamaged({ try segment.block(at: offset, buffer: &blocks) }) != nil
      else { continue }
      return offset
    }
    return segment.figures.blocksEnd
  }

  private static func suffix(_ keyspace: String?) -> String {
    keyspace.map { $0.isEmpty ? "" : " in the keyspace \($0.debugDescription)" } ?? ""
  }
}

private func unlessDamaged<R>(_ read: () throws -> R) throws -> R? {
  do { return try read() } catch let error as VarveError where error.kind == .corrupt { return nil }
}

/// A segment that has been read into memory, if it is of the usual size. What a cut file lacks reads as zeros.
private final class SegmentCopy {
  private(set) var segment: Segment
  private var storage: ByteList = ByteList()

  init(of original: Segment, in file: StoreFile) throws {
    segment = original
    let (offset, count) = (original.figures.offset, original.figures.byteCount)
    guard count <= 2 * Segment.blockOffsetLimit else { return }
    let readCount = try file.read(into: storage.reserve(count), upTo: count, at: offset)
    storage.count = readCount
    storage.append(zeros: count - readCount)
    segment.mapped = UnsafeRawPointer(storage.start)
    if segment.decryptor == nil { segment.start = segment.mapped }
  }
}
