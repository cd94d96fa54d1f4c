import Testing

/// Reads a sound store as FORMAT.md describes it, with none of the engine's code, and checks all that it passes.
struct DocumentedReader {
  typealias Entry = (key: [UInt8], value: [UInt8])

  struct Record {
    let kind: Int
    let slot: Int
    let key: [UInt8]
    let value: [UInt8]
    let plainCount: Int
    let bytes: [UInt8]
  }

  let log: [UInt8]
  /// The kinds and flags of the frames, and the ways of storing a value, that it has met.
  private(set) var frames: Set<[Int]> = []
  private(set) var codings: Set<String> = []

  init(log: [UInt8]) { self.log = log }

  var format: Int { Int(log[8]) }
  var logStart: Int { format == 1 ? 12_288 : Fields(log, at: 48).peek(8) }
  var spare: [UInt8] { Array(log[Fields(log, at: 56).peek(8)..<logStart]) }

  mutating func records() -> [Record] {
    if format == 2 {
      #expect(Fields(log, at: 64).peek(4) == crc(log[36..<44] + [48, 0, 0, 0, 0, 0, 0, 0] + log[48..<64]))
    }
    #expect(Fields(log, at: 44).peek(4) == crc(log[..<44]))
    for seal in [4096, 8192] { #expect(Fields(log, at: seal + 8).peek(4) == boundCRC(log[seal..<seal + 8], at: seal)) }
    var (fields, records, previous) = (Fields(log, at: logStart), [Record](), 0)
    while fields.offset < log.count {
      frames.insert([Int(log[fields.offset + 2]), Int(log[fields.offset + 3])])
      let end = fields.offset + 48 + Fields(log, at: fields.offset + 4).peek(4)
      let header = (0..<12).map { Fields(log, at: fields.offset + 4 * $0).peek(4) }
      #expect(header[0] & 0xFFFF == 0x56F7 && header[9] == previous && header[10] == crc(log[fields.offset + 48..<end]))
      #expect(header[11] == boundCRC(log[fields.offset..<fields.offset + 44], at: fields.offset))
      previous = header[11]
      fields.offset += 48
      while fields.offset < end {
        records.append(record(at: fields.offset))
        fields.offset += records[records.count - 1].bytes.count
      }
    }
    #expect(fields.offset == log.count)
    return records
  }

  /// Every keyspace's keys and values. It does not read the dictionary records of the first release.
  mutating func contents() -> GoldenBytes.Contents {
    var (names, contents): ([Int: String], GoldenBytes.Contents) = ([0: ""], ["": [:]])
    for record in records() {
      if record.kind == 5 { names[record.slot] = String(decoding: record.key, as: UTF8.self) }
      let name = names[record.slot] ?? "?"
      switch record.kind {
      case 1, 2: contents[name]?[record.key] = lz4(record.value, count: record.plainCount, dictionary: [])
      case 4: contents[name]?[record.key] = nil
      case 5: contents[name] = [:]
      case 6: contents[name] = nil
      case 8: for (key, value) in entries(ofRun: record.value, in: log) { contents[name]?[key] = value }
      default: Issue.record("A record has kind \(record.kind).")
      }
    }
    return contents
  }

  private func boundCRC(_ bytes: ArraySlice<UInt8>, at offset: Int) -> Int {
    crc(Array(log[36..<44]) + u32(offset) + zeros(4) + bytes)
  }

  /// Its value is as stored.
  func record(at offset: Int) -> Record {
    var fields = Fields(log, at: offset)
    let (check, kind) = (fields.integer(4), fields.integer(1))
    let numbers = (0..<3 + [2, 3, 3, 7].count { $0 == kind }).map { _ in fields.varint() }
    let (key, value) = (fields.take(numbers[1]), fields.take(numbers[2]))
    #expect(check == crc(log[offset + 4..<fields.offset]))
    return Record(
      kind: kind, slot: numbers[0], key: key, value: value, plainCount: kind == 2 ? numbers[3] : 0,
      bytes: Array(log[offset..<fields.offset]))
  }

  /// The descriptions of each slot's base and runs.
  func manifest(of checkpoint: [UInt8]) -> [(base: [UInt8], runs: [[UInt8]])] {
    var fields = Fields(checkpoint, at: 8)
    let (version, count, salt, offset) = (fields.integer(4), fields.integer(4), fields.take(8), fields.integer(8))
    #expect(version == 2 && salt == Array(log[36..<44]))
    let (manifestCheck, headerCheck) = (fields.integer(4), fields.integer(4))
    #expect(manifestCheck == crc(checkpoint[offset..<offset + count]))
    #expect(headerCheck == crc(checkpoint[..<36]))
    fields.offset = offset
    let figures = (0..<10).map { _ in fields.integer(8) }
    #expect(figures[0] == log.count && figures[2] == Fields(log, at: figures[1] + 44).peek(4))
    defer { #expect(fields.offset + 8 * figures[9] == offset + count) }
    return (0..<figures[8]).map { _ in
      guard fields.integer(8) != 0 else { return ([], []) }
      _ = fields.string()
      let runCount = (0..<4).map { _ in fields.integer(8) }[3]
      let base = fields.string()
      return (base, (0..<runCount).map { _ in (fields.integer(8), fields.string()).1 })
    }
  }

  mutating func entries(ofRun description: [UInt8], in file: [UInt8]) -> [Entry] {
    var (fields, all) = (Fields(description, at: 0), [Entry]())
    while fields.offset < description.count {
      let (start, seed, dictionaryCRC, plainCount) = (
        fields.integer(8), fields.integer(4), fields.integer(4), fields.integer(8)
      )
      let numbers = (0..<10).map { _ in fields.varint() }
      let (first, last) = (fields.take(numbers[8]), fields.take(numbers[9]))
      let segment = Array(file[start...])
      let dictionary = Array(segment[..<numbers[0]])
      #expect(dictionaryCRC == crc(dictionary))
      let blocks = blocks(of: segment, end: numbers[1], dictionary: dictionary, seed: seed)
      let entries = blocks.flatMap(\.entries)
      #expect([blocks.count, entries.count / (file == log ? 12 : 9) + 1, entries.count] == Array(numbers[2...4]))
      #expect(entries.first?.key == first && entries.last?.key == last && entries.flatMap(\.value).count == plainCount)
      let prefixCount = zip(first, last).prefix { $0 == $1 }.count
      var rest = blocks.flatMap { ($0.entries[0].key.dropFirst(prefixCount) + zeros(8)).prefix(8) + u32($0.offset) }
      rest += zeros(-(numbers[1] + rest.count) & 63)
      for slots in buckets(for: blocks, count: numbers[3]) {
        let bucket = slots.flatMap(u32) + zeros(60 - 4 * slots.count)
        rest += bucket + u32(crc(bucket, from: seed + numbers[1] + rest.count))
      }
      #expect(segment[numbers[1]...].starts(with: rest))
      all += entries
    }
    return all
  }

  private mutating func blocks(of segment: [UInt8], end: Int, dictionary: [UInt8], seed: Int) -> [(
    offset: Int, entries: [Entry]
  )] {
    var (fields, blocks) = (Fields(segment, at: dictionary.count), [(offset: Int, entries: [Entry])]())
    while case let offset = (fields.offset + 3) & ~3, offset < end {
      fields.offset = offset
      let (check, count, distance, following) = (fields.integer(4), fields.varint(), fields.varint(), fields.varint())
      let plainCount = dictionary.isEmpty ? 0 : fields.varint()
      var body = Fields(lz4(fields.take(count), count: plainCount, dictionary: dictionary), at: 0)
      #expect(check == crc(segment[offset + 4..<fields.offset], from: seed + offset))
      #expect(offset - 4 * distance == blocks.last?.offset ?? offset)
      var entries: [Entry] = []
      while body.offset < body.bytes.count {
        let (shared, rest, code) = (body.varint(), body.varint(), body.varint())
        let valueCount = code % 2 == 1 ? body.varint() : 0
        let key = Array(entries.last?.key.prefix(shared) ?? []) + body.take(rest)
        let isLong = code / 2 > 1024
        let (place, valueCheck) = (fields.offset, isLong ? fields.integer(4) : 0)
        let stored = isLong ? fields.take(following - 4) : body.take(code / 2)
        #expect(!isLong || valueCheck == crc(stored, from: seed + place))
        entries.append((key, lz4(stored, count: valueCount, dictionary: [])))
        codings.insert(plainCount > 0 ? "whole block" : (isLong ? "long " : "") + (valueCount > 0 ? "LZ4" : "plain"))
      }
      blocks.append((offset, entries))
    }
    return blocks
  }

  private func buckets(for blocks: [(offset: Int, entries: [Entry])], count: Int) -> [[Int]] {
    var buckets = [[Int]](repeating: [], count: count)
    for block in blocks {
      for hash in block.entries.map({ hash(of: $0.key) }) {
        var number = (Int(hash >> 32) * count) >> 32
        while buckets[number].count == 15 { number = (number + 1) % count }
        buckets[number].append(max(1, Int(hash >> 21 & 0x7FF)) << 21 | block.offset / 4)
      }
    }
    return buckets
  }

  private func hash(of key: [UInt8]) -> UInt64 {
    let multiplier: UInt64 = 0x9E37_79B9_7F4A_7C15
    func stir(_ value: UInt64) -> UInt64 {
      let product = UInt128(value) * UInt128(multiplier)
      return UInt64(truncatingIfNeeded: product >> 64 ^ product)
    }
    func u64(_ bytes: [UInt8], _ offset: Int) -> UInt64 {
      UInt64(truncatingIfNeeded: Fields(bytes, at: offset).peek(8))
    }
    var state = u64(log, 20) &+ UInt64(key.count) &* multiplier
    for offset in stride(from: 0, to: key.count - 8, by: 8) { state = stir(state ^ u64(key, offset)) }
    return stir(stir(state ^ (key.count >= 8 ? u64(key, key.count - 8) : u64(key + zeros(8), 0).byteSwapped)))
  }
}

struct Fields {
  let bytes: [UInt8]
  var offset: Int

  init(_ bytes: [UInt8], at offset: Int) { (self.bytes, self.offset) = (bytes, offset) }

  func peek(_ width: Int) -> Int { bytes[offset..<offset + width].reversed().reduce(0) { $0 &<< 8 | Int($1) } }

  mutating func take(_ count: Int) -> [UInt8] {
    offset += count
    return Array(bytes[offset - count..<offset])
  }

  mutating func integer(_ width: Int) -> Int { Fields(take(width), at: 0).peek(width) }

  mutating func string() -> [UInt8] { take(integer(8)) }

  mutating func varint() -> Int {
    take(bytes[offset...].prefix { $0 >= 0x80 }.count + 1).reversed().reduce(0) { $0 << 7 | Int($1 & 0x7F) }
  }
}

private func zeros(_ count: Int) -> [UInt8] { Array(repeating: 0, count: count) }

private func u32(_ number: Int) -> [UInt8] { (0..<4).map { UInt8(truncatingIfNeeded: number >> (8 * $0)) } }

func crc(_ bytes: some Sequence<UInt8>, from start: Int = 0) -> Int {
  var register = ~UInt32(truncatingIfNeeded: start)
  for byte in bytes {
    register ^= UInt32(byte)
    for _ in 0..<8 { register = register >> 1 ^ (register & 1) * 0x82F6_3B78 }
  }
  return Int(~register)
}

/// A count of 0 means that the bytes are not compressed.
private func lz4(_ stored: [UInt8], count: Int, dictionary: [UInt8]) -> [UInt8] {
  if count == 0 { return stored }
  var (input, output) = (Fields(stored, at: 0), dictionary)
  func length(_ nibble: Int) -> Int {
    var (total, more) = (nibble, nibble == 15 ? 255 : 0)
    while more == 255 {
      more = input.integer(1)
      total += more
    }
    return total
  }
  while input.offset < stored.count {
    let token = input.integer(1)
    let literalCount = length(token >> 4)
    output += input.take(literalCount)
    guard input.offset < stored.count else { break }
    let distance = input.integer(2)
    for _ in 0..<length(token & 15) + 4 { output.append(output[output.count - distance]) }
  }
  #expect(output.count == dictionary.count + count)
  return Array(output[dictionary.count...])
}
