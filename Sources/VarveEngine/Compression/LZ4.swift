// The only file that knows which codec the manifest chose. Both speak the same block format, so a store moves between
// platforms unchanged, though the two may compress one value to different bytes.

#if LIBLZ4
  import CLZ4
#else
  import CVarveLZ4
#endif

/// LZ4 blocks, one per value, so that a get decompresses nothing else.
enum LZ4 {
  /// A block cannot refer further back.
  static var dictionaryLimit: Int { 64 << 10 }

  /// Decodes into exactly `count` bytes. Returns false if the block is malformed or has another length.
  @inline(__always)
  static func decompress(_ block: Bytes, dictionary: Bytes, into output: UnsafeMutableRawPointer, count: Int) -> Bool {
    #if LIBLZ4
      guard let blockCount = Int32(exactly: block.count) else { return false }
      let decoded = LZ4_decompress_safe_usingDict(
        block.characters, output.assumingMemoryBound(to: CChar.self), blockCount, Int32(count), dictionary.characters,
        Int32(dictionary.count))
      return decoded == count
    #else
      return varve_lz4_decompress(block.start, block.count, output, count, dictionary.start, dictionary.count)
    #endif
  }

  /// The most that a compressed value may take: a smaller saving does not pay for decoding it on every read.
  static func worthwhileCount(for plainCount: Int) -> Int { plainCount - max(8, plainCount / 4) }

  /// Compresses into `output`. Returns false if that would not be worthwhile.
  static func compress(_ value: Bytes, into output: inout ByteList) -> Bool {
    fill(&output, for: value) { destination, room in
      #if LIBLZ4
        Int(LZ4_compress_default(value.characters, destination, Int32(value.count), Int32(room)))
      #else
        varve_lz4_compress(value.start, value.count, destination, room, nil)
      #endif
    }
  }

  /// Gives a compressor no more room than is worthwhile. It returns the block's length, or 0 if that is too little.
  private static func fill(
    _ output: inout ByteList, for value: Bytes, with compressor: (UnsafeMutablePointer<CChar>, _ room: Int) -> Int
  ) -> Bool {
    let room = worthwhileCount(for: value.count)
    output.count = 0
    guard room > 0 else { return false }
    output.count = compressor(UnsafeMutableRawPointer(output.reserve(room)).assumingMemoryBound(to: CChar.self), room)
    return output.count > 0
  }

  /// Compresses many short values, each alone, on one thread at a time. liblz4's single call would spend longer on
  /// clearing its table than on the value.
  struct Encoder: ~Copyable {
    #if LIBLZ4
      private var stream: UnsafeMutablePointer<LZ4_stream_t>?

      deinit { stream?.deallocate() }
    #endif

    /// Compresses into `output`. Returns false if that would not be worthwhile.
    mutating func compress(_ value: Bytes, into output: inout ByteList) -> Bool {
      #if LIBLZ4
        guard value.count <= 1024 else { return LZ4.compress(value, into: &output) }
        if stream == nil {
          stream = .allocate(capacity: 1)
          LZ4_initStream(stream, MemoryLayout<LZ4_stream_t>.size)
        }
        let stream = stream
        LZ4_resetStream_fast(stream)
        // It gets all the room that it may need, since a stream that has failed cannot be reset quickly.
        let room = LZ4_compressBound(Int32(value.count))
        output.count = 0
        let block = UnsafeMutableRawPointer(output.reserve(Int(room))).assumingMemoryBound(to: CChar.self)
        output.count = Int(LZ4_compress_fast_continue(stream, value.characters, block, Int32(value.count), room, 1))
        return output.count > 0 && output.count <= LZ4.worthwhileCount(for: value.count)
      #else
        LZ4.compress(value, into: &output)
      #endif
    }
  }

  /// Compresses many values against one dictionary, on one thread at a time.
  final class DictionaryEncoder {
    /// The codec's state points into these bytes, so they never change.
    private var storage: ByteList = ByteList()
    #if LIBLZ4
      /// The stream just after loading the dictionary, then a working copy: copying is far cheaper than loading again,
      /// and liblz4's shared library does not export the call that attaches one to another.
      private let state: UnsafeMutablePointer<LZ4_stream_t> = .allocate(capacity: 2)
    #else
      private let state: UnsafeMutableRawPointer = .allocate(byteCount: varve_lz4_dictionary_size(), alignment: 16)
    #endif

    var dictionary: Bytes { storage.bytes }

    init(copying dictionary: Bytes) {
      assert(dictionary.count <= LZ4.dictionaryLimit)
      storage.append(bytes: dictionary)
      #if LIBLZ4
        LZ4_initStream(state, MemoryLayout<LZ4_stream_t>.size)
        LZ4_loadDict(state, storage.bytes.characters, Int32(storage.count))
      #else
        varve_lz4_prepare(state, storage.bytes.start, storage.count)
      #endif
    }

    deinit { state.deallocate() }

    /// Compresses into `output`. Returns false if that would not be worthwhile.
    func compress(_ value: Bytes, into output: inout ByteList) -> Bool {
      LZ4.fill(&output, for: value) { destination, room in
        #if LIBLZ4
          (state + 1).update(from: state, count: 1)
          return Int(
            LZ4_compress_fast_continue(state + 1, value.characters, destination, Int32(value.count), Int32(room), 1))
        #else
          return varve_lz4_compress(value.start, value.count, destination, room, OpaquePointer(state))
        #endif
      }
    }
  }
}

#if LIBLZ4
  extension Bytes {
    @inline(__always)
    fileprivate var characters: UnsafePointer<CChar> { start.assumingMemoryBound(to: CChar.self) }
  }
#endif
