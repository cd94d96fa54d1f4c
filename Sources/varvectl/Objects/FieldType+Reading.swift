import Varve

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension FieldType {
  var isOptional: Bool {
    if case .optional = self { true } else { false }
  }

  var hasFraction: Bool { [.float, .double, .decimal].contains(bare) }

  /// The stored form of an input, which must mean exactly one value of this type. `name` is for messages.
  func read(_ input: InputValue, as name: String) throws -> StoredValue {
    func mismatch(_ wanted: String) -> Failure { refusal("\(name) needs \(wanted), and has \(input.summary)") }
    switch (self, input) {
    case (.optional, .null), (.optional, .blank): return .null
    case (.optional(let type), .text(let text))
    where type.bare != .string && ["", "null"].contains(text.trimmed.lowercased()):
      return .null
    case (.optional(let type), _): return try type.read(input, as: name)
    case (.string, .blank), (.data, .blank): return try read(.text(""), as: name)
    case (_, .null), (_, .blank): throw refusal("\(name) cannot be null or empty")
    case (.unknown, _):
      throw refusal("no object has shown yet what \(name) holds. Save one with a value there from the app")
    case (.string, .string(let text)), (.string, .text(let text)): return .string(text)
    case (.oneOf(let type, let allowed), _):
      let value = try type.read(input, as: name)
      guard allowed.contains(SchemaText.of(value)) else { throw mismatch("one of " + allowed.joined(separator: ", ")) }
      return value
    case (.array, .text(let text)), (.set, .text(let text)), (.dictionary, .text(let text)), (.record, .text(let text)),
      (.choice, .text(let text)):
      guard let json = InputValue(json: text.utf8) else { throw mismatch("JSON for \(self)") }
      return try read(json, as: name)
    case (.array(let type), .array(let elements)):
      return .array(try elements.enumerated().map { try type.read($1, as: "\(name)[\($0)]") })
    case (.set(let type), .array(let elements)):
      return .set(Array(Set(try elements.enumerated().map { try type.read($1, as: "\(name)[\($0)]") })))
    case (.dictionary(let key, let value), .object(let members)):
      let entries = try members.map {
        (try key.read(.text($0), as: "a key of \(name)"), try value.read($1, as: "\(name).\($0)"))
      }
      return .dictionary(try Dictionary(entries) { _, _ in throw refusal("\(name) has one key twice") })
    case (.record(let fields), .object(let members)): return .record(try fields.read(members, as: name))
    case (.choice(let cases), .object(let members)) where members.count == 1:
      guard let chosen = cases.first(where: { members[$0.name] != nil }) else { throw mismatch("one case of \(self)") }
      return .record(try [chosen].read(members, as: name))
    case (_, .string(let text)), (_, .text(let text)):
      guard let value = scalar(spelled: text.trimmed) else { throw mismatch(spelling) }
      return value
    default:
      guard let value = scalar(from: input) else { throw mismatch(spelling) }
      return value
    }
  }

  /// How to write a value, for messages.
  private var spelling: String {
    switch self {
    case .bool: "true or false"
    case .integer: "a whole number in plain digits that fits \(self)"
    case .float, .double, .decimal: "a number such as 1234.5"
    case .date: "a date such as 2024-12-31 or 2024-12-31T18:30:00Z"
    case .string: "a string in double quotes"
    case .data: "base64"
    case .uuid: "a UUID"
    case .objectID: "an id of 32 hexadecimal digits"
    default: description
    }
  }

  private func scalar(from input: InputValue) -> StoredValue? {
    switch (self, input) {
    case (.bool, .bool(let value)): .bool(value)
    case (.integer, .number(_, _, let digits?)): scalar(spelled: digits)
    case (.float, .number(let value, _, _)) where Float(value).isFinite: .float(Float(value))
    case (.double, .number(let value, _, _)): .double(value)
    case (.decimal, .number(_, let value?, _)): .decimal(value)
    // A smaller number could count seconds or nanoseconds, from 1970 or from 2001.
    case (.date, .number(let value, _, _)) where abs(value) >= 1e19: .date(Date(timeIntervalSince1970: value))
    default: nil
    }
  }

  private func scalar(spelled text: String) -> StoredValue? {
    let special: Double? = ["nan": .nan, "inf": .infinity, "-inf": -.infinity][text]
    switch self {
    case .bool:
      return ["true": true, "yes": true, "1": true, "false": false, "no": false, "0": false][text.lowercased()].map(
        StoredValue.bool)
    case .integer(let bits, let signed):
      // Three zeros could be a thousand.
      let digits = text.hasSuffix(".0") ? text.dropLast(2) : text.hasSuffix(".00") ? text.dropLast(3) : text[...]
      if let number = Int128(digits) {
        let fits = signed ? [0, -1].contains(number >> (bits - 1)) : number >= 0 && number >> bits == 0
        return fits ? .integer(number) : nil
      }
      return bits == 128 && !signed ? UInt128(digits).map(StoredValue.largeInteger) : nil
    case .float:
      return (special.map(Float.init) ?? text.asNumeral.flatMap(Float.init).flatMap { $0.isFinite ? $0 : nil }).map(
        StoredValue.float)
    case .double:
      return (special ?? text.asNumeral.flatMap(Double.init).flatMap { $0.isFinite ? $0 : nil }).map(StoredValue.double)
    case .decimal:
      return text == "nan" ? .decimal(.nan) : text.asNumeral.flatMap { Decimal(string: $0) }.map(StoredValue.decimal)
    case .date: return (special.map(Date.init(timeIntervalSince1970:)) ?? Date(text: text)).map(StoredValue.date)
    case .data: return decodeBase64(Array(text.utf8)).map { .data(Data($0)) }
    case .uuid: return UUID(uuidString: text).map(StoredValue.uuid)
    case .objectID: return ObjectID<Never>(text).flatMap { try? StoredValue(encoding: $0) }
    default: return nil
    }
  }
}

extension [FieldType.Field] {
  fileprivate func read(_ members: [String: InputValue], as name: String) throws -> StoredRow {
    try requireKnown(members.keys, in: name)
    var row = StoredRow()
    for field in self {
      guard let input = members[field.name] ?? (field.type.isOptional ? .null : nil) else {
        throw refusal("\(name).\(field.name) is missing")
      }
      row[field.name] = try field.type.read(input, as: "\(name).\(field.name)")
    }
    return row
  }

  func requireKnown(_ names: some Sequence<String>, in owner: String, status: Failure.Status = .refused) throws {
    guard let stray = names.filter({ name in !contains { $0.name == name } }).min() else { return }
    let hint = suggestion(for: stray, among: map(\.name))
    let advice = !hint.isEmpty || isEmpty ? hint : " It has \(map(\.name).joined(separator: ", "))."
    throw Failure(status, "\(owner) has no field '\(stray)'.\(advice)")
  }
}

extension String {
  /// The text as Swift reads numbers, if it is one. A comma is a decimal mark unless it could part thousands.
  fileprivate var asNumeral: String? {
    wholeMatch(of: Patterns.numeral) == nil ? nil : replacing(",", with: ".")
  }
}
