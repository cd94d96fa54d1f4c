import CVarve

/// A file whose checksums are being made valid, so that mutated bytes reach the code behind them. It follows
/// FORMAT.md and shares no code with the engine's parsers. Reads past the end give 0, and writes there are dropped.
package struct Forgery {
  static let logStart: Int = 3 * 4096
  static let sealOffsets: [Int] = [4096, 8192]
  static let keyBlockOffsets: [Int] = [512, 8704]

  package var bytes: [UInt8]

  package init(bytes: [UInt8]) { self.bytes = bytes }

  /// What lies in a box can be signed only if the cipher left it as it was.
  private var isEncryptedLog: Bool { bytes.dropFirst().starts(with: "Varve\r\n".utf8) && number(12, 1) & 1 == 1 }

  // MARK: The log

  mutating func signFileHeader() {
    set(44, crc(0, count: 44))
    set(64, crc(48, count: 16, boundTo: (number(36, 8), 48)))
    for offset in Self.sealOffsets { set(offset + 8, crc(offset, count: 8, boundTo: (number(36, 8), offset))) }
    for offset in Self.keyBlockOffsets where isEncryptedLog { set(offset + 116, crc(offset, count: 116)) }
  }

  /// A frame that claims more than the file holds keeps its claim, unless `clipping`.
  package mutating func signFrames(records: Bool, clipping: Bool) {
    var (offset, previous): (Int, UInt64) = (max(Self.logStart, Int(number(48, 4))), 0)
    while offset + 48 <= bytes.count {
      guard number(offset, 2) == 0x56F7 else {
        offset += 1
        continue
      }
      let start: Int = offset + 48
      let count: Int = min(Int(number(offset + 4, 4)), bytes.count - start)
      if clipping { set(offset + 4, UInt64(count)) }
      if records, isEncryptedLog { signBoxes(from: start + 44, to: start + count) }
      if records, !isEncryptedLog { signRecords(from: start, to: start + count) }
      set(offset + 36, previous)
      set(offset + 40, crc(start, count: count))
      previous = crc(offset, count: 44, boundTo: (number(36, 8), offset))
      set(offset + 44, previous)
      offset = start + count
    }
  }

  private mutating func signBoxes(from start: Int, to end: Int) {
    var box: Int = start
    while case let count = Int(number(box, 4)), box + count + 32 <= end {
      signRecords(from: box + 16, to: box + 16 + count)
      box += count + 32
    }
  }

  private mutating func signRecords(from start: Int, to end: Int) {
    var record: Int = start
    while record + 8 <= end {
      let kind: UInt64 = number(record + 4, 1)
      var next: Int = record + 5
      _ = varint(at: &next)
      let contentCount: Int = varint(at: &next) + varint(at: &next)
      if kind == 2 || kind == 3 { _ = varint(at: &next) }
      if kind == 3 || kind == 7 { _ = varint(at: &next) }
      next += contentCount
      guard next <= end else { return }
      if kind == 8 { signSegments(describedIn: next - contentCount..<next) }
      set(record, crc(record + 4, count: next - record - 4))
      record = next
    }
  }

  // MARK: The checkpoint

  package mutating func signCheckpoint() {
    // Past the manifest's first figures, slot by slot. Lengths are read as 32 bits, so no sum overflows.
    var offset: Int = Int(number(24, 4)) + 80
    func counted(_ forgery: Forgery) -> Range<Int> {
      let start: Int = offset + 8
      offset = start + Int(forgery.number(offset, 4))
      return start..<offset
    }
    for _ in 0..<number(offset - 16, 1) {
      offset += 8
      guard number(offset - 8, 4) != 0 else { continue }
      _ = counted(self)
      let runCount: UInt64 = number(offset + 24, 1)
      offset += 32
      _ = counted(self)
      for _ in 0..<runCount {
        offset += 8
        signSegments(describedIn: counted(self))
      }
    }
    set(32, crc(Int(number(24, 4)), count: Int(number(12, 4))))
    set(36, crc(0, count: 36))
  }

  // MARK: Segments

  private mutating func signSegments(describedIn description: Range<Int>) {
    var next: Int = description.lowerBound
    while next + 34 <= min(description.upperBound, bytes.count) {
      let (entry, start, seed): (Int, Int, UInt64) = (next, Int(number(next, 4)), number(next + 8, 4))
      next += 24
      let figures: [Int] = (0..<10).map { _ in varint(at: &next) }
      next += figures[8] + figures[9] + (isEncryptedLog ? 92 : 0)
      let (dictionaryCount, blocksEnd): (Int, Int) = (figures[0], start + figures[1])
      func sign(_ forgery: inout Forgery, _ range: Range<Int>, at offset: Int, placedAt place: Int) {
        let bound: UInt32 = UInt32(truncatingIfNeeded: Int(seed) + place - start)
        forgery.set(offset, forgery.crc(range.lowerBound, count: range.count, seed: bound))
      }
      if dictionaryCount > 0 { set(entry + 12, crc(start, count: dictionaryCount)) }
      var block: Int = start + (dictionaryCount + 3) & ~3
      while block < min(blocksEnd, bytes.count) {
        var body: Int = block + 4
        let header: [Int] = (0..<(dictionaryCount > 0 ? 4 : 3)).map { _ in varint(at: &body) }
        let end: Int = body + header[0]
        sign(&self, block + 4..<end, at: block, placedAt: block)
        if header[2] >= 4 { sign(&self, end + 4..<end + header[2], at: end, placedAt: end) }
        block = (end + header[2] + 3) & ~3
      }
      let buckets: Int = (blocksEnd + 12 * figures[2] + 63) & ~63
      for bucket in stride(from: buckets, to: min(buckets + 64 * figures[3], bytes.count), by: 64) {
        sign(&self, bucket..<bucket + 60, at: bucket + 60, placedAt: bucket)
      }
    }
  }

  // MARK: Fields

  private func number(_ offset: Int, _ width: Int) -> UInt64 {
    guard offset + width <= bytes.count else { return 0 }
    var value: UInt64 = 0
    bytes.withUnsafeBytes { source in
      withUnsafeMutableBytes(of: &value) { $0.copyMemory(from: .init(rebasing: source[offset..<offset + width])) }
    }
    return value
  }

  private func varint(at offset: inout Int) -> Int {
    var value: Int = 0
    for shift in stride(from: 0, to: 35, by: 7) {
      let byte: Int = Int(number(offset, 1))
      offset += 1
      value |= (byte & 0x7F) << shift
      if byte < 0x80 { break }
    }
    return value
  }

  /// Stores the low 32 bits.
  private mutating func set(_ offset: Int, _ value: UInt64) {
    guard offset + 4 <= bytes.count else { return }
    bytes.withUnsafeMutableBytes {
      $0.storeBytes(of: UInt32(truncatingIfNeeded: value), toByteOffset: offset, as: UInt32.self)
    }
  }

  private func crc(_ offset: Int, count: Int, boundTo place: (UInt64, Int)) -> UInt64 {
    crc(offset, count: count, seed: withUnsafeBytes(of: place) { varve_crc32c(0, $0.baseAddress, 16) })
  }

  private func crc(_ offset: Int, count: Int, seed: UInt32 = 0) -> UInt64 {
    guard offset + count <= bytes.count else { return 0 }
    return bytes.withUnsafeBytes { UInt64(varve_crc32c(seed, $0.baseAddress?.advanced(by: offset), count)) }
  }
}
