import Synchronization
import VarveEngine

/// One piece of a replica, whose header has been checked.
struct Piece {
  let header: PieceHeader
  /// Whether it was asked for later than the piece before it.
  let startsBatch: Bool
  fileprivate let log: ReplicaLog
  /// The whole object, unless it is too large to keep in memory.
  fileprivate let fetched: Bytes?

  var isFetched: Bool { fetched != nil }

  /// Hands over the bytes with their offsets in the store's file. Only its return says that they are right.
  func readBody(_ sink: (Bytes, Int) throws -> Void) throws {
    var (offset, crc): (Int, UInt32) = (header.start, 0)
    func take(_ bytes: Bytes) throws {
      guard bytes.count <= header.last.end - offset else { throw flaw("is damaged: it is longer than its header says") }
      try sink(bytes, offset)
      (offset, crc) = (offset + bytes.count, bytes.crc(seed: crc))
    }
    if let fetched {
      try take(fetched.dropping(PieceHeader.byteCount))
    } else {
      let range = PieceHeader.byteCount..<PieceHeader.byteCount + header.body.count + 1
      // libcurl hands over 16 KiB at a time, and the sink makes a system call for each run that it gets.
      var run = ByteList()
      defer { extendLifetime(run) }
      let isThere = try log.remote.read(ReplicaLog.key(header.number), range) { bytes in
        run.append(bytes: bytes)
        guard run.count >= 256 << 10 else { return }
        try take(run.bytes)
        run.count = 0
      }
      guard isThere else { throw flaw("is missing") }
      if run.count > 0 { try take(run.bytes) }
    }
    guard offset == header.last.end else { throw flaw("is cut short, by \(header.last.end - offset) bytes") }
    guard crc == header.bodyCRC else { throw flaw("is damaged: it fails its checksum") }
  }

  func flaw(_ what: String) -> Flaw { log.flaw(in: header.number, what) }
}

extension ReplicaLog {
  private static var batchCount: Int { 256 }
  private static var connectionCount: Int { 8 }

  /// Lends each piece in turn until `body` returns false, and throws at the first that does not continue the one before
  /// it. Small pieces are downloaded several at a time, since each costs little but its round trip.
  func forEachPiece(in numbers: ClosedRange<Int>, after start: PieceHeader?, _ body: (Piece) throws -> Bool) throws {
    var sizes: [Int: Int] = [:]
    try list(from: numbers.upperBound, expectedCount: numbers.count) { number, byteCount in
      sizes[number] = byteCount
      return number > numbers.lowerBound
    }
    var (number, previous) = (numbers.lowerBound, start)
    func offer(_ header: PieceHeader, fetched: Bytes?, startsBatch: Bool) throws -> Bool {
      guard previous.map(header.follows) ?? header.isBase else {
        throw flaw(in: header.number, "is damaged: it does not continue the object before it")
      }
      (number, previous) = (header.number + 1, header)
      return try body(Piece(header: header, startsBatch: startsBatch, log: self, fetched: fetched))
    }
    while number <= numbers.upperBound {
      var (ranges, end): ([Range<Int>], Int) = ([], 0)
      while number + ranges.count <= numbers.upperBound, ranges.count < Self.batchCount,
        let size = sizes[number + ranges.count], size <= tuning.fetchedPieceBytes,
        end + size <= 3 * tuning.fetchedPieceBytes
      {
        ranges.append(end..<end + size)
        end += size
      }
      guard !ranges.isEmpty else {
        guard try offer(header(number), fetched: nil, startsBatch: true) else { return }
        continue
      }
      let batch = Batch(of: self, from: number, ranges: ranges)
      defer { extendLifetime(batch) }
      batch.download(threadCount: min(ranges.count, Self.connectionCount))
      for index in ranges.indices {
        let bytes = try batch.bytes(at: index)
        guard try offer(header(number, in: bytes), fetched: bytes, startsBatch: index == 0) else { return }
      }
    }
  }
}

/// Consecutive pieces in one buffer.
// Unchecked: each range of the buffer is written by one thread, and read after that has been joined.
private final class Batch: @unchecked Sendable {
  private let log: ReplicaLog
  private let firstNumber: Int
  private let ranges: [Range<Int>]
  private let buffer: UnsafeMutableRawPointer
  /// Relaxed: it only shares out the work.
  private let nextIndex: Atomic<Int> = Atomic(0)
  /// How many bytes each piece had.
  private let results: Locked<[Int: Result<Int, any Error>]> = Locked([:])

  init(of log: ReplicaLog, from number: Int, ranges: [Range<Int>]) {
    (self.log, firstNumber, self.ranges) = (log, number, ranges)
    buffer = .allocate(byteCount: ranges.last?.upperBound ?? 0, alignment: 16)
  }

  deinit { buffer.deallocate() }

  func download(threadCount: Int) {
    // This thread does the share of any that cannot be started.
    let helpers = (1..<threadCount).compactMap { _ in try? Worker { self.work() } }
    work()
    for helper in helpers { helper.join() }
  }

  /// Ask in order: the pieces after one that failed may not have been tried.
  func bytes(at index: Int) throws -> Bytes {
    guard let result = results.withLock({ $0[index] }) else { preconditionFailure("a piece was asked for out of turn") }
    return Bytes(start: buffer + ranges[index].lowerBound, count: try result.get())
  }

  private func work() {
    while case let index = nextIndex.add(1, ordering: .relaxed).oldValue, index < ranges.count {
      let result = Result { try download(at: index) }
      results.withLock { $0[index] = result }
      if case .failure = result { nextIndex.store(ranges.count, ordering: .relaxed) }
    }
  }

  private func download(at index: Int) throws -> Int {
    let (number, range) = (firstNumber + index, ranges[index])
    var count = 0
    let isThere = try log.remote.read(ReplicaLog.key(number), 0..<range.count) { bytes in
      (buffer + range.lowerBound + count).copyMemory(from: bytes.start, byteCount: bytes.count)
      count += bytes.count
    }
    guard isThere else { throw log.flaw(in: number, "is missing") }
    return count
  }
}
