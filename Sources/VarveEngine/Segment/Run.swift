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
    func segmentNumber(reaching key: Bytes) -> Int { search(key).number }

    /// The segment in whose range the key lies.
    @inline(__always)
    func segment(spanning key: Bytes) -> UnsafePointer<Segment>? {
      let (number, rank) = search(key)
      guard number < count, case let segment = segments + number else { return nil }
      let firstRank = segment.pointee.span.firstRank
      return firstRank < rank || firstRank == rank && segment.pointee.firstKey.compare(key) <= 0 ? segment : nil
    }

    /// Every get and put waits for this, so it compares ranks with no branch, and keys only where those are equal.
    @inline(__always)
    private func search(_ key: Bytes) -> (number: Int, rank: Int64) {
      guard count > 0 else { return (0, 0) }
      let prefixCount = segments.pointee.span.prefixCount
      if prefixCount > 0 {
        let shared = key.sharedPrefix(with: Bytes(start: segments.pointee.firstKey.start, count: prefixCount))
        if shared < prefixCount {
          return (
            shared < key.count && key.start.u8(shared) > segments.pointee.firstKey.start.u8(shared) ? count : 0, -1
          )
        }
      }
      let rank = Span.rank(of: key, after: prefixCount)
      var (low, length) = (0, count)
      while length > 1 {
        let half = length &>> 1
        low &+= half & Int(truncatingIfNeeded: (segments[low &+ half &- 1].span.lastRank &- rank) &>> 63)
        length &-= half
      }
      let lastRank = segments[low].span.lastRank
      if lastRank != rank { return (lastRank < rank ? low &+ 1 : low, rank) }
      var high = count
      while low < high {
        let middle = (low &+ high) &>> 1
        if segments[middle].lastKey.compare(key) < 0 { low = middle &+ 1 } else { high = middle }
      }
      return (low, rank)
    }
  }

  /// Where a segment's keys lie among those of its run.
  struct Span: BitwiseCopyable {
    /// How many bytes all keys of the run start with.
    var prefixCount: Int = 0
    var firstRank: Int64 = 0
    var lastRank: Int64 = 0

    /// The 63 bits after the prefix. A lower rank means a lower key, and the sign of a difference gives their order.
    @inline(__always)
    static func rank(of key: Bytes, after prefixCount: Int) -> Int64 {
      Int64(truncatingIfNeeded: Segment.head(of: key, after: prefixCount) &>> 1)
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
    let prefixCount = count == 0 ? 0 : segments[0].firstKey.sharedPrefix(with: segments[count - 1].lastKey)
    for number in 0..<count {
      segments[number].span = Span(
        prefixCount: prefixCount, firstRank: Span.rank(of: segments[number].firstKey, after: prefixCount),
        lastRank: Span.rank(of: segments[number].lastKey, after: prefixCount))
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
