/// How one segment compresses its small values. It is chosen from the segment's first entries.
enum SegmentCoding {
  /// Values stay as they come.
  case plain
  /// Each value is compressed alone, so that a get decodes nothing else.
  case eachValue
  /// Whole blocks are compressed against a dictionary, which is for values that repeat each other but not themselves.
  /// A get then decodes a whole block, so this has to halve the size.
  case wholeBlocks(LZ4.DictionaryEncoder)

  private static var dictionaryLimit: Int { 16 << 10 }

  /// `isWhole` says that no more entries follow, so that the sample alone has to pay for a dictionary.
  init(sampling sample: borrowing EntrySample, isWhole: Bool, blockBytes: Int) {
    var builder = BlockBuilder()
    var packed = ByteList()
    var valueEncoder = LZ4.Encoder()
    var bodies = ByteList()
    var ends = [0]
    var (savedBytes, savedAlready) = (0, 0)
    sample.forEachEntry { key, value in
      guard !value.followsBlock else { return }
      builder.add(key, value)
      if value.plainCount > 0 {
        savedAlready += Int(value.plainCount) - value.bytes.count
      } else if value.bytes.count >= 24, valueEncoder.compress(value.bytes, into: &packed) {
        savedBytes += value.bytes.count - packed.count - 1
      }
      guard builder.body.count >= 2 * blockBytes || builder.entryCount == Block.entryLimit else { return }
      bodies.append(bytes: builder.body.bytes)
      ends.append(bodies.count)
      builder.removeAll()
    }
    let plainBytes = bodies.count + builder.body.count
    let isEachValueWorthwhile = 4 * (savedBytes + savedAlready) > plainBytes + savedAlready
    self = isEachValueWorthwhile ? .eachValue : .plain
    // Keys alone are short already, and seeking among them is what an index does all day.
    guard ends.count > 8, 2 * sample.valueBytes >= plainBytes else { return }

    // One block in eight makes the dictionary, and the others judge it.
    func body(_ number: Int) -> Bytes { bodies.bytes.slice(ends[number], count: ends[number + 1] - ends[number]) }
    var dictionary = ByteList()
    for number in stride(from: 4, to: ends.count - 1, by: 8)
    where dictionary.count + body(number).count <= Self.dictionaryLimit {
      dictionary.append(bytes: body(number))
    }
    let encoder = LZ4.DictionaryEncoder(copying: dictionary.bytes)
    var (judgedBytes, blockBytes) = (0, isWhole ? dictionary.count : 0)
    for number in 0..<ends.count - 1 where number % 8 != 4 {
      judgedBytes += body(number).count
      blockBytes += encoder.compress(body(number), into: &packed) ? packed.count : body(number).count
    }
    let otherBytes = judgedBytes - (isEachValueWorthwhile ? savedBytes * judgedBytes / plainBytes : 0)
    if 2 * blockBytes <= otherBytes { self = .wholeBlocks(encoder) }
  }
}

/// The first entries of a segment, held back until its coding is chosen.
struct EntrySample: ~Copyable {
  struct Entry: BitwiseCopyable {
    let keyCount: Int
    let storedCount: Int
    let plainCount: Int
  }

  private(set) var valueBytes: Int = 0
  private var entries: RawList<Entry> = RawList()
  private var storage: ByteList = ByteList()

  var isEmpty: Bool { entries.count == 0 }
  var byteCount: Int { storage.count + 8 * entries.count }

  mutating func add(_ key: Bytes, _ value: PackedValue) {
    entries.append(Entry(keyCount: key.count, storedCount: value.bytes.count, plainCount: Int(value.plainCount)))
    storage.append(bytes: key)
    storage.append(bytes: value.bytes)
    if !value.followsBlock { valueBytes += value.bytes.count }
  }

  func forEachEntry(_ body: (_ key: Bytes, PackedValue) throws -> Void) rethrows {
    var offset = 0
    for entry in entries.elements {
      let value = storage.bytes.slice(offset + entry.keyCount, count: entry.storedCount)
      try body(storage.bytes.slice(offset, count: entry.keyCount), PackedValue(value, plainCount: entry.plainCount))
      offset += entry.keyCount + entry.storedCount
    }
  }

  mutating func removeAll() { (entries.count, storage.count, valueBytes) = (0, 0, 0) }
}
