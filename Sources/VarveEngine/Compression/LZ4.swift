import CLZ4

/// LZ4 blocks, one per value, so that a get decompresses nothing else.
enum LZ4 {
  /// A block cannot refer further back.
  static var dictionaryLimit: Int { 64 << 10 }

  /// Decodes into exactly `count` bytes. Returns false if the block is malformed or has another length.
  @inline(__always)
  static func decompress(_ block: Bytes, dictionary: Bytes, into output: UnsafeMutableRawPointer, count: Int) -> Bool {
    guard let blockCount = Int32(exactly: block.count) else { return false }
    let decoded = LZ4_decompress_safe_usingDict(
      block.start.assumingMemoryBound(to: CChar.self), output.assumingMemoryBound(to: CChar.self), blockCount,
      Int32(count), dictionary.start.assumingMemoryBound(to: CChar.self), Int32(dictionary.count))
    return decoded == count
  }

  /// The most that a compressed value may take: a smaller saving does not pay for decoding it on every read.
  static func worthwhileCount(for plainCount: Int) -> Int { plainCount - max(8, plainCount / 4) }

  /// Compresses into `output`. Returns false if that would not be worthwhile.
  static func compress(_ value: Bytes, into output: inout ByteList) -> Bool {
    fill(&output, for: value) { LZ4_compress_default($0, $1, Int32(value.count), $2) }
  }

  /// Runs a compressor with a source, a destination and no more room than is worthwhile.
  static func fill(
    _ output: inout ByteList, for value: Bytes,
    with compressor: (UnsafePointer<CChar>, UnsafeMutablePointer<CChar>, Int32) -> Int32
  ) -> Bool {
    let room = worthwhileCount(for: value.count)
    output.count = 0
    guard room > 0 else { return false }
    let destination = UnsafeMutableRawPointer(output.reserve(room)).assumingMemoryBound(to: CChar.self)
    output.count = Int(compressor(value.start.assumingMemoryBound(to: CChar.self), destination, Int32(room)))
    return output.count > 0
  }
}

extension Record {
  /// Replaces `output` with the plain value. Returns false if this is no compressed value of the recorded length.
  @inline(__always)
  func decompress(dictionary: Bytes, into output: inout ByteList) -> Bool {
    output.count = 0
    guard kind.isCompressed,
      LZ4.decompress(value, dictionary: dictionary, into: output.reserve(plainCount), count: plainCount)
    else { return false }
    output.count = plainCount
    return true
  }
}
