#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// One line of a dump: `{"keyspace":"…","key":"…","value":"…"}`. The default keyspace is left out, bytes that are not
/// UTF-8 go in `key64` or `value64`, and a line with a keyspace alone stands for an empty one.
struct DumpLine {
  private(set) var keyspace: [UInt8] = []
  private(set) var record: (key: [UInt8], value: [UInt8])?

  static func write(keyspace: String, key: Bytes?, value: Bytes?, to output: Output) {
    output.write { line in
      var separator = UInt8(ascii: "{")
      func member(_ name: String, _ bytes: Bytes) {
        line.append(separator)
        separator = UInt8(ascii: ",")
        line.append(UInt8(ascii: "\""))
        line += name.utf8
        if isUTF8(bytes) {
          line += #"":"#.utf8
          JSON.appendString(bytes, to: &line)
        } else {
          line += #"64":""#.utf8
          line += Data(bytes).base64EncodedData()
          line.append(UInt8(ascii: "\""))
        }
      }
      var keyspace = keyspace
      if !keyspace.isEmpty { keyspace.withUTF8 { member("keyspace", Bytes($0)) } }
      if let key { member("key", key) }
      if let value { member("value", value) }
      line += "}\n".utf8
    }
  }

  /// Returns nil for a blank line.
  init?(_ line: Bytes) throws {
    guard isUTF8(line) else {
      throw refusal(
        "it is not valid Unicode text. Save the file as UTF-8, and put binary data in \"key64\" or \"value64\"")
    }
    var scanner = JSONScanner(line)
    // Joined files bring their byte-order marks along, and Windows may end a file with Ctrl-Z.
    _ = scanner.skip("\u{FEFF}")
    _ = scanner.skip("\u{1A}")
    if scanner.isAtEnd { return nil }

    var (keyspace, key, value): ([UInt8]?, [UInt8]?, [UInt8]?)
    try scanner.forEachMember { name, scanner in
      func fill(_ field: inout [UInt8]?, isBase64: Bool = false) throws {
        guard field == nil else { throw refusal("\"\(name)\" repeats an earlier member") }
        if name == "keyspace", scanner.skip("null") {
          field = []
          return
        }
        guard let text = try scanner.string() else { throw refusal("\"\(name)\" must be a string in double quotes") }
        field = isBase64 ? decodeBase64(text) : text
        if field == nil { throw refusal("\"\(name)\" is not base64") }
      }
      switch name {
      case "keyspace": try fill(&keyspace)
      case "key": try fill(&key)
      case "value": try fill(&value)
      case "key64": try fill(&key, isBase64: true)
      case "value64": try fill(&value, isBase64: true)
      default:
        let hint = suggestion(for: name, among: ["key", "value", "keyspace", "key64", "value64"])
        throw refusal(
          "\"\(name)\" is not one of key, value, keyspace, key64 and value64" + (hint.isEmpty ? "" : "." + hint))
      }
    }
    self.keyspace = keyspace ?? []
    if key == nil, value == nil, !self.keyspace.isEmpty { return }
    guard let key else { throw refusal("\"key\" is missing") }
    guard let value else { throw refusal("\"value\" is missing") }
    record = (key, value)
  }
}

/// Standard base64, with or without its padding.
func decodeBase64(_ text: [UInt8]) -> [UInt8]? {
  let digits = text.prefix { $0 != UInt8(ascii: "=") }
  let padding = [UInt8](repeating: UInt8(ascii: "="), count: -digits.count & 3)
  guard padding.count < 3, text.count == digits.count || text[digits.count...] == padding[...] else { return nil }
  return Data(base64Encoded: Data(digits + padding)).map { Array($0) }
}
