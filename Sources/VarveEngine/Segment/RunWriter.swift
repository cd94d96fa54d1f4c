/// Appends runs to a file, one after another. It holds one segment's hashes and signposts, whatever the run's size.
final class RunWriter {
  /// Where the next byte goes.
  var end: Int { flushedEnd + output.count }
  var encrypts: Bool { encryptor != nil }

  private let file: StoreFile
  private let hashSeed: UInt64
  private let tuning: Tuning
  private let compresses: Bool
  private let encryptor: SegmentEncryptor?
  var keysPerBucket: Int = Bucket.keysInBase
  private var nextSeed: UInt32
  private var flushedEnd: Int
  @exclusivity(unchecked) private var output: ByteList = ByteList()
  private var description: ByteList = ByteList()
  @exclusivity(unchecked) private var valueEncoder: LZ4.Encoder = LZ4.Encoder()
  @exclusivity(unchecked) private var scratch: ByteList = ByteList()

  // The segment in progress. It has a coding once its sample has been taken.
  @exclusivity(unchecked) private var sample: EntrySample = EntrySample()
  @exclusivity(unchecked) private var hasCoding: Bool = false
  @exclusivity(unchecked) private var compressesEachValue: Bool = false
  private var blockEncoder: LZ4.DictionaryEncoder?
  @exclusivity(unchecked) private var blockLimit: Int = 0
  @exclusivity(unchecked) private var figures: Segment.Figures = Segment.Figures()
  @exclusivity(unchecked) private var block: BlockBuilder = BlockBuilder()
  @exclusivity(unchecked) private var buckets: BucketBuilder = BucketBuilder()
  /// Each block's first key, with its offset as the value's `plainCount`.
  @exclusivity(unchecked) private var firstKeys: EntryList = EntryList()

  init(to file: StoreFile, at offset: Int, hashSeed: UInt64, checksumSeed: UInt32, compresses: Bool, tuning: Tuning) {
    self.file = file
    flushedEnd = offset
    self.hashSeed = hashSeed
    nextSeed = checksumSeed
    self.compresses = compresses
    self.tuning = tuning
    encryptor = file.cipher.map(SegmentEncryptor.init)
  }

  /// Keys must ascend within a run. A value that is compressed already stays so.
  @inline(__always)
  func add(_ key: Bytes, _ value: PackedValue) throws {
    if hasCoding { try write(key, value) } else { try addFirst(key, value) }
  }

  /// Takes over a segment that is above all keys so far. Its checksums go with it, so damage gets no fresh one.
  /// Returns the bytes copied, up to `byteLimit` at a time: call again from there until they are the whole segment.
  func copy(_ segment: borrowing Segment, from done: Int, byteLimit: Int) throws -> Int {
    if done == 0 {
      let cipher = segment.file.takeUnretainedValue().file.cipher
      precondition(cipher === file.cipher, "a segment was copied to another key")
      try finishSegment()
      output.append(zeros: -end & (Segment.alignment - 1))
      var moved = segment.figures
      moved.offset = end
      moved.encode(firstKey: segment.firstKey, lastKey: segment.lastKey, onto: &description)
      segment.decryptor?.borrow { description.append(bytes: $0.description) }
    }
    let count = min(byteLimit, segment.figures.byteCount - done)
    try append(Bytes(start: segment.storedBytes(at: done, count: count, scratch: &scratch), count: count))
    return done + count
  }

  /// Writes out the rest of the run, and returns its description, which is empty if it has no keys.
  func finishRun() throws -> [UInt8] {
    try finishSegment()
    try flush(upTo: end)
    defer { description.count = 0 }
    return Array(description.bytes.buffer)
  }

  @inline(never)
  private func addFirst(_ key: Bytes, _ value: PackedValue) throws {
    guard compresses, value.bytes.count < tuning.sampleBytes else {
      try beginSegment(isWhole: false)
      if !hasCoding { try begin(.plain) }
      return try write(key, value)
    }
    sample.add(key, value)
    if sample.byteCount >= tuning.sampleBytes { try beginSegment(isWhole: false) }
  }

  private func beginSegment(isWhole: Bool) throws {
    if sample.isEmpty { return }
    let coding = SegmentCoding(sampling: sample, isWhole: isWhole, blockBytes: tuning.blockBytes)
    var held = EntrySample()
    swap(&held, &sample)
    try held.forEachEntry { key, value in
      if !hasCoding { try begin(coding) }
      try write(key, value)
    }
    held.removeAll()
    sample = held
  }

  private func begin(_ coding: SegmentCoding) throws {
    encryptor?.beginSegment()
    output.append(zeros: -end & (Segment.alignment - 1))
    nextSeed = nextSeed &* 0x9E37_79B1 &+ 0x7F4A_7C15
    figures = Segment.Figures(offset: end, seed: nextSeed)
    (hasCoding, compressesEachValue, blockEncoder, blockLimit) = (true, false, nil, tuning.blockBytes)
    firstKeys.removeAll()
    switch coding {
    case .plain: break
    case .eachValue: compressesEachValue = true
    case .wholeBlocks(let encoder):
      (blockEncoder, blockLimit) = (encoder, 2 * tuning.blockBytes)
      (figures.dictionaryBytes, figures.dictionaryCRC) = (encoder.dictionary.count, encoder.dictionary.crc())
      output.append(bytes: encoder.dictionary)
      try encryptor?.encrypt(.dictionary, of: figures, in: output.bytes, endingAt: figures.dictionaryBytes)
      output.append(zeros: figures.firstBlock - figures.dictionaryBytes)
    }
    figures.blocksEnd = figures.firstBlock
  }

  @inline(__always)
  private func write(_ key: Bytes, _ value: PackedValue) throws {
    var value = value
    if value.plainCount == 0, value.followsBlock ? compresses : compressesEachValue,
      valueEncoder.compress(value.bytes, into: &scratch)
    {
      value = PackedValue(scratch.bytes, plainCount: value.bytes.count)
    }
    if block.entryCount == 0 {
      firstKeys.append(keyCount: key.count, value: PackedValue(.empty, plainCount: figures.blocksEnd)) {
        $0.copyMemory(from: key.start, byteCount: key.count)
      }
    }
    block.add(key, value)
    buckets.add(KeyHash(key, seed: hashSeed), inBlockAt: figures.blocksEnd)
    figures.keyCount &+= 1
    figures.recordBytes &+= Record.shortestHeader &+ key.count &+ value.bytes.count
    figures.storedValueBytes &+= value.bytes.count
    if value.bytes.count > figures.largestValueBytes { figures.largestValueBytes = value.bytes.count }
    figures.plainValueBytes &+= value.plainCount == 0 ? value.bytes.count : Int(truncatingIfNeeded: value.plainCount)
    guard value.followsBlock || block.body.count >= blockLimit || block.entryCount == Block.entryLimit else { return }
    try finishBlock(followedBy: value.followsBlock ? value.bytes : nil)
    if figures.keyCount >= tuning.segmentKeys || figures.blocksEnd >= tuning.segmentBytes { try finishSegment() }
  }

  private func finishBlock(followedBy following: Bytes?) throws {
    var body = block.body.bytes
    var packed = ByteList()
    defer { extendLifetime(packed) }
    let isPacked = blockEncoder?.compress(body, into: &packed) == true
    if isPacked {
      figures.storedValueBytes = max(0, figures.storedValueBytes - (body.count - packed.count))
      body = packed.bytes
    }
    let offset = figures.blocksEnd
    let previous = Int(firstKeys.value(max(0, firstKeys.count - 2)).plainCount)
    let boxBytes = encryptor == nil ? 0 : Box.overhead
    let start = UnsafeMutableRawPointer(output.reserve(Block.headerLimit + body.count + boxBytes))
    var at = (start + 4).put(varint: body.count + boxBytes).put(varint: (offset - previous) / 4)
    at = at.put(varint: following.map { $0.count + boxBytes + 4 } ?? 0)
    if blockEncoder != nil { at = at.put(varint: isPacked ? block.body.count : 0) }
    if let encryptor {
      try encryptor.encrypt(body: body, after: Bytes(start: start + 4, count: at - start - 4), ofBlockAt: offset)
    } else {
      at.copyMemory(from: body.start, byteCount: body.count)
    }
    let count = (at - start) + body.count + boxBytes
    start.set(u32: Segment.crc(of: Bytes(start: start + 4, count: count - 4), at: offset, seed: figures.seed), 0)
    output.count += count
    if let following = try following.map({ try encryptor?.encrypt(longValue: $0, at: offset + count) ?? $0 }) {
      output.append(integer: Segment.crc(of: following, at: offset + count, seed: figures.seed))
      try append(following)
    }
    output.append(zeros: -end & 3)
    (figures.blocksEnd, figures.blockCount) = (end - figures.offset, figures.blockCount + 1)
    block.removeAll()
    if end >= pieceEnd { try flush(upTo: pieceEnd) }
  }

  private func finishSegment() throws {
    try beginSegment(isWhole: true)
    guard hasCoding else { return }
    if block.entryCount > 0 { try finishBlock(followedBy: nil) }
    let prefixCount = firstKeys.key(0).sharedPrefix(with: block.lastKey.bytes)
    for number in 0..<firstKeys.count {
      output.append(integer: Segment.head(of: firstKeys.key(number), after: prefixCount).byteSwapped)
      output.append(integer: firstKeys.value(number).plainCount)
    }
    output.append(zeros: figures.offset + figures.bucketsStart - end)
    figures.bucketCount = buckets.finish(
      at: figures.bucketsStart, seed: figures.seed, keysPerBucket: keysPerBucket, onto: &output)
    figures.encode(firstKey: firstKeys.key(0), lastKey: block.lastKey.bytes, onto: &description)
    if let encryptor {
      for part in [SegmentPart.signposts, .buckets] {
        try encryptor.encrypt(part, of: figures, in: output.bytes, endingAt: figures.byteCount)
      }
      description.append(bytes: encryptor.description)
    }
    hasCoding = false
    scratch.removeAll(keepingAtMost: tuning.frameBytes)
  }

  /// Writes end at multiples of one size, as a `WriteBuffer`'s do and for its reason.
  private var pieceEnd: Int { flushedEnd - flushedEnd % tuning.pieceBytes + tuning.pieceBytes }

  /// It holds one piece of them at a time.
  private func append(_ bytes: Bytes) throws {
    var rest = bytes
    while end + rest.count >= pieceEnd {
      let count = max(0, pieceEnd - end)
      output.append(bytes: rest.slice(0, count: count))
      rest = rest.dropping(count)
      try flush(upTo: pieceEnd)
    }
    output.append(bytes: rest)
  }

  private func flush(upTo limit: Int) throws {
    let count = limit - flushedEnd
    try file.write(output.bytes.slice(0, count: count), at: flushedEnd)
    output.start.update(from: output.start + count, count: output.count - count)
    (flushedEnd, output.count) = (limit, output.count - count)
  }
}
