/// Finds the cases of an enum with no payloads, which need not be `CaseIterable`.
enum PlainEnum {
  /// Every case of `type`, or nil if it is not such an enum, or has more than 255 cases.
  ///
  /// Swift stores such an enum as one byte that counts from zero, and gives nil the first number left over.
  /// Cases with payloads come first, so if zero has none, no case has.
  static func cases<T>(of type: T.Type) -> [T]? {
    guard _isPOD(T.self), MemoryLayout<T?>.size == 1, !(type is any CustomReflectable.Type) else { return nil }
    let count = MemoryLayout<T>.size == 0 ? 1 : withUnsafeBytes(of: T?.none) { $0[0] }
    let mirror = Mirror(reflecting: value(0) as T)
    return mirror.displayStyle == .enum && mirror.children.isEmpty ? (0..<count).map(value) : nil
  }

  /// Every value of such an enum, or of an optional of one. Unlike `cases(of:)` it is quick.
  static func values<T>(of type: T.Type) -> [T]? {
    let traits = TypeTraits.of(type).pointee
    let isOptional = traits.kind == .optional
    let count = TypeTraits.of(isOptional ? traits.element ?? type : type).pointee.plainCaseCount
    return count == 0 ? nil : (0..<count + (isOptional ? 1 : 0)).map { value(UInt8($0)) }
  }

  @inline(__always)
  static func value<T>(_ number: UInt8) -> T {
    MemoryLayout<T>.size == 0 ? unsafeBitCast((), to: T.self) : unsafeBitCast(number, to: T.self)
  }

  @inline(__always)
  static func number<T>(of value: T) -> UInt8 { MemoryLayout<T>.size == 1 ? unsafeBitCast(value, to: UInt8.self) : 0 }
}

/// The cases of plain enums that one decoder has lately read, by their stored bytes. Such an enum has no room to hold
/// anything but which case it is, and its `init(from:)` takes ten times as long as this look-up.
struct CaseMemo {
  struct Subject: Equatable {
    fileprivate let type: ObjectIdentifier
    /// A shape number means something to one codec alone.
    fileprivate let codecSerial: Int
    fileprivate var words: (UInt64, UInt64, UInt64)

    /// nil if the value is too long to remember.
    @inline(__always)
    init?(_ type: Any.Type, value: EncodedValue, codecSerial: Int) {
      guard value.count <= 22 else { return nil }
      self.type = ObjectIdentifier(type)
      self.codecSerial = codecSerial
      words = (UInt64(truncatingIfNeeded: value.count &+ 1) << 8 | UInt64(value.tag), 0, 0)
      for byte in value.payload {
        words = (words.0 << 8 | UInt64(byte), words.1 << 8 | words.0 >> 56, words.2 << 8 | words.1 >> 56)
      }
    }

    static func == (left: Subject, right: Subject) -> Bool {
      left.type == right.type && left.codecSerial == right.codecSerial && left.words == right.words
    }
  }

  private static var slotBits: Int { 7 }

  private let slots: UnsafeMutablePointer<(subject: Subject, number: UInt8)?> = .allocate(capacity: 1 << slotBits)

  init() { slots.initialize(repeating: nil, count: 1 << Self.slotBits) }

  subscript(subject: Subject) -> UInt8? {
    get { slots[Self.slot(of: subject)].flatMap { $0.subject == subject ? $0.number : nil } }
    nonmutating set { slots[Self.slot(of: subject)] = newValue.map { (subject, $0) } }
  }

  @inline(__always)
  private static func slot(of subject: Subject) -> Int {
    let mixed = UInt64(UInt(bitPattern: subject.type)) &+ subject.words.0 &+ subject.words.1 &* 31
    return Int(truncatingIfNeeded: (mixed &* 0x9E37_79B9_7F4A_7C15) >> (64 - slotBits))
  }
}
