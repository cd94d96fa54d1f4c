/// Porter's algorithm for English suffixes, with the two later amendments to its second step ("bli" and "logi").
///
/// A stem's measure is how often a vowel is followed by a consonant in it.
struct PorterStemmer {
  private typealias SuffixRule = (suffix: StaticString, replacement: StaticString)

  // In each step only the first suffix that matches is tried, so a longer one comes before those that it ends in.
  private static let secondStep: [SuffixRule] = [
    ("ational", "ate"), ("tional", "tion"), ("enci", "ence"), ("anci", "ance"), ("izer", "ize"), ("logi", "log"),
    ("bli", "ble"), ("alli", "al"), ("entli", "ent"), ("eli", "e"), ("ousli", "ous"), ("ization", "ize"),
    ("ation", "ate"), ("ator", "ate"), ("alism", "al"), ("iveness", "ive"), ("fulness", "ful"), ("ousness", "ous"),
    ("aliti", "al"), ("iviti", "ive"), ("biliti", "ble"),
  ]
  private static let thirdStep: [SuffixRule] = [
    ("icate", "ic"), ("ative", ""), ("alize", "al"), ("iciti", "ic"), ("ical", "ic"), ("ful", ""), ("ness", ""),
  ]
  private static let fourthStep: [StaticString] = [
    "al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent", "ion", "ou", "ism", "ate", "iti",
    "ous", "ive", "ize",
  ]

  private let letters: UnsafeMutableRawBufferPointer
  private var count: Int

  /// Stems the folded word that ends `buffer`. A very short or long one stays as it is.
  static func stem(in buffer: inout ByteBuffer, from start: Int) throws {
    guard (3...64).contains(buffer.count - start) else { return }
    // No rule makes a word longer than it was at first.
    try withUnsafeTemporaryAllocation(byteCount: 64, alignment: 1) { letters in
      letters.copyMemory(from: buffer.bytes(from: start))
      var word = PorterStemmer(letters: letters, count: buffer.count - start)
      word.removeInflection()
      word.replaceSuffix(by: secondStep)
      word.replaceSuffix(by: thirdStep)
      word.removeDerivation()
      buffer.truncate(to: start)
      try buffer.append(Bytes(letters).slice(0..<word.count))
    }
  }

  /// Steps 1a to 1c.
  private mutating func removeInflection() {
    if stem(before: "sses") != nil || stem(before: "ies") != nil {
      count -= 2
    } else if stem(before: "s") != nil && letters[count - 2] != UInt8(ascii: "s") {
      count -= 1
    }
    if let stem = stem(before: "eed") {
      if measure(stem) > 0 { count -= 1 }
    } else if let stem = stem(before: "ed") ?? stem(before: "ing"), hasVowel(stem) {
      count = stem
      if self.stem(before: "at") ?? self.stem(before: "bl") ?? self.stem(before: "iz") != nil {
        replace(from: count, with: "e")
      } else if endsInDoubleConsonant && !"lsz".utf8.contains(letters[count - 1]) {
        count -= 1
      } else if measure(count) == 1 && endsInShortSyllable(count) {
        replace(from: count, with: "e")
      }
    }
    if let stem = stem(before: "y"), hasVowel(stem) { replace(from: stem, with: "i") }
  }

  /// Steps 2 and 3.
  private mutating func replaceSuffix(by rules: [SuffixRule]) {
    for rule in rules {
      guard let stem = stem(before: rule.suffix) else { continue }
      if measure(stem) > 0 { replace(from: stem, with: rule.replacement) }
      return
    }
  }

  /// Steps 4, 5a and 5b.
  private mutating func removeDerivation() {
    for suffix in Self.fourthStep {
      guard let stem = stem(before: suffix) else { continue }
      let isAllowed = self.stem(before: "ion") == nil || "st".utf8.contains(letters[stem - 1])
      if isAllowed && measure(stem) > 1 { count = stem }
      break
    }
    if let stem = stem(before: "e"), measure(stem) > (endsInShortSyllable(stem) ? 1 : 0) { count = stem }
    if stem(before: "ll") != nil && measure(count - 1) > 1 { count -= 1 }
  }

  /// The length of what comes before the suffix, if the word ends in it and has more.
  private func stem(before suffix: StaticString) -> Int? {
    let length = suffix.utf8CodeUnitCount
    guard count > length else { return nil }
    for offset in 1...length where letters[count - offset] != suffix.utf8Start[length - offset] { return nil }
    return count - length
  }

  private mutating func replace(from stem: Int, with suffix: StaticString) {
    for offset in 0..<suffix.utf8CodeUnitCount { letters[stem + offset] = suffix.utf8Start[offset] }
    count = stem + suffix.utf8CodeUnitCount
  }

  private func isVowel(_ position: Int) -> Bool {
    switch Unicode.Scalar(letters[position]) {
    case "a", "e", "i", "o", "u": true
    case "y": position > 0 && !isVowel(position - 1)
    default: false
    }
  }

  private func hasVowel(_ length: Int) -> Bool { (0..<length).contains(where: isVowel) }
  private func measure(_ length: Int) -> Int { (1..<max(1, length)).count { !isVowel($0) && isVowel($0 - 1) } }

  private var endsInDoubleConsonant: Bool {
    count > 1 && letters[count - 1] == letters[count - 2] && !isVowel(count - 1)
  }

  /// A consonant, a vowel, and a consonant other than w, x and y.
  private func endsInShortSyllable(_ length: Int) -> Bool {
    length > 2 && !isVowel(length - 3) && isVowel(length - 2) && !isVowel(length - 1)
      && !"wxy".utf8.contains(letters[length - 1])
  }
}
