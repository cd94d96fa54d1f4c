/// Walks the layers of a keyspace as one, in the direction of its last seek. Where several have a key, the newest counts.
/// Whatever it walks must outlast it.
struct MergeCursor: ~Copyable {
  typealias Layer = UnsafeMutablePointer<LayerCursor>

  /// A layer that is on a key.
  struct Contender: BitwiseCopyable {
    let layer: Layer
    /// The first eight bytes of the key, arranged so that the lower head comes first in the walk.
    var head: UInt64
  }

  /// The layer whose entry the cursor is on, or nil if it is on none.
  private(set) var current: Layer?
  private let layers: Layer
  private let layerCount: Int
  /// Newest first.
  private let contenders: UnsafeMutablePointer<Contender>
  private var contenderCount: Int = 0
  private var winner: Int = 0
  /// All ones going back.
  private var direction: UInt64 = 0
  private let showsDeletions: Bool

  /// Over what a reader sees. `log` is the start of its mapping, if the records will be read.
  init(_ slot: borrowing KeyspaceSlot, prefetchingIn log: UnsafeRawPointer? = nil) {
    self.init(
      trees: (slot.tree, slot.frozen), runs: slot.runs, base: slot.base, showsDeletions: false, prefetchingIn: log)
  }

  init(
    trees: (Tree, Tree), runs: UnsafeBufferPointer<RunStack.Link>, base: Run.View, showsDeletions: Bool,
    prefetchingIn log: UnsafeRawPointer? = nil
  ) {
    let capacity = runs.count + (trees.0.isEmpty ? 0 : 1) + (trees.1.isEmpty ? 0 : 1) + (base.count == 0 ? 0 : 1)
    let memory = UnsafeMutableRawPointer.allocate(
      byteCount: capacity * (MemoryLayout<LayerCursor>.stride + MemoryLayout<Contender>.stride), alignment: 16)
    let layers = memory.bindMemory(to: LayerCursor.self, capacity: capacity)
    var count = 0
    func add(_ source: LayerCursor.Source) {
      (layers + count).initialize(to: LayerCursor(source, prefetchingIn: log))
      count += 1
    }
    if !trees.0.isEmpty { add(.tree(trees.0.root)) }
    if !trees.1.isEmpty { add(.tree(trees.1.root)) }
    for link in runs { add(.checkpoint(link)) }
    if base.count > 0 { add(.base(base)) }
    self.layers = layers
    layerCount = count
    contenders = UnsafeMutableRawPointer(layers + capacity).bindMemory(to: Contender.self, capacity: capacity)
    self.showsDeletions = showsDeletions
  }

  deinit {
    layers.deinitialize(count: layerCount)
    UnsafeMutableRawPointer(layers).deallocate()
  }

  /// Moves to the first key from `lower` or, going back, to the last before `upper`. The walk stays within the two, which
  /// must outlast it. If it throws, the cursor is on no key.
  mutating func seek(from lower: Bytes?, to upper: Bytes?, reversed: Bool = false) throws {
    let lower = lower?.count == 0 ? nil : lower
    (current, contenderCount, direction) = (nil, 0, reversed ? .max : 0)
    var layer = layers
    while layer < layers + layerCount {
      if try layer.pointee.seek(reversed ? upper : lower, limit: reversed ? lower : upper, reversed: reversed) {
        (contenders + contenderCount).initialize(to: Contender(layer: layer, head: head(of: layer)))
        contenderCount &+= 1
      }
      layer += 1
    }
    try choose()
  }

  /// It must be on a key.
  @inline(__always)
  mutating func step() throws {
    let layer = current.unsafelyUnwrapped
    current = nil
    guard contenderCount == 1, layer.pointee.holdsValues else { return try stepAmongSeveral() }
    if try layer.pointee.advance() { current = layer }
  }

  /// Lends the entries from here on, until a closure returns false. The cursor must not show deletions, and is of no
  /// use afterwards. Layers seldom interleave, so where no other comes between, a whole list is lent with no comparing.
  /// `inBase` does as `body` does. It is a closure of its own so that each is inlined.
  @inline(__always)
  mutating func finish(
    _ body: (_ key: Bytes, PackedValue, BaseBlock?) throws -> Bool,
    inBase: (_ key: Bytes, PackedValue, BaseBlock) throws -> Bool
  ) throws {
    assert(!showsDeletions)
    while let layer = current {
      let isAlone = contenderCount == 1 || layer.pointee.isAtStartOfList && leadsThroughList(layer)
      let base = layer.pointee.baseBlock
      guard try layer.pointee.visit(isAlone ? layer.pointee.restCount : 1, { try body($0, $1, base) }),
        try contenderCount > 1 || base == nil || layer.pointee.visitRestOfSegment(inBase)
      else { return }
      try step()
    }
  }

  /// Counts the keys from here to the end of the walk.
  mutating func countRest() throws -> Int {
    var count = 0
    while let layer = current {
      count &+= contenderCount == 1 && layer.pointee.holdsValues ? layer.pointee.skipToLastOfList() : 1
      try step()
    }
    return count
  }

  private func leadsThroughList(_ layer: Layer) -> Bool {
    let last = layer.pointee.lastKeyOfList
    var place = 0
    while place < contenderCount {
      if place != winner, case let order = last.compare(contenders[place].layer.pointee.key),
        direction == 0 ? order >= 0 : order <= 0
      {
        return false
      }
      place &+= 1
    }
    return true
  }

  private mutating func stepAmongSeveral() throws {
    try advance(winner)
    try choose()
  }

  @inline(__always)
  private func head(of layer: Layer) -> UInt64 {
    // Eight bytes can be loaded even for a shorter key, since a list keeps spare ones.
    let key = layer.pointee.key
    let mask = key.count >= 8 ? UInt64.max : ~(UInt64.max &>> UInt64(truncatingIfNeeded: 8 &* key.count))
    return key.start.u64(0).byteSwapped & mask ^ direction
  }

  @inline(__always)
  private mutating func advance(_ place: Int) throws {
    if try contenders[place].layer.pointee.advance() {
      contenders[place].head = head(of: contenders[place].layer)
    } else {
      contenderCount &-= 1
      (contenders + place).update(from: contenders + place + 1, count: contenderCount &- place)
    }
  }

  @inline(__always)
  private mutating func choose() throws {
    while contenderCount > 0 {
      var (best, bestHead, place) = (0, contenders[0].head, 1)
      while place < contenderCount {
        let head = contenders[place].head
        if head == bestHead {
          let order = contenders[place].layer.pointee.key.compare(contenders[best].layer.pointee.key)
          if order == 0 {
            // The older layer's entry is hidden. What follows it comes after `best` too.
            try advance(place)
            continue
          }
          if (order < 0) == (direction == 0) { best = place }
        }
        // With no branch, which random keys would mispredict.
        let isFirst = head < bestHead ? -1 : 0
        best ^= (best ^ place) & isFirst
        bestHead = head < bestHead ? head : bestHead
        place &+= 1
      }
      if showsDeletions || !contenders[best].layer.pointee.isDeletion {
        (winner, current) = (best, contenders[best].layer)
        return
      }
      try advance(best)
    }
  }
}
