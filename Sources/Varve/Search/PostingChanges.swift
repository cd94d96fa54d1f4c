/// Collects the terms of documents before and after a save, and turns them into changes of postings, in their order.
/// Add all of one document's terms before the next one's. One thread uses it.
///
/// Each term has a chain of chunks that lists its occurrences, in about two bytes each. The more text a batch holds,
/// the less often a large index has its pages rewritten.
final class PostingChanges {
  private struct HeldTerm: BitwiseCopyable {
    /// Its first eight bytes, the first one highest. They settle most comparisons.
    let head: UInt64
    /// Where its bytes lie in `arena`. Its first chunk follows them.
    let start: Int
    /// Where its next occurrence goes.
    var end: Int
    /// That of its last occurrence.
    var document: UInt32 = 0
    let count: UInt16
    /// The size of its last chunk, and what is left of that before the room for a link.
    var chunkBytes: UInt8
    var room: UInt8
  }

  /// A posting of the term that is being written. Its counts lie in `encodedCounts`.
  private struct Change: BitwiseCopyable {
    let document: UInt32
    let countsLength: UInt32
    let countsStart: Int
  }

  /// A chunk ends in a zero, which starts no occurrence, and the place of the next chunk in five bytes.
  private static var linkBytes: Int { 6 }
  private static var firstChunkBytes: Int { 14 }
  private static var largestChunkBytes: Int { 224 }
  /// Random, so that no text can be made to collide.
  private static let hashSeed: UInt64 = .random(in: .min ... .max)

  private let propertyCount: Int
  private let propertyBits: Int
  private let seed: UInt64 = PostingChanges.hashSeed
  @exclusivity(unchecked) private var arena: ByteBuffer = ByteBuffer()
  @exclusivity(unchecked) private var terms: RawList<HeldTerm> = RawList()
  /// An open-addressed table of positions in `terms`, plus one. It is at most half full.
  @exclusivity(unchecked) private var slots: RawList<UInt32> = RawList()
  /// How often the term occurred, and now occurs, in each property of one document.
  @exclusivity(unchecked) private var counts: RawList<SIMD2<Int>> = RawList()
  @exclusivity(unchecked) private var changes: RawList<Change> = RawList()
  @exclusivity(unchecked) private var encodedCounts: ByteBuffer = ByteBuffer()

  init(propertyCount: Int) {
    self.propertyCount = propertyCount
    propertyBits = Int.bitWidth - (propertyCount - 1).leadingZeroBitCount
    for _ in 0..<propertyCount { counts.append(.zero) }
    makeSlots(count: 64)
  }

  /// About how much memory it takes to hold and sort what has been added.
  var byteCount: Int { arena.count &+ 48 &* terms.count }

  /// `bytes` holds no zero.
  @inline(__always)
  func add(_ bytes: Bytes, document: Int, property: Int, isOld: Bool) throws {
    let position = try position(of: bytes)
    let term = terms.start + position
    // A step back is odd, since edited documents come in any order.
    let step = document &- Int(term.pointee.document)
    var code = (((step &<< 1 ^ step &>> 63) &<< propertyBits | property) &<< 1 | (isOld ? 1 : 0)) &+ 1
    let length = (Int.bitWidth &+ 6 &- code.leadingZeroBitCount) / 7
    if Int(term.pointee.room) < length { try addChunk(to: term) }
    var end = term.pointee.end
    while code >= 0x80 {
      arena[end] = UInt8(truncatingIfNeeded: code) | 0x80
      (code, end) = (code &>> 7, end &+ 1)
    }
    arena[end] = UInt8(truncatingIfNeeded: code)
    term.pointee.end = end &+ 1
    term.pointee.room &-= UInt8(truncatingIfNeeded: length)
    term.pointee.document = UInt32(truncatingIfNeeded: document)
  }

  /// Gives the editor each posting that differs, by term and then by document. Call it once.
  func write(with editor: PageEditor, in transaction: inout Transaction) throws {
    slots = RawList()
    var order = (0..<terms.count).map { (head: terms[$0].head, position: $0) }
    order.sort {
      $0.head != $1.head
        ? $0.head < $1.head : bytes(of: terms[$0.position]).order(comparedTo: bytes(of: terms[$1.position])) < 0
    }
    for (_, position) in order {
      try gatherChanges(of: terms[position])
      editor.begin(bytes(of: terms[position]))
      var index = 0
      while index < changes.count {
        let change = changes[index]
        let counts = encodedCounts.bytes.slice(change.countsStart..<change.countsStart &+ Int(change.countsLength))
        try editor.set(document: Int(change.document), counts: counts, in: &transaction)
        index &+= 1
      }
    }
  }

  // MARK: Terms

  @inline(__always)
  private func bytes(of term: HeldTerm) -> Bytes { arena.bytes.slice(term.start..<term.start &+ Int(term.count)) }

  @inline(__always)
  private func hash(_ bytes: Bytes, head: UInt64) -> Int {
    guard bytes.count <= 8 else { return EditList.hash(bytes) }
    let product = (head ^ seed).multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
    return Int(truncatingIfNeeded: ((product.high ^ product.low) &* 0x9E37_79B9_7F4A_7C15).byteSwapped)
  }

  @inline(__always)
  private func position(of bytes: Bytes) throws -> Int {
    let head = bytes.word(at: 0).word.byteSwapped
    var slot = hash(bytes, head: head) & (slots.count &- 1)
    while slots[slot] != 0 {
      let position = Int(slots[slot]) &- 1
      if terms[position].head == head, bytes.count < 8 || bytes.hasSameBytes(as: self.bytes(of: terms[position])) {
        return position
      }
      slot = (slot &+ 1) & (slots.count &- 1)
    }
    return try addTerm(bytes, head: head, slot: slot)
  }

  @inline(never)
  private func addTerm(_ bytes: Bytes, head: UInt64, slot: Int) throws -> Int {
    terms.append(
      HeldTerm(
        head: head, start: arena.count, end: arena.count + bytes.count, count: UInt16(bytes.count),
        chunkBytes: UInt8(Self.firstChunkBytes), room: UInt8(Self.firstChunkBytes - Self.linkBytes)))
    try arena.append(bytes)
    try arena.insertGap(Self.firstChunkBytes, at: arena.count)
    slots[slot] = UInt32(terms.count)
    if 2 * terms.count > slots.count { makeSlots(count: slots.count * (slots.count < 1 << 16 ? 4 : 2)) }
    return terms.count - 1
  }

  private func makeSlots(count: Int) {
    slots = RawList()
    slots.reserve(count).update(repeating: 0, count: count)
    slots.count = count
    for position in 0..<terms.count {
      var slot = hash(bytes(of: terms[position]), head: terms[position].head) & (count - 1)
      while slots[slot] != 0 { slot = (slot + 1) & (count - 1) }
      slots[slot] = UInt32(position + 1)
    }
  }

  // MARK: Occurrences

  @inline(never)
  private func addChunk(to term: UnsafeMutablePointer<HeldTerm>) throws {
    let (start, size) = (arena.count, min(2 * Int(term.pointee.chunkBytes), Self.largestChunkBytes))
    try arena.insertGap(size, at: start)
    for index in 0..<Self.linkBytes {
      arena[term.pointee.end &+ index] = UInt8(truncatingIfNeeded: (start &<< 8) &>> (8 &* index))
    }
    (term.pointee.end, term.pointee.chunkBytes, term.pointee.room) = (start, UInt8(size), UInt8(size - Self.linkBytes))
  }

  /// Fills `changes`, in the order of documents.
  private func gatherChanges(of term: HeldTerm) throws {
    changes.count = 0
    encodedCounts.removeAll()
    var (offset, document) = (term.start &+ Int(term.count), 0)
    var (properties, isSorted): (UInt64, Bool) = (0, true)
    while offset != term.end {
      if arena[offset] == 0 {
        offset = Int(arena.bytes.slice(offset..<offset &+ Self.linkBytes).word(at: 0).word &>> 8)
      }
      var (code, shift) = (0, 0)
      repeat {
        code |= Int(arena[offset] & 0x7F) &<< shift
        (offset, shift) = (offset &+ 1, shift &+ 7)
      } while arena[offset &- 1] >= 0x80
      code &-= 1
      let (property, step) = ((code &>> 1) & (1 &<< propertyBits &- 1), code &>> (propertyBits &+ 1))
      if step != 0 {
        try noteChange(of: document, in: properties)
        (properties, isSorted) = (0, isSorted && step & 1 == 0)
        document &+= (step &>> 1) ^ (0 &- (step & 1))
      }
      properties |= 1 &<< UInt64(truncatingIfNeeded: property)
      counts[property] &+= SIMD2(code & 1, ~code & 1)
    }
    try noteChange(of: document, in: properties)
    guard !isSorted else { return }
    var list = UnsafeMutableBufferPointer(start: changes.start, count: changes.count)
    list.sort { $0.document < $1.document }
  }

  /// Takes the counts of the properties whose bits are set, and makes a change of them unless they are as they were.
  @inline(__always)
  private func noteChange(of document: Int, in properties: UInt64) throws {
    let start = encodedCounts.count
    var (rest, isChanged, lastStart) = (properties, false, -1)
    while rest != 0 {
      let property = rest.trailingZeroBitCount
      let (old, new) = (counts[property].x, counts[property].y)
      (counts[property], rest) = (.zero, rest & (rest &- 1))
      if old != new { isChanged = true }
      guard new > 0 else { continue }
      // The lowest bit of a count says that another follows.
      if lastStart >= 0 { encodedCounts[lastStart] |= 1 }
      lastStart = encodedCounts.count
      try encodedCounts.append(lastCount: new, in: property, of: propertyCount)
    }
    guard isChanged else { return encodedCounts.truncate(to: start) }
    changes.append(
      Change(
        document: UInt32(truncatingIfNeeded: document),
        countsLength: UInt32(truncatingIfNeeded: encodedCounts.count &- start), countsStart: start))
  }
}
