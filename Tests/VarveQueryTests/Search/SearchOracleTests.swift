import Foundation
import Testing

@testable import Varve

private let sqlitePath = "/usr/bin/sqlite3"

/// Compares with SQLite's FTS5, through its command-line program.
@Suite(.enabled(if: FileManager.default.isExecutableFile(atPath: sqlitePath))) struct SearchOracleTests {
  private static let stems = "a an the run relat connect hop fil sens caf happ gener size agre nation digit control y"
    .split(separator: " ")
  private static let endings = "-s-es-ed-ing-ning-ion-ional-ly-y-ies-e-é-ive-iveness-alize-ization-ement-ful-ll-9"
    .split(separator: "-", omittingEmptySubsequences: false)

  /// The lines that the program prints.
  private func sqlite(_ script: String) throws -> [String] {
    let path = FileManager.default.temporaryDirectory.appendingPathComponent("varve-\(UUID()).sql")
    try script.write(to: path, atomically: false, encoding: .utf8)
    defer { try? FileManager.default.removeItem(at: path) }
    let (process, output) = (Process(), Pipe())
    (process.executableURL, process.arguments) = (URL(filePath: sqlitePath), ["-bail", ":memory:"])
    (process.standardInput, process.standardOutput) = (try FileHandle(forReadingFrom: path), output)
    try process.run()
    let text = String(decoding: output.fileHandleForReading.readDataToEndOfFile(), as: UTF8.self)
    process.waitUntilExit()
    same(process.terminationStatus, 0)
    return text.split(separator: "\n").map(String.init)
  }

  /// Early stems and the bare form are the common ones.
  private func word(_ dice: inout Dice) -> String {
    let stem = Self.stems[dice.below(1 + dice.below(Self.stems.count))]
    let word = String(stem + (dice.oneIn(2) ? "" : dice.pick(Self.endings)))
    return dice.oneIn(8) ? word.uppercased() : word
  }

  private func text(_ dice: inout Dice, upTo count: Int) -> String {
    (0..<dice.below(count + 1)).map { _ in word(&dice) + dice.pick([" ", " ", ", ", " - ", "! "]) }.joined()
  }

  @Test func stemsAreThoseOfFTS5() throws {
    let suffixes =
      "ational tional enci anci izer logi bli alli entli eli ousli ation ator alism fulness ousness aliti iviti biliti "
      + "icate ative iciti ical ness al ance ence er ic able ible ant ment ent sion tion ou ism ate iti ous ize eed sses"
    let endings = Self.endings.dropFirst().filter { $0 != "é" } + suffixes.split(separator: " ")
    let words = (Self.stems + ["fall", "troubl", "box", "toy"]).flatMap { stem in endings.map { String(stem + $0) } }
    let expected = try sqlite(
      """
      CREATE VIRTUAL TABLE t USING fts5(x, tokenize=porter); CREATE VIRTUAL TABLE v USING fts5vocab(t, instance);
      INSERT INTO t VALUES ('\(words.joined(separator: " "))'); SELECT term FROM v ORDER BY offset;
      """)
    let list = WordList(stemming: .english)
    try list.read(words.joined(separator: " "))
    same(list.words.count, expected.count)
    for (position, stem) in zip(list.words.indices, expected) {
      same(String(decoding: list[position], as: UTF8.self), stem, words[position])
    }
  }

  /// The seed also picks the rule, and memory or disk.
  @Test(arguments: 0..<4 * effort) func matchesAndRankingsAreThoseOfFTS5(seed: Int) throws {
    func run<Options: Numeral>(_: Options.Type) throws { try compare(Article<Options>.self, seed: seed) }
    try run(numeral(1 + seed % 2))
  }

  private func compare<Options: Numeral>(_ type: Article<Options>.Type, seed: Int) throws {
    var dice = Dice(state: UInt64(seed))
    let folder = seed % 4 < 2 ? nil : try StoreFolder()
    defer { extendLifetime(folder) }
    let store = try folder?.open([type]) ?? .inMemory(entities: [type])
    let context = store.newContext()
    var script =
      "CREATE VIRTUAL TABLE t USING fts5(a, b, c, tokenize=\(Options.number == 2 ? "porter" : "unicode61"));\n"
    var answers: [(ids: String, note: String)] = []
    for round in 0..<8 {
      for _ in 0..<(round == 0 ? 250 : dice.pick([1, 10, 60])) {
        let id = dice.below(300)
        script += "DELETE FROM t WHERE rowid = \(id);\n"
        guard !dice.oneIn(5) else {
          try context.delete(type, id: id)
          continue
        }
        let article = Article<Options>(
          id: id, title: text(&dice, upTo: 3), body: dice.oneIn(5) ? nil : text(&dice, upTo: 16),
          tags: dice.oneIn(2) ? [] : [text(&dice, upTo: 2)], isArchived: id % 3 == 0)
        try context.upsert(article)
        script += "INSERT INTO t (rowid, a, b, c) VALUES "
        script += "(\(id), '\(article.title)', '\(article.body ?? "")', '\(article.tags.joined())');\n"
      }
      if round % 3 != 1 { try context.save() }
      for _ in 0..<10 {
        var words = (0...dice.below(2) * dice.below(3)).map { _ in word(&dice) }
        let kind = dice.below(4)
        if kind == 3 { words[words.count - 1] = String(words[words.count - 1].prefix(1 + dice.below(6))) }
        let (typed, quoted) = (words.joined(separator: " "), words.map { "\"\($0)\"" })
        let search = [TextSearch.allWords(typed), .anyWord(typed), .phrase(typed), .asTyped(typed)][kind]
        let all = quoted.joined(separator: " ")
        let match = [all, quoted.joined(separator: " OR "), "\"\(typed)\"", all + "*"][kind]
        let isFiltered = dice.oneIn(3)
        let query = Article<Options>.where(isFiltered ? .search(search) && !\.isArchived : .search(search))
        let (ranked, note) = (query.sortedByRelevance(), "seed \(seed), round \(round): \(match)")
        let ids = try context.ids(ranked)
        same(try context.ids(query), ids.sorted(), note)
        same(try context.ids(ranked.offset(2).limit(5)), Array(ids.dropFirst(2).prefix(5)), note)
        if dice.oneIn(3) { same(try context.pagedBothWays(ranked, size: 1 + ids.count / 3, \.id), ids, note) }
        if dice.oneIn(4) {
          // This scans, so each row is tested and scored from its text.
          let scanned = Article<Options>.where(.search(search) || .matching { _ in false }).sortedByRelevance()
          same(try context.ids(scanned).filter { !isFiltered || $0 % 3 > 0 }, ids, note)
        }
        answers.append(("ids:" + ids.map(String.init).joined(separator: ","), note))
        script += "SELECT 'ids:' || ifnull(group_concat(rowid), '') FROM (SELECT rowid FROM t WHERE t MATCH '\(match)' "
        script += "AND +rowid % 3 >= \(isFiltered ? 1 : 0) "
        script += "ORDER BY bm25(t, \(type.weights.map { "\($0)" }.joined(separator: ", "))), +rowid LIMIT 1000);\n"
      }
    }
    let expected = try sqlite(script)
    same(expected.count, answers.count)
    for (answer, line) in zip(answers, expected) { same(answer.ids, line, answer.note) }
    #expect(answers.count { $0.ids.count > 30 } > 20)
    same(try store.verify().problems.count, 0)
  }
}
