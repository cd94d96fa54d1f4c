/// Sorted keys and their values, written once and read through a mapping: an optional dictionary, then blocks, a
/// signpost for each block, and hash buckets. Nothing in it depends on where it lies, so it can be copied as it is.
///
/// This is its description, which is stored apart. It points into the `Run` that it belongs to.
struct Segment: BitwiseCopyable {
  /// The figures that a description stores. Offsets but the first count from the segment's start.
  struct Figures: BitwiseCopyable {
    var offset: Int = 0
    /// Seeds every checksum inside, so that no other segment's bytes pass for this one's.
    var seed: UInt32 = 0
    var dictionaryCRC: UInt32 = 0
    /// Not zero if blocks may be compressed whole.
    var dictionaryBytes: Int = 0
    var blocksEnd: Int = 0
    var blockCount: Int = 0
    var bucketCount: Int = 0
    var keyCount: Int = 0
    /// What the entries would take as records in the log. An entry's share of this is its share of the segment.
    var recordBytes: Int = 0
    var plainValueBytes: Int = 0
    var storedValueBytes: Int = 0
    var largestValueBytes: Int = 0

    @inline(__always) var firstBlock: Int { (dictionaryBytes &+ 3) & ~3 }
    @inline(__always) var bucketsStart: Int { (blocksEnd &+ Segment.signpostBytes &* blockCount &+ 63) & ~63 }
    @inline(__always) var byteCount: Int { bucketsStart &+ Bucket.byteCount &* bucketCount }

    func encode(firstKey: Bytes, lastKey: Bytes, onto output: inout ByteList) {
      output.append(integer: UInt64(offset))
      output.append(integer: seed)
      output.append(integer: dictionaryCRC)
      output.append(integer: UInt64(plainValueBytes))
      for number in [
        dictionaryBytes, blocksEnd, blockCount, bucketCount, keyCount, recordBytes, storedValueBytes, largestValueBytes,
        firstKey.count,
        lastKey.count,
      ] {
        output.append(varint: number)
      }
      output.append(bytes: firstKey)
      output.append(bytes: lastKey)
    }
  }

  /// Segments start at multiples of this in their file, so that a bucket is one cache line.
  static var alignment: Int { 64 }
  /// Eight bytes of a block's first key, and the block's offset.
  static var signpostBytes: Int { 12 }
  /// A bucket's slot has room for no larger offset.
  static var blockOffsetLimit: Int { 4 << Bucket.offsetBits }

  /// Its run sets this.
  var span: Run.Span = Run.Span()
  let figures: Figures
  let firstKey: Bytes
  let lastKey: Bytes
  /// How many bytes all of its keys start with.
  let prefixCount: Int
  /// How much to prefetch for a block whose length is not known yet.
  let usualBlockBytes: Int
  /// Its first byte, or nil if it has to be read or decrypted piece by piece.
  var start: UnsafeRawPointer?
  /// Its first byte as stored, encrypted or not, or nil if it is not mapped.
  var mapped: UnsafeRawPointer?
  /// Set if it is encrypted. Its run owns this.
  private(set) var decryptor: Unmanaged<SegmentDecryptor>?
  let file: Unmanaged<SegmentFile>
  let dictionary: SegmentDictionary

  /// Nil if the description is malformed, or reaches past `limit` in the file.
  init?(parsing reader: inout ByteReader, in file: SegmentFile, dictionary: SegmentDictionary) {
    var figures = Figures()
    guard let offset = reader.size(atMost: file.end), let checks = reader.u64(),
      let plainValueBytes = reader.size(atMost: 1 << 48), let dictionaryBytes = reader.varint(),
      let blocksEnd = reader.varint(), let blockCount = reader.varint(), let bucketCount = reader.varint(),
      let keyCount = reader.varint(), let recordBytes = reader.varint(), let storedValueBytes = reader.varint(),
      let largestValueBytes = reader.varint(), let firstCount = reader.varint(), let lastCount = reader.varint(),
      max(firstCount, lastCount) <= Limits.keyBytes,
      let firstKey = reader.take(firstCount), let lastKey = reader.take(lastCount)
    else { return nil }
    (figures.offset, figures.seed) = (offset, UInt32(truncatingIfNeeded: checks))
    (figures.dictionaryCRC, figures.dictionaryBytes) = (UInt32(checks >> 32), dictionaryBytes)
    (figures.blocksEnd, figures.blockCount, figures.bucketCount) = (blocksEnd, blockCount, bucketCount)
    (figures.keyCount, figures.recordBytes) = (keyCount, recordBytes)
    (figures.plainValueBytes, figures.storedValueBytes) = (plainValueBytes, storedValueBytes)
    figures.largestValueBytes = largestValueBytes
    guard offset.isMultiple(of: Self.alignment), offset + figures.byteCount <= file.end,
      dictionaryBytes <= LZ4.dictionaryLimit, figures.firstBlock < blocksEnd, blockCount > 0, keyCount >= blockCount,
      keyCount <= bucketCount * Bucket.slotCount, recordBytes > 0, firstKey.compare(lastKey) <= 0
    else { return nil }
    self.figures = figures
    self.firstKey = firstKey
    self.lastKey = lastKey
    prefixCount = firstKey.sharedPrefix(with: lastKey)
    usualBlockBytes = min(blocksEnd / blockCount + 63, 704)
    mapped = offset + figures.byteCount <= file.mapped.count ? file.mapped.start + offset : nil
    start = file.file.cipher == nil ? mapped : nil
    self.file = .passUnretained(file)
    self.dictionary = dictionary
  }

  /// Parses what follows the description in an encrypted file. Returns false if that is missing.
  mutating func parseEncryption(_ reader: inout ByteReader, keepingIn decryptors: inout [SegmentDecryptor]) -> Bool {
    guard let cipher = file.takeUnretainedValue().file.cipher else { return true }
    guard let description = reader.take(SegmentPart.descriptionBytes) else { return false }
    decryptors.append(SegmentDecryptor(cipher, description: description))
    decryptor = decryptors.last.map { .passUnretained($0) }
    return true
  }

  /// Its buckets, if they can be had without reading or decrypting anything.
  @inline(__always)
  var bucketsAtHand: UnsafeRawPointer? {
    if let start { return start + figures.bucketsStart }
    return decryptor?.borrow { $0.loadedBuckets }
  }

  /// Bytes of the segment, which last until the next use of `scratch`. Sixteen more after them may be loaded.
  @inline(__always)
  func bytes(at offset: Int, count: Int, scratch: inout ByteList) throws -> UnsafeRawPointer {
    assert(offset >= 0 && count >= 0 && offset + count <= figures.byteCount)
    if let start { return start + offset }
    return try read(at: offset, count: count, into: &scratch)
  }

  @inline(never)
  private func read(at offset: Int, count: Int, into scratch: inout ByteList) throws -> UnsafeRawPointer {
    guard let decryptor else { return try storedBytes(at: offset, count: count, scratch: &scratch) }
    return try decryptor.borrow { try $0.bytes(of: self, at: offset, count: count, scratch: &scratch) }
  }

  /// The same as `bytes`, but nothing is decrypted.
  @inline(__always)
  func storedBytes(at offset: Int, count: Int, scratch: inout ByteList) throws -> UnsafeRawPointer {
    if let mapped { return mapped + offset }
    scratch.count = 0
    try file.takeUnretainedValue().file.read(
      into: scratch.reserve(count + 16), exactly: count, at: figures.offset + offset)
    return UnsafeRawPointer(scratch.start)
  }

  /// The checksum of bytes that lie at an offset in a segment with this seed.
  @inline(__always)
  static func crc(of bytes: Bytes, at offset: Int, seed: UInt32) -> UInt32 {
    bytes.crc(seed: seed &+ UInt32(truncatingIfNeeded: offset))
  }

  /// The eight bytes of a key after a prefix, padded with zeros, as a number that sorts as they do.
  @inline(__always)
  static func head(of key: Bytes, after prefixCount: Int) -> UInt64 {
    let (at, count) = (key.start + prefixCount, key.count &- prefixCount)
    if count >= 8 { return at.u64(0).byteSwapped }
    // Loads that overlap put the same bytes in the same places.
    if count >= 4 {
      let last = UInt64(truncatingIfNeeded: at.u32(count &- 4)) &<< (8 &* (count &- 4))
      return (UInt64(truncatingIfNeeded: at.u32(0)) | last).byteSwapped
    }
    guard count > 0 else { return 0 }
    let middle = UInt64(truncatingIfNeeded: at.u8(count &>> 1)) &<< (8 &* (count &>> 1))
    let last = UInt64(truncatingIfNeeded: at.u8(count &- 1)) &<< (8 &* (count &- 1))
    return (UInt64(truncatingIfNeeded: at.u8(0)) | middle | last).byteSwapped
  }

  /// The part of the segment that an entry accounts for.
  @inline(__always)
  func share(ofKey key: Bytes, value: PackedValue) -> Int {
    let recordBytes = Double(Record.shortestHeader &+ key.count &+ value.bytes.count)
    return Int(min(1, recordBytes / Double(figures.recordBytes)) * Double(figures.byteCount))
  }

  @inline(never)
  func damaged(_ what: String, at offset: Int) -> VarveError {
    file.takeUnretainedValue().file.corrupt("\(what) at offset \(figures.offset + offset) fails its check")
  }
}
