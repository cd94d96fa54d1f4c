/// The words of one text as a search sees them: folded, and perhaps stemmed. One thread uses it, for text after text.
///
/// In a script that is written without spaces, each character counts as a word, and is joined to the one beside it.
final class WordList {
  struct Entry {
    /// Where the word lies in the text.
    let source: Range<Int>
    /// Where its folded bytes lie in the list.
    fileprivate let folded: Range<Int>
    fileprivate(set) var isJoinedToNext: Bool = false
  }

  /// Only this many folded bytes of a word count, so that any word fits a key.
  static var longestWord: Int { 128 }

  @exclusivity(unchecked) private(set) var words: [Entry] = []
  @exclusivity(unchecked) private var buffer: ByteBuffer = ByteBuffer()
  private let stems: Bool

  init(stemming: TextStemming?) { stems = stemming != nil }

  /// The word's folded bytes, which hold no control character. They are valid until the next `read`.
  subscript(position: Int) -> Bytes { buffer.bytes.slice(words[position].folded) }

  /// The bytes of a word that is joined to the next, and of that one.
  func pair(at position: Int) -> Bytes {
    buffer.bytes.slice(words[position].folded.lowerBound..<words[position + 1].folded.upperBound)
  }

  func read(_ string: String) throws {
    var string = string
    try string.withUTF8 { try read(Bytes($0)) }
  }

  func read(_ text: Bytes) throws {
    words.removeAll(keepingCapacity: true)
    buffer.reset()
    var (start, unspacedEnd) = (0, -1)
    while start < text.count {
      if let end = try addPlainWord(at: start, of: text) {
        start = end &+ 1
        continue
      }
      let end: Int
      let (kind, scalarEnd) = WordBreakClass.of(scalarAt: start, in: text)
      if kind == .unspaced || kind == .katakana {
        end = WordBreaker.end(ofMarksAt: scalarEnd, in: text)
        let count = words.count
        try add(start..<end, of: text)
        if unspacedEnd == start && words.count > count { words[count - 1].isJoinedToNext = true }
        unspacedEnd = words.count > count ? end : -1
      } else {
        let segment = WordBreaker.segment(at: start, in: text)
        end = segment.end
        if segment.isWord { try add(start..<end, of: text) }
      }
      start = end
    }
  }

  /// Most words are ASCII letters and digits, before an ASCII character that is no part of a word. This adds one, which
  /// may be empty, and returns its end. Nil if it takes the whole of UAX #29 to tell.
  @inline(__always)
  private func addPlainWord(at start: Int, of text: Bytes) throws -> Int? {
    let first = buffer.count
    var end = start
    while end < text.count {
      let word = text.word(at: end).word
      let count = Word.alphanumericCount(in: word)
      // This bit makes a letter small, and every digit has it.
      try buffer.append(littleEndian: word | Word.repeating(0x20), byteCount: count)
      end &+= count
      if count < 8 { break }
    }
    guard end == text.count || text[end] == 0x20 || Self.endsPlainWord(at: end, in: text) else {
      buffer.truncate(to: first)
      return nil
    }
    try endWord(start..<end, foldedFrom: first)
    return end
  }

  @inline(__always)
  private static func endsPlainWord(at offset: Int, in text: Bytes) -> Bool {
    switch text[offset] {
    // ' , . : and ; may join two parts of a word, and _ is part of one.
    case 0x27, 0x2C, 0x2E, 0x3A, 0x3B: offset &+ 1 == text.count || text[offset &+ 1] == 0x20
    case 0x5F, 0x80...: false
    default: true
    }
  }

  private func add(_ source: Range<Int>, of text: Bytes) throws {
    let (start, word) = (buffer.count, text.slice(source))
    try TextForm.unaccented.append(word, to: &buffer)
    if !word.isASCII { straightenApostrophes(from: start) }
    try endWord(source, foldedFrom: start)
  }

  @inline(__always)
  private func endWord(_ source: Range<Int>, foldedFrom start: Int) throws {
    guard buffer.count > start else { return }
    buffer.truncate(to: start + Self.longestWord)
    if stems { try PorterStemmer.stem(in: &buffer, from: start) }
    if buffer.count > start { words.append(Entry(source: source, folded: start..<buffer.count)) }
  }

  /// Keyboards differ in whether they give ' or ’.
  private func straightenApostrophes(from start: Int) {
    var (read, written) = (start, start)
    while read < buffer.count {
      let isCurly =
        read + 2 < buffer.count && buffer[read] == 0xE2 && buffer[read + 1] == 0x80 && buffer[read + 2] == 0x99
      buffer[written] = isCurly ? 0x27 : buffer[read]
      (read, written) = (read + (isCurly ? 3 : 1), written + 1)
    }
    buffer.truncate(to: written)
  }
}
