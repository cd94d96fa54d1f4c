import Foundation
import Testing

@testable import Varve

private let wordBreakPath = "/usr/share/unicode/auxiliary/WordBreakTest.txt"

@Suite struct WordTests {
  private func words(_ text: String) -> [String] {
    let list = WordList(stemming: nil)
    #expect(throws: Never.self) { try list.read(text) }
    return list.words.indices.map {
      String(decoding: list[$0], as: UTF8.self) + (list.words[$0].isJoinedToNext ? "+" : "")
    }
  }

  /// Debian's `unicode-data` installs the file.
  @Test(.enabled(if: FileManager.default.fileExists(atPath: wordBreakPath)))
  func boundariesAreUnicodes() throws {
    var checked = 0
    for line in try String(contentsOfFile: wordBreakPath, encoding: .utf8).split(separator: "\n")
    where line.first == "÷" {
      var (bytes, expected, found): ([UInt8], [Int], [Int]) = ([], [], [0])
      for item in line.prefix(while: { $0 != "#" }).split(whereSeparator: \.isWhitespace) {
        if item == "÷" { expected.append(bytes.count) }
        if let scalar = UInt32(item, radix: 16).flatMap(Unicode.Scalar.init) { bytes += String(scalar).utf8 }
      }
      while let start = found.last, start < bytes.count {
        found.append(bytes.withUnsafeBytes { WordBreaker.segment(at: start, in: $0).end })
      }
      same(found, expected, String(line))
      checked += 1
    }
    #expect(checked > 1800)
  }

  @Test func wordsAreFoldedAndUnspacedScriptsAreJoinedCharacters() {
    same(
      words("Can’t STRASSE, Straße; 3.14 e-mail Sury\u{301}!"),
      ["can't", "strasse", "strasse", "3.14", "e", "mail", "sury"])
    same(words("東京タワー に iPhone用"), ["東+", "京+", "タ+", "ワ+", "ー", "に", "iphone", "用"])
    same(words("ข้าว 한국어"), ["ข้+", "า+", "ว", "한국어"])
    same(words(" ?! \u{301} 👍 __ "), [])
  }

  /// Plain words take a shorter way than the breaker's.
  @Test func theWordsOfAnyTextAreTheBreakers() {
    var dice = Dice(state: 1)
    let pieces = (1..<128).map { String(Unicode.Scalar(UInt8($0))) } + ["é", "\u{301}", "א", "’"]
    let common = [" ", " ", "a", "Z", "7", "Word", "09AZaz", "longerThanEight", ".", ",", ":", ";", "'", "_"]
    let list = WordList(stemming: nil)
    for _ in 0..<1500 {
      var text = (0..<dice.below(12)).map { _ in dice.pick(dice.oneIn(3) ? pieces : common) }.joined()
      var (expected, start): ([Range<Int>], Int) = ([], 0)
      while start < text.utf8.count {
        let (end, isWord) = text.withUTF8 { WordBreaker.segment(at: start, in: Bytes($0)) }
        if isWord { expected.append(start..<end) }
        start = end
      }
      #expect(throws: Never.self) { try list.read(text) }
      same(list.words.map(\.source), expected, text.debugDescription)
      guard text.allSatisfy(\.isASCII) else { continue }
      let lowered = Array(text.lowercased().utf8)
      same(
        list.words.indices.map { Array(list[$0]) }, expected.map { Array(lowered[$0].prefix(128)) },
        text.debugDescription)
    }
  }

  @Test func clausesAreFoundWhereverTheirWordsFollowOneAnother() throws {
    var dice = Dice(state: 2)
    func text(upTo count: Int) -> String {
      (0..<dice.below(count)).map { _ in dice.pick(["a ", "a ", "ab ", "東", "東", "東", "京", " "]) }.joined()
    }
    let list = WordList(stemming: nil)
    var foundCount = 0
    for _ in 0..<1500 {
      let (typed, written) = (text(upTo: 7), text(upTo: 30))
      let clauses = try dice.pick([TextSearch.anyWord(typed), .phrase(typed), .asTyped(typed)]).clauses(stemming: nil)
      try list.read(written)
      var found = clauses.map { _ in [Int]() }
      ClauseFinder(clauses).forEachOccurrence(in: list) { found[$0].append($1) }
      let expected = clauses.map { clause in
        (0..<max(0, list.words.count - clause.words.count + 1)).filter { first in
          clause.words.enumerated().allSatisfy { offset, word in
            let isPrefix = clause.endsInPrefix && offset == clause.words.count - 1
            return list[first + offset].prefix(isPrefix ? word.bytes.count : .max).elementsEqual(word.bytes)
              && (!word.isJoinedToNext || list.words[first + offset].isJoinedToNext)
          }
        }
      }
      same(found, expected, "\(typed) in \(written)")
      foundCount += zip(clauses, found).count { $0.words.count > 2 && !$1.isEmpty }
    }
    #expect(foundCount > 30)
  }

  /// Comparing each word of the search with each of the text would take minutes.
  @Test func aLongSearchOfALongTextIsAnswered() {
    let run = String(repeating: "東", count: 15_000)
    same(TextSearch.phrase(run).ranges(in: run + run).count, 1)
    same(TextSearch.allWords(run + "京").ranges(in: run + run).count, 0)
    let words = (0..<15_000).map { "w\($0)" }.joined(separator: " ")
    same(TextSearch.anyWord(words).ranges(in: words).count, 15_000)
  }

  @Test func rangesCoverWholeWordsOfTheOriginalText() {
    func marked(_ search: TextSearch, _ text: String, stemming: TextStemming? = nil) -> [String] {
      search.ranges(in: text, stemming: stemming).map { String(text[$0]) }
    }
    same(marked(.asTyped("STRASSE mil"), "Straße: Mi\u{301}lk, 😀 smile, MILD"), ["Straße", "Mi\u{301}lk", "MILD"])
    same(marked(.phrase("a a"), "a b, A a a!"), ["A a a"])
    same(marked(.anyWord("京都 x"), "東京都と京"), ["京都"])
    same(marked(.allWords("runs"), "Running run", stemming: .english), ["Running", "run"])
    same(marked(.asTyped("?"), "a?"), [])
  }
}
