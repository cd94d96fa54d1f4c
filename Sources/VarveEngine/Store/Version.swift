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

  init(capturing generation: Generation) {
    view = generation.draftView()
    capture(generation)
  }

  /// Freezes the index between two commits: from here on the editor copies every page that it changes.
  func capture(_ source: Generation) {
    let index = source.builder.index
    trees.assign(index.trees.elements)
    totals = index.totals
    position = source.builder.log.committed
    arenaBytes = index.editor.arena.allocatedBytes
    serial = index.editor.birth
    index.editor.birth &+= 1
    view = source.draftView()
    view.trees = trees.elements
    view.unwritten = .empty
    view.commitNumber = position.commit
    if catalog !== index.catalog { catalog = index.catalog }
    if generation !== source { generation = source }
    if mapping !== source.mapping { mapping = source.mapping }
    var sum = Tree()
    for tree in trees.elements {
      sum.count &+= tree.count
      sum.recordBytes &+= tree.recordBytes
      sum.pageBytes &+= tree.pageBytes
    }
    whole = sum
  }

  /// Lets go of everything that it kept alive.
  func clear() {
    generation = nil
    mapping = nil
    catalog = .initial
    retired.removeAll(keepingAtMost: 0)
  }
}
