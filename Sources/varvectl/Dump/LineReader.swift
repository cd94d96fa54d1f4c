/// Streams the lines of a text file as UTF-8, however it was saved: UTF-8, UTF-16 or UTF-32, with or without a
/// byte-order mark, and with LF, CRLF or CR after each line but perhaps the last.
struct LineReader {
  private struct Encoding {
    let unitBytes: Int
    let isBigEndian: Bool

    /// JSON text starts with a byte-order mark or with ASCII, so its first bytes give the encoding away.
    init(start: [UInt8]) {
      let first = Array((start.prefix(4) + [1, 1, 1, 1]).prefix(4))
      isBigEndian = first[0] == 0 || first.starts(with: [0xFE, 0xFF])
      let isWide = isBigEndian || first[1] == 0 || first.starts(with: [0xFF, 0xFE])
      let highHalf = isBigEndian ? first[..<2] : first[2...]
      unitBytes = !isWide ? 1 : highHalf == [0, 0] ? 4 : 2
    }

    func unit(in bytes: [UInt8], at offset: Int) -> UInt32 {
      var unit: UInt32 = 0
      for position in 0..<unitBytes {
        unit = unit << 8 | UInt32(bytes[offset + (isBigEndian ? position : unitBytes - 1 - position)])
      }
      return unit
    }
  }

  private let input: Input
  private let encoding: Encoding
  /// Bytes of a wide encoding that are not yet converted.
  private var raw: [UInt8] = []
  private var text: [UInt8] = []
  private var position: Int = 0
  private var followsCarriageReturn: Bool = false

  init(_ input: Input) throws {
    self.input = input
    while raw.count < 4, try input.appendNext(to: &raw) {}
    encoding = Encoding(start: raw)
    if encoding.unitBytes == 1 { swap(&raw, &text) } else { convert() }
  }

  /// Replaces `line` with the next line, without its ending. Returns false at the end of the input.
  mutating func read(into line: inout [UInt8]) throws -> Bool {
    line.removeAll(keepingCapacity: true)
    while true {
      if position == text.count {
        guard try refill() else { return !line.isEmpty }
        continue
      }
      if followsCarriageReturn, text[position] == UInt8(ascii: "\n") { position += 1 }
      var end = position
      while end < text.count, text[end] != UInt8(ascii: "\n"), text[end] != UInt8(ascii: "\r") { end += 1 }
      line += text[position..<end]
      followsCarriageReturn = end < text.count && text[end] == UInt8(ascii: "\r")
      position = min(end + 1, text.count)
      if end < text.count { return true }
    }
  }

  private mutating func refill() throws -> Bool {
    text.removeAll(keepingCapacity: true)
    position = 0
    if encoding.unitBytes == 1 { return try input.appendNext(to: &text) }
    if try input.appendNext(to: &raw) {
      convert()
    } else if raw.isEmpty {
      return false
    } else {
      raw = []
      text = [Self.malformed]
    }
    return true
  }

  /// Stands for a broken or cut character. It is never UTF-8, so the line that holds it is refused by its number.
  private static let malformed: UInt8 = 0xFF

  private mutating func convert() {
    var offset = 0
    while offset + encoding.unitBytes <= raw.count {
      var value = encoding.unit(in: raw, at: offset)
      if encoding.unitBytes == 2, (0xD800..<0xDC00).contains(value) {
        guard offset + 4 <= raw.count else { break }
        if let joined = joinSurrogates(value, encoding.unit(in: raw, at: offset + 2)) {
          value = joined
          offset += 2
        }
      }
      offset += encoding.unitBytes
      if value < 0x80 {
        text.append(UInt8(value))
      } else if let scalar = Unicode.Scalar(value) {
        text += scalar.utf8
      } else {
        text.append(Self.malformed)
      }
    }
    raw.removeFirst(offset)
  }
}

/// The code point of a UTF-16 surrogate pair, or nil if the two units are not one.
func joinSurrogates(_ high: UInt32, _ low: UInt32) -> UInt32? {
  guard (0xD800..<0xDC00).contains(high), (0xDC00..<0xE000).contains(low) else { return nil }
  return 0x10000 + (high - 0xD800) << 10 + (low - 0xDC00)
}
