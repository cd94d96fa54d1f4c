@_exported import VarveEngine

extension Encryption {
  /// What OWASP's guide to password storage asks of PBKDF2 with SHA-256.
  private static var passphraseRounds: Int { 600_000 }

  /// Encrypts with a key of 32 random bytes, such as an array or `Data`. With any other length, opening throws `.invalid`.
  ///
  /// Keep the key away from the store, as in the Keychain. Nothing can read the store without it.
  public static func key(_ bytes: some Collection<UInt8>) -> Encryption {
    Encryption(secret: bytes, rounds: 0, suite: SystemCipherSuite())
  }

  /// Encrypts with a key that is derived from a passphrase. That is slow by design, so open the store off the main thread.
  ///
  /// Spellings that Swift takes for equal, such as é in one code point or in two, are the same passphrase.
  public static func passphrase(_ text: String) -> Encryption { passphrase(text, rounds: passphraseRounds) }

  /// For tests, which cannot wait for the usual rounds.
  package static func passphrase(_ text: String, rounds: Int) -> Encryption {
    Encryption(secret: Normalization.composed(text), rounds: rounds, suite: SystemCipherSuite())
  }
}
