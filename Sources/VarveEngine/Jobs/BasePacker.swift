/// Writes keyspaces of a snapshot as runs of a new base. A segment of the old base that no later change reaches is
/// copied as it is, so a store whose keys ascend, or of which one part changes, is merged at the speed of a file copy.
final class BasePacker {
  private enum Task {
    case merge(slot: Int, keys: KeyRange)
    case copy(UnsafePointer<Segment>)
    case finish(slot: Int)
    /// Looks at the old base from this segment on, and plans the next tasks. No key before `lower` is left.
    case plan(slot: Int, segment: Int, lower: [UInt8])
  }

  /// Of the runs that are finished, by slot.
  private(set) var descriptions: [Int: [UInt8]] = [:]
  @exclusivity(unchecked) private(set) var keyCount: Int = 0

  private let snapshot: RetainedSnapshot
  private let writer: RunWriter
  private let tuning: Tuning
  /// The last comes first.
  private var tasks: [Task]
  private var cursor: MergeCursor?
  /// The cursor's limit, which must outlast a step.
  private var upper: ByteList = ByteList()
  private var copiedBytes: Int = 0

  init(_ slots: [Int], of snapshot: RetainedSnapshot, into writer: RunWriter, tuning: Tuning) {
    self.snapshot = snapshot
    self.writer = writer
    self.tuning = tuning
    tasks = slots.reversed().flatMap { [.finish(slot: $0), .plan(slot: $0, segment: 0, lower: [])] }
  }

  var end: Int { writer.end }

  /// Writes about a frame's worth. Returns false once all is written.
  func step() throws -> Bool {
    guard let task = tasks.popLast() else { return false }
    switch task {
    case .plan(let slot, let segment, let lower):
      try plan(slot, from: segment, lower: lower)
    case .merge(let slot, let keys):
      if try merge(keys, of: slot) { tasks.append(task) }
    case .copy(let segment):
      copiedBytes = try writer.copy(segment.pointee, from: copiedBytes, byteLimit: 4 * tuning.frameBytes)
      guard copiedBytes == segment.pointee.figures.byteCount else {
        tasks.append(task)
        break
      }
      (copiedBytes, keyCount) = (0, keyCount + segment.pointee.figures.keyCount)
    case .finish(let slot):
      descriptions[slot] = try writer.finishRun()
    }
    return true
  }

  private func plan(_ number: Int, from first: Int, lower: [UInt8]) throws {
    let slot = snapshot.view.index.slots[number]
    var changes = MergeCursor(trees: (slot.tree, slot.frozen), runs: slot.runs, base: .empty, showsDeletions: true)
    // Each file has its own key, so nothing is copied as it is into or out of an encrypted one.
    for place in first..<slot.base.count where !snapshot.generation.header.isEncrypted && !writer.encrypts {
      let segment = slot.base.segments + place
      let figures = segment.pointee.figures
      // A short segment is written again, so that it can grow.
      guard 2 * figures.keyCount >= tuning.segmentKeys || 2 * figures.blocksEnd >= tuning.segmentBytes else { continue }
      try changes.seek(from: segment.pointee.firstKey, to: nil)
      guard changes.current?.pointee.key.compare(segment.pointee.lastKey) ?? 1 > 0 else { continue }
      tasks.append(.plan(slot: number, segment: place + 1, lower: Array(segment.pointee.lastKey.buffer) + [0]))
      tasks.append(.copy(segment))
      return tasks.append(
        .merge(slot: number, keys: KeyRange(lower: lower, upper: Array(segment.pointee.firstKey.buffer))))
    }
    tasks.append(.merge(slot: number, keys: KeyRange(lower: lower, upper: nil)))
  }

  /// Every value is checked against its checksum before anything is made of it. Returns whether keys are left.
  private func merge(_ keys: KeyRange, of number: Int) throws -> Bool {
    let view = snapshot.view
    let slot = view.index.slots.baseAddress.unsafelyUnwrapped + number
    var cursor = try self.cursor.take() ?? begin(keys, in: slot)
    let writer = writer
    var buffer = ValueBuffer()
    var budget = tuning.frameBytes
    while let layer = cursor.current, budget > 0 {
      let (key, value) = (layer.pointee.key, try view.packedValue(on: layer, in: slot, buffer: &buffer))
      try writer.add(key, value)
      budget &-= key.count &+ value.bytes.count &+ 16
      keyCount &+= 1
      try cursor.step()
    }
    guard cursor.current != nil else { return false }
    self.cursor = consume cursor
    return true
  }

  private func begin(_ keys: KeyRange, in slot: UnsafePointer<KeyspaceSlot>) throws -> MergeCursor {
    var cursor = MergeCursor(slot.pointee, prefetchingIn: snapshot.view.mapped.start)
    try keys.withBounds { lower, limit in
      upper.count = 0
      if let limit { upper.append(bytes: limit) }
      try cursor.seek(from: lower, to: limit.map { _ in upper.bytes })
    }
    return cursor
  }
}

extension StoreView {
  /// The value of the entry that a layer is on, compressed if it is stored so and needs no dictionary.
  @inline(__always)
  func packedValue(on layer: MergeCursor.Layer, in slot: UnsafePointer<KeyspaceSlot>, buffer: inout ValueBuffer) throws
    -> PackedValue
  {
    guard !layer.pointee.holdsValues else {
      return try layer.pointee.blocks.segment.pointee.load(
        layer.pointee.value, of: layer.pointee.blocks.block, scratch: &buffer.blocks.stored)
    }
    let location = Location(packed: layer.pointee.value)
    let record = try record(of: layer.pointee.key, at: location, in: slot, buffer: &buffer)
    if record.kind == .putCompressed, record.plainCount > 0 {
      return PackedValue(record.value, plainCount: record.plainCount)
    }
    return PackedValue(try value(of: record, at: location, buffer: &buffer))
  }
}
