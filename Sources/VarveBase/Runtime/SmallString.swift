/// Makes and reads strings of up to 15 bytes, which Swift keeps inside the `String` itself, without a call.
///
/// The guess is that such a string is its bytes, zeros, and a last byte with its count. The fallback is `String`'s API.
@usableFromInline
package enum SmallString {
  @usableFromInline
  package static let isGuessTrusted: Bool = RuntimeGuess.holds {
    // No string is forged until real ones have been seen to agree.
    let letters = Array("abcdefghijklmnopqrstuvwxyz".utf8)
    func bits(_ text: String) -> (UInt64, UInt64) { unsafeBitCast(text, to: (UInt64, UInt64).self) }
    guard MemoryLayout<String>.size == 16, bits(String(decoding: letters, as: UTF8.self)).1 >> 60 != 0xE else {
      return false
    }
    return (0...15).allSatisfy { count in
      letters.prefix(count).withUnsafeBytes {
        let (low, high) = words(of: Bytes($0))
        return bits(String(decoding: $0, as: UTF8.self)) == (low, high | (0xE0 | UInt64(count)) << 56)
      }
    }
  }

  /// Nil unless the bytes are few enough, and ASCII.
  @inlinable @_transparent
  package static func make(ascii bytes: Bytes) -> String? {
    guard bytes.count <= 15, isGuessTrusted else { return nil }
    let (low, high) = words(of: bytes)
    guard (low | high) & 0x8080_8080_8080_8080 == 0 else { return nil }
    return unsafeBitCast((low, high | (0xE0 | UInt64(truncatingIfNeeded: bytes.count)) &<< 56), to: String.self)
  }

  /// The bytes of a string that is small and ASCII, least significant first. What lies past `count` means nothing.
  @inlinable @_transparent
  package static func ascii(of text: String) -> (low: UInt64, high: UInt64, count: Int)? {
    guard isGuessTrusted else { return nil }
    let (low, high) = unsafeBitCast(text, to: (UInt64, UInt64).self)
    guard high &>> 60 == 0xE else { return nil }
    return (low, high, Int(truncatingIfNeeded: (high &>> 56) & 15))
  }

  /// Up to 15 bytes and then zeros, by loads that overlap and so stay within the bytes.
  @inlinable @_transparent
  static func words(of bytes: Bytes) -> (UInt64, UInt64) {
    let (start, count) = (bytes.start, bytes.count)
    let bits = UInt64(truncatingIfNeeded: 8 &* count)
    if count >= 8 { return (start.u64(0), (start.u64(count &- 8) &>> 8) &>> (120 &- bits)) }
    if count >= 4 {
      let last = UInt64(truncatingIfNeeded: start.u32(count &- 4))
      return (UInt64(truncatingIfNeeded: start.u32(0)) | last &<< (bits &- 32), 0)
    }
    var (word, offset): (UInt64, Int) = (0, count)
    while offset > 0 {
      offset &-= 1
      word = word &<< 8 | UInt64(truncatingIfNeeded: start.u8(offset))
    }
    return (word, 0)
  }
}

extension Bytes {
  /// The bytes as UTF-8, with U+FFFD for whatever is not.
  @inlinable @_transparent
  package var repairedText: String {
    if let small = SmallString.make(ascii: self) { return small }
    return String(decoding: buffer, as: UTF8.self)
  }

  /// Nil unless the bytes are UTF-8. The standard library's validating initializer is many times slower.
  @inlinable
  package var text: String? {
    var text = repairedText
    return text.withUTF8 { Bytes(UnsafeRawBufferPointer($0)).compare(self) == 0 } ? text : nil
  }
}
