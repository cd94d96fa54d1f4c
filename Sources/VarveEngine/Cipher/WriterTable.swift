import Synchronization

/// Which writer made each stretch of an encrypted log.
///
/// Copies of a file share its key, and so do a frame and the torn one that lay there before. But a writer is a random
/// number that never encrypts one offset twice. A record that opens under the writer given here is therefore the very one
/// that was committed, though its frame has not been read.
///
/// Only whoever extends the log calls `note`. Readers take no lock: they ask about committed offsets, and a note changes
/// nothing below the frame that it is for.
// Unchecked: see above. `outgrown` and `capacity` belong to whoever extends the log.
final class WriterTable: @unchecked Sendable {
  /// Relaxed: a reader has its offset from a version that was published after the entry for that offset was stored.
  private struct Entry: ~Copyable {
    let start: Atomic<Int>
    let writer: Atomic<UInt64>
  }

  private let entries: Atomic<UnsafeMutablePointer<Entry>> = Atomic(.allocate(capacity: 0))
  private let count: Atomic<Int> = Atomic(0)
  private var capacity: Int = 0
  /// Readers may still be searching these.
  private var outgrown: [UnsafeMutablePointer<Entry>] = []

  deinit {
    for table in outgrown { table.deallocate() }
    entries.load(ordering: .acquiring).deallocate()
  }

  /// It is 0 before the first frame.
  @inline(__always)
  func writer(at offset: Int) -> UInt64 {
    let (table, passed) = search(offset)
    return passed == 0 ? 0 : table[passed &- 1].writer.load(ordering: .relaxed)
  }

  /// Records a frame. Whatever was noted from there on belonged to frames that have been withdrawn.
  func note(_ writer: UInt64, from offset: Int) {
    var (table, kept) = search(offset - 1)
    if kept == 0 || table[kept - 1].writer.load(ordering: .relaxed) != writer {
      if kept == capacity { table = grow(table) }
      table[kept].start.store(offset, ordering: .relaxed)
      table[kept].writer.store(writer, ordering: .relaxed)
      kept += 1
    }
    count.store(kept, ordering: .releasing)
  }

  /// Appends the number of entries before an offset, and each one's start and writer.
  func encode(upTo end: Int, onto output: inout ByteList) {
    let (table, count) = search(end - 1)
    output.append(integer: count)
    for number in 0..<count {
      output.append(integer: table[number].start.load(ordering: .relaxed))
      output.append(integer: table[number].writer.load(ordering: .relaxed))
    }
  }

  /// Returns false if the entries are malformed.
  func load(from reader: inout ByteReader) -> Bool {
    guard let count = reader.size(atMost: reader.bytes.count / 16) else { return false }
    for _ in 0..<count {
      guard let start = reader.size(atMost: 1 << 44), let writer = reader.u64() else { return false }
      note(writer, from: start)
    }
    return true
  }

  /// The entries, and how many of them start at or before an offset.
  @inline(__always)
  private func search(_ offset: Int) -> (table: UnsafeMutablePointer<Entry>, passed: Int) {
    // The count comes first, so the table is at least as new.
    var (low, high) = (0, count.load(ordering: .acquiring))
    let table = entries.load(ordering: .acquiring)
    while low < high {
      let middle = (low &+ high) / 2
      if table[middle].start.load(ordering: .relaxed) <= offset { low = middle &+ 1 } else { high = middle }
    }
    return (table, low)
  }

  private func grow(_ old: UnsafeMutablePointer<Entry>) -> UnsafeMutablePointer<Entry> {
    let larger = max(4, 2 * capacity)
    let table = UnsafeMutablePointer<Entry>.allocate(capacity: larger)
    for number in 0..<larger {
      let start = number < capacity ? old[number].start.load(ordering: .relaxed) : Int.max
      let writer = number < capacity ? old[number].writer.load(ordering: .relaxed) : 0
      (table + number).initialize(to: Entry(start: Atomic(start), writer: Atomic(writer)))
    }
    outgrown.append(old)
    capacity = larger
    entries.store(table, ordering: .releasing)
    return table
  }
}
