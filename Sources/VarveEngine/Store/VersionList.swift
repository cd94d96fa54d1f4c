// Which versions are alive, and when their pages can be reused.
//
// A reader pins without a lock: it counts itself into the current version, then checks that this is still current.
// A writer frees only versions that are no longer current and have no pins. Both orders are sequentially consistent,
// so one of the two always sees the other.
//
// A page is needed only by the versions from its birth to its retirement. When one in the middle goes, its retired
// pages pass to the version before it if that sees them, and are freed if not. So a snapshot that stays open holds
// at most one copy of the index, however much is written meanwhile.

import Synchronization

// Unchecked: `live` and `spare` belong to the holder of the write lock, and `orphanLock` guards the other lists.
final class VersionList: @unchecked Sendable {
  private let path: String
  /// Nil once the store is closed.
  private let current: Atomic<Unmanaged<Version>?> = Atomic(nil)
  /// The present generation's, oldest first. Those after the current one await a sync.
  @exclusivity(unchecked) private var live: RawList<Unmanaged<Version>> = RawList()
  @exclusivity(unchecked) private var spare: RawList<Unmanaged<Version>> = RawList()

  private let orphanLock: Lock = Lock()
  private var all: [Version] = []
  @exclusivity(unchecked) private var orphans: RawList<Unmanaged<Version>> = RawList()
  @exclusivity(unchecked) private var cleared: RawList<Unmanaged<Version>> = RawList()

  init(path: String) { self.path = path }

  var closedError: VarveError { VarveError(.closed, "The store at \(path) is closed. Open it again to use it.") }

  // MARK: Readers

  @inline(__always)
  func pin() throws -> Unmanaged<Version> {
    while let version = current.load(ordering: .sequentiallyConsistent) {
      version._withUnsafeGuaranteedRef { _ = $0.pins.wrappingAdd(1, ordering: .sequentiallyConsistent) }
      if current.load(ordering: .sequentiallyConsistent)?.toOpaque() == version.toOpaque() { return version }
      unpin(version)
    }
    throw closedError
  }

  @inline(__always)
  func unpin(_ version: Unmanaged<Version>) {
    let isLastOfOrphan = version._withUnsafeGuaranteedRef {
      $0.pins.wrappingSubtract(1, ordering: .sequentiallyConsistent).newValue == 0
        && $0.isOrphan.load(ordering: .sequentiallyConsistent)
    }
    if isLastOfOrphan { clearOrphans() }
  }

  /// Where the newest commit that readers see ends.
  var publishedEnd: Int {
    get throws {
      let version = try pin()
      defer { unpin(version) }
      return version._withUnsafeGuaranteedRef { max($0.position.end, $0.backlogEnd.load(ordering: .acquiring)) }
    }
  }

  /// Trades a pin for one on a version of the caller's own that has the backlog too. It is an orphan from the start.
  func pinBranch(of base: Unmanaged<Version>, pageBytes: Int) throws -> Unmanaged<Version> {
    let base = RetainedSnapshot(pinned: base, in: self)
    let own = orphanLock.withLock {
      if cleared.count == 0 { all.append(Version(blankFor: base.view)) }
      let own = cleared.popLast() ?? .passUnretained(all[all.count - 1])
      own.takeUnretainedValue().pins.wrappingAdd(1, ordering: .sequentiallyConsistent)
      own.takeUnretainedValue().isOrphan.store(true, ordering: .sequentiallyConsistent)
      orphans.append(own)
      return own
    }
    do { try own.takeUnretainedValue().branch(from: base, pageBytes: pageBytes) } catch {
      unpin(own)
      throw error
    }
    return own
  }

  func publish(_ version: Version) { current.store(.passUnretained(version), ordering: .sequentiallyConsistent) }

  // MARK: The writer

  /// The newest version, published or not.
  var tip: Version { live[live.count - 1].takeUnretainedValue() }

  /// Whether no version awaits a sync.
  var isTipPublished: Bool { current.load(ordering: .acquiring)?.toOpaque() == live[live.count - 1].toOpaque() }

  /// Adds a version for the commit that has just been written.
  func append(capturing generation: Generation) -> Unmanaged<Version> {
    if live.count > 0 {
      live[live.count - 1]._withUnsafeGuaranteedRef { swap(&$0.retired, &generation.builder.index.editor.retired) }
    }
    let version: Unmanaged<Version>
    if let reused = spare.popLast() ?? orphanLock.withLock({ cleared.popLast() }) {
      version = reused
      version._withUnsafeGuaranteedRef { $0.capture(generation) }
    } else {
      let new = Version(capturing: generation)
      orphanLock.withLock { all.append(new) }
      version = .passUnretained(new)
    }
    live.append(version)
    return version
  }

  /// Adds a version and shows it to readers at once. No other may be awaiting a sync.
  func publishLatest(of generation: Generation) {
    current.store(append(capturing: generation), ordering: .sequentiallyConsistent)
  }

  /// Frees the pages that no reader can reach any more.
  func reclaim(into index: IndexWriter) {
    let published = current.load(ordering: .sequentiallyConsistent)?.toOpaque()
    let mapped = live[live.count - 1]._withUnsafeGuaranteedRef { $0.view.mapped.start }
    var (kept, next) = (0, 0)
    while next < live.count, live[next].toOpaque() != published {
      if live[next]._withUnsafeGuaranteedRef({ $0.pins.load(ordering: .sequentiallyConsistent) }) > 0 {
        live[kept] = live[next]
        kept += 1
      } else {
        live[next]._withUnsafeGuaranteedRef { version in
          version.passOnRetired(to: kept > 0 ? live[kept - 1] : nil, orFreeIn: index)
          // A spare must not keep an outgrown mapping, which in memory is a whole copy of the log.
          if version.view.mapped.start != mapped { version.clear() }
        }
        spare.append(live[next])
      }
      next += 1
    }
    (live.start + kept).update(from: live.start + next, count: live.count - next)
    live.count -= next - kept
  }

  /// Moves readers to a new generation or, with nil, closes. No version may be awaiting a sync.
  func replaceAll(with generation: Generation?) {
    var old = RawList<Unmanaged<Version>>()
    swap(&old, &live)
    while let version = spare.popLast() { old.append(version) }
    if let generation {
      generation.builder.index.editor.releaseRetired()
      publishLatest(of: generation)
    } else {
      current.store(nil, ordering: .sequentiallyConsistent)
    }
    if old.count == 0 { return }
    orphanLock.withLock {
      for version in old.elements {
        orphans.append(version)
        version.takeUnretainedValue().isOrphan.store(true, ordering: .sequentiallyConsistent)
      }
    }
    clearOrphans()
  }

  @inline(never)
  private func clearOrphans() {
    // Unmapping and closing a large file is slow, so it happens outside the lock.
    while let unused = orphanLock.withLock(takeUnpinnedOrphan) {
      unused.takeUnretainedValue().isOrphan.store(false, ordering: .sequentiallyConsistent)
      unused.takeUnretainedValue().clear()
      orphanLock.withLock { cleared.append(unused) }
    }
  }

  private func takeUnpinnedOrphan() -> Unmanaged<Version>? {
    let index = orphans.elements.lastIndex {
      $0.takeUnretainedValue().pins.load(ordering: .sequentiallyConsistent) == 0
    }
    guard let index else { return nil }
    defer {
      orphans[index] = orphans[orphans.count - 1]
      orphans.count -= 1
    }
    return orphans[index]
  }
}
