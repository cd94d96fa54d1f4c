#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension EncodedValue {
  /// Initializes `result` and returns true, if this is a scalar of that kind in its usual form.
  @inline(never)
  package func decodeScalar(_ kind: TypeTraits.Kind, into result: UnsafeMutableRawPointer) -> Bool {
    @_transparent
    func keep<Scalar>(_ scalar: Scalar?) -> Bool {
      guard let scalar else { return false }
      result.assumingMemoryBound(to: Scalar.self).initialize(to: scalar)
      return true
    }
    return switch kind {
    case .bool: keep(bool)
    case .string: keep(isString ? string : text)
    case .double: keep(double)
    case .int: keep(int)
    case .int64: keep(int64)
    case .int8: keep(integer(as: Int8.self))
    case .int16: keep(integer(as: Int16.self))
    case .int32: keep(integer(as: Int32.self))
    case .int128: keep(integer(as: Int128.self))
    case .uint: keep(integer(as: UInt.self))
    case .uint8: keep(integer(as: UInt8.self))
    case .uint16: keep(integer(as: UInt16.self))
    case .uint32: keep(integer(as: UInt32.self))
    case .uint64: keep(integer(as: UInt64.self))
    case .uint128: keep(integer(as: UInt128.self))
    case .float: keep(float)
    case .date: keep(double.map(Date.init(timeIntervalSinceReferenceDate:)))
    case .decimal: keep(decimal)
    case .data: tag == Tag.data && keep(Data(payload))
    case .uuid: keep(uuid)
    // An id holds nothing of its owner, so all ids are alike in memory.
    case .objectID: keep(objectID)
    case .optional, .array, .set, .dictionary, .other: false
    }
  }

  /// Every supported system has a 64-bit `Int`.
  @_transparent
  var int: Int? {
    if let value = int64 { Int(truncatingIfNeeded: value) } else { nil }
  }

  /// A dictionary's key as the name of a field, if it can be one.
  var fieldName: String? { text ?? int64.map { String($0) } }
}
