import CVarve

/// A page that no snapshot sees, and so the only kind that can be changed. One comes fresh from an arena, or from an
/// editor that made the page itself since the last version was captured.
struct MutablePage: BitwiseCopyable {
  let start: UnsafeMutableRawPointer

  /// For memory that holds no page that anyone can reach.
  @_transparent init(unused start: UnsafeMutableRawPointer) { self.start = start }

  /// Nil unless the page was born at the editor's present serial. Any other may be in a snapshot.
  @_transparent
  init?(_ page: Page, ifBornAt serial: Serial) {
    guard page.birth == serial else { return nil }
    start = UnsafeMutableRawPointer(mutating: page.start)
  }

  @_transparent var page: Page { Page(start: UnsafeRawPointer(start)) }
  @_transparent var header: UnsafeMutablePointer<Page.Header> { start.assumingMemoryBound(to: Page.Header.self) }
  @_transparent var words: UnsafeMutablePointer<UInt64> { UnsafeMutablePointer(mutating: page.words) }

  func format(sizeClass: Int, level: UInt8, birth: Serial, prefix: Bytes = .empty, firstChild: PageRef = .none) {
    let cellStart = Page.bytes(inClass: sizeClass) - prefix.count
    assert(sizeClass < Page.classCount && cellStart >= Page.headerBytes)
    header.pointee = Page.Header(
      birth: birth, count: 0, cellStart: UInt16(cellStart),
      prefixCount: UInt16(prefix.count), garbageCount: 0, level: level, sizeClass: UInt8(sizeClass),
      firstChild: firstChild)
    (start + cellStart).copyMemory(from: prefix.start, byteCount: prefix.count)
  }

  /// Becomes a copy of a page of the same size.
  @_transparent
  func copy(_ original: Page, birth: Serial) {
    start.copyMemory(from: original.start, byteCount: original.size)
    header.pointee.birth = birth
  }

  @_transparent
  func setPayload(_ payload: UInt64, _ index: Int) {
    UnsafeMutableRawPointer(mutating: page.cell(index)).set(u64: payload, 0)
  }

  @_transparent
  func setChild(_ child: PageRef, _ index: Int) {
    assert(!page.isLeaf && !child.isNone)
    if index == 0 { header.pointee.firstChild = child } else { setPayload(child.bits, index &- 1) }
  }

  /// Returns false, with nothing changed, if there is no room or the key lacks the prefix.
  @_transparent
  func insert(_ key: Bytes, payload: UInt64, at index: Int) -> Bool {
    let (prefix, count) = (page.prefix, page.count)
    assert(index >= 0 && index <= count)
    // A key between two others has their prefix.
    if index == 0 || index == count {
      guard key.count >= prefix.count, key.start.compare(prefix.start, count: prefix.count) == 0 else { return false }
    }
    let suffix = key.dropping(prefix.count)
    guard Page.entryBytes(suffixCount: suffix.count) <= page.freeBytes else { return false }
    if index < count {
      UnsafeMutableRawPointer(words + index + 1).copyMemory(from: words + index, byteCount: 8 &* (count &- index))
    }
    place(suffix, payload: payload, at: index)
    return true
  }

  /// Adds an entry whose word the caller has made room for.
  @_transparent
  func place(_ suffix: Bytes, payload: UInt64, at index: Int) {
    assert(index >= 0 && index <= page.count && Page.entryBytes(suffixCount: suffix.count) <= page.freeBytes)
    let tailCount = max(0, suffix.count &- 4)
    let offset = Int(header.pointee.cellStart) &- 8 &- tailCount
    start.set(u64: payload, offset)
    if tailCount > 0 { varve_copy_short(start + offset + 8, suffix.start + 4, tailCount) }
    words[index] = Page.head(of: suffix) &<< 32 | UInt64(truncatingIfNeeded: offset &<< 16 | suffix.count)
    header.pointee.cellStart = UInt16(truncatingIfNeeded: offset)
    header.pointee.count &+= 1
  }

  func remove(_ index: Int) {
    header.pointee.garbageCount += UInt16(Page.entryBytes(suffixCount: Page.suffixCount(page.word(index))) - 8)
    (words + index).update(from: words + index + 1, count: page.count - index - 1)
    header.pointee.count -= 1
  }

  /// Removes a child, and a key beside it, from a page that has another.
  func removeChild(_ index: Int) {
    if index == 0 { header.pointee.firstChild = page.child(1) }
    remove(max(0, index - 1))
  }
}
