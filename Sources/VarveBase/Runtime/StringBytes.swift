/// Finds the UTF-8 of a string without copying the string, which would count a reference.
///
/// The guess is that a short string starts with its bytes, and that a long one of Swift's own holds its count and an
/// address 32 bytes before its text. The fallback is `withUTF8`.
@usableFromInline
package enum StringBytes {
  @usableFromInline
  package static let isGuessTrusted: Bool = RuntimeGuess.holds {
    guard MemoryLayout<String>.size == 16 else { return false }
    // No guessed address is read: it is only compared with the real one.
    let samples = ["a literal that is long", String(repeating: "é", count: 9), String(repeating: "a", count: 70_000)]
    let findsLong = samples.allSatisfy { sample in
      var text = sample
      let (low, high) = unsafeBitCast(text, to: (UInt64, UInt64).self)
      let guess = guessedBytes(low, high)
      return text.withUTF8 { guess?.start == UnsafeRawPointer($0.baseAddress) && guess?.count == $0.count }
    }
    let shortSamples: [String] = ["", "a", "é", "fifteen letters"]
    let findsShort = shortSamples.allSatisfy { text in
      withUnsafeBytes(of: text) { guessedBytes(at: Bytes($0).start)?.buffer.elementsEqual(text.utf8) == true }
    }
    return findsLong && findsShort && withUnsafeBytes(of: String?.none) { guessedBytes(at: Bytes($0).start) == nil }
  }

  /// The bytes of the `String` or `String?` at `pointer`, valid while that stays there. Nil says nothing.
  @inlinable @_transparent
  package static func at(_ pointer: UnsafeRawPointer) -> Bytes? { isGuessTrusted ? guessedBytes(at: pointer) : nil }

  /// The bytes of a long string, valid while the caller keeps it alive. Nil says nothing.
  @inlinable @_transparent
  package static func ofLong(_ text: String) -> Bytes? {
    guard isGuessTrusted else { return nil }
    let (low, high) = unsafeBitCast(text, to: (UInt64, UInt64).self)
    return guessedBytes(low, high)
  }

  @inlinable @_transparent
  static func guessedBytes(at pointer: UnsafeRawPointer) -> Bytes? {
    let high = pointer.u64(8)
    if high & 0xB000_0000_0000_0000 == 0xA000_0000_0000_0000 {
      return Bytes(start: pointer, count: Int(truncatingIfNeeded: (high &>> 56) & 15))
    }
    return guessedBytes(pointer.u64(0), high)
  }

  /// The flags rule out a string that is short, bridged, or kept apart from its object.
  @inlinable @_transparent
  static func guessedBytes(_ low: UInt64, _ high: UInt64) -> Bytes? {
    guard high & 0x7000_0000_0000_0000 == 0, low & 0x1000_0000_0000_0000 != 0,
      let object = UnsafeRawPointer(bitPattern: UInt(truncatingIfNeeded: high & 0x0FFF_FFFF_FFFF_FFFF))
    else { return nil }
    return Bytes(start: object + 32, count: Int(truncatingIfNeeded: low & 0xFFFF_FFFF_FFFF))
  }
}
