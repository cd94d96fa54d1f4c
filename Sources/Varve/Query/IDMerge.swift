/// Reads several `IDList`s as one, in id order and with each id once. It holds a few ids of each list at a time.
struct IDMerge {
  /// Visits the entries in an interval of an index, in the direction of the merge, until the closure returns false.
  typealias Scan = (TableIndex?, KeyInterval, (Bytes) throws -> Bool) throws -> Void

  /// What is left of one list.
  private final class Queue {
    let list: IDList
    /// The ids that have not been read. Nil once there are none.
    var unread: KeyInterval?
    /// How many ids to read next. It grows, so that a limit reads little and a long merge seeks seldom.
    var readCount: Int = 4
    @exclusivity(unchecked) var ids: ByteBuffer = ByteBuffer()
    @exclusivity(unchecked) var bounds: [Int] = []
    @exclusivity(unchecked) var position: Int = 0

    init(_ list: IDList, within interval: KeyInterval) {
      self.list = list
      let ids = list.ids.intersection(interval)
      unread = ids.isEmpty ? nil : ids
    }

    var front: Bytes { ids.bytes.slice(bounds[position]..<bounds[position + 1]) }
  }

  /// About how many ids all queues hold together.
  private static var heldLimit: Int { 2048 }

  private let isReversed: Bool
  private let largestReadCount: Int
  /// A binary heap, with the next id at the front of its first queue.
  private var heap: [Queue]

  init(_ lists: [IDList], within interval: KeyInterval, reversed: Bool) {
    isReversed = reversed
    largestReadCount = max(16, Self.heldLimit / max(1, lists.count))
    heap = lists.map { Queue($0, within: interval) }
  }

  /// Visits the ids until `body` returns false.
  mutating func forEachID(scan: Scan, _ body: (_ idKey: Bytes) throws -> Bool) throws {
    heap = try heap.filter { try refill($0, scan: scan) }
    for position in (0..<heap.count / 2).reversed() { siftDown(from: position) }
    var last = ByteBuffer()
    while let queue = heap.first {
      if !queue.front.hasSameBytes(as: last.bytes) {
        last.removeAll()
        try last.append(queue.front)
        guard try body(last.bytes) else { return }
      }
      queue.position += 1
      if try queue.position == queue.bounds.count - 1 && !refill(queue, scan: scan) {
        heap.swapAt(0, heap.count - 1)
        heap.removeLast()
      }
      siftDown(from: 0)
    }
  }

  /// Returns whether the queue has any id.
  private func refill(_ queue: Queue, scan: Scan) throws -> Bool {
    guard var unread = queue.unread.take() else { return false }
    let (prefix, readCount) = (queue.list.prefix, queue.readCount)
    queue.ids.removeAll()
    queue.bounds.removeAll(keepingCapacity: true)
    queue.bounds.append(0)
    queue.position = 0
    try scan(queue.list.index, unread.prefixed(by: prefix)) { entry in
      let idKey = entry.slice(min(prefix.count, entry.count)..<entry.count)
      try queue.ids.append(idKey)
      queue.bounds.append(queue.ids.count)
      guard queue.bounds.count > readCount else { return true }
      if isReversed { unread.upper = Array(idKey) } else { unread.lower = Array(idKey) + [0] }
      queue.unread = unread.isEmpty ? nil : unread
      return false
    }
    queue.readCount = min(largestReadCount, 4 * readCount)
    return queue.bounds.count > 1
  }

  private mutating func siftDown(from start: Int) {
    var parent = start
    while true {
      var first = parent
      for child in 2 * parent + 1...2 * parent + 2 where child < heap.count {
        let order = heap[child].front.order(comparedTo: heap[first].front)
        if isReversed ? order > 0 : order < 0 { first = child }
      }
      guard first != parent else { return }
      heap.swapAt(parent, first)
      parent = first
    }
  }
}
