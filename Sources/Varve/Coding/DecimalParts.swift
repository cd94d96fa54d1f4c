#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A `Decimal` as mantissa × 10^exponent. NaN is the negative value whose mantissa is zero, as in Foundation.
///
/// `Decimal` has no exact public accessor for its mantissa, so this reads the 20 bytes that `NSDecimal` fixes: the
/// exponent, a byte of flags, two spare bytes and eight 16-bit words.
struct DecimalParts {
  var isNegative: Bool
  var exponent: Int8
  var mantissa: UInt128

  /// Platforms order the bit fields of the flag byte differently; the value 1, which is one word long, shows how.
  private static let lengthIsHigh: Bool = withUnsafeBytes(of: Decimal(1)) { $0[1] & 0xF0 == 0x10 && $0[1] & 1 == 0 }

  init(_ decimal: Decimal) {
    (exponent, mantissa) = withUnsafeBytes(of: decimal) { bytes in
      var mantissa: UInt128 = 0
      for word in 0..<min(8, Int(Self.lengthIsHigh ? bytes[1] >> 4 : bytes[1] & 0x0F)) {
        mantissa |= UInt128(bytes.loadUnaligned(fromByteOffset: 4 + 2 * word, as: UInt16.self)) << (16 * word)
      }
      return (mantissa == 0 ? 0 : Int8(bitPattern: bytes[0]), mantissa)
    }
    isNegative = mantissa == 0 ? decimal.isNaN : decimal.sign == .minus
  }

  /// Reads a stored payload, or returns nil if it is malformed.
  init?(_ payload: Bytes) {
    guard (2...18).contains(payload.count), payload[0] <= 1 else { return nil }
    isNegative = payload[0] == 1
    exponent = Int8(bitPattern: payload[1])
    mantissa = payload[2...].reversed().reduce(0) { $0 << 8 | UInt128($1) }
  }

  var decimal: Decimal {
    guard mantissa != 0 else { return isNegative ? .nan : 0 }
    let length = UInt8(8 - mantissa.leadingZeroBitCount / 16)
    let sign: UInt8 = isNegative ? 1 : 0
    let compact: UInt8 = mantissa % 10 != 0 ? 1 : 0
    var result = Decimal()
    withUnsafeMutableBytes(of: &result) { bytes in
      bytes[0] = UInt8(bitPattern: exponent)
      bytes[1] = Self.lengthIsHigh ? length << 4 | sign << 3 | compact << 2 : length | sign << 4 | compact << 5
      for word in 0..<8 {
        let bits = UInt16(truncatingIfNeeded: mantissa >> (16 * word))
        bytes.storeBytes(of: bits, toByteOffset: 4 + 2 * word, as: UInt16.self)
      }
    }
    return result
  }

  func append(to buffer: inout ByteBuffer) {
    buffer.append(isNegative ? 1 : 0)
    buffer.append(UInt8(bitPattern: exponent))
    var rest = mantissa
    while rest != 0 {
      buffer.append(UInt8(truncatingIfNeeded: rest))
      rest >>= 8
    }
  }
}
