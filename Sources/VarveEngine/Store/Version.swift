import Synchronization

/// The store as of one commit: roots, a place in the log, and a mapping that reaches it.
///
/// Versions are reused and never freed before their store, so a reader may touch `pins` on one that it has not
/// pinned yet. The rest is filled before the version is published, and does not change while it is pinned.
// Unchecked: see above. `retired` belongs to the holder of the write lock.
final class Version: @unchecked Sendable {
  let pins: Atomic<Int> = Atomic(0)
  /// Set once no writer will look at it again, so that its last reader must let go of its generation.
  let isOrphan: Atomic<Bool> = Atomic(false)
  /// Where the acknowledged commits end that came after it and that no published version has, or 0.
  let backlogEnd: Atomic<Int> = Atomic(0)
  /// Those commits. It is set before `backlogEnd`.
  @exclusivity(unchecked) private var backlogFrames: BacklogFrames?

  @exclusivity(unchecked) private(set) var trees: RawList<Tree> = RawList()
  @exclusivity(unchecked) private(set) var catalog: Catalog = .initial
  @exclusivity(unchecked) private(set) var totals: ValueTotals = ValueTotals()
  @exclusivity(unchecked) private(set) var position: LogPosition = LogPosition()
  /// The sums over all trees.
  @exclusivity(unchecked) private(set) var whole: Tree = Tree()
  @exclusivity(unchecked) private(set) var arenaBytes: Int = 0
  /// It sees the pages born up to here.
  @exclusivity(unchecked) private(set) var serial: UInt64 = 0
  @exclusivity(unchecked) private(set) var view: StoreView
  /// Pages that no later version sees.
  @exclusivity(unchecked) var retired: RawList<RetiredPage> = RawList()
  @exclusivity(unchecked) private var generation: Generation?
  @exclusivity(unchecked) private var mapping: (any Mapping)?
  /// What a reader's own version is made of.
  private var branch: (base: RetainedSnapshot, index: IndexWriter)?

  init(capturing generation: Generation) {
    view = generation.draftView()
    capture(generation)
  }

  @inline(__always) var hasBacklog: Bool { backlogEnd.load(ordering: .sequentiallyConsistent) != 0 }

  /// A blank for `branch(from:)`.
  init(blankFor view: StoreView) { self.view = view }

  /// Freezes the index between two commits: from here on the editor copies every page that it changes.
  func capture(_ source: Generation) {
    trees.assign(source.builder.index.trees.elements)
    totals = source.builder.index.totals
    position = source.builder.log.committed
    arenaBytes = source.builder.index.editor.arena.allocatedBytes
    serial = source.builder.index.editor.birth
    source.builder.index.editor.birth &+= 1
    source.builder.backlog.clear()
    if hasBacklog { forgetBacklog() }
    let old = view
    view = source.draftView()
    view.trees = trees.elements
    view.unwritten = .empty
    view.commitNumber = position.commit
    // What the old view points at is still held, so its addresses cannot have been reused.
    if generation == nil || !view.sharesObjects(with: old) {
      catalog = source.builder.index.catalog
      generation = source
      mapping = source.mapping
    }
    sumTrees()
  }

  /// Shows readers the commits that have joined the builder's backlog. For the newest version, once it is published.
  @inline(__always)
  func publishBacklog(of builder: CommitBuilder) {
    if !hasBacklog { backlogFrames = builder.backlog.frames }
    backlogEnd.store(builder.log.committed.end, ordering: .sequentiallyConsistent)
  }

  /// Becomes `base` with its backlog. Any thread may do that at any time, and it does not touch the file, which may
  /// have lost those bytes to a failed sync.
  func branch(from base: RetainedSnapshot, pageBytes: Int) throws {
    guard let frames = base.version.backlogFrames else { preconditionFailure("a backlog's end without its frames") }
    let (count, index, end) = try frames.branch(of: base, pageBytes: pageBytes)
    trees.assign(index.trees.elements)
    (catalog, totals, position, arenaBytes) = (index.catalog, index.totals, end, base.version.arenaBytes)
    view = base.view
    (view.trees, view.unwritten, view.commitNumber) = (trees.elements, frames.bytes(count: count), end.commit)
    branch = (base, index)
    sumTrees()
  }

  private func forgetBacklog() {
    backlogEnd.store(0, ordering: .relaxed)
    backlogFrames = nil
  }

  @inline(__always)
  private func sumTrees() {
    var sum = Tree()
    for tree in trees.elements {
      sum.count &+= tree.count
      sum.recordBytes &+= tree.recordBytes
      sum.pageBytes &+= tree.pageBytes
    }
    whole = sum
  }

  /// Hands each retired page to the version before this one if that sees it, and frees the rest.
  @inline(__always)
  func passOnRetired(to elder: Unmanaged<Version>?, orFreeIn index: IndexWriter) {
    let elderSerial = elder?._withUnsafeGuaranteedRef { $0.serial }
    for page in retired.elements {
      if let elderSerial, page.birth <= elderSerial {
        elder?._withUnsafeGuaranteedRef { $0.retired.append(page) }
      } else {
        index.editor.arena.release(page.page, sizeClass: page.sizeClass)
      }
    }
    retired.removeAll(keepingAtMost: 1 << 14)
  }

  /// Lets go of everything that it kept alive.
  func clear() {
    generation = nil
    mapping = nil
    branch = nil
    forgetBacklog()
    catalog = .initial
    retired.removeAll(keepingAtMost: 0)
  }
}

extension StoreView {
  @inline(__always)
  fileprivate func sharesObjects(with other: StoreView) -> Bool {
    catalog.toOpaque() == other.catalog.toOpaque() && generation.toOpaque() == other.generation.toOpaque()
      && mapped.start == other.mapped.start
  }
}
