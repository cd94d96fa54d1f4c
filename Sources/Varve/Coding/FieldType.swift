/// The stored type of a field, as far as asking its `init(from:)` reveals it.
indirect enum FieldType: Hashable, Codable, Sendable {
  struct Field: Hashable, Codable, Sendable {
    var name: String
    var type: FieldType
  }

  case bool
  case integer(bits: Int, signed: Bool)
  case float, double, date, decimal, string, data, uuid, objectID
  /// A type that holds itself, or one that did not say.
  case unknown
  case optional(FieldType)
  case array(FieldType)
  case set(FieldType)
  case dictionary(FieldType, FieldType)
  case record([Field])
  /// An enum without raw values. Each case is a record of its payload.
  case choice([Field])
  /// An enum with raw values of a type. They are listed as JSON, sorted.
  case oneOf(FieldType, [String])

  /// The type of a field that was written for a made-up object, but not asked for.
  static var unasked: FieldType { .optional(.unknown) }

  var isOptional: Bool {
    if case .optional = self { true } else { false }
  }

  /// Whether every value stored as `stored` can be read as this type. Records are judged on the fields they share.
  func canRead(_ stored: FieldType) -> Bool {
    switch (self, stored) {
    case (.unknown, _), (_, .unknown), (.double, .float):
      true
    case (.integer(let bits, let signed), .integer(let storedBits, let storedSigned)):
      signed == storedSigned ? bits >= storedBits : signed && bits > storedBits
    case (.optional(let type), .optional(let stored)), (.array(let type), .array(let stored)),
      (.set(let type), .set(let stored)):
      type.canRead(stored)
    case (.optional(let type), _):
      type.canRead(stored)
    case (.dictionary(let key, let value), .dictionary(let storedKey, let storedValue)):
      key.canRead(storedKey) && value.canRead(storedValue)
    case (.record(let fields), .record(let storedFields)):
      storedFields.allSatisfy { stored in fields.first { $0.name == stored.name }?.type.canRead(stored.type) ?? true }
    case (.choice(let cases), .choice(let storedCases)):
      storedCases.allSatisfy { stored in cases.first { $0.name == stored.name }?.type.canRead(stored.type) ?? false }
    case (.oneOf(let type, let values), .oneOf(let stored, let storedValues)):
      type.canRead(stored) && Set(values).isSuperset(of: storedValues)
    case (_, .oneOf(let stored, _)):
      canRead(stored)
    default:
      self == stored
    }
  }
}

extension FieldType: CustomStringConvertible {
  var description: String {
    switch self {
    case .bool: "Bool"
    case .integer(let bits, let signed): (signed ? "Int" : "UInt") + String(bits)
    case .float: "Float"
    case .double: "Double"
    case .date: "Date"
    case .decimal: "Decimal"
    case .string: "String"
    case .data: "Data"
    case .uuid: "UUID"
    case .objectID: "ObjectID"
    case .unknown: "Any"
    case .optional(let type): "\(type)?"
    case .array(let type): "[\(type)]"
    case .set(let type): "Set<\(type)>"
    case .dictionary(let key, let value): "[\(key): \(value)]"
    case .record(let fields): "{" + fields.map { "\($0.name): \($0.type)" }.joined(separator: ", ") + "}"
    case .oneOf(_, let values): "(" + values.joined(separator: " | ") + ")"
    case .choice(let cases):
      "(" + cases.map { $0.type == .record([]) ? $0.name : "\($0.name) \($0.type)" }.joined(separator: " | ") + ")"
    }
  }
}
