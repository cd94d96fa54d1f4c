/// Finds a search's clauses among the words of text after text. One pass finds all that are a single word, and one more each of
/// the others, however long it is. So a page that is pasted into a search field costs little. One thread uses it.
final class ClauseFinder {
  /// A clause of several words, or one that ends in a prefix. Its lead is all of its words but the last.
  private struct Pattern {
    /// The numbers of the lead's words.
    let lead: [Int]
    /// For each length of a start of the lead, the longest shorter start that it ends with, as in Knuth–Morris–Pratt.
    let fallbacks: [Int]
    let last: [UInt8]
    let endsInPrefix: Bool
    /// The words that must each be joined to the next.
    let joins: [Range<Int>]
  }

  /// The search's distinct words, by length and then by bytes. A word's position here is its number.
  private let words: [Range<Int>]
  private let bytes: [UInt8]
  /// For each of those, the clause that is just that word.
  private let plainClauses: [Int?]
  /// By clause. Nil for one that is just a word.
  private let patterns: [Pattern?]
  private let patternClauses: [Int]
  /// The number of each word of the text, or -1.
  @exclusivity(unchecked) private var numbers: [Int] = []
  /// For each word of the text, where the joined words from there on end. It is empty until it is needed.
  @exclusivity(unchecked) private var joinEnds: [Int] = []

  init(_ clauses: [SearchClause]) {
    let distinct = Set(clauses.lazy.flatMap(\.words).map(\.bytes)).sorted {
      $0.count != $1.count ? $0.count < $1.count : $0.lexicographicallyPrecedes($1)
    }
    let numbers = Dictionary(uniqueKeysWithValues: zip(distinct, 0...))
    var (bytes, words): ([UInt8], [Range<Int>]) = ([], [])
    for word in distinct {
      words.append(bytes.count..<bytes.count + word.count)
      bytes += word
    }
    var plainClauses = [Int?](repeating: nil, count: distinct.count)
    var patterns = [Pattern?](repeating: nil, count: clauses.count)
    for (position, clause) in clauses.enumerated() {
      let all = clause.words.compactMap { numbers[$0.bytes] }
      if all.count == 1 && !clause.endsInPrefix {
        plainClauses[all[0]] = position
      } else {
        patterns[position] = Self.pattern(for: clause, lead: all.dropLast())
      }
    }
    (self.bytes, self.words, self.plainClauses, self.patterns) = (bytes, words, plainClauses, patterns)
    patternClauses = patterns.indices.filter { patterns[$0] != nil }
  }

  /// Visits each place where a clause starts, in no set order. `only` limits it to one clause.
  func forEachOccurrence(in list: WordList, only: Int? = nil, _ body: (_ clause: Int, _ first: Int) -> Void) {
    numbers.removeAll(keepingCapacity: true)
    joinEnds.removeAll(keepingCapacity: true)
    bytes.withUnsafeBytes { bytes in
      for position in list.words.indices {
        let number = number(of: list[position], in: bytes)
        numbers.append(number)
        if number >= 0, let clause = plainClauses[number], clause == only ?? clause { body(clause, position) }
      }
    }
    func find(_ clause: Int) {
      if let pattern = patterns[clause] { forEachOccurrence(of: pattern, in: list) { body(clause, $0) } }
    }
    if let only { find(only) } else { patternClauses.forEach(find) }
  }

  private func number(of word: Bytes, in bytes: Bytes) -> Int {
    var (low, high) = (0, words.count)
    while low < high {
      let middle = (low + high) / 2
      let order =
        word.count != words[middle].count
        ? word.count - words[middle].count : word.order(comparedTo: bytes.slice(words[middle]))
      if order == 0 { return middle }
      if order < 0 { high = middle } else { low = middle + 1 }
    }
    return -1
  }

  private func forEachOccurrence(of pattern: Pattern, in list: WordList, _ body: (_ first: Int) -> Void) {
    let (lead, numbers) = (pattern.lead, numbers)
    // How many words of the lead end just before `position`.
    var length = 0
    for position in numbers.indices {
      if length == lead.count {
        let word = list[position]
        let start = pattern.endsInPrefix ? word.slice(0..<min(word.count, pattern.last.count)) : word
        if pattern.last.withUnsafeBytes(start.hasSameBytes), hasJoins(of: pattern, at: position - length, in: list) {
          body(position - length)
        }
        if lead.isEmpty { continue }
        length = pattern.fallbacks[length]
      }
      while length > 0, lead[length] != numbers[position] { length = pattern.fallbacks[length] }
      if lead[length] == numbers[position] { length += 1 }
    }
  }

  private func hasJoins(of pattern: Pattern, at first: Int, in list: WordList) -> Bool {
    if joinEnds.isEmpty && !pattern.joins.isEmpty {
      joinEnds += list.words.indices
      for position in list.words.indices.reversed() where list.words[position].isJoinedToNext {
        joinEnds[position] = joinEnds[position + 1]
      }
    }
    return pattern.joins.allSatisfy { joinEnds[first + $0.lowerBound] >= first + $0.upperBound }
  }

  private static func pattern(for clause: SearchClause, lead: [Int]) -> Pattern {
    var (fallbacks, length) = ([0, 0], 0)
    for number in lead.dropFirst() {
      while length > 0, lead[length] != number { length = fallbacks[length] }
      if lead[length] == number { length += 1 }
      fallbacks.append(length)
    }
    let joins = clause.words.indices.split { !clause.words[$0].isJoinedToNext }
    return Pattern(
      lead: lead, fallbacks: fallbacks, last: clause.words[lead.count].bytes,
      endsInPrefix: clause.endsInPrefix, joins: joins)
  }
}
