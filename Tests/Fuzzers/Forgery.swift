import CVarve

/// A file whose checksums are being made valid, so that mutated bytes reach the code behind them. It follows
/// FORMAT.md and shares no code with the engine's parsers. Reads past the end give 0, and writes there are dropped.
package struct Forgery {
  static let logStart: Int = 3 * 4096
  static let sealOffsets: [Int] = [4096, 8192]

  package var bytes: [UInt8]

  package init(bytes: [UInt8]) { self.bytes = bytes }

  // MARK: The log

  mutating func signFileHeader() {
    set(44, crc(0, count: 44))
    for offset in Self.sealOffsets { set(offset + 8, crc(offset, count: 8, boundTo: (number(36, 8), offset))) }
  }

  /// A frame that claims more than the file holds keeps its claim, unless `clipping`.
  package mutating func signFrames(records: Bool, clipping: Bool) {
    var (offset, previous): (Int, UInt64) = (Self.logStart, 0)
    while offset + 48 <= bytes.count {
      guard number(offset, 2) == 0x56F7 else {
        offset += 1
        continue
      }
      let start: Int = offset + 48
      let count: Int = min(Int(number(offset + 4, 4)), bytes.count - start)
      if clipping { set(offset + 4, UInt64(count)) }
      if records { signRecords(from: start, to: start + count) }
      set(offset + 36, previous)
      set(offset + 40, crc(start, count: count))
      previous = crc(offset, count: 44, boundTo: (number(36, 8), offset))
      set(offset + 44, previous)
      offset = start + count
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
      set(record, crc(record + 4, count: next - record - 4))
      record = next
    }
  }

  // MARK: The checkpoint

  mutating func signCheckpoint() {
    let (manifest, manifestCount): (Int, Int) = (Int(number(32, 4)), Int(number(40, 4)))
    var signed: Set<Int> = []
    var offset: Int = manifest + 72
    for _ in 0..<number(manifest + 56, 1) {
      let nameMark: Int = Int(number(offset, 2))
      offset += 8
      guard nameMark > 0 else { continue }
      signPage(linkedAt: offset + nameMark - 1, signed: &signed)
      offset += nameMark - 1 + 32
    }
    set(44, crc(manifest, count: manifestCount))
    set(48, crc(0, count: 48))
  }

  /// Children first, since a link holds part of its page's checksum.
  private mutating func signPage(linkedAt link: Int, signed: inout Set<Int>) {
    let bits: UInt64 = number(link, 8)
    let (pageNumber, size): (Int, Int) = (Int(bits >> 4 & 0xFFFF_FFFF), 128 << Int(bits >> 1 & 7))
    let page: Int = pageNumber * Int(number(12, 2))
    guard bits & 1 == 1, page + size <= bytes.count else { return }
    if signed.insert(page).inserted, number(page + 28, 1) > 0 {
      signPage(linkedAt: page + 32, signed: &signed)
      for slot in 0..<min(Int(number(page + 20, 2)), size / 16) {
        signPage(linkedAt: page + Int(number(page + 40 + 8 * slot + 2, 2)), signed: &signed)
      }
    }
    let checksum: UInt64 = crc(page + 4, count: size - 4, boundTo: (number(16, 8), pageNumber))
    set(page, checksum)
    set(link + 4, checksum << 4 | bits >> 32 & 0xF)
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

  private func crc(_ offset: Int, count: Int, boundTo place: (UInt64, Int)? = nil) -> UInt64 {
    guard offset + count <= bytes.count else { return 0 }
    let seed: UInt32 = place.map { withUnsafeBytes(of: $0) { varve_crc32c(0, $0.baseAddress, 16) } } ?? 0
    return bytes.withUnsafeBytes { UInt64(varve_crc32c(seed, $0.baseAddress?.advanced(by: offset), count)) }
  }
}
