#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// A `Decimal` as mantissa × 10^exponent. NaN is the negative value whose mantissa is zero, as in Foundation.
struct DecimalParts: Equatable {
  var isNegative: Bool
  var exponent: Int8
  var mantissa: UInt128

  /// The layout that reads and writes known values as Foundation's public interface does, if there is one.
  static let checkedLayout: DecimalLayout? = DecimalLayout.candidates.first { layout in
    RuntimeGuess.holds {
      guard MemoryLayout<Decimal>.size == DecimalLayout.byteCount else { return false }
      let samples = [1, -70001, Decimal(12345) / 1000, .pi, -.greatestFiniteMagnitude]
      let parts = samples.map { DecimalParts($0, layout: nil) }
      return samples.map { DecimalParts($0, layout: layout) } == parts
        && parts.map { $0.decimal(layout: layout) } == samples
    }
  }

  /// With no layout it goes through text.
  init(_ decimal: Decimal, layout: DecimalLayout? = checkedLayout) {
    if let layout {
      (exponent, mantissa) = withUnsafeBytes(of: decimal) { layout.read($0) }
    } else {
      exponent = Int8(clamping: decimal.exponent)
      mantissa = decimal.isNaN ? 0 : UInt128(decimal.significand.magnitude.description) ?? 0
    }
    if mantissa == 0 { exponent = 0 }
    isNegative = mantissa == 0 ? decimal.isNaN : decimal.sign == .minus
  }

  /// Reads a stored payload, or returns nil if it is malformed.
  init?(_ payload: RawBytes) {
    guard (2...18).contains(payload.count), payload[0] <= 1 else { return nil }
    isNegative = payload[0] == 1
    exponent = Int8(bitPattern: payload[1])
    mantissa = payload[2...].reversed().reduce(0) { $0 << 8 | UInt128($1) }
  }

  var decimal: Decimal { decimal(layout: Self.checkedLayout) }

  func decimal(layout: DecimalLayout?) -> Decimal {
    guard mantissa != 0 else { return isNegative ? .nan : 0 }
    guard let layout else {
      let significand = Decimal(string: String(mantissa)) ?? .nan
      return Decimal(sign: isNegative ? .minus : .plus, exponent: Int(exponent), significand: significand)
    }
    var result = Decimal()
    withUnsafeMutableBytes(of: &result) {
      layout.write(isNegative: isNegative, exponent: exponent, mantissa: mantissa, to: $0)
    }
    return result
  }

  func append(to buffer: inout ByteBuffer) throws {
    try buffer.append(isNegative ? 1 : 0)
    try buffer.append(UInt8(bitPattern: exponent))
    var rest = mantissa
    while rest != 0 {
      try buffer.append(UInt8(truncatingIfNeeded: rest))
      rest >>= 8
    }
  }
}
