/// Records on their way into the index. Their keys descend side by side, so that their waits for memory overlap.
/// It points into its callers' bytes, which must stay as they are until it is drained.
struct ChangeBatch: ~Copyable {
  struct Change: BitwiseCopyable {
    var trail: Trail
    let record: Record
    let location: Location
    /// False once it is known that neither the runs nor the base have the key.
    var mayBeInFiles: Bool = true
  }

  /// How many records ahead leaves are prefetched.
  static var lookahead: Int { 4 }

  private var changes: RawList<Change> = RawList()

  var isEmpty: Bool { changes.count == 0 }
  var isFull: Bool { changes.count == 32 }

  /// Without a root, the record only keeps its place in the order.
  @inline(__always)
  mutating func append(_ record: Record, at location: Location, under root: Page?) {
    changes.append(Change(trail: Trail(from: root), record: record, location: location))
  }

  /// Finds the trails a level at a time, and prefetches the first leaves.
  func findTrails(for editor: borrowing TreeEditor) {
    let (first, count) = (changes.start, changes.count)
    // One bit for each change that has further to go.
    var descending: UInt64 = 1 &<< UInt64(truncatingIfNeeded: count) &- 1
    while descending != 0 {
      var rest = descending
      while rest != 0 {
        let change = first + rest.trailingZeroBitCount
        if !change.pointee.trail.advance(toward: change.pointee.record.key) {
          descending &= ~(rest & (0 &- rest))
        }
        rest &= rest &- 1
      }
    }
    for index in 0..<min(count, Self.lookahead) { editor.prefetch(first[index].trail.page, skipped: index) }
  }

  /// Rules out the keys that no run and no base has, which in a load is nearly all of them. It goes a layer at a time,
  /// so that the waits for the buckets overlap.
  func filter(through index: IndexView) {
    guard changes.count > 0 else { return }
    withUnsafeTemporaryAllocation(of: Probe.self, capacity: changes.count) { room in
      let (first, probes) = (changes.start, room.baseAddress.unsafelyUnwrapped)
      var (count, depth, place) = (0, 0, 0)
      // A record that makes or fills a keyspace changes the layers for those after it.
      while place < changes.count, first[place].record.kind.isPut || first[place].record.kind == .delete {
        let record = first[place].record
        if record.slot < index.slots.count, case let slot = index.slots.baseAddress.unsafelyUnwrapped + record.slot {
          first[place].mayBeInFiles = false
          if slot.pointee.runs.count > 0 || slot.pointee.base.count > 0 {
            (probes + count).initialize(
              to: Probe(change: first + place, slot: slot, hash: KeyHash(record.key, seed: index.hashSeed)))
            count &+= 1
            if slot.pointee.runs.count > depth { depth = slot.pointee.runs.count }
          }
        }
        place &+= 1
      }
      while depth >= 0 {
        place = 0
        while place < count {
          probes[place].aim(atLayer: depth)
          place &+= 1
        }
        place = 0
        while place < count {
          probes[place].look()
          place &+= 1
        }
        depth &-= 1
      }
    }
  }

  private struct Probe: BitwiseCopyable {
    let change: UnsafeMutablePointer<Change>
    let slot: UnsafePointer<KeyspaceSlot>
    let hash: KeyHash
    var segment: UnsafePointer<Segment>?

    /// The base comes after the runs.
    @inline(__always)
    mutating func aim(atLayer depth: Int) {
      let runs = slot.pointee.runs
      let run = depth < runs.count ? runs[depth].view : depth == runs.count ? slot.pointee.base : .empty
      segment = run.segment(spanning: change.pointee.record.key)
      segment?.pointee.prefetchBucket(for: hash)
      if depth == runs.count { segment?.pointee.prefetchNextBucket(for: hash) }
    }

    @inline(__always)
    func look() {
      if segment?.pointee.prefetchBlocks(for: hash) == true { change.pointee.mayBeInFiles = true }
    }
  }

  /// Empties the batch. The changes last until the next is appended.
  @discardableResult
  mutating func drain() -> UnsafeBufferPointer<Change> {
    defer { changes.count = 0 }
    return changes.elements
  }
}
