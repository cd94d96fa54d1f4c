// Texts are compared character by character, so "e" is no prefix of "é". A string that is nil matches nothing.
extension ObjectFilter {
  /// The string starts with `prefix`. Ignoring case compares both `lowercased()`.
  public static func hasPrefix(_ keyPath: KeyPath<E, String>, _ prefix: String, ignoringCase: Bool = false) -> Self {
    Self(keyPath, TextPattern(prefix, at: .start, form: ignoringCase ? .lowercased : .composed)) { $0 }
  }

  /// The string is not nil, and starts with `prefix`.
  public static func hasPrefix(_ keyPath: KeyPath<E, String?>, _ prefix: String, ignoringCase: Bool = false) -> Self {
    Self(keyPath, TextPattern(prefix, at: .start, form: ignoringCase ? .lowercased : .composed)) { $0 }
  }

  /// The string starts with `prefix` once both are folded.
  public static func hasPrefix(_ keyPath: KeyPath<E, String>, _ prefix: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(prefix, at: .start, form: folding.form)) { $0 }
  }

  /// The string is not nil, and starts with `prefix` once both are folded.
  public static func hasPrefix(_ keyPath: KeyPath<E, String?>, _ prefix: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(prefix, at: .start, form: folding.form)) { $0 }
  }

  /// The string ends with `suffix`. With a folding, both are folded first.
  public static func hasSuffix(_ keyPath: KeyPath<E, String>, _ suffix: String, folding: TextFolding? = nil) -> Self {
    Self(keyPath, TextPattern(suffix, at: .end, form: folding?.form ?? .composed)) { $0 }
  }

  /// The string is not nil, and ends with `suffix`.
  public static func hasSuffix(_ keyPath: KeyPath<E, String?>, _ suffix: String, folding: TextFolding? = nil) -> Self {
    Self(keyPath, TextPattern(suffix, at: .end, form: folding?.form ?? .composed)) { $0 }
  }

  /// The string holds `text`. Ignoring case compares both `lowercased()`.
  public static func contains(_ keyPath: KeyPath<E, String>, _ text: String, ignoringCase: Bool = false) -> Self {
    Self(keyPath, TextPattern(text, at: .anywhere, form: ignoringCase ? .lowercased : .composed)) { $0 }
  }

  /// The string is not nil, and holds `text`.
  public static func contains(_ keyPath: KeyPath<E, String?>, _ text: String, ignoringCase: Bool = false) -> Self {
    Self(keyPath, TextPattern(text, at: .anywhere, form: ignoringCase ? .lowercased : .composed)) { $0 }
  }

  /// The string holds `text` once both are folded.
  public static func contains(_ keyPath: KeyPath<E, String>, _ text: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(text, at: .anywhere, form: folding.form)) { $0 }
  }

  /// The string is not nil, and holds `text` once both are folded.
  public static func contains(_ keyPath: KeyPath<E, String?>, _ text: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(text, at: .anywhere, form: folding.form)) { $0 }
  }

  /// The string equals `text` once both are folded.
  public static func equals(_ keyPath: KeyPath<E, String>, _ text: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(text, at: .whole, form: folding.form)) { $0 }
  }

  /// The string is not nil, and equals `text` once both are folded.
  public static func equals(_ keyPath: KeyPath<E, String?>, _ text: String, folding: TextFolding) -> Self {
    Self(keyPath, TextPattern(text, at: .whole, form: folding.form)) { $0 }
  }

  /// `Stored` is `String` or its optional, and `unwrap` gives the text if there is one.
  private init<Stored>(
    _ keyPath: KeyPath<E, Stored>, _ pattern: TextPattern, unwrap: @escaping @Sendable (Stored) -> String?
  ) {
    self.init(
      keyPath, .matchesText, pattern, keys: { _ in .matching(pattern) },
      holds: {
        try unwrap($0).map(pattern.matches) ?? false
      })
  }
}
