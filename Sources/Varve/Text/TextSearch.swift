/// What to look for in the text of an entity's `.fullText` rule. Pass it to ``ObjectFilter/search(_:)``.
///
/// The text is only ever words, whatever quotes or operators it holds. Case and accents are ignored.
public struct TextSearch: Hashable, Sendable {
  enum Kind: Sendable {
    case allWords, anyWord, phrase, asTyped
  }

  let kind: Kind
  let text: String

  /// Every word occurs, in any order and any of the properties.
  public static func allWords(_ text: String) -> TextSearch { TextSearch(kind: .allWords, text: text) }
  /// At least one word occurs.
  public static func anyWord(_ text: String) -> TextSearch { TextSearch(kind: .anyWord, text: text) }
  /// The words occur one after the other, in one string.
  public static func phrase(_ text: String) -> TextSearch { TextSearch(kind: .phrase, text: text) }
  /// Like ``allWords(_:)``, but the last word may be the start of a longer one.
  public static func asTyped(_ text: String) -> TextSearch { TextSearch(kind: .asTyped, text: text) }

  /// Whether the text has no word. Such a search matches nothing.
  public var isEmpty: Bool { (try? clauses(stemming: nil))?.isEmpty ?? false }

  /// Where the search's words or phrase occur in `string`, for highlighting. The ranges ascend, do not overlap, and
  /// cover whole words. Pass the stemming of the rule, if it has one. A text too large for memory gets no ranges.
  public func ranges(in string: String, stemming: TextStemming? = nil) -> [Range<String.Index>] {
    let list = WordList(stemming: stemming)
    guard (try? list.read(string)) != nil, let clauses = try? clauses(stemming: stemming) else { return [] }
    var spans: [Range<Int>] = []
    ClauseFinder(clauses).forEachOccurrence(in: list) { clause, first in
      let last = first + clauses[clause].words.count - 1
      spans.append(list.words[first].source.lowerBound..<list.words[last].source.upperBound)
    }
    var ranges: [Range<String.Index>] = []
    var (index, offset) = (string.startIndex, 0)
    func advance(to target: Int) -> String.Index {
      (index, offset) = (string.utf8.index(index, offsetBy: target - offset), target)
      return index
    }
    for span in spans.sorted(by: { $0.lowerBound < $1.lowerBound }) where span.upperBound > offset {
      let start = span.lowerBound < offset ? ranges.removeLast().lowerBound : advance(to: span.lowerBound)
      ranges.append(start..<advance(to: span.upperBound))
    }
    return ranges
  }

  /// The distinct things to look for, in the order of the text.
  func clauses(stemming: TextStemming?) throws -> [SearchClause] {
    let list = WordList(stemming: stemming)
    try list.read(text)
    var clauses: [SearchClause] = []
    var positions: [SearchClause: Int] = [:]
    var clause = SearchClause()
    for (position, word) in list.words.enumerated() {
      let isLast = position == list.words.count - 1
      clause.words.append(SearchClause.Word(bytes: Array(list[position]), isJoinedToNext: word.isJoinedToNext))
      guard isLast || (kind != .phrase && !word.isJoinedToNext) else { continue }
      clause.endsInPrefix = isLast && kind == .asTyped
      if let known = positions[clause] {
        clauses[known].repeatCount += 1
      } else {
        positions[clause] = clauses.count
        clauses.append(clause)
      }
      clause = SearchClause()
    }
    return clauses
  }
}

/// A way to reduce words to their stems, so that a search finds their other forms.
public struct TextStemming: Hashable, Sendable {
  let name: String

  /// Porter's algorithm: "connected" finds "connections".
  public static let english: TextStemming = TextStemming(name: "english")
}

/// Words that must occur one after the other. Most clauses have one.
struct SearchClause: Hashable {
  struct Word: Hashable {
    let bytes: [UInt8]
    let isJoinedToNext: Bool
  }

  var words: [Word] = []
  var endsInPrefix: Bool = false
  /// How often the search names the clause. Each time counts toward a score.
  var repeatCount: Int = 1
}
