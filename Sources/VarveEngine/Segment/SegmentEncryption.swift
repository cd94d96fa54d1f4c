import Synchronization

// In an encrypted file, each block's body and each long value is a box. A segment's dictionary, signposts and buckets
// are encrypted where they lie, each as a whole, and their nonces and tags are in its description.

/// The parts of a segment that are encrypted as a whole, in the order of their nonces and tags.
enum SegmentPart: Int, CaseIterable {
  case dictionary, signposts, buckets

  /// What follows the description of an encrypted segment: its random number, and each part's nonce and tag.
  static var descriptionBytes: Int { 8 + allCases.count * Box.overhead }

  fileprivate var descriptionOffset: Int { 8 + rawValue * Box.overhead }

  fileprivate func extent(in figures: Segment.Figures) -> Range<Int> {
    switch self {
    case .dictionary: 0..<figures.dictionaryBytes
    case .signposts: figures.blocksEnd..<figures.bucketsStart
    case .buckets: figures.bucketsStart..<figures.byteCount
    }
  }

  fileprivate func place(in figures: Segment.Figures, owner: UInt64) -> BoxPlace {
    let purpose: BoxPlace.Purpose = self == .dictionary ? .dictionary : self == .signposts ? .signposts : .buckets
    return BoxPlace(purpose: purpose, offset: extent(in: figures).lowerBound, owner: owner)
  }
}

/// Encrypts the segments of one `RunWriter`.
final class SegmentEncryptor {
  /// What follows the description of the segment in progress.
  var description: Bytes { described.bytes }

  private let cipher: FileCipher
  @exclusivity(unchecked) private var nonces: Nonces
  @exclusivity(unchecked) private var owner: UInt64 = 0
  private var described: ByteList = ByteList()
  private var longValue: ByteList = ByteList()

  init(_ cipher: FileCipher) {
    self.cipher = cipher
    nonces = Nonces(from: cipher)
  }

  func beginSegment() {
    nonces.renew(from: cipher)
    owner = cipher.entropy()
    described.count = 0
    described.append(integer: owner)
    described.append(zeros: SegmentPart.descriptionBytes - 8)
    longValue.removeAll(keepingAtMost: 1 << 20)
  }

  /// `header` is the block's, after its checksum. The box goes straight after it.
  func encrypt(body: Bytes, after header: Bytes, ofBlockAt offset: Int) throws {
    let place = BoxPlace(purpose: .block, offset: offset, owner: owner, plain: header)
    try cipher.encrypt(
      body, into: UnsafeMutableRawPointer(mutating: header.start + header.count), at: place, nonces: &nonces)
  }

  /// Returns the box, which lasts until the next call.
  func encrypt(longValue value: Bytes, at offset: Int) throws -> Bytes {
    let box = longValue.reserve(value.count + Box.overhead)
    try cipher.encrypt(
      value, into: box, at: BoxPlace(purpose: .longValue, offset: offset, owner: owner), nonces: &nonces)
    return Bytes(start: box, count: value.count + Box.overhead)
  }

  /// `output` ends at `end` in the segment, and must still hold all of the part.
  func encrypt(_ part: SegmentPart, of figures: Segment.Figures, in output: Bytes, endingAt end: Int) throws {
    let extent = part.extent(in: figures)
    try cipher.encryptInPlace(
      output.slice(output.count - (end - extent.lowerBound), count: extent.count),
      at: part.place(in: figures, owner: owner), nonceAndTag: described.start + part.descriptionOffset, nonces: &nonces)
  }
}

/// Reads one encrypted segment. Its signposts and buckets are each decrypted when first needed, and then stay in memory:
/// a put asks several buckets, and could not afford to decrypt each.
// Unchecked because of `description`, which belongs to the run that owns this.
final class SegmentDecryptor: @unchecked Sendable {
  let description: Bytes
  private let cipher: FileCipher
  private let signposts: Atomic<UnsafeMutableRawPointer?> = Atomic(nil)
  private let buckets: Atomic<UnsafeMutableRawPointer?> = Atomic(nil)

  init(_ cipher: FileCipher, description: Bytes) {
    self.cipher = cipher
    self.description = description
  }

  deinit {
    signposts.load(ordering: .acquiring)?.deallocate()
    buckets.load(ordering: .acquiring)?.deallocate()
  }

  /// Nil until some search has needed them.
  @inline(__always) var loadedBuckets: UnsafeRawPointer? { UnsafeRawPointer(buckets.load(ordering: .acquiring)) }

  @inline(__always) private var owner: UInt64 { description.start.u64(0) }

  /// What `Segment.bytes` gives: the three parts in plain, and blocks as they are stored.
  @inline(__always)
  func bytes(of segment: borrowing Segment, at offset: Int, count: Int, scratch: inout ByteList) throws
    -> UnsafeRawPointer
  {
    let figures = segment.figures
    if offset >= figures.bucketsStart {
      return try table(.buckets, of: segment, in: buckets) + (offset &- figures.bucketsStart)
    }
    if offset >= figures.blocksEnd {
      assert(offset + count <= figures.bucketsStart)
      return try table(.signposts, of: segment, in: signposts) + (offset &- figures.blocksEnd)
    }
    if offset < figures.dictionaryBytes {
      assert(offset == 0 && count == figures.dictionaryBytes)
      guard try decrypt(.dictionary, of: segment, into: scratch.reserve(count)) else {
        throw segment.damaged("the dictionary", at: 0)
      }
      return UnsafeRawPointer(scratch.start + scratch.count)
    }
    return try segment.storedBytes(at: offset, count: count, scratch: &scratch)
  }

  /// `stored` is a block after its checksum, from `Segment.bytes` with the same `scratch`. Returns the body, in `scratch`.
  @inline(never)
  func body(of stored: Bytes, headerCount: Int, at offset: Int, in segment: borrowing Segment, scratch: inout ByteList)
    throws -> Bytes
  {
    let own = Self.owning(stored, of: segment, in: &scratch)
    let place = BoxPlace(purpose: .block, offset: offset, owner: owner, plain: own.slice(0, count: headerCount))
    guard let body = try cipher.decryptInPlace(own.dropping(headerCount), at: place), body.count > 0 else {
      throw segment.damaged("the block", at: offset)
    }
    return body
  }

  /// The same for a long value.
  @inline(never)
  func longValue(in box: Bytes, at offset: Int, in segment: borrowing Segment, scratch: inout ByteList) throws -> Bytes
  {
    let place = BoxPlace(purpose: .longValue, offset: offset, owner: owner)
    guard let value = try cipher.decryptInPlace(Self.owning(box, of: segment, in: &scratch), at: place) else {
      throw segment.damaged("the value", at: offset)
    }
    return value
  }

  /// Mapped bytes are copied first, since they could change between their check and their decryption.
  @inline(__always)
  private static func owning(_ stored: Bytes, of segment: borrowing Segment, in scratch: inout ByteList) -> Bytes {
    guard segment.mapped != nil else { return stored }
    scratch.count = 0
    scratch.append(bytes: stored)
    return scratch.bytes
  }

  @inline(__always)
  private func table(_ part: SegmentPart, of segment: borrowing Segment, in cell: borrowing SegmentDictionary.Cell)
    throws -> UnsafeRawPointer
  {
    if let table = cell.load(ordering: .acquiring) { return UnsafeRawPointer(table) }
    return UnsafeRawPointer(try load(part, of: segment, into: cell))
  }

  /// A table that does not open reads as zeros. Searches take that for damage, and go by the blocks.
  @inline(never)
  private func load(_ part: SegmentPart, of segment: borrowing Segment, into cell: borrowing SegmentDictionary.Cell)
    throws -> UnsafeMutableRawPointer
  {
    let count = part.extent(in: segment.figures).count
    let table = UnsafeMutableRawPointer.allocate(byteCount: count + 16, alignment: Segment.alignment)
    var isKept = false
    defer { if !isKept { table.deallocate() } }
    if try !decrypt(part, of: segment, into: table) {
      table.initializeMemory(as: UInt8.self, repeating: 0, count: count)
    }
    let first = cell.compareExchange(expected: nil, desired: table, ordering: .acquiringAndReleasing).original
    isKept = first == nil
    return first ?? table
  }

  private func decrypt(_ part: SegmentPart, of segment: borrowing Segment, into output: UnsafeMutableRawPointer) throws
    -> Bool
  {
    let extent = part.extent(in: segment.figures)
    var scratch = ByteList()
    defer { extendLifetime(scratch) }
    output.copyMemory(
      from: try segment.storedBytes(at: extent.lowerBound, count: extent.count, scratch: &scratch),
      byteCount: extent.count)
    return try cipher.decryptInPlace(
      Bytes(start: output, count: extent.count), at: part.place(in: segment.figures, owner: owner),
      nonceAndTag: description.start + part.descriptionOffset)
  }
}
