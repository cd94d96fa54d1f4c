/// A way to rewrite text so that texts which should be equal have equal bytes.
///
/// Canonically equivalent texts have the same form, and every form but `natural` is text in NFC.
enum TextForm: Int, CaseIterable, Sendable {
  /// NFC alone.
  case composed
  /// As `String.lowercased()` gives it.
  case lowercased
  case caseFolded
  /// Case folded, and without accents.
  case unaccented
  /// `unaccented`, with numbers rewritten so that the bytes sort as ``TextCollation/natural`` says.
  case natural

  /// The name in plans and in the signatures of stored indexes.
  var label: String {
    switch self {
    case .composed: "composed"
    case .lowercased: "lowercased"
    case .caseFolded: "case"
    case .unaccented: "caseAndAccents"
    case .natural: "natural"
    }
  }

  /// For messages.
  var ignoredDifferences: String {
    switch self {
    case .composed: "composition"
    case .lowercased, .caseFolded: "case"
    case .unaccented: "case and accents"
    case .natural: "case, accents and leading zeros"
    }
  }

  /// Whether texts that are equal in `other` are surely equal in this form, which is another one.
  func ignoresMore(than other: TextForm) -> Bool { rawValue > other.rawValue && other != .lowercased }

  /// The definition of the form, less the numbers of `natural`. `append` is a faster way to the same bytes.
  func applied(to text: String) -> String {
    switch self {
    case .composed: return text
    case .lowercased: return text.lowercased()
    case .caseFolded, .unaccented, .natural:
      let folded = Self.composing(Self.composing(text).unicodeScalars.map(\.caseFolded).joined())
      return self == .caseFolded ? folded : Accents.removed(from: folded)
    }
  }

  /// Appends the form of UTF-8 text that does not lie in `buffer`.
  ///
  /// - Returns: Whether each scalar, before and after, is a `Character` of its own, CR LF aside.
  @discardableResult
  func append(_ text: Bytes, to buffer: inout ByteBuffer) throws -> Bool {
    let start = buffer.count
    var isSimple = true
    var offset = 0
    while true {
      offset = try appendASCII(text, from: offset, to: &buffer)
      guard offset < text.count else { break }
      offset = try appendBeyondASCII(text, from: offset, to: &buffer, isSimple: &isSimple)
    }
    if self == .natural { try NaturalNumbers.rewrite(in: &buffer, from: start) }
    return isSimple
  }

  static func composing(_ text: String) -> String {
    String(decoding: Normalization.composed(text), as: UTF8.self)
  }

  /// Appends a run of ASCII, eight bytes at a time, and returns where it ends.
  @inline(__always)
  private func appendASCII(_ text: Bytes, from start: Int, to buffer: inout ByteBuffer) throws -> Int {
    var offset = start
    while offset < text.count {
      let (word, available) = text.word(at: offset)
      let count = min(available, (word & Word.highBits).trailingZeroBitCount / 8)
      try buffer.append(littleEndian: self == .composed ? word : Word.lowercased(word), byteCount: count)
      offset &+= count
      if count < 8 { break }
    }
    return offset
  }

  /// Appends a run of other scalars, and returns where it ends. The byte before `start` is ASCII, and is appended.
  @inline(never)
  private func appendBeyondASCII(_ text: Bytes, from start: Int, to buffer: inout ByteBuffer, isSimple: inout Bool)
    throws
    -> Int
  {
    var offset = start
    // Where the last scalar began, in the text and in the buffer. A mark may combine with it.
    var last = start > 0 ? (offset: start - 1, count: buffer.count - 1) : (offset: 0, count: buffer.count)
    while offset < text.count, text[offset] >= 0x80 {
      let (replacement, length) = ScalarTable.replacement(at: offset, in: text, form: self)
      if let replacement {
        last = (offset, buffer.count)
        try buffer.append(littleEndian: replacement.bytes, byteCount: replacement.count)
        offset += length
        continue
      }
      while offset < text.count, text[offset] >= 0x80 {
        let next = ScalarTable.replacement(at: offset, in: text, form: self)
        guard next.replacement == nil else { break }
        offset += next.length
      }
      buffer.truncate(to: last.count)
      let cluster = String(decoding: text.slice(last.offset..<offset), as: UTF8.self)
      try buffer.append(contentsOf: Normalization.composed(applied(to: cluster)))
      isSimple = false
    }
    return offset
  }
}

extension Unicode.Scalar {
  /// The full case folding, up to canonical equivalence. The standard library publishes only the mappings to lower
  /// and upper case, from which it follows.
  var caseFolded: String {
    // `changesWhenCaseFolded` keeps the dotless i apart from i, with which it shares a capital.
    guard properties.changesWhenCaseFolded else { return String(self) }
    let upper = properties.lowercaseMapping.uppercased()
    let lower = upper.lowercased()
    // Cherokee folds to its capitals.
    return lower.unicodeScalars.contains { $0.properties.changesWhenCaseFolded } ? upper : lower
  }
}
