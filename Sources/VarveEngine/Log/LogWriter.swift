/// What every frame of one commit says of that commit.
struct CommitLabel {
  var number: UInt64
  /// When it began.
  var microseconds: Int64
  var nonce: UInt32
}

extension CommitLabel {
  /// The label of the commit that a frame belongs to, given the position after that frame.
  init(of position: LogPosition) {
    self.init(number: position.commit, microseconds: position.microseconds, nonce: position.nonce)
  }
}

/// Appends frames, and grows the file's tail ahead of them. One thread at a time.
final class LogWriter {
  /// The end of the last whole commit.
  @exclusivity(unchecked) private(set) var committed: LogPosition
  /// The end of the last frame, which is past `committed` while a long commit is under way.
  @exclusivity(unchecked) private(set) var written: LogPosition
  /// Room for a header, then the records of the next frame.
  @exclusivity(unchecked) var frame: ByteList = ByteList()
  /// The file's size, if no growth has failed part-way.
  @exclusivity(unchecked) private(set) var allocatedEnd: Int
  /// The furthest that any write has tried to reach.
  @exclusivity(unchecked) private(set) var highWater: Int
  /// Whether bytes of an unfinished commit may be in the file.
  @exclusivity(unchecked) private(set) var hasFragment: Bool = false
  /// Whether those bytes may include its last frame, so that an open could take the commit for whole.
  @exclusivity(unchecked) private(set) var fragmentMayBeWhole: Bool = false
  /// Off while the disk has no room to spare for zeros.
  @exclusivity(unchecked) var growsTail: Bool = true
  /// Set while the log is being written for the first time and has no readers.
  @exclusivity(unchecked) private var buffer: WriteBuffer?

  private let file: StoreFile
  private let salt: UInt64
  private let tuning: Tuning
  private let encryptor: FrameEncryptor?
  /// What comes before a frame's records: its header and, if it is to be encrypted, its voucher.
  private let leadBytes: Int
  /// Where the log ended when it was opened.
  let openedEnd: Int

  private static var zeroBytes: Int { 64 << 10 }
  nonisolated(unsafe) private static let zeros: UnsafeRawPointer = {
    let zeros = UnsafeMutableRawPointer.allocate(byteCount: zeroBytes, alignment: 16)
    return UnsafeRawPointer(zeros.initializeMemory(as: UInt8.self, repeating: 0, count: zeroBytes))
  }()

  init(_ file: StoreFile, salt: UInt64, at position: LogPosition, fileSize: Int, tuning: Tuning) {
    self.file = file
    self.salt = salt
    self.tuning = tuning
    committed = position
    written = position
    openedEnd = position.end
    allocatedEnd = fileSize
    highWater = fileSize
    encryptor = file.cipher.map(FrameEncryptor.init)
    leadBytes = FrameHeader.byteCount + file.voucherBytes
    frame.append(zeros: leadBytes)
  }

  /// The records of the next frame.
  var payload: Bytes { frame.bytes.dropping(leadBytes) }
  /// Where `payload` will lie in the file.
  var payloadOffset: Int { written.end + leadBytes }
  /// Where the next frame would end if it were written now.
  var frameEnd: Int { written.end + frame.count }
  var isEmpty: Bool { frame.count == leadBytes && !hasFragment }

  /// Until `stopBuffering()`, frames are sure to be in the file only after `flush()`.
  func startBuffering() { buffer = WriteBuffer(at: written.end, pieceBytes: tuning.pieceBytes) }

  func flush() throws { try buffer?.flush(to: file) }

  /// Call after `flush()`.
  func stopBuffering() { buffer = nil }

  /// Writes the frame and returns its end. It counts as a fragment until `acceptFrame`.
  @inline(__always)
  func writeFrame(of commit: CommitLabel, durableEnd: Int, isLast: Bool, isSynced: Bool) throws -> LogPosition {
    let (offset, end) = (written.end, frameEnd)
    guard end < Location.offsetLimit else {
      throw VarveError(.tooLarge, "\(file.path) would pass 16 TiB, the most that one store holds.")
    }
    var header = FrameHeader(
      flags: isLast ? FrameHeader.lastFlag : 0, payloadCount: frame.count - FrameHeader.byteCount,
      commit: commit.number,
      microseconds: commit.microseconds,
      durableEnd: durableEnd, nonce: commit.nonce, previousCRC: written.headerCRC, payloadCRC: 0)
    var stored = frame.bytes
    if let encryptor {
      stored = try encryptor.encrypt(stored, header: &header, salt: salt, at: offset)
    } else {
      header.payloadCRC = payload.crc()
    }
    header.encode(into: frame.start, salt: salt, offset: offset)
    let isBuffered = buffer != nil
    if end > allocatedEnd, !isBuffered { growTail(past: end, isSynced: isSynced) }
    (hasFragment, fragmentMayBeWhole) = (true, isLast)
    highWater = max(highWater, end)
    do {
      if isBuffered { try buffer?.append(stored, to: file) } else { try file.write(stored, at: offset) }
    } catch {
      // Such a call changes nothing, and with no zeros ahead the file then ends before the frame does.
      if VarveError(error).kind == .unavailable, !file.handle.gainsFromZeroFill { fragmentMayBeWhole = false }
      throw error
    }
    // The disk can work while the index takes the records.
    if isSynced, frame.count >= 4096 { file.handle.startWriteback(at: offset, count: frame.count) }
    allocatedEnd = max(allocatedEnd, end)
    return LogPosition(after: header, at: offset)
  }

  func acceptFrame(endingAt position: LogPosition) {
    assert(hasFragment && position.end == frameEnd)
    written = position
    if position.endsCommit {
      committed = position
      hasFragment = false
    }
    clearFrame()
  }

  /// Forgets the unfinished commit. If `hasFragment`, call `trim()` and sync before the next frame.
  func rollBack() {
    written = committed
    clearFrame()
  }

  /// Cuts the file after the last whole commit.
  func trim() throws {
    assert(written.end == committed.end, "a commit is under way")
    try file.resize(to: committed.end)
    allocatedEnd = committed.end
    hasFragment = false
  }

  /// Follows a read-only store's replay.
  func advance(to position: LogPosition) {
    committed = position
    written = position
    allocatedEnd = position.end
    highWater = max(highWater, position.end)
  }

  /// Goes on from where other processes have left a shared log. Any fragment is for the next turn to find and erase.
  func resume(at position: LogPosition, fileSize: Int) {
    (committed, written, hasFragment) = (position, position, false)
    allocatedEnd = max(fileSize, position.end)
    highWater = max(highWater, allocatedEnd)
  }

  private func clearFrame() {
    if frame.capacity > 4 * tuning.frameBytes + 4096 {
      frame = ByteList()
      frame.append(zeros: leadBytes)
      encryptor?.releaseRoom()
    }
    frame.count = leadBytes
  }

  /// Writes zeros past a frame. Later frames then overwrite bytes that the file already has, so neither their writes nor
  /// their syncs change its size or extents, which makes both much cheaper. A large frame would not repay the zeros.
  /// The more this open has written, the more zeros are added, so that a program that commits once pays for few.
  /// Failure is no error, as the frame itself may still fit.
  @inline(never)
  private func growTail(past end: Int, isSynced: Bool) {
    let step = tuning.growthStepBytes
    guard growsTail, step > 0, file.handle.gainsFromZeroFill,
      frame.count < (isSynced ? tuning.largeFrameBytes : tuning.largeFrameBytes / 4)
    else {
      return
    }
    let target = end + min(step, max(step / 256, end - openedEnd))
    // The page cache sizes its folios by the write, and a sync pays for the whole folio that a small commit touches.
    let pieceBytes = isSynced && frame.count < 4096 ? Self.zeroBytes / 4 : Self.zeroBytes
    var offset = end
    highWater = max(highWater, target)
    while offset < target {
      let count = min(pieceBytes - offset % pieceBytes, target - offset)
      guard (try? file.write(Bytes(start: Self.zeros, count: count), at: offset)) != nil else { return }
      offset += count
      allocatedEnd = offset
    }
  }
}
