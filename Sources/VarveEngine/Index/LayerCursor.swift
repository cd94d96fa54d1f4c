import CVarve

/// Walks one layer of a keyspace, a leaf or a block at a time, in the direction of its last seek.
struct LayerCursor: ~Copyable {
  enum Source: BitwiseCopyable {
    case tree(PageRef)
    case checkpoint(RunStack.Link)
    case base(Run.View)
  }

  let holdsValues: Bool
  /// The key that it is on. It lasts until the next move.
  private(set) var key: Bytes = .empty
  private(set) var blocks: BlockCursor = BlockCursor()
  private let source: Source
  /// The start of the log's mapping, if the records that the layer names should be prefetched.
  private let log: UnsafeRawPointer?
  private var entries: EntryList = EntryList()
  private var leaves: LeafCursor?
  private var index: Int = 0
  /// Where the walk entered the list.
  private var first: Int = 0
  /// One step past the last entry of the list that is within the limit.
  private var end: Int = 0
  private var stride: Int = 1
  /// The walk ends before this going forward, and at it going back.
  private var limit: Bytes?
  private var hasMetLimit: Bool = false

  /// How many records ahead it prefetches.
  @inline(__always) private static var lookahead: Int { 8 }

  init(_ source: Source, prefetchingIn log: UnsafeRawPointer?) {
    self.source = source
    holdsValues = if case .base = source { true } else { false }
    self.log = holdsValues ? nil : log
  }

  @inline(__always) var value: PackedValue { entries.value(index) }
  /// Nil unless the layer is the base.
  @inline(__always) var baseBlock: BaseBlock? { holdsValues ? (blocks.segment, blocks.block) : nil }
  @inline(__always) var isDeletion: Bool { !holdsValues && value.storedCount == 0 }

  /// Moves to the first key that is not below `start` or, going back, to the last that is. Without one it moves to the
  /// first or last key. Like `advance`, it returns whether it is then on a key. `limit` must outlast the walk.
  mutating func seek(_ start: Bytes?, limit: Bytes?, reversed: Bool) throws -> Bool {
    (self.limit, stride) = (limit, reversed ? -1 : 1)
    switch source {
    case .tree(let root):
      leaves = LeafCursor(root, at: start, atEnd: reversed)
      guard let leaf = leaves?.leaf else { return false }
      load(leaf, from: start)
      return try settle()
    case .base(let run):
      return try seek(start, in: run)
    case .checkpoint(let link):
      do { return try seek(start, in: link.view) } catch {
        return try seek(start, in: link.owner.takeUnretainedValue().rebuilt())
      }
    }
  }

  @inline(__always)
  mutating func advance() throws -> Bool {
    index &+= stride
    guard index != end else { return try leaveList() }
    key = entries.key(index)
    prefetch(aheadOf: index)
    return true
  }

  /// How many entries of the list are still to come, the present one included.
  @inline(__always) var restCount: Int { (end &- index) &* stride }
  @inline(__always) var isAtStartOfList: Bool { index == first }
  @inline(__always) var lastKeyOfList: Bytes { entries.key(end &- stride) }

  /// Lends so many entries of the list, but no deletion, and stops on the last. Returns false if `body` did.
  @inline(__always)
  mutating func visit(_ count: Int, _ body: (_ key: Bytes, PackedValue) throws -> Bool) rethrows -> Bool {
    let (stride, last) = (stride, index &+ stride &* (count &- 1))
    var place = index
    while true {
      let value = entries.value(place)
      guard try !holdsValues && value.storedCount == 0 || body(entries.key(place), value) else { return false }
      if place == last { break }
      place &+= stride
      prefetch(aheadOf: place)
    }
    (index, key) = (last, entries.key(last))
    return true
  }

  /// For the base, on the last entry of a list. Lends what is left of its segment, if the walk goes forward through all
  /// of that. Returns false if `body` did.
  @inline(__always)
  mutating func visitRestOfSegment(_ body: (_ key: Bytes, PackedValue, BaseBlock) throws -> Bool) throws -> Bool {
    assert(holdsValues && restCount == 1)
    if stride < 0 || hasMetLimit { return true }
    if let limit, blocks.segment.pointee.lastKey.compare(limit) >= 0 { return true }
    return try blocks.visitRestOfSegment(body)
  }

  /// Passes the rest of the list, and returns how many entries that was, the present one included.
  mutating func skipToLastOfList() -> Int {
    defer { index = end &- stride }
    return restCount
  }

  @inline(never)
  private mutating func leaveList() throws -> Bool {
    guard case .checkpoint(let link) = source else { return try settle() }
    // The next block may be damaged. The walk then goes on from here in the run that stands in for this one.
    return try withUnsafeTemporaryAllocation(byteCount: key.count + 1, alignment: 1) { room in
      let last = Bytes(UnsafeRawBufferPointer(room))
      varve_copy_short(UnsafeMutableRawPointer(mutating: last.start), key.start, key.count)
      room[key.count] = 0
      let resumption = last.slice(0, count: stride > 0 ? key.count + 1 : key.count)
      do { return try settle() } catch {
        return try seek(resumption, in: link.owner.takeUnretainedValue().rebuilt())
      }
    }
  }

  private mutating func seek(_ start: Bytes?, in run: Run.View) throws -> Bool {
    guard run.count > 0 else { return false }
    if let limit {
      let edge = stride > 0 ? run.segments[0].firstKey : run.segments[run.count - 1].lastKey
      guard (edge.compare(limit) < 0) == (stride > 0) else { return false }
    }
    guard try blocks.seek(start, in: run, reversed: stride < 0) else { return false }
    try loadBlock()
    guard let start else { return try settle(from: stride > 0 ? 0 : entries.count) }
    var place = entries.index(reaching: start)
    // A signpost is only a hint, so the place may lie further on.
    while place == entries.count, stride > 0 || start.compare(blocks.segment.pointee.lastKey) <= 0,
      try blocks.advance(reversed: false)
    {
      try loadBlock()
      place = entries.index(reaching: start)
    }
    return try settle(from: place)
  }

  private mutating func settle(from place: Int) throws -> Bool {
    position(at: place)
    return try settle()
  }

  /// Takes the place between two entries of a new list from which the walk goes on.
  private mutating func position(at place: Int) {
    let count = entries.count
    (index, end, hasMetLimit) = stride > 0 ? (place, count, false) : (place &- 1, -1, false)
    guard let limit, count > 0, (entries.key(stride > 0 ? count &- 1 : 0).compare(limit) < 0) != (stride > 0) else {
      return
    }
    let bound = entries.index(reaching: limit)
    (end, hasMetLimit) = (stride > 0 ? max(index, bound) : min(index, bound &- 1), true)
  }

  /// Goes on to the next list for as long as this one is used up.
  private mutating func settle() throws -> Bool {
    while index == end {
      if hasMetLimit { return false }
      if leaves != nil {
        guard leaves?.advance(reversed: stride < 0) == true, let leaf = leaves?.leaf else { return false }
        load(leaf, from: nil)
      } else {
        guard try blocks.advance(reversed: stride < 0) else { return false }
        try loadBlock()
        position(at: stride > 0 ? 0 : entries.count)
      }
    }
    (first, key) = (index, entries.key(index))
    var ahead = index
    while log != nil, ahead != end, (ahead &- index) &* stride <= Self.lookahead {
      prefetch(ahead)
      ahead &+= stride
    }
    return true
  }

  private mutating func loadBlock() throws {
    guard entries.assign(blocks.block) else {
      throw blocks.segment.pointee.damaged("the block", at: blocks.block.offset)
    }
  }

  /// Takes only the part of a leaf that the walk can reach, since a short scan needs few of its keys.
  private mutating func load(_ leaf: Page, from start: Bytes?) {
    var (low, high) = (0, leaf.count)
    if let lower = stride > 0 ? start : limit { low = leaf.search(lower).index }
    if let upper = stride > 0 ? limit : start { high = leaf.search(upper).index }
    hasMetLimit = stride > 0 ? high < leaf.count : low > 0
    entries.removeAll()
    while low < high {
      entries.append(keyCount: leaf.keyCount(low), value: leaf.packedLocation(low)) { key in
        varve_copy_short(key, leaf.prefix.start, leaf.prefix.count)
        _ = leaf.copySuffix(low, to: key + leaf.prefix.count)
      }
      low &+= 1
    }
    (index, end) = stride > 0 ? (0, entries.count) : (entries.count &- 1, -1)
  }

  @inline(__always)
  private func prefetch(aheadOf place: Int) {
    if log != nil, case let ahead = place &+ stride &* Self.lookahead, (end &- ahead) &* stride > 0 { prefetch(ahead) }
  }

  @inline(__always)
  private func prefetch(_ index: Int) {
    Location(packed: entries.value(index)).prefetch(in: log.unsafelyUnwrapped)
  }
}
