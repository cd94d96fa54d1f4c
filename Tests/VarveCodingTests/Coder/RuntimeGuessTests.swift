import Foundation
import Testing

@testable import VarveCoding

private enum Listed: String, Codable, CaseIterable {
  case one, two
}

private enum Unlisted: Codable {
  case one, two
}

private let decimals: [Decimal] = [
  0, 1, -1, 1000, .pi, .nan, .greatestFiniteMagnitude, -.greatestFiniteMagnitude, .leastNonzeroMagnitude,
  Decimal(-12345) / 100, Decimal(UInt64.max) * 7,
]

@Suite struct RuntimeGuessTests {
  /// If this fails on a new system, Varve is still right there, but slower.
  @Test func everyGuessHoldsHere() {
    #expect(PlainEnum.isGuessTrusted && Normalization.isGuessTrusted && DecimalParts.checkedLayout != nil)
    #expect(SmallString.isGuessTrusted && StoredProperties.isGuessTrusted)
    #expect(StringBytes.isGuessTrusted && TupleLayout.isGuessTrusted)
  }

  @Test func aStringsBytesAreFoundAtEveryLength() {
    for unit in ["a", "é", "\u{0}"] {
      for count in 0...40 {
        let text = String(repeating: unit, count: count)
        let found = withUnsafePointer(to: text) { StringBytes.at($0).map { Array($0.buffer) } }
        same(found, Array(text.utf8))
      }
    }
  }

  @Test func onlyEnumsWithoutPayloadsHaveTheirCasesFound() {
    enum Impossible {
      case never(Never)
      case fine
    }
    enum Loaded {
      case none
      case some(Bool)
    }
    same(PlainEnum.values(of: Unlisted.self), [.one, .two])
    same(PlainEnum.values(of: Unlisted?.self), [.one, .two, nil])
    #expect(PlainEnum.values(of: Loaded.self) == nil && PlainEnum.values(of: Never.self) == nil)
    #expect(PlainEnum.values(of: Bool.self) == nil && PlainEnum.values(of: Impossible.self) == nil)
  }

  @Test func aDecimalHasTheSamePartsThroughPublicAPI() {
    for decimal in decimals {
      let parts = DecimalParts(decimal)
      same(DecimalParts(decimal, layout: nil), parts, "\(decimal)")
      same(parts.decimal(layout: nil).description, decimal.description)
    }
  }

  @Test func comparingSpellsTheSameNormalFormAsTheRuntime() {
    let scalars = Array(
      "aeqA\u{E9}\u{1EB9}\u{1EC7}\u{301}\u{302}\u{307}\u{323}\u{344}\u{345}\u{212B}\u{958}\u{93C}\u{1100}\u{1161}\u{11A8}\u{AC00}\u{F900}\u{FB2C}\u{9C7}\u{9BE}\u{1D15E}\u{1F600}\n"
        .unicodeScalars)
    for seed in 0..<60 * effort {
      var random = Seeded(state: UInt64(seed))
      let text = String(String.UnicodeScalarView((0...random.upTo(4)).map { _ in random.any(of: scalars) }))
      same(Normalization.byComparing(text), Normalization.byRuntime(text), "Seed \(seed)")
    }
  }

  #if os(Linux) || os(macOS)
    @Test func theFallbacksWriteTheSameRowsAndKeys() async throws {
      struct Sample: Codable {
        var money = decimals
        var choices = [Listed.two, .one, .two]
        var other = Unlisted.two
        var short = "short"
        var names = ["", "short", String(repeating: "long é ", count: 17)]
        var text = "e\u{301}\u{212B}"

        static func bytes() throws -> [UInt8] {
          let codec = RowCodec(scratchFor: "Sample")
          let again = try codec.decode(Sample.self, from: codec.encode(Sample()))
          return try codec.encode(again) + KeyEncoding.idKey(again)
        }
      }
      let expected = try Sample.bytes()
      let result = await #expect(processExitsWith: .success, observing: [\.standardErrorContent]) {
        RuntimeGuess.distrustAll()
        try FileHandle.standardError.write(contentsOf: Data("<\(Sample.bytes())>".utf8))
        #expect(!PlainEnum.isGuessTrusted && !Normalization.isGuessTrusted && DecimalParts.checkedLayout == nil)
        #expect(!SmallString.isGuessTrusted && StoredProperties.of(Sample.self) == nil && !StringBytes.isGuessTrusted)
        same(PlainEnum.values(of: Listed?.self), [.one, .two, nil])
        same(PlainEnum.values(of: Unlisted.self), nil)
      }
      let printed = String(decoding: result?.standardErrorContent ?? [], as: UTF8.self)
      #expect(printed.contains("<\(expected)>"))
    }
  #endif
}
