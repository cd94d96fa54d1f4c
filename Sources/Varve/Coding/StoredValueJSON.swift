#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension StoredValue {
  /// The value as one line of JSON, for people and for tools such as jq.
  ///
  /// Dates are ISO 8601 in UTC, data is Base64, and numbers that JSON lacks are strings. A dictionary is an object,
  /// with its keys as text.
  package var json: String {
    switch self {
    case .null, .wrapped: "null"
    case .bool(let value): String(value)
    case .integer(let value): String(value)
    case .largeInteger(let value): String(value)
    case .float(let value): value.isFinite ? String(value) : Self.quote(String(value))
    case .double(let value): value.isFinite ? String(value) : Self.quote(String(value))
    case .date(let value): Self.json(of: value)
    case .decimal(let value): value.isNaN ? Self.quote("nan") : value.description
    case .string(let value): Self.quote(value)
    case .data(let value): Self.quote(value.base64EncodedString())
    case .uuid(let value): Self.quote(value.uuidString)
    case .objectID(let bits): Self.quote(ObjectID<Never>(bits: bits).description)
    case .array(let elements), .set(let elements): "[" + elements.map(\.json).joined(separator: ",") + "]"
    case .dictionary(let entries): "{" + entries.map(Self.json(ofEntry:)).sorted().joined(separator: ",") + "}"
    case .record(let row): row.json
    }
  }

  private static func json(ofEntry entry: (key: StoredValue, value: StoredValue)) -> String {
    let key = entry.key.json
    return (key.utf8.first == UInt8(ascii: "\"") ? key : quote(key)) + ":" + entry.value.json
  }

  private static func json(of date: Date) -> String {
    let seconds = date.timeIntervalSince1970
    // From 1583 to 9999. Foundation's calendar is Julian before that.
    guard (-12_212_553_600..<253_402_300_799).contains(seconds) else { return StoredValue.double(seconds).json }
    let (whole, microseconds) = { (total: Int) in
      let fraction = (total % 1_000_000 + 1_000_000) % 1_000_000
      return ((total - fraction) / 1_000_000, fraction)
    }(Int((seconds * 1e6).rounded()))
    let text = Date(timeIntervalSince1970: Double(whole)).formatted(.iso8601)
    return quote(microseconds == 0 ? text : "\(text.dropLast()).\(String(1_000_000 + microseconds).dropFirst())Z")
  }

  /// Escapes every control character, so that the text is safe on a terminal too.
  fileprivate static func quote(_ text: String) -> String {
    var result = "\""
    for scalar in text.unicodeScalars {
      switch scalar {
      case "\"", "\\": result += "\\\(scalar)"
      case "\n": result += "\\n"
      case "\t": result += "\\t"
      case "\0"..<" ", "\u{7F}"..."\u{9F}": result += "\\u" + String(0x10000 + scalar.value, radix: 16).dropFirst()
      default: result.unicodeScalars.append(scalar)
      }
    }
    return result + "\""
  }
}

extension StoredRow {
  /// The row as a JSON object on one line, with its fields in stored order.
  package var json: String {
    "{" + fields.map { StoredValue.quote($0.name) + ":" + $0.value.json }.joined(separator: ",") + "}"
  }
}
