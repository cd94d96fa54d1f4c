func refusal(_ cause: String) -> Failure { Failure(.refused, cause) }

/// Reads one JSON object from one line of valid UTF-8. A dump needs only strings, so that is all that it parses.
struct JSONScanner {
  private let line: Bytes
  private var offset: Int = 0

  init(_ line: Bytes) { self.line = line }

  var isAtEnd: Bool {
    mutating get {
      while offset < line.count, line[offset] == UInt8(ascii: " ") || line[offset] == UInt8(ascii: "\t") { offset += 1 }
      return offset == line.count
    }
  }

  /// Passes over white space, and then over `token` if it comes next.
  mutating func skip(_ token: StaticString) -> Bool {
    guard !isAtEnd, line.count - offset >= token.utf8CodeUnitCount else { return false }
    for position in 0..<token.utf8CodeUnitCount where line[offset + position] != token.utf8Start[position] {
      return false
    }
    offset += token.utf8CodeUnitCount
    return true
  }

  /// Calls `readValue` after each member's colon, and requires the line to end with the object.
  mutating func forEachMember(_ readValue: (_ name: String, inout JSONScanner) throws -> Void) throws {
    if skip("[") {
      throw refusal("it starts an array, and a dump has one object on each line. Convert it with: jq -c '.[]'")
    }
    guard skip("{") else { throw unexpected(#"an object such as {"key": "a", "value": "1"}"#) }
    if isAtEnd { throw refusal("the object does not end on this line. Join its lines with: jq -c .") }
    if !skip("}") {
      repeat {
        guard let name = try string() else { throw unexpected("a member's name in double quotes") }
        guard skip(":") else { throw unexpected("':'") }
        try readValue(name.text, &self)
      } while skip(",")
      guard skip("}") else { throw unexpected("',' or '}'") }
    }
    guard isAtEnd else { throw unexpected("the end of the line") }
  }

  /// The next string's bytes, or nil if something else comes next.
  mutating func string() throws -> [UInt8]? {
    guard skip("\"") else { return nil }
    var result: [UInt8] = []
    var plainStart = offset
    while offset < line.count {
      let byte = line[offset]
      if byte < 0x20 {
        throw refusal("a string holds a control character at column \(column). Write it as \\u00\(hexDigits(byte))")
      }
      offset += 1
      guard byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") else { continue }
      result += Bytes(rebasing: line[plainStart..<offset - 1])
      if byte == UInt8(ascii: "\"") { return result }
      result += try escapedScalar().utf8
      plainStart = offset
    }
    throw unexpected("a closing double quote")
  }

  private mutating func escapedScalar() throws -> Unicode.Scalar {
    guard offset < line.count else { throw unexpected("an escape") }
    let letter = Unicode.Scalar(line[offset])
    offset += 1
    switch letter {
    case "\"", "\\", "/": return letter
    case "n": return "\n"
    case "t": return "\t"
    case "r": return "\r"
    case "b": return "\u{8}"
    case "f": return "\u{C}"
    case "u":
      var value = try codeUnit()
      if (0xD800..<0xDC00).contains(value), line[offset...].starts(with: #"\u"#.utf8) {
        offset += 2
        value = joinSurrogates(value, try codeUnit()) ?? value
      }
      guard let scalar = Unicode.Scalar(value) else {
        throw refusal("half of a surrogate pair stands alone before column \(column)")
      }
      return scalar
    default:
      offset -= 2
      throw refusal(#"the backslash at column \#(column) starts no escape. Write a backslash as \\"#)
    }
  }

  private mutating func codeUnit() throws -> UInt32 {
    var value: UInt32 = 0
    for _ in 0..<4 {
      guard offset < line.count, let digit = Character(Unicode.Scalar(line[offset])).hexDigitValue else {
        throw unexpected(#"four hexadecimal digits after \u"#)
      }
      value = value << 4 | UInt32(digit)
      offset += 1
    }
    return value
  }

  /// Counts code points, from 1.
  private var column: Int { 1 + line[..<offset].count { !UTF8.isContinuation($0) } }

  private func unexpected(_ wanted: String) -> Failure {
    let found = line[offset...].prefix(4).text.unicodeScalars.first.map { "'\($0)'" } ?? "the end of the line"
    return refusal("expected \(wanted) at column \(column), and found \(found)")
  }
}
