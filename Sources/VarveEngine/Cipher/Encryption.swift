/// The key or passphrase of an encrypted store. Import `VarveEncryption` to make one.
///
///     options.encryption = .key(thirtyTwoBytes)
///
/// Printing or dumping it shows nothing of the secret.
public struct Encryption: Sendable, CustomStringConvertible, CustomReflectable {
  static var keyBytes: Int { 32 }
  /// A file says how many rounds its passphrase takes. The bound keeps a forged one from stalling an open.
  static var roundsLimit: Int { 10_000_000 }

  let suite: any CipherSuite
  /// For new stores. It is 0 for a key, which is used as it is.
  let rounds: Int
  private let secret: Secret
  private let memo: Memo = Memo()

  /// The last key that the passphrase gave, so that opening a store again is quick.
  private final class Memo: Sendable {
    let key: Locked<MasterKey?> = Locked(nil)
  }

  /// With `rounds` above 0 the secret is a passphrase.
  package init(secret: some Collection<UInt8>, rounds: Int, suite: any CipherSuite) {
    self.secret = Secret(count: secret.count) { $0.copyBytes(from: secret) }
    self.rounds = rounds
    self.suite = suite
  }

  /// Says only whether it is a key or a passphrase.
  public var description: String { isPassphrase ? "a passphrase" : "a key" }

  /// Has no children.
  public var customMirror: Mirror { Mirror(self, children: []) }

  var isPassphrase: Bool { rounds > 0 }

  func validate() throws {
    if isPassphrase {
      guard secret.count == 0 else { return }
      throw VarveError(.invalid, "The passphrase is empty. Give one, or set `encryption` to nil for a plain store.")
    }
    guard secret.count != Self.keyBytes else { return }
    throw VarveError(
      .invalid,
      "A key must be \(Self.keyBytes) random bytes, and this one has \(secret.count). For text, use a passphrase.")
  }

  /// For a passphrase this is slow, by design.
  func masterKey(salt: [UInt8], rounds: Int) throws -> MasterKey {
    guard isPassphrase else { return MasterKey(secret: secret, salt: salt, rounds: 0, suite: suite) }
    if let known = memo.key.withLock({ $0 }), known.salt == salt, known.rounds == rounds { return known }
    let stretched = try Secret(count: Self.keyBytes) { output in
      try secret.withBytes { passphrase in
        try salt.withUnsafeBytes { try suite.stretch(passphrase, salt: Bytes($0), rounds: rounds, into: output) }
      }
    }
    let made = MasterKey(secret: stretched, salt: salt, rounds: rounds, suite: suite)
    memo.key.withLock { $0 = made }
    return made
  }
}

/// What the keys of a store's files are derived from: the user's key, or a passphrase once it has been stretched.
struct MasterKey: Sendable {
  static var saltBytes: Int { 16 }

  let secret: Secret
  /// How the passphrase was stretched. Both are zero for a key.
  let salt: [UInt8]
  let rounds: Int
  let suite: any CipherSuite
}
