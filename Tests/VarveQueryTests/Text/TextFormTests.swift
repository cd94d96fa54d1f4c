import Foundation
import Testing

@testable import Varve

private let caseFoldingPath = "/usr/share/unicode/CaseFolding.txt"

@Suite struct TextFormTests {
  /// Scalars that expand, shrink, compose, reorder or join their neighbors, among plain ones.
  private static let pieces: [String] =
    "aAzZ@[`{ 0\r\n\0ßẞİıſéÉǰΐᾼᾳΣςЁﬃ\u{212A}\u{301}\u{323}\u{338}=\u{345}한\u{1112}\u{1161}\u{11AB}か\u{3099}कि\u{94D}👩\u{200D}🇳🇴\u{600}中Ł"
    .unicodeScalars.map(String.init) + ["Plain Text", "eight by"]

  private func bytes(_ text: String, _ form: TextForm) -> [UInt8] {
    var buffer = ByteBuffer()
    #expect(throws: Never.self) { try Array(text.utf8).withUnsafeBytes { try form.append($0, to: &buffer) } }
    return buffer.array
  }

  private func text(_ dice: inout Dice, upTo count: Int) -> String {
    let pieces = dice.oneIn(2) ? Self.pieces : Array(Self.pieces.prefix(20) + Self.pieces.suffix(2))
    return (0..<dice.below(count + 1)).map { _ in dice.pick(pieces) }.joined()
  }

  /// Debian's `unicode-data` installs the file. Unicode never changes a folding, so its version need not be ours.
  @Test(.enabled(if: FileManager.default.fileExists(atPath: caseFoldingPath)))
  func caseFoldingIsUnicodes() throws {
    func string(_ codes: Substring) -> String {
      codes.split(separator: " ").map { String(Unicode.Scalar(UInt32($0, radix: 16)!)!) }.joined()
    }
    var checked = 0
    for line in try String(contentsOfFile: caseFoldingPath, encoding: .utf8).split(separator: "\n") {
      let fields = line.split(separator: ";")
      guard fields.count == 4, fields[1] == " C" || fields[1] == " F",
        string(fields[0]).unicodeScalars.first!.properties.age != nil
      else { continue }
      for text in [string(fields[0]), string(fields[2])] {
        same(String(decoding: bytes(text, .caseFolded), as: UTF8.self), string(fields[2]), String(line))
      }
      checked += 1
    }
    #expect(checked > 1400)
  }

  @Test func foldingDependsOnNoLanguage() {
    for (left, right) in [("STRASSE", "Straße"), ("ΟΔΟΣ", "οδος"), ("I", "i"), ("ﬁn", "FIN"), ("E\u{301}", "é")] {
      same(bytes(left, .caseFolded), bytes(right, .caseFolded), left)
    }
    for (left, right) in [("I", "ı"), ("İ", "i"), ("e", "é")] {
      #expect(bytes(left, .caseFolded) != bytes(right, .caseFolded))
    }
    same(bytes("Łódź İı Ærø Việt שָׁלוֹם", .unaccented), Array("lodz ii aero viet שלום".utf8))
    same(bytes("が कि ≠", .unaccented), Array("が कि ≠".utf8))
  }

  @Test func everyLetterLosesTheAccentsThatItDecomposesTo() {
    for scalar in (0xC0..<0x2200).compactMap(Unicode.Scalar.init) where scalar.properties.isCased {
      let parts = scalar.caseFolded.decomposedStringWithCanonicalMapping.unicodeScalars.flatMap(
        \.caseFolded.unicodeScalars)
      let plain = String(String.UnicodeScalarView(parts.filter { !(0x300...0x36F).contains($0.value) }))
      same(bytes(String(scalar), .unaccented), bytes(plain, .unaccented), "\(scalar)")
    }
  }

  @Test func theFastPathGivesTheDefinitionsBytes() {
    var dice = Dice(state: 1)
    for _ in 0..<1500 * effort {
      let text = text(&dice, upTo: 8)
      for form in [TextForm.composed, .lowercased, .caseFolded, .unaccented] {
        same(
          bytes(text, form), Array(TextForm.composing(form.applied(to: text)).utf8), "\(form) \(text.debugDescription)")
        same(
          bytes(text.decomposedStringWithCanonicalMapping, form), bytes(text, form), "\(form) \(text.debugDescription)")
      }
    }
  }

  /// The planner counts on this when it finds a text through an index that ignores more than the query does.
  @Test func foldingFirstChangesNoLooserForm() {
    var dice = Dice(state: 3)
    for _ in 0..<1000 * effort {
      let text = text(&dice, upTo: 6)
      for (first, then) in [
        (TextForm.caseFolded, TextForm.unaccented), (.caseFolded, .natural), (.unaccented, .natural),
      ] {
        same(bytes(String(decoding: bytes(text, first), as: UTF8.self), then), bytes(text, then), text.debugDescription)
      }
    }
  }

  @Test func bytesThatAreNotUTF8AreReplaced() throws {
    for damaged: [UInt8] in [
      [0x80], [0x41, 0xC3], [0xC0, 0x80], [0xED, 0xA0, 0x80, 0x41], [0xF7, 0xBF, 0xBF, 0xBF],
    ] {
      var buffer = ByteBuffer()
      try damaged.withUnsafeBytes { _ = try TextForm.caseFolded.append($0, to: &buffer) }
      same(buffer.array, Array(String(decoding: damaged, as: UTF8.self).lowercased().utf8))
    }
  }

  @Test func patternsMatchWholeCharacters() throws {
    var dice = Dice(state: 2)
    var matches = 0
    for _ in 0..<2500 * effort {
      let wanted = text(&dice, upTo: 2)
      let whole = text(&dice, upTo: 3) + (dice.oneIn(3) ? wanted.uppercased() : wanted) + text(&dice, upTo: 3)
      let form = dice.pick([TextForm.composed, .lowercased, .caseFolded, .unaccented])
      let (all, part) = (Array(form.applied(to: whole)), Array(form.applied(to: wanted)))
      let expected = [
        all.starts(with: part), all.suffix(part.count) == part[...], part.isEmpty || all.firstRange(of: part) != nil,
        all == part,
      ]
      let found = try [.start, .end, .anywhere, .whole].map {
        try TextPattern(wanted, at: $0, form: form).matches(whole)
      }
      same(found, expected, "\(form) \(wanted.debugDescription) in \(whole.debugDescription)")
      matches += expected.count { $0 }
    }
    #expect(matches > 2000)
  }

  @Test func naturalOrderReadsNumbersOfAnyLength() {
    let long = [249, 250, 251, 1000].map { "file" + String(repeating: "9", count: $0) }
    let sorted =
      ["", "0", "9", "10", "abel", "Ádám", "file", "file 1", "file0", "file2", "File2a", "file02b", "file10"] + long
      + ["filea", "v1.2", "v1.10", "Zoe"]
    for (left, right) in zip(sorted, sorted.dropFirst()) {
      #expect(bytes(left, .natural).lexicographicallyPrecedes(bytes(right, .natural)), "\(left) \(right)")
    }
    same(bytes("É007", .natural), bytes("e7", .natural))
  }

  @Test func theVersionIsThatOfTheNewestScalar() {
    let newest = (0..<0x4_0000).compactMap { Unicode.Scalar($0)?.properties.age }.max { $0 < $1 }!
    same(UnicodeVersion.current, "\(newest.major).\(newest.minor)")
  }
}
