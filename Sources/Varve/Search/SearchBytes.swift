/// Reads the values of a search index. Every read is bounded, and throws past the end.
struct SearchBytes {
  private let bytes: Bytes
  private var offset: Int = 0

  init(_ bytes: Bytes) { self.bytes = bytes }

  var isAtEnd: Bool { offset >= bytes.count }

  /// Seven bits a byte, least significant first, below 2⁴⁹.
  @inline(__always)
  mutating func number() throws -> Int {
    var (result, shift) = (0, 0)
    while offset < bytes.count && shift < 49 {
      let byte = bytes[offset]
      offset &+= 1
      result |= Int(byte & 0x7F) &<< shift
      if byte < 0x80 { return result }
      shift &+= 7
    }
    throw VarveError.damagedSearchIndex
  }

  /// A length, and that many bytes.
  @inline(__always)
  mutating func field() throws -> Bytes {
    let count = try number()
    guard count <= bytes.count &- offset else { throw VarveError.damagedSearchIndex }
    defer { offset &+= count }
    return bytes.slice(offset..<offset &+ count)
  }

  /// Turns `previous` into the next string, which shares some first bytes with it.
  @inline(__always)
  mutating func string(after previous: inout ByteBuffer) throws {
    let shared = try number()
    guard shared <= previous.count else { throw VarveError.damagedSearchIndex }
    previous.truncate(to: shared)
    try previous.append(try field())
  }

  /// The postings of a page's next term, which replaces the one before it in `term`. Nil at the end.
  @inline(__always)
  mutating func run(term: inout ByteBuffer) throws -> Bytes? {
    if isAtEnd { return nil }
    try string(after: &term)
    return try field()
  }

  /// Visits the counts of one posting, which follow its document number.
  @inline(__always)
  mutating func counts(propertyCount: Int, _ body: (_ property: Int, _ count: Int) -> Void) throws {
    while true {
      let code = try number()
      let (quotient, property) =
        code &>> 1 < propertyCount ? (0, code &>> 1) : (code &>> 1).quotientAndRemainder(dividingBy: propertyCount)
      body(property, quotient &+ 1)
      if code & 1 == 0 { return }
    }
  }

  /// The same counts, as their bytes.
  @inline(__always)
  mutating func encodedCounts() throws -> Bytes {
    let start = offset
    while try number() & 1 == 1 {}
    return bytes.slice(start..<offset)
  }
}

// The writing side of `SearchBytes`.
extension ByteBuffer {
  @inline(__always)
  mutating func append(number: Int) throws {
    var rest = number
    while rest >= 0x80 {
      try append(UInt8(truncatingIfNeeded: rest) | 0x80)
      rest &>>= 7
    }
    try append(UInt8(truncatingIfNeeded: rest))
  }

  mutating func append(string: Bytes, after previous: Bytes) throws {
    var shared = 0
    while shared < min(string.count, previous.count), string[shared] == previous[shared] { shared &+= 1 }
    try append(number: shared)
    try append(number: string.count - shared)
    try append(string.slice(shared..<string.count))
  }

  /// A count that no other follows.
  @inline(__always)
  mutating func append(lastCount count: Int, in property: Int, of propertyCount: Int) throws {
    try append(number: ((count - 1) * propertyCount + property) << 1)
  }
}
