#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A stored value without its Swift type, as migrations see it.
///
/// Two values are equal if they are stored alike: floating-point numbers by their bits, strings by their bytes.
/// Later versions may add cases, so a `switch` needs a default.
@nonexhaustive
public enum StoredValue: Sendable {
  /// nil.
  case null
  /// A nil inside an optional that is not itself nil, such as `Int??.some(nil)`.
  indirect case wrapped(StoredValue)
  /// A `Bool`.
  case bool(Bool)
  /// An integer of any width.
  case integer(Int128)
  /// An integer above `Int128.max`.
  case largeInteger(UInt128)
  /// A `Float`.
  case float(Float)
  /// A `Double`.
  case double(Double)
  /// A `Date`.
  case date(Date)
  /// A `Decimal`.
  case decimal(Decimal)
  /// A `String`.
  case string(String)
  /// A `Data`.
  case data(Data)
  /// A `UUID`.
  case uuid(UUID)
  /// The bits of an ``ObjectID``.
  case objectID(UInt128)
  /// An array, or the contents of an unkeyed container.
  case array([StoredValue])
  /// A set. The order of its elements means nothing.
  case set([StoredValue])
  /// A dictionary.
  case dictionary([StoredValue: StoredValue])
  /// A nested struct or class, or an enum without raw values.
  case record(StoredRow)

  /// The string, or nil if this is something else.
  public var string: String? {
    if case .string(let value) = self { value } else { nil }
  }

  /// The integer, or nil if this is something else or does not fit.
  public var int: Int? {
    if case .integer(let value) = self { Int(exactly: value) } else { nil }
  }

  /// The floating-point number, or nil if this is something else.
  public var double: Double? {
    switch self {
    case .double(let value): value
    case .float(let value): Double(value)
    default: nil
    }
  }

  /// The `Bool`, or nil if this is something else.
  public var bool: Bool? {
    if case .bool(let value) = self { value } else { nil }
  }

  /// The date, or nil if this is something else.
  public var date: Date? {
    if case .date(let value) = self { value } else { nil }
  }

  /// The elements of an array or a set, or nil if this is something else.
  public var array: [StoredValue]? {
    switch self {
    case .array(let elements), .set(let elements): elements
    default: nil
    }
  }

  /// The fields of a nested struct, or nil if this is something else.
  public var record: StoredRow? {
    if case .record(let row) = self { row } else { nil }
  }
}

extension StoredValue: Hashable {
  /// Whether both are stored alike.
  public static func == (left: StoredValue, right: StoredValue) -> Bool {
    switch (left, right) {
    case (.wrapped(let left), .wrapped(let right)): left == right
    case (.array(let left), .array(let right)): left == right
    case (.set(let left), .set(let right)): left.count == right.count && Set(left) == Set(right)
    case (.dictionary(let left), .dictionary(let right)): left == right
    case (.record(let left), .record(let right)): left == right
    case (.string(let left), .string(let right)): left.utf8.elementsEqual(right.utf8)
    case (.data(let left), .data(let right)): left == right
    case (.string, _), (.data, _), (_, .string), (_, .data): false
    default: left.scalarBytes != nil && left.scalarBytes == right.scalarBytes
    }
  }

  /// Hashes what `==` compares.
  public func hash(into hasher: inout Hasher) {
    switch self {
    case .wrapped(let value): hasher.combine(value)
    case .array(let values): hasher.combine(values)
    case .set(let values): hasher.combine(Set(values))
    case .dictionary(let entries): hasher.combine(entries)
    case .record(let row): hasher.combine(row)
    case .string(let text): hasher.combine(text)
    case .data(let data): hasher.combine(data)
    default: hasher.combine(scalarBytes)
    }
  }

  /// Only for scalars of a few bytes, so that comparing large values copies nothing.
  private var scalarBytes: [UInt8]? {
    var buffer = ByteBuffer()
    return (try? appendScalar(to: &buffer)) == true ? buffer.array : nil
  }
}

extension StoredValue: ExpressibleByStringInterpolation, ExpressibleByIntegerLiteral, ExpressibleByFloatLiteral,
  ExpressibleByBooleanLiteral, ExpressibleByArrayLiteral
{
  /// A string.
  public init(stringLiteral value: String) { self = .string(value) }
  /// An integer.
  public init(integerLiteral value: Int) { self = .integer(Int128(value)) }
  /// A `Double`.
  public init(floatLiteral value: Double) { self = .double(value) }
  /// A `Bool`.
  public init(booleanLiteral value: Bool) { self = .bool(value) }
  /// An array.
  public init(arrayLiteral elements: StoredValue...) { self = .array(elements) }
}
