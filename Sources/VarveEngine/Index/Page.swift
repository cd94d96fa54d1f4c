// One node of a B+tree, in raw memory. A page never changes once its commit is made, but for `saved`, which only the
// checkpoint writer touches.
//
//   header | slots, growing up -> ... <- cells, growing down | the prefix that all keys here share
//
// A slot is 64 bits: the first four key bytes after the prefix, big-endian (the head), the cell's offset, and the
// key's length less the prefix. A cell is a 64-bit payload, then the key bytes after the head. So a search mostly
// compares integers in one array. A leaf's payload is a `Location`; an inner page's is the child right of the key.

struct Page: BitwiseCopyable {
  struct Header: BitwiseCopyable {
    /// The serial of the commit that made it; 0 if it came from a checkpoint.
    var birth: UInt64
    /// Where the checkpoint file of `savedEpoch` holds a copy.
    var saved: PageRef
    var savedEpoch: UInt32
    var count: UInt16
    var cellStart: UInt16
    var prefixCount: UInt16
    var garbageCount: UInt16
    /// 0 for a leaf. Above that it is only a hint, since a rebuilt subtree may differ in height from its siblings.
    var level: UInt8
    var sizeClass: UInt8
    var reserved: UInt16
    var firstChild: PageRef
  }

  static var headerBytes: Int { 40 }
  /// What precedes this offset belongs to one copy of the page.
  static var contentStart: Int { 20 }
  /// Sizes are 128 << class. The largest holds the four longest keys, so any page can split.
  static var classCount: Int { 7 }

  let start: UnsafeMutableRawPointer

  @inline(__always) static func bytes(inClass sizeClass: Int) -> Int { 128 &<< sizeClass }

  /// The smallest class that holds this many bytes.
  static func sizeClass(holding bytes: Int) -> Int { max(0, Int.bitWidth - (bytes - 1).leadingZeroBitCount - 7) }

  /// A slot and its cell.
  @inline(__always) static func entryBytes(suffixCount: Int) -> Int { 16 &+ max(0, suffixCount &- 4) }

  @inline(__always) var header: UnsafeMutablePointer<Header> { start.assumingMemoryBound(to: Header.self) }
  @inline(__always) var count: Int { Int(header.pointee.count) }
  @inline(__always) var isLeaf: Bool { header.pointee.level == 0 }
  @inline(__always) var sizeClass: Int { Int(header.pointee.sizeClass) }
  @inline(__always) var size: Int { Self.bytes(inClass: sizeClass) }
  @inline(__always) var freeBytes: Int { Int(header.pointee.cellStart) &- Self.headerBytes &- 8 &* count }
  var usedBytes: Int { size - freeBytes - Int(header.pointee.garbageCount) }

  @inline(__always)
  var prefix: Bytes {
    let count = Int(header.pointee.prefixCount)
    return Bytes(start: start + (size &- count), count: count)
  }

  @inline(__always)
  var slots: UnsafeMutablePointer<UInt64> { (start + Self.headerBytes).assumingMemoryBound(to: UInt64.self) }

  // MARK: Reading

  @inline(__always) static func suffixCount(_ slot: UInt64) -> Int { Int(truncatingIfNeeded: slot & 0xFFFF) }
  @inline(__always) static func cellOffset(_ slot: UInt64) -> Int { Int(truncatingIfNeeded: slot &>> 16 & 0xFFFF) }

  /// Sanitizers cannot see an overrun inside an arena, so the bounds are asserted here.
  @inline(__always)
  func cell(_ index: Int) -> UnsafeMutableRawPointer {
    assert(index >= 0 && index < count)
    let slot = slots[index]
    assert(Self.cellOffset(slot) + Self.entryBytes(suffixCount: Self.suffixCount(slot)) - 8 <= size)
    return start + Self.cellOffset(slot)
  }

  @inline(__always) func payload(_ index: Int) -> UInt64 { UnsafeRawPointer(cell(index)).u64(0) }
  @inline(__always) func location(_ index: Int) -> Location { Location(bits: payload(index)) }

  /// An inner page has `count + 1` children.
  @inline(__always)
  func child(_ index: Int) -> PageRef { index == 0 ? header.pointee.firstChild : PageRef(bits: payload(index &- 1)) }

  @inline(__always) func keyCount(_ index: Int) -> Int { prefix.count &+ Self.suffixCount(slots[index]) }

  /// Writes a key's bytes after the prefix, and up to four more that mean nothing. Returns how many count.
  @inline(__always)
  func copySuffix(_ index: Int, to output: UnsafeMutableRawPointer) -> Int {
    let slot = slots[index]
    let count = Self.suffixCount(slot)
    output.set(u32: UInt32(truncatingIfNeeded: slot &>> 32).byteSwapped, 0)
    if count > 4 { (output + 4).copyMemory(from: cell(index) + 8, byteCount: count &- 4) }
    return count
  }

  /// Appends a whole key.
  @inline(__always)
  func appendKey(_ index: Int, to output: inout ByteList) {
    output.append(bytes: prefix)
    output.count &+= copySuffix(index, to: output.reserve(Self.suffixCount(slots[index]) &+ 4))
  }

  func key(_ index: Int) -> [UInt8] {
    var key = ByteList()
    appendKey(index, to: &key)
    return Array(key.elements)
  }

  /// The first index whose key is not below `key`, and whether that key is equal.
  @inline(__always)
  func search(_ key: Bytes) -> (index: Int, isFound: Bool) {
    let (prefix, count) = (self.prefix, self.count)
    if prefix.count > 0 {
      let order = key.start.compare(prefix.start, count: min(key.count, prefix.count))
      if order > 0 { return (count, false) }
      if order < 0 || key.count < prefix.count { return (0, false) }
    }
    let suffix = key.dropping(prefix.count)
    let head = Self.head(of: suffix)
    var low = firstSlot(from: head &<< 31)
    guard low < count, slots[low] &>> 32 == head else { return (low, false) }
    var high = low &+ 1
    if high < count, slots[high] &>> 32 == head { high = firstSlot(from: (head &+ 1) &<< 31) }
    while low < high {
      let middle = (low &+ high) &>> 1
      let stored = Self.suffixCount(slots[middle])
      var order = (suffix.start + 4).compare(cell(middle) + 8, count: min(suffix.count, stored) &- 4)
      if order == 0 { order = suffix.count &- stored }
      if order == 0 { return (middle, true) }
      if order < 0 { high = middle } else { low = middle &+ 1 }
    }
    return (low, false)
  }

  @inline(__always)
  func childIndex(for key: Bytes) -> Int {
    let (index, isFound) = search(key)
    return isFound ? index &+ 1 : index
  }

  /// Binary search without branches, which random keys would mispredict half the time. Slots are compared at half
  /// their value, so that the sign of a difference gives the order.
  @inline(__always)
  private func firstSlot(from halfTarget: UInt64) -> Int {
    let slots = self.slots
    var (base, length) = (0, count)
    if length == 0 { return 0 }
    while length > 1 {
      let half = length &>> 1
      let isBelow = Int(truncatingIfNeeded: slots[base &+ half &- 1] &>> 1 &- halfTarget) &>> 63
      base &+= half & isBelow
      length &-= half
    }
    return base &- Int(truncatingIfNeeded: slots[base] &>> 1 &- halfTarget) &>> 63
  }

  @inline(__always)
  static func head(of suffix: Bytes) -> UInt64 {
    if suffix.count >= 4 { return UInt64(suffix.start.u32(0).byteSwapped) }
    var (head, index): (UInt64, Int) = (0, 0)
    while index < suffix.count {
      head |= UInt64(suffix.start.u8(index)) &<< UInt64(truncatingIfNeeded: 24 &- 8 &* index)
      index &+= 1
    }
    return head
  }

  // MARK: Changing a page that no snapshot sees

  func format(sizeClass: Int, level: UInt8, birth: UInt64, prefix: Bytes = .empty, firstChild: PageRef = .none) {
    let cellStart = Self.bytes(inClass: sizeClass) - prefix.count
    header.pointee = Header(
      birth: birth, saved: .none, savedEpoch: 0, count: 0, cellStart: UInt16(cellStart),
      prefixCount: UInt16(prefix.count), garbageCount: 0, level: level, sizeClass: UInt8(sizeClass), reserved: 0,
      firstChild: firstChild)
    (start + cellStart).copyMemory(from: prefix.start, byteCount: prefix.count)
  }

  @inline(__always) func setPayload(_ payload: UInt64, _ index: Int) { cell(index).set(u64: payload, 0) }

  @inline(__always)
  func setChild(_ child: PageRef, _ index: Int) {
    if index == 0 { header.pointee.firstChild = child } else { setPayload(child.bits, index &- 1) }
  }

  /// Returns false, with nothing changed, if there is no room or the key lacks the prefix.
  @inline(__always)
  func insert(_ key: Bytes, payload: UInt64, at index: Int) -> Bool {
    let prefix = self.prefix
    // A key between two others has their prefix.
    if index == 0 || index == count {
      guard key.count >= prefix.count, key.start.compare(prefix.start, count: prefix.count) == 0 else { return false }
    }
    let suffix = key.dropping(prefix.count)
    guard Self.entryBytes(suffixCount: suffix.count) <= freeBytes else { return false }
    if index < count { (slots + index + 1).update(from: slots + index, count: count &- index) }
    place(suffix, payload: payload, at: index)
    return true
  }

  /// Fills a slot that the caller has made room for.
  @inline(__always)
  func place(_ suffix: Bytes, payload: UInt64, at index: Int) {
    assert(Self.entryBytes(suffixCount: suffix.count) <= freeBytes)
    let tailCount = max(0, suffix.count &- 4)
    let offset = Int(header.pointee.cellStart) &- 8 &- tailCount
    start.set(u64: payload, offset)
    if tailCount > 0 { (start + offset + 8).copyMemory(from: suffix.start + 4, byteCount: tailCount) }
    slots[index] = Self.head(of: suffix) &<< 32 | UInt64(truncatingIfNeeded: offset &<< 16 | suffix.count)
    header.pointee.cellStart = UInt16(truncatingIfNeeded: offset)
    header.pointee.count &+= 1
  }

  func remove(_ index: Int) {
    header.pointee.garbageCount += UInt16(Self.entryBytes(suffixCount: Self.suffixCount(slots[index])) - 8)
    (slots + index).update(from: slots + index + 1, count: count - index - 1)
    header.pointee.count -= 1
  }

  /// Removes a child, and a key beside it, from a page that has another.
  func removeChild(_ index: Int) {
    if index == 0 { header.pointee.firstChild = child(1) }
    remove(max(0, index - 1))
  }
}
