/// Steps through whole records that lie, or will lie, at an offset in a log, and gives each its location. Those of an
/// encrypted log must be in their plain form, from the start of a box.
struct RecordWalk {
  private let records: Bytes
  private let offset: Int
  private let isBoxed: Bool
  private var done: Int = 0
  private var boxStart: Int = 0

  @_transparent
  init(_ records: Bytes, at offset: Int, of file: StoreFile) {
    self.records = records
    self.offset = offset
    isBoxed = file.recordGap > 0
  }

  @_transparent var isAtEnd: Bool { done == records.count }

  /// Nil if the next record is malformed. The walk then stays on it.
  @_transparent
  mutating func next() -> (record: Record, location: Location)? {
    guard let record = Record(parsing: records.dropping(done)) else { return nil }
    if isBoxed {
      guard let location = passBoxed(count: record.bytes.count) else { return nil }
      return (record, location)
    }
    let location = Location(offset: offset &+ done, size: record.bytes.count)
    done &+= record.bytes.count
    return (record, location)
  }

  /// Why `next()` returned nil.
  func error(in file: StoreFile) -> VarveError {
    Record.parseError(for: records.dropping(done), at: offset + done, of: file)
  }

  @inline(__always)
  private mutating func passBoxed(count: Int) -> Location? {
    let (skip, end) = (done &- boxStart, done &+ count)
    guard end &+ RecordBox.overhead <= records.count else { return nil }
    let isLast = RecordBox.isGap(at: records.start + end)
    guard skip &+ count <= RecordBox.sharedBytes || skip == 0 && isLast else { return nil }
    let location = Location(inBoxAt: offset &+ boxStart, skip: skip, count: count)
    done = isLast ? end &+ RecordBox.overhead : end
    if isLast { boxStart = done }
    return location
  }
}
