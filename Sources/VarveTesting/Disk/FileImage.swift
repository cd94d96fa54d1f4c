/// What a power cut does to the changes that were not yet synced.
package enum Survival: Sendable, CaseIterable {
  /// None of them reached the disk.
  case nothing
  /// All of them did.
  case everything
  /// They reached it in order, up to some byte.
  case prefix
  /// All but one did. That leaves the most valid bytes behind a hole.
  case allButOne
  /// Each had a fate of its own, in any order.
  case anything
}

/// One simulated file, with the page cache and the disk kept apart.
struct FileImage: Sendable {
  /// What reads see.
  private(set) var cached: [UInt8]
  /// What the disk holds for certain. After a failed sync it can lack cached bytes that are no longer `dirty`.
  private var stored: [UInt8]
  private var dirty: [DirtyRange] = []
  /// Every size that the file has had since `stored` was current.
  private var unsyncedSizes: [Int] = []

  init(_ bytes: [UInt8] = []) {
    cached = bytes
    stored = bytes
  }

  var isSynced: Bool { dirty.isEmpty && unsyncedSizes.isEmpty }

  mutating func write(_ bytes: [UInt8], at offset: Int) {
    if offset > cached.count { resize(to: offset) }
    if offset + bytes.count > cached.count { setSize(offset + bytes.count) }
    let range: DirtyRange = DirtyRange(offset: offset, bytes: bytes)
    range.copy(0..<bytes.count, into: &cached)
    dirty.append(range)
  }

  /// Both the bytes cut off and the bytes added count as written with zeros.
  mutating func resize(to size: Int) {
    guard size != cached.count else { return }
    let zeros: [UInt8] = [UInt8](repeating: 0, count: abs(size - cached.count))
    dirty.append(DirtyRange(offset: min(size, cached.count), bytes: zeros))
    setSize(size)
  }

  mutating func sync() {
    stored.setCount(cached.count)
    for range in dirty { range.copy(0..<range.bytes.count, into: &stored) }
    dirty = []
    unsyncedSizes = []
  }

  /// As Linux does, marks the pages clean whether or not they were written, so no later sync writes them.
  mutating func failSync(using random: inout SeededRandom) {
    let survival: Survival = random.oneIn(2) ? .nothing : random.pick(Survival.allCases)
    unsyncedSizes.append(stored.count)
    stored = bytesOnDisk(size: max(stored.count, cached.count), survival, using: &random)
    dirty = []
  }

  /// Drops clean pages from the cache, so that reads see what a failed sync really left.
  mutating func evictCleanPages() {
    var bytes: [UInt8] = stored
    bytes.setCount(cached.count)
    for range in dirty { range.copy(0..<range.bytes.count, into: &bytes) }
    cached = bytes
  }

  func afterPowerCut(_ survival: Survival, using random: inout SeededRandom) -> FileImage {
    if isSynced { return FileImage(stored) }
    let size: Int =
      switch survival {
      case .nothing: stored.count
      case .everything, .allButOne: cached.count
      case .prefix, .anything: random.oneIn(2) ? cached.count : random.pick(unsyncedSizes + [stored.count])
      }
    return FileImage(bytesOnDisk(size: size, survival, using: &random))
  }

  private mutating func setSize(_ size: Int) {
    cached.setCount(size)
    unsyncedSizes.append(size)
  }

  private func bytesOnDisk(size: Int, _ survival: Survival, using random: inout SeededRandom) -> [UInt8] {
    var bytes: [UInt8] = stored
    bytes.setCount(size)
    guard !dirty.isEmpty else { return bytes }
    switch survival {
    case .nothing:
      break
    case .everything:
      for range in dirty { range.copy(0..<range.bytes.count, into: &bytes) }
    case .prefix:
      let last: Int = random.below(dirty.count)
      for range in dirty[..<last] { range.copy(0..<range.bytes.count, into: &bytes) }
      dirty[last].copy(0..<random.below(dirty[last].bytes.count + 1), into: &bytes)
    case .allButOne:
      let victim: Int = random.below(dirty.count)
      for (index, range) in dirty.enumerated() {
        if index != victim {
          range.copy(0..<range.bytes.count, into: &bytes)
        } else if random.oneIn(2) {
          range.tear(into: &bytes, over: stored, using: &random)
        }
      }
    case .anything:
      var ranges: [DirtyRange] = dirty
      if random.oneIn(2) { random.shuffle(&ranges) }
      for range in ranges {
        switch random.below(4) {
        case 0: break
        case 1: range.tear(into: &bytes, over: stored, using: &random)
        default: range.copy(0..<range.bytes.count, into: &bytes)
        }
      }
    }
    return bytes
  }
}

/// One write that is in the cache and may or may not be on the disk. It is never empty.
private struct DirtyRange: Sendable {
  static let sectorBytes: Int = 512
  static let longestGarbage: Int = 96

  let offset: Int
  let bytes: [UInt8]

  /// Lands `part` of the write, as far as `file` reaches.
  func copy(_ part: Range<Int>, into file: inout [UInt8]) {
    let count: Int = min(part.upperBound, file.count - offset) - part.lowerBound
    guard count > 0 else { return }
    file.withUnsafeMutableBytes { destination in
      bytes.withUnsafeBytes { source in
        UnsafeMutableRawBufferPointer(rebasing: destination[(offset + part.lowerBound)...])
          .copyMemory(from: UnsafeRawBufferPointer(rebasing: source[part.lowerBound..<part.lowerBound + count]))
      }
    }
  }

  /// Lands the write in part. Garbage falls only on bytes that the write would have changed in `old`.
  func tear(into file: inout [UInt8], over old: [UInt8], using random: inout SeededRandom) {
    let cut: Int = random.below(bytes.count)
    let holeEnd: Int = cut + 1 + random.below(min(bytes.count - cut, random.oneIn(2) ? 2 : Self.longestGarbage))
    switch random.below(5) {
    case 0:
      copy(0..<cut, into: &file)
    case 1:
      copy(cut..<bytes.count, into: &file)
    case 2:
      var start: Int = 0
      while start < bytes.count {
        let end: Int = min(bytes.count, start + Self.sectorBytes - (offset + start) % Self.sectorBytes)
        if random.oneIn(2) { copy(start..<end, into: &file) }
        start = end
      }
    case 3:
      copy(0..<cut, into: &file)
      copy(holeEnd..<bytes.count, into: &file)
    default:
      copy(0..<bytes.count, into: &file)
      for index in cut..<holeEnd where offset + index < file.count {
        if offset + index >= old.count || old[offset + index] != bytes[index] { file[offset + index] = random.byte() }
      }
    }
  }
}

extension [UInt8] {
  /// Cuts the array, or pads it with zeros.
  fileprivate mutating func setCount(_ newCount: Int) {
    guard newCount != count else { return }
    if newCount < count {
      removeLast(count - newCount)
    } else {
      append(contentsOf: [UInt8](repeating: 0, count: newCount - count))
    }
  }
}
