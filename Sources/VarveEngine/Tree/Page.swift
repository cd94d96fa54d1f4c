// One node of a B+tree, in raw memory, as readers see it. Only a `MutablePage` can change one.
//
//   header | entry words, growing up -> ... <- cells, growing down | the prefix that all keys here share
//
// Each key has an entry, which is one word and one cell. The word holds the first four key bytes after the prefix,
// big-endian (the head), the cell's offset, and the key's length less the prefix. The cell holds a 64-bit payload,
// then the key bytes after the head. So a search mostly compares integers in one array. A leaf's payload is a
// `Location`; an inner page's is the link to the child right of the key.
//
// Sanitizers cannot see an overrun inside an arena, so every access asserts its bounds.

import CVarve

/// Orders the states of one index. A page is born with the serial of the state that made it, and a version sees the
/// pages born up to its own.
typealias Serial = UInt64

extension Serial {
  /// Of the pages made before the first version, as by an open's replay. No snapshot sees the index yet.
  @_transparent static var opening: Serial { 1 }
  /// Of the pages in a reader's private branch. No other editor reaches this serial, so it copies every shared page.
  @_transparent static var branch: Serial { .max }
}

struct Page: BitwiseCopyable {
  struct Header: BitwiseCopyable {
    var birth: Serial
    var count: UInt16
    var cellStart: UInt16
    var prefixCount: UInt16
    var garbageCount: UInt16
    /// 0 for a leaf.
    var level: UInt8
    var sizeClass: UInt8
    var firstChild: PageRef
  }

  @_transparent static var headerBytes: Int { 32 }
  /// Sizes are 128 << class. The largest holds the four longest keys, so any page can split.
  static var classCount: Int { 7 }

  let start: UnsafeRawPointer

  @_transparent static func bytes(inClass sizeClass: Int) -> Int { 128 &<< sizeClass }

  /// The smallest class that holds this many bytes.
  static func sizeClass(holding bytes: Int) -> Int { max(0, Int.bitWidth - (bytes - 1).leadingZeroBitCount - 7) }

  /// A word and its cell.
  @_transparent static func entryBytes(suffixCount: Int) -> Int { 16 &+ max(0, suffixCount &- 4) }

  @_transparent var header: UnsafePointer<Header> { start.assumingMemoryBound(to: Header.self) }
  @_transparent var count: Int { Int(header.pointee.count) }
  @_transparent var birth: Serial { header.pointee.birth }
  @_transparent var level: UInt8 { header.pointee.level }
  @_transparent var isLeaf: Bool { header.pointee.level == 0 }
  @_transparent var sizeClass: Int { Int(header.pointee.sizeClass) }
  @_transparent var size: Int { Self.bytes(inClass: sizeClass) }
  @_transparent var freeBytes: Int { Int(header.pointee.cellStart) &- Self.headerBytes &- 8 &* count }
  var usedBytes: Int { size - freeBytes - Int(header.pointee.garbageCount) }

  @_transparent
  var prefix: Bytes {
    let count = Int(header.pointee.prefixCount)
    return Bytes(start: start + (size &- count), count: count)
  }

  @_transparent
  var words: UnsafePointer<UInt64> { (start + Self.headerBytes).assumingMemoryBound(to: UInt64.self) }

  // MARK: Entries

  @_transparent static func suffixCount(_ word: UInt64) -> Int { Int(truncatingIfNeeded: word & 0xFFFF) }
  @_transparent static func cellOffset(_ word: UInt64) -> Int { Int(truncatingIfNeeded: word &>> 16 & 0xFFFF) }

  @_transparent
  func word(_ index: Int) -> UInt64 {
    assert(index >= 0 && index < count)
    return words[index]
  }

  @_transparent
  func cell(_ index: Int) -> UnsafeRawPointer {
    let word = word(index)
    assert(Self.cellOffset(word) &+ Self.entryBytes(suffixCount: Self.suffixCount(word)) &- 8 <= size)
    return start + Self.cellOffset(word)
  }

  @_transparent func payload(_ index: Int) -> UInt64 { cell(index).u64(0) }
  @_transparent func location(_ index: Int) -> Location {
    assert(isLeaf)
    return Location(bits: payload(index))
  }

  /// An inner page has `count + 1` children.
  @_transparent
  func child(_ index: Int) -> PageRef {
    assert(!isLeaf)
    return index == 0 ? header.pointee.firstChild : PageRef(bits: payload(index &- 1))
  }

  @_transparent func keyCount(_ index: Int) -> Int { prefix.count &+ Self.suffixCount(word(index)) }

  /// Writes a key's bytes after the prefix, and up to four more that mean nothing. Returns how many count.
  @_transparent
  func copySuffix(_ index: Int, to output: UnsafeMutableRawPointer) -> Int {
    let word = word(index)
    let count = Self.suffixCount(word)
    output.set(u32: UInt32(truncatingIfNeeded: word &>> 32).byteSwapped, 0)
    if count > 4 { varve_copy_short(output + 4, cell(index) + 8, count &- 4) }
    return count
  }

  /// Appends a whole key.
  @_transparent
  func appendKey(_ index: Int, to output: inout ByteList) {
    let (prefix, key) = (prefix, UnsafeMutableRawPointer(output.reserve(keyCount(index) &+ 4)))
    varve_copy_short(key, prefix.start, prefix.count)
    output.count &+= prefix.count &+ copySuffix(index, to: key + prefix.count)
  }

  func key(_ index: Int) -> [UInt8] {
    var key = ByteList()
    appendKey(index, to: &key)
    return Array(key.elements)
  }

  // MARK: Searching

  /// The first index whose key is not below `key`, and whether that key is equal.
  @_transparent
  func search(_ key: Bytes) -> (index: Int, isFound: Bool) {
    let (prefix, count) = (self.prefix, self.count)
    if prefix.count > 0 {
      let order = key.start.compare(prefix.start, count: min(key.count, prefix.count))
      if order > 0 { return (count, false) }
      if order < 0 || key.count < prefix.count { return (0, false) }
    }
    let suffix = key.dropping(prefix.count)
    let head = Self.head(of: suffix)
    var low = firstWord(from: head &<< 31)
    guard low < count, words[low] &>> 32 == head else { return (low, false) }
    var high = low &+ 1
    if high < count, words[high] &>> 32 == head { high = firstWord(from: (head &+ 1) &<< 31) }
    while low < high {
      let middle = (low &+ high) &>> 1
      let stored = Self.suffixCount(words[middle])
      var order = (suffix.start + 4).compare(cell(middle) + 8, count: min(suffix.count, stored) &- 4)
      if order == 0 { order = suffix.count &- stored }
      if order == 0 { return (middle, true) }
      if order < 0 { high = middle } else { low = middle &+ 1 }
    }
    return (low, false)
  }

  @_transparent
  func childIndex(for key: Bytes) -> Int {
    let (index, isFound) = search(key)
    return isFound ? index &+ 1 : index
  }

  /// The child of an inner page under which `key` belongs.
  @_transparent func child(for key: Bytes) -> Page { child(childIndex(for: key)).page }

  /// Binary search without branches, which random keys would mispredict half the time. Words are compared at half
  /// their value, so that the sign of a difference gives the order.
  @_transparent
  private func firstWord(from halfTarget: UInt64) -> Int {
    let words = self.words
    var (base, length) = (0, count)
    if length == 0 { return 0 }
    while length > 1 {
      let half = length &>> 1
      let isBelow = Int(truncatingIfNeeded: words[base &+ half &- 1] &>> 1 &- halfTarget) &>> 63
      base &+= half & isBelow
      length &-= half
    }
    return base &- Int(truncatingIfNeeded: words[base] &>> 1 &- halfTarget) &>> 63
  }

  @_transparent
  static func head(of suffix: Bytes) -> UInt64 {
    if suffix.count >= 4 { return UInt64(truncatingIfNeeded: suffix.start.u32(0).byteSwapped) }
    var (head, index): (UInt64, Int) = (0, 0)
    while index < suffix.count {
      head |= UInt64(truncatingIfNeeded: suffix.start.u8(index)) &<< UInt64(truncatingIfNeeded: 24 &- 8 &* index)
      index &+= 1
    }
    return head
  }

  /// Asks for a whole page of the usual size at once, so that a search in it waits for memory once, not per step.
  @_transparent func prefetch() { start.prefetch(bytes: 1024) }
}
