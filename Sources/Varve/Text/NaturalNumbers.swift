/// Rewrites the numbers in text so that they sort by value, however long they are.
///
/// A run of digits becomes "0", its count of digits after leading zeros, and those digits. So numbers keep their place
/// among other characters. The count is one byte, plus 2. From 250 on it is 0xFC and ten decimal digits. Neither holds
/// the bytes that keys reserve.
enum NaturalNumbers {
  private static var zero: UInt8 { UInt8(ascii: "0") }
  private static var longCount: Int { 250 }

  static func isDigit(_ byte: UInt8) -> Bool { byte &- zero < 10 }

  static func rewrite(in buffer: inout ByteBuffer, from start: Int) throws {
    guard let first = buffer.bytes(from: start).firstIndex(where: isDigit) else { return }
    try withUnsafeTemporaryAllocation(byteCount: buffer.count - start - first, alignment: 1) { text in
      text.copyMemory(from: buffer.bytes(from: start + first))
      buffer.truncate(to: start + first)
      var offset = 0
      while offset < text.count {
        guard isDigit(text[offset]) else {
          try buffer.append(text[offset])
          offset += 1
          continue
        }
        while offset < text.count, text[offset] == zero { offset += 1 }
        let digitsStart = offset
        while offset < text.count, isDigit(text[offset]) { offset += 1 }
        try append(digits: Bytes(text).slice(digitsStart..<offset), to: &buffer)
      }
    }
  }

  private static func append(digits: Bytes, to buffer: inout ByteBuffer) throws {
    try buffer.append(zero)
    try buffer.append(UInt8(min(digits.count, longCount) + 2))
    if digits.count >= longCount {
      try buffer.append(contentsOf: Array(String(10_000_000_000 + digits.count).utf8.dropFirst()))
    }
    try buffer.append(digits)
  }
}
