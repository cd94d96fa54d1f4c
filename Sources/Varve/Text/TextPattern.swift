/// A test of whether a text starts with, ends with, holds or equals another, `Character` by `Character`, once both
/// are in one form.
struct TextPattern: Equatable, Sendable {
  enum Place: Sendable {
    case start, end, anywhere, whole
  }

  let place: Place
  let form: TextForm
  /// The wanted text, in the form.
  let text: String
  private let bytes: [UInt8]
  /// Whether a match of `bytes` could be half of CR LF, which is one character.
  private let hasLineBreak: Bool

  init(_ text: String, at place: Place, form: TextForm) {
    assert(form != .natural)
    self.place = place
    self.form = form
    self.text = TextForm.composing(form.applied(to: text))
    bytes = Array(self.text.utf8)
    hasLineBreak = bytes.contains { $0 == 0x0A || $0 == 0x0D }
  }

  func matches(_ string: String) throws -> Bool {
    var string = string
    var scratch = ByteBuffer()
    return try string.withUTF8 { try matches(utf8: Bytes($0), scratch: &scratch) }
  }

  func matches(utf8: Bytes, scratch: inout ByteBuffer) throws -> Bool {
    scratch.removeAll()
    let isSimple = try form.append(utf8, to: &scratch)
    let formed = scratch.bytes
    guard bytes.withUnsafeBytes({ holds($0, in: formed) }) else { return false }
    if place == .whole || bytes.isEmpty || (isSimple && !hasLineBreak) { return true }
    return matchesCharacters(of: String(decoding: formed, as: UTF8.self))
  }

  /// The bytes match, but perhaps only part of a character.
  @inline(never)
  private func matchesCharacters(of formed: String) -> Bool {
    switch place {
    case .start: formed.starts(with: text)
    case .end: formed.reversed().starts(with: text.reversed())
    case .anywhere: Array(formed).firstRange(of: Array(text)) != nil
    case .whole: formed == text
    }
  }

  @inline(__always)
  private func holds(_ wanted: Bytes, in text: Bytes) -> Bool {
    guard wanted.count <= text.count else { return false }
    switch place {
    case .start: return text.slice(0..<wanted.count).hasSameBytes(as: wanted)
    case .end: return text.slice(text.count &- wanted.count..<text.count).hasSameBytes(as: wanted)
    case .anywhere: return wanted.isEmpty || Self.finds(wanted, in: text)
    case .whole: return text.hasSameBytes(as: wanted)
    }
  }

  /// Tries eight starts at a time, by their first and last bytes.
  @inline(__always)
  private static func finds(_ wanted: Bytes, in text: Bytes) -> Bool {
    let lastOffset = wanted.count &- 1
    let (first, last) = (Word.repeating(wanted[0]), Word.repeating(wanted[lastOffset]))
    let startCount = text.count &- lastOffset
    var offset = 0
    while offset < startCount {
      var candidates = Word.zeros(
        in: (text.word(at: offset).word ^ first) | (text.word(at: offset &+ lastOffset).word ^ last))
      while candidates != 0 {
        let start = offset &+ candidates.trailingZeroBitCount / 8
        if start < startCount, text.slice(start..<start &+ wanted.count).hasSameBytes(as: wanted) { return true }
        candidates &= candidates &- 1
      }
      offset &+= 8
    }
    return false
  }
}
