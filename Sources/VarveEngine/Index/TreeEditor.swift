// Changes B+trees by copying on write. A page whose birth is the editor's own is seen by no snapshot and is changed
// in place; any other is copied on the way down, and retired. So new pages hang only from new pages.
// One thread at a time. Only loading a page can throw, and that leaves every tree well-formed.

/// One keyspace's index.
struct Tree: BitwiseCopyable {
  var root: PageRef = .none
  var count: Int = 0
  var recordBytes: Int = 0
  var pageBytes: Int = 0
  /// `Keyspace.stamp`, or 0 for a vacant slot.
  var stamp: UInt64 = 0
  /// The catalog keeps it alive.
  var sideHash: Unmanaged<SideHash>?
}

/// A page that has left the newest tree. It carries what freeing needs, so that a cold page is not touched again.
struct RetiredPage: BitwiseCopyable {
  var page: Page
  var birth: UInt64
  var sizeClass: Int
}

struct TreeEditor: ~Copyable {
  struct Step: BitwiseCopyable {
    var page: Page
    /// Which child the descent took.
    var index: Int
  }

  static var firstBirth: UInt64 { 1 }

  var birth: UInt64
  var source: PageSource
  var arena: PageArena = PageArena()
  var retired: RawList<RetiredPage> = RawList()
  let baseClass: Int
  /// Whether ascending keys leave a quarter of each page free, so that later keys between them seldom split one.
  var leavesRoom: Bool = false
  /// From the root to the leaf of the last descent, all writable.
  var path: RawList<Step> = RawList()
  /// A tree's last leaf, if the last put went there and no page has left a tree since. Ascending keys skip the descent.
  var rightEdge: (root: PageRef, leaf: Page)?
  /// The stamp of the tree whose last leaf took the last put, or 0. Looking ahead for its next keys would be wasted.
  var ascendingStamp: UInt64 = 0
  var packer: PagePacker = PagePacker()
  var separator: ByteList = ByteList()

  init(pageBytes: Int, birth: UInt64, source: PageSource = PageSource()) {
    baseClass = Page.sizeClass(holding: pageBytes)
    self.birth = birth
    self.source = source
  }

  @inline(__always)
  mutating func put(_ key: Bytes, _ location: Location, in tree: inout Tree, along trail: Trail = Trail()) throws {
    if let leaf = writableRightEdge(of: tree), case (let index, false) = leaf.search(key), index > 0,
      leaf.insert(key, payload: location.bits, at: index)
    {
      tree.count &+= 1
      tree.recordBytes &+= location.size
      return
    }
    if tree.root.isNone {
      let root = allocate(sizeClass: baseClass, in: &tree)
      root.format(sizeClass: baseClass, level: 0, birth: birth)
      tree.root = PageRef(root)
    }
    let leaf = try descend(to: key, in: &tree, along: trail)
    let (index, isFound) = leaf.search(key)
    rightEdge = index == leaf.count && followsRightEdge(toDepth: path.count &- 1) ? (tree.root, leaf) : nil
    ascendingStamp = rightEdge == nil ? 0 : tree.stamp
    tree.recordBytes &+= location.size
    if isFound {
      tree.recordBytes &-= leaf.location(index).size
      leaf.setPayload(location.bits, index)
    } else {
      tree.count &+= 1
      if !leaf.insert(key, payload: location.bits, at: index) { overflow(key, location.bits, at: index, in: &tree) }
    }
  }

  mutating func delete(_ key: Bytes, in tree: inout Tree) throws {
    if tree.root.isNone { return }
    let leaf = try descend(to: key, in: &tree, along: Trail())
    let (index, isFound) = leaf.search(key)
    guard isFound else { return }
    tree.count &-= 1
    tree.recordBytes &-= leaf.location(index).size
    leaf.remove(index)
    try rebalance(&tree)
  }

  /// Starts fetching a leaf, and the page that its copy would take after so many others.
  @inline(__always)
  func prefetch(_ leaf: Page?, skipped: Int) {
    guard let leaf else { return }
    leaf.prefetch()
    arena.upcoming(sizeClass: baseClass, skipped: skipped)?.prefetch()
  }

  /// Whether the last descent took the last child all the way to this depth.
  @inline(__always)
  func followsRightEdge(toDepth depth: Int) -> Bool { (0..<depth).allSatisfy { path[$0].index == path[$0].page.count } }

  @inline(__always)
  private func writableRightEdge(of tree: Tree) -> Page? {
    guard let (root, leaf) = rightEdge, root == tree.root, leaf.header.pointee.birth == birth else { return nil }
    return leaf
  }

  // MARK: Pages

  @inline(__always)
  mutating func allocate(sizeClass: Int, in tree: inout Tree) -> Page {
    tree.pageBytes &+= Page.bytes(inClass: sizeClass)
    return arena.allocate(sizeClass: sizeClass)
  }

  /// Takes a page out of its tree.
  @inline(__always)
  mutating func discard(_ page: Page, from tree: inout Tree) {
    tree.pageBytes &-= page.size
    rightEdge = nil
    let born = page.header.pointee.birth
    // The checkpoint's inner pages stay: they tell which keys a damaged page below them held.
    if born == 0, birth != 0, !page.isLeaf { return }
    // Until the first version is captured, as during an open's replay, no snapshot sees any page.
    if born == birth || birth == Self.firstBirth {
      arena.release(page, sizeClass: page.sizeClass)
    } else {
      retired.append(RetiredPage(page: page, birth: born, sizeClass: page.sizeClass))
    }
  }

  mutating func discardSubtree(_ ref: PageRef, from tree: inout Tree) {
    guard let page = source.resident(ref) else { return }
    if !page.isLeaf { for index in 0...page.count { discardSubtree(page.child(index), from: &tree) } }
    discard(page, from: &tree)
  }

  /// Frees the pages that an abandoned commit made.
  func releaseNewPages(under ref: PageRef) {
    guard !ref.isInFile, let page = source.resident(ref), page.header.pointee.birth == birth else { return }
    if !page.isLeaf { for index in 0...page.count { releaseNewPages(under: page.child(index)) } }
    arena.release(page, sizeClass: page.sizeClass)
  }

  /// For an index that no snapshot sees yet.
  mutating func releaseRetired() {
    while let retired = retired.popLast() { arena.release(retired.page, sizeClass: retired.sizeClass) }
  }

  /// Hangs a page where the one at this depth of the path hung.
  func replace(depth: Int, with page: Page, in tree: inout Tree) {
    if depth == 0 {
      tree.root = PageRef(page)
    } else {
      path[depth - 1].page.setChild(PageRef(page), path[depth - 1].index)
    }
  }

  @inline(__always)
  private mutating func descend(to key: Bytes, in tree: inout Tree, along trail: Trail) throws -> Page {
    var trail = trail
    path.count = 0
    var page = try source.page(tree.root)
    while true {
      if page.header.pointee.birth != birth {
        page = copy(page, in: &tree)
        replace(depth: path.count, with: page, in: &tree)
      }
      if page.isLeaf { break }
      let index = trail.turn(at: page, depth: path.count) ?? page.childIndex(for: key)
      path.append(Step(page: page, index: index))
      page = try source.page(page.child(index))
    }
    path.append(Step(page: page, index: 0))
    return page
  }

  @inline(__always)
  private mutating func copy(_ page: Page, in tree: inout Tree) -> Page {
    let copy = allocate(sizeClass: page.sizeClass, in: &tree)
    let skipped = Page.contentStart
    (copy.start + skipped).copyMemory(from: page.start + skipped, byteCount: page.size &- skipped)
    copy.header.pointee.birth = birth
    copy.header.pointee.savedEpoch = 0
    discard(page, from: &tree)
    return copy
  }
}
