/// The layers of one keyspace that lie in files. It never changes.
final class RunStack: @unchecked Sendable {
  // Unchecked because of `links`, which it owns.

  /// A run of the checkpoint, without a reference count.
  struct Link: BitwiseCopyable {
    let view: Run.View
    let owner: Unmanaged<CheckpointRun>

    @inline(__always)
    func location(of key: Bytes, hash: KeyHash, buffer: inout BlockBuffer) throws -> Location? {
      guard let segment = view.segment(spanning: key) else { return nil }
      do {
        return try segment.pointee.find(key, hash: hash, buffer: &buffer).map { Location(packed: $0.value) }
      } catch {
        return try rebuiltLocation(of: key, hash: hash, buffer: &buffer)
      }
    }

    @inline(never)
    private func rebuiltLocation(of key: Bytes, hash: KeyHash, buffer: inout BlockBuffer) throws -> Location? {
      try owner.takeUnretainedValue().rebuilt().segment(spanning: key)?.pointee.find(key, hash: hash, buffer: &buffer)
        .map { Location(packed: $0.value) }
    }
  }

  /// Newest first.
  let runs: [CheckpointRun]
  let base: Run?
  let links: UnsafeBufferPointer<Link>

  init(runs: [CheckpointRun], base: Run?) {
    self.runs = runs
    self.base = base
    let links = UnsafeMutableBufferPointer<Link>.allocate(capacity: runs.count)
    _ = links.initialize(fromContentsOf: runs.lazy.map { Link(view: $0.run.view, owner: .passUnretained($0)) })
    self.links = UnsafeBufferPointer(links)
  }

  deinit { links.deallocate() }
}

/// The stacks of all keyspaces, by slot. It is no dictionary, since a process's first one of a type makes the runtime
/// search every conformance in the program, which took half of a first open.
struct RunStacks: Sendable {
  private var stacks: [RunStack?] = []

  var values: [RunStack] { stacks.compactMap { $0 } }

  subscript(slot: Int) -> RunStack? {
    get { slot < stacks.count ? stacks[slot] : nil }
    set {
      while stacks.count <= slot { stacks.append(nil) }
      stacks[slot] = newValue
    }
  }
}

extension Location {
  /// A checkpoint's run stores a location as its eight bytes, and a deletion as none.
  @inline(__always)
  init(packed value: PackedValue) { self.init(bits: value.storedCount == 8 ? value.start.u64(0) : 0) }
}
