import Synchronization

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// What the coder knows of a Swift type. It is worked out once per process, because dynamic casts are slow.
struct TypeTraits {
  enum Kind: UInt8 {
    case bool, int, int8, int16, int32, int64, int128, uint, uint8, uint16, uint32, uint64, uint128
    case float, double, date, decimal, string, data, uuid, objectID
    case optional, array, set, dictionary
    /// Coded by its own `Codable`, if it has one.
    case other

    var isScalar: Bool { rawValue <= Kind.objectID.rawValue }
  }

  let type: Any.Type
  let kind: Kind
  let encodable: (any Encodable.Type)?
  let decodable: (any Decodable.Type)?
  let builtInEncodable: (any BuiltInEncodable.Type)?
  let builtInDecodable: (any BuiltInDecodable.Type)?
  /// What an optional, array or set holds.
  let element: Any.Type?
  /// The number of cases if this is an enum with no payloads, and else zero.
  let plainCaseCount: Int

  /// The traits of `type`, which live as long as the process.
  @inline(__always)
  static func of(_ type: Any.Type) -> UnsafePointer<TypeTraits> {
    let slot = (UInt(bitPattern: ObjectIdentifier(type)) &* 0x9E37_79B9) >> 20
    for way in 0..<UInt(4) {
      guard let traits = cache[Int((slot &+ way) % cacheSlots)].load(ordering: .acquiring) else { break }
      if traits.pointee.type == type { return traits }
    }
    return register(type, slot: slot)
  }

  private static var cacheSlots: UInt { 2048 }

  // Safe to share: each slot is atomic and is set once, and what it points to never changes.
  nonisolated(unsafe) private static let cache: UnsafeMutablePointer<Atomic<UnsafePointer<TypeTraits>?>> = {
    let slots = UnsafeMutablePointer<Atomic<UnsafePointer<TypeTraits>?>>.allocate(capacity: Int(cacheSlots))
    for slot in 0..<Int(cacheSlots) { (slots + slot).initialize(to: Atomic(nil)) }
    return slots
  }()

  private static let addresses: Locked<[ObjectIdentifier: UInt]> = Locked([:])

  @inline(never)
  private static func register(_ type: Any.Type, slot: UInt) -> UnsafePointer<TypeTraits> {
    let address = addresses.withLock { addresses in
      if let known = addresses[ObjectIdentifier(type)] { return known }
      let traits = UnsafeMutablePointer<TypeTraits>.allocate(capacity: 1)
      traits.initialize(to: TypeTraits(type))
      for way in 0..<UInt(4) {
        let index = Int((slot &+ way) % cacheSlots)
        if cache[index].compareExchange(expected: nil, desired: traits, ordering: .releasing).exchanged { break }
      }
      addresses[ObjectIdentifier(type)] = UInt(bitPattern: traits)
      return UInt(bitPattern: traits)
    }
    return UnsafePointer(bitPattern: address).unsafelyUnwrapped
  }

  private init(_ type: Any.Type) {
    let scalars: [(Any.Type, Kind)] = [
      (Bool.self, .bool), (Int.self, .int), (Int8.self, .int8), (Int16.self, .int16), (Int32.self, .int32),
      (Int64.self, .int64), (Int128.self, .int128), (UInt.self, .uint), (UInt8.self, .uint8), (UInt16.self, .uint16),
      (UInt32.self, .uint32), (UInt64.self, .uint64), (UInt128.self, .uint128), (Float.self, .float),
      (Double.self, .double), (Date.self, .date), (Decimal.self, .decimal), (String.self, .string),
      (Data.self, .data), (UUID.self, .uuid),
    ]
    let container = type as? any BuiltInContainer.Type
    self.type = type
    kind = scalars.first { $0.0 == type }?.1 ?? container?.kind ?? (type is any AnyObjectID.Type ? .objectID : .other)
    encodable = type as? any Encodable.Type
    decodable = type as? any Decodable.Type
    builtInEncodable = type as? any BuiltInEncodable.Type
    builtInDecodable = type as? any BuiltInDecodable.Type
    element = container?.elementType
    func countCases<T>(_ type: T.Type) -> Int { PlainEnum.cases(of: type)?.count ?? 0 }
    plainCaseCount = kind == .other ? _openExistential(type, do: countCases) : 0
  }
}

extension CodingKey {
  /// Whether the key is one byte, as an enum of keys is. Such a byte stands for the name, which is slow to get.
  @inline(__always)
  static var hasOrdinals: Bool { MemoryLayout<Self>.size <= 1 }

  /// The key's byte, if `hasOrdinals`.
  @inline(__always)
  var ordinal: Int { Int(PlainEnum.number(of: self)) }
}

/// A step of a coding path.
struct PathKey: CodingKey {
  let stringValue: String
  let intValue: Int?

  static var superKey: PathKey { PathKey(stringValue: "super") }

  init(stringValue: String) {
    self.stringValue = stringValue
    intValue = nil
  }

  init(intValue: Int) {
    stringValue = String(intValue)
    self.intValue = intValue
  }
}
