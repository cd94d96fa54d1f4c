// Loads a checkpoint's pages into memory, each checked once: as reads first need them and, once many have been needed,
// ahead of that. They are read, not mapped, so a file that is cut or overwritten later can do no harm.
//
// A page that fails is rebuilt from the log. It stands for one range of keys as of the checkpoint's commit, the same
// for every snapshot that still reaches it, so the replacement serves them all and no caller needs to know.

import CVarve
import Synchronization

// Unchecked: `loaded` is atomic, `preloading` belongs to the holder of the job lock, and `lock` guards the rest.
final class CheckpointPages: @unchecked Sendable {
  /// Its own reader and memory let preloading do the slow part with no lock held.
  private struct Preloading: ~Copyable {
    var reader: PageReader
    var arena: PageArena = PageArena()
  }

  private static var rootMark: UInt32 { 1 << 31 }
  /// Leaves room under a cursor's limit for the tree to grow.
  private static var depthLimit: Int { 24 }
  /// How far from a wanted page its siblings are read with it.
  private static var reachUnits: Int { 64 }
  private static var familiesPerStep: Int { 16 }

  private let log: StoreFile
  private let header: CheckpointHeader
  private let logEnd: Int
  private let unitCount: Int
  /// A program that has asked for this many pages one by one is likely to want most of them.
  private let manyMisses: Int
  private let loaded: UnsafeMutablePointer<Atomic<UInt>>
  /// By page number: the parent's number, `rootMark` with the slot, or 0 if nothing links to it yet. One parent each
  /// rules out cycles and shared pages.
  private let parents: UnsafeMutablePointer<UInt32>
  private let lock: Lock = Lock()
  /// Held while waiting for `lock`, or a scan that loads page after page would retake that before a waiter wakes.
  private let turnstile: Lock = Lock()
  @exclusivity(unchecked) private var editor: TreeEditor
  @exclusivity(unchecked) private var reader: PageReader
  private var missCount: Int = 0
  /// The entry in `parents` of the page that was last asked for.
  private var missedParent: UInt32 = 0
  @exclusivity(unchecked) private var preloading: Preloading
  private var preloadedBytes: Int = 0
  private let preloadDue: Atomic<Bool> = Atomic(false)
  /// What preloading has yet to look at: the roots, and loaded inner pages. Those are never reused, as leaves are.
  private var unvisitedRoots: [PageRef] = []
  private var unvisitedParents: [Page] = []
  /// The whole index as of the checkpoint, once a page has failed.
  private var replayed: IndexWriter?
  private let failures: Atomic<Int> = Atomic(0)
  /// Pages that something links to, and that have not been read well.
  private let unreadCount: Atomic<Int> = Atomic(0)
  private let largestSeenBytes: Atomic<Int> = Atomic(0)

  init?(_ file: StoreFile, header: CheckpointHeader, manifest: Manifest, log: StoreFile, tuning: Tuning) {
    unitCount = header.manifestOffset / header.unitBytes
    guard let tables = varve_allocate_zeroed(12 * unitCount) else { return nil }
    reader = PageReader(file, header: header)
    preloading = Preloading(reader: PageReader(file, header: header))
    manyMisses = tuning.preloadFloorMisses + unitCount / 256
    self.log = log
    self.header = header
    logEnd = manifest.position.end
    loaded = tables.assumingMemoryBound(to: Atomic<UInt>.self)
    parents = (tables + 8 * unitCount).assumingMemoryBound(to: UInt32.self)
    editor = TreeEditor(pageBytes: header.unitBytes, birth: 0)
    // Memory is first touched under the lock, for which readers and the writer may be waiting.
    editor.arena.wantsHugePages = false
    for (slot, tree) in manifest.trees.enumerated() where !tree.root.isNone {
      guard claim(tree.root, for: Self.rootMark | UInt32(slot)) else { return nil }
      unreadCount.wrappingAdd(1, ordering: .relaxed)
      unvisitedRoots.append(tree.root)
    }
  }

  deinit { varve_free(loaded) }

  var source: PageSource { PageSource(loaded: loaded, loader: .passUnretained(self)) }
  var failedPageCount: Int { failures.load(ordering: .relaxed) }
  /// Nil until every page has been read.
  var largestRecordBytes: Int? {
    unreadCount.load(ordering: .acquiring) == 0 ? largestSeenBytes.load(ordering: .relaxed) : nil
  }
  var allocatedBytes: Int { lock.withLock { editor.arena.allocatedBytes + preloadedBytes + 12 * unitCount } }
  var isPreloadDue: Bool { preloadDue.load(ordering: .sequentiallyConsistent) }

  func load(_ ref: PageRef) throws -> Page {
    try withTurn {
      if let page = source.resident(ref) { return page }
      missCount += 1
      if missCount == manyMisses { preloadDue.store(true, ordering: .sequentiallyConsistent) }
      // Once preloading is under way, only a scan, which asks twice in a row under one parent, waits for more pages.
      if missCount > manyMisses, preloadedBytes == 0 || missedParent == parents[ref.number] { loadSiblings(of: ref) }
      missedParent = parents[ref.number]
      if let page = source.resident(ref) { return page }
      if let page = reader.read(ref, into: &editor.arena) {
        if adopt(page, for: ref) { return page }
        editor.arena.release(page, sizeClass: ref.sizeClass)
      }
      let page = try rebuild(ref.number)
      loaded[ref.number].store(UInt(bitPattern: page.start), ordering: .releasing)
      return page
    }
  }

  /// Loads some pages that nobody has asked for yet. One that fails is left for `load`. Call with the job lock held.
  func preloadSome() {
    for _ in 0..<Self.familiesPerStep {
      guard let family = withTurn(takeUnvisitedFamily) else { return }
      let pages = preloading.reader.read(family.filter { source.resident($0) == nil }, into: &preloading.arena)
      withTurn {
        for (ref, page) in pages where !adopt(page, for: ref) {
          preloading.arena.release(page, sizeClass: ref.sizeClass)
        }
        preloadedBytes = preloading.arena.allocatedBytes
      }
    }
  }

  private func withTurn<Result>(_ body: () throws -> Result) rethrows -> Result {
    turnstile.withLock { lock.lock() }
    defer { lock.unlock() }
    return try body()
  }

  private func takeUnvisitedFamily() -> [PageRef]? {
    if let parent = unvisitedParents.popLast() { return (0...parent.count).map(parent.child) }
    if let root = unvisitedRoots.popLast() { return [root] }
    preloadDue.store(false, ordering: .sequentiallyConsistent)
    return nil
  }

  /// Loads a page with those of its siblings that lie near it. One that fails is left for `load`.
  private func loadSiblings(of ref: PageRef) {
    guard parents[ref.number] & Self.rootMark == 0, let parent = resident(number: Int(parents[ref.number])) else {
      return
    }
    let siblings = (0...parent.count).map(parent.child).filter {
      abs($0.number - ref.number) <= Self.reachUnits && source.resident($0) == nil
    }
    for (sibling, page) in reader.read(siblings, into: &editor.arena) where !adopt(page, for: sibling) {
      editor.arena.release(page, sizeClass: sibling.sizeClass)
    }
  }

  private func resident(number: Int) -> Page? { source.resident(PageRef(number: number, sizeClass: 0, crc: 0)) }

  private func claim(_ ref: PageRef, for parent: UInt32) -> Bool {
    guard ref.isInFile, ref.sizeClass < Page.classCount, (1..<unitCount).contains(ref.number), parents[ref.number] == 0
    else { return false }
    parents[ref.number] = parent
    return true
  }

  /// Shows readers an intact page, unless another thread got there first or its links are wrong.
  private func adopt(_ page: Page, for ref: PageRef) -> Bool {
    guard source.resident(ref) == nil, page.isLeaf || claimChildren(of: page, number: ref.number) else { return false }
    if page.isLeaf {
      largestSeenBytes.max((0..<page.count).reduce(0) { max($0, page.location($1).size) }, ordering: .relaxed)
    } else {
      unvisitedParents.append(page)
    }
    // An inner page has one child more than its count.
    let unreadChange = page.isLeaf ? -1 : page.count
    // From here on the writer may retire a leaf and reuse its memory.
    loaded[ref.number].store(UInt(bitPattern: page.start), ordering: .releasing)
    unreadCount.wrappingAdd(unreadChange, ordering: .releasing)
    return true
  }

  private func claimChildren(of page: Page, number: Int) -> Bool {
    guard ancestry(of: number).count <= Self.depthLimit else { return false }
    for index in 0...page.count where !claim(page.child(index), for: UInt32(number)) {
      for claimed in 0..<index { parents[page.child(claimed).number] = 0 }
      return false
    }
    return true
  }

  /// The page's number, its parent's, and so on up to the root's.
  private func ancestry(of number: Int) -> [Int] {
    var numbers = [number]
    while let last = numbers.last, parents[last] & Self.rootMark == 0 { numbers.append(Int(parents[last])) }
    return numbers
  }

  private func rebuild(_ number: Int) throws -> Page {
    failures.wrappingAdd(1, ordering: .relaxed)
    let numbers = ancestry(of: number)
    var (lower, upper): ([UInt8]?, [UInt8]?) = (nil, nil)
    for (child, parent) in zip(numbers, numbers.dropFirst()) {
      guard let page = resident(number: parent),
        let index = (0...page.count).first(where: { page.child($0).number == child })
      else { preconditionFailure("a page was reached without its parent") }
      if lower == nil, index > 0 { lower = page.key(index - 1) }
      if upper == nil, index < page.count { upper = page.key(index) }
    }
    let index = try replay()
    let slot = Int(parents[numbers[numbers.count - 1]] & ~Self.rootMark)
    var tree = Tree()
    var key = ByteList()
    try KeyRange(lower: lower ?? [], upper: upper).withBounds { lower, upper in
      let root = slot < index.trees.count ? index.trees[slot].root : .none
      try PageSource().forEachLeaf(under: root, from: lower, to: upper, reversed: false) { leaf, part in
        for position in part {
          key.count = 0
          leaf.appendKey(position, to: &key)
          try editor.put(key.bytes, leaf.location(position), in: &tree)
        }
        return true
      }
    }
    if let root = PageSource().resident(tree.root) { return root }
    let empty = editor.arena.allocate(sizeClass: 0)
    empty.format(sizeClass: 0, level: 0, birth: 0)
    return empty
  }

  private func replay() throws -> IndexWriter {
    if let replayed { return replayed }
    let index = IndexWriter(pageBytes: header.unitBytes)
    let reader = FrameReader(log, salt: header.logSalt, limit: logEnd)
    var position = LogPosition()
    while position.end < logEnd {
      let frame = try reader.requireFrame(after: position)
      try index.apply(frame.payload, at: frame.payloadOffset, of: log)
      position = frame.position
    }
    replayed = index
    return index
  }
}
