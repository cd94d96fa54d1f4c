/// Arithmetic on eight bytes at once. The first byte is the lowest.
enum Word {
  static var highBits: UInt64 { 0x8080_8080_8080_8080 }

  @inline(__always)
  static func repeating(_ byte: UInt8) -> UInt64 { 0x0101_0101_0101_0101 &* UInt64(byte) }

  /// Lowers A to Z, as far as the first byte that is not ASCII.
  @inline(__always)
  static func lowercased(_ word: UInt64) -> UInt64 {
    let capitals = (word &+ repeating(0x80 - 0x41)) & ~(word &+ repeating(0x80 - 0x5B)) & highBits
    return word | capitals &>> 2
  }

  /// How many of the first bytes are ASCII letters or digits.
  @inline(__always)
  static func alphanumericCount(in word: UInt64) -> Int {
    let (low, lowered) = (word & ~highBits, word & ~highBits | repeating(0x20))
    let letters = (lowered &+ repeating(0x80 - 0x61)) & ~(lowered &+ repeating(0x80 - 0x7B))
    let digits = (low &+ repeating(0x80 - 0x30)) & ~(low &+ repeating(0x80 - 0x3A))
    return ((~(letters | digits) | word) & highBits).trailingZeroBitCount / 8
  }

  /// The high bit of every byte that is zero, and perhaps of bytes after one.
  @inline(__always)
  static func zeros(in word: UInt64) -> UInt64 { (word &- repeating(1)) & ~word & highBits }
}

extension UnsafeRawBufferPointer {
  /// Up to eight bytes from `offset`, which must be below `count`, padded with zeros.
  @inline(__always)
  func word(at offset: Int) -> (word: UInt64, count: Int) {
    let rest = count &- offset
    if rest >= 8 { return (loadUnaligned(fromByteOffset: offset, as: UInt64.self).littleEndian, 8) }
    if count >= 8 {
      return (loadUnaligned(fromByteOffset: count &- 8, as: UInt64.self).littleEndian &>> (64 &- 8 &* rest), rest)
    }
    // The pieces may overlap, which spares a loop whose length the processor cannot guess.
    if rest >= 4 {
      let first = UInt64(loadUnaligned(fromByteOffset: offset, as: UInt32.self).littleEndian)
      let last = UInt64(loadUnaligned(fromByteOffset: count &- 4, as: UInt32.self).littleEndian)
      return (first | last &<< (8 &* (rest &- 4)), rest)
    }
    let (middle, last) = (UInt64(self[offset &+ rest / 2]), UInt64(self[count &- 1]))
    return (UInt64(self[offset]) | middle &<< (8 &* (rest / 2)) | last &<< (8 &* (rest &- 1)), rest)
  }
}
