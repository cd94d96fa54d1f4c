/// A report, with its members in the order given.
enum JSON {
  case null
  case bool(Bool)
  case integer(any BinaryInteger)
  case number(Double)
  case string(String)
  case array([JSON])
  case object(KeyValuePairs<String, JSON>)

  var text: String {
    switch self {
    case .null: return "null"
    case .bool(let value): return String(value)
    case .integer(let value): return value.description
    case .number(let value): return value.isFinite ? String(value) : "null"
    case .string(var value):
      var result: [UInt8] = []
      value.withUTF8 { Self.appendString(Bytes($0), to: &result) }
      return result.text
    case .array(let elements): return "[" + elements.map(\.text).joined(separator: ",") + "]"
    case .object(let members):
      return "{" + members.map { Self.string($0).text + ":" + $1.text }.joined(separator: ",") + "}"
    }
  }

  /// Appends UTF-8 text as a quoted string. JSON allows DEL and the C1 controls there, but a terminal acts on them.
  static func appendString(_ text: Bytes, to result: inout [UInt8]) {
    result.append(UInt8(ascii: "\""))
    var (plainStart, offset) = (0, 0)
    while offset < text.count {
      let byte = text[offset]
      let escape: String
      if byte == UInt8(ascii: "\"") || byte == UInt8(ascii: "\\") {
        escape = byte == UInt8(ascii: "\"") ? #"\""# : #"\\"#
      } else if let control = controlCharacter(in: text, at: offset) {
        escape =
          control == UInt8(ascii: "\n")
          ? #"\n"# : control == UInt8(ascii: "\t") ? #"\t"# : #"\u00"# + hexDigits(control)
      } else {
        offset += 1
        continue
      }
      result += Bytes(rebasing: text[plainStart..<offset])
      result += escape.utf8
      offset += byte < 0x80 ? 1 : 2
      plainStart = offset
    }
    result += Bytes(rebasing: text[plainStart...])
    result.append(UInt8(ascii: "\""))
  }
}

extension Output {
  /// Prints a report in the form that the arguments ask for.
  func report(_ arguments: Arguments, json: KeyValuePairs<String, JSON>, text: String) {
    line(arguments.has(.json) ? JSON.object(json).text : text)
  }
}
