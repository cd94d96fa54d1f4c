import Synchronization

/// The segments of one keyspace that together hold one sorted sequence of keys. It never changes.
final class Run: @unchecked Sendable {
  // Unchecked because of the pointers, all to memory that it owns and that only `SegmentDictionary` ever changes.

  /// Counts no references, and is good for as long as its run.
  struct View: BitwiseCopyable {
    let segments: UnsafePointer<Segment>
    let count: Int

    @inline(__always)
    static var empty: View { View(segments: Bytes.empty.start.assumingMemoryBound(to: Segment.self), count: 0) }

    /// The first segment whose last key is not below `key`, or `count`.
    @inline(__always)
    func segmentNumber(reaching key: Bytes) -> Int {
      var (low, high) = (0, count)
      while low < high {
        let middle = (low &+ high) / 2
        if segments[middle].lastKey.compare(key) < 0 { low = middle &+ 1 } else { high = middle }
      }
      return low
    }

    /// The segment in whose range the key lies.
    @inline(__always)
    func segment(spanning key: Bytes) -> UnsafePointer<Segment>? {
      let number = segmentNumber(reaching: key)
      return number < count && segments[number].firstKey.compare(key) <= 0 ? segments + number : nil
    }
  }

  let view: View
  let keyCount: Int
  let byteCount: Int
  let file: SegmentFile
  private let storage: UnsafeMutableRawBufferPointer
  private let dictionaries: UnsafeMutableBufferPointer<SegmentDictionary.Cell>
  private let decryptors: [SegmentDecryptor]

  /// What it was made from: the descriptions of its segments, end to end.
  var description: Bytes { Bytes(UnsafeRawBufferPointer(storage)) }
  var segments: UnsafeBufferPointer<Segment> { UnsafeBufferPointer(start: view.segments, count: view.count) }

  /// Nil unless the description is of at least one segment of the file, and their keys ascend.
  init?(description: Bytes, in file: SegmentFile) {
    // No description is shorter.
    let capacity = description.count / 33
    storage = .allocate(byteCount: description.count, alignment: 8)
    storage.copyMemory(from: description.buffer)
    dictionaries = .allocate(capacity: capacity)
    let segments = UnsafeMutablePointer<Segment>.allocate(capacity: capacity)
    var reader = ByteReader(bytes: Bytes(UnsafeRawBufferPointer(storage)))
    var (count, keyCount, byteCount) = (0, 0, 0)
    var parsedEnd = 0
    var decryptors: [SegmentDecryptor] = []
    while count < capacity, let cell = dictionaries.baseAddress.map({ $0 + count }),
      var segment = Segment(parsing: &reader, in: file, dictionary: SegmentDictionary(cell: cell)),
      segment.parseEncryption(&reader, keepingIn: &decryptors),
      count == 0 || segments[count - 1].lastKey.compare(segment.firstKey) < 0,
      byteCount + segment.figures.byteCount <= file.end
    {
      cell.initialize(to: SegmentDictionary.Cell(nil))
      (segments + count).initialize(to: segment)
      (count, keyCount) = (count + 1, keyCount + segment.figures.keyCount)
      (byteCount, parsedEnd) = (byteCount + segment.figures.byteCount, reader.offset)
    }
    view = View(segments: segments, count: count)
    self.keyCount = keyCount
    self.byteCount = byteCount
    self.file = file
    self.decryptors = decryptors
    guard count > 0, parsedEnd == description.count else { return nil }
  }

  deinit {
    for number in 0..<view.count { dictionaries[number].load(ordering: .acquiring)?.deallocate() }
    dictionaries.deallocate()
    view.segments.deallocate()
    storage.deallocate()
  }
}

extension Run {
  convenience init?(_ description: [UInt8], in file: SegmentFile) {
    var bytes = ByteList()
    defer { extendLifetime(bytes) }
    description.withUnsafeBytes { bytes.append(bytes: Bytes($0)) }
    self.init(description: bytes.bytes, in: file)
  }
}
