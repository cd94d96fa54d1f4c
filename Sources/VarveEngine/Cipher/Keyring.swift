/// The secret that one open store reads and makes its files with, if it has one. Changing the encryption changes it.
final class Keyring: Sendable {
  private struct State {
    var encryption: Encryption?
    /// Later files keep the passphrase's salt, so that a compaction need not stretch it again.
    var master: MasterKey?
  }

  private let state: Locked<State>

  init(_ encryption: Encryption?) { state = Locked(State(encryption: encryption)) }

  var encryption: Encryption? { state.withLock { $0.encryption } }

  func adopt(_ other: Keyring) {
    let adopted = other.state.withLock { $0 }
    state.withLock { $0 = adopted }
  }

  /// Throws unless files of this format can be made with the secret.
  func validate(forFormat format: Int) throws {
    guard let encryption else { return }
    try encryption.validate()
    guard format < 2 else { return }
    throw VarveError(.invalid, "Format 1 cannot be encrypted. Set `maximumFormat` or `encryption` to nil.")
  }

  /// Nil if new files are plain. The first call stretches a passphrase, unless a file has been unlocked.
  @discardableResult
  func masterKey(drawingFrom entropy: Entropy) throws -> MasterKey? {
    let known = state.withLock { $0 }
    guard let encryption = known.encryption, known.master == nil else { return known.master }
    let count = MasterKey.saltBytes
    let salt = encryption.isPassphrase ? randomBytes(count, from: entropy) : [UInt8](repeating: 0, count: count)
    let master = try encryption.masterKey(salt: salt, rounds: encryption.rounds)
    remember(master)
    return master
  }

  func makeCipher(drawingFrom entropy: @escaping Entropy) throws -> FileCipher? {
    guard let master = try masterKey(drawingFrom: entropy) else { return nil }
    let (block, cipher) = try KeyBlock.draw(for: master, from: entropy)
    return FileCipher(cipher, keyBlock: block, entropy: entropy)
  }

  /// The cipher of a file that exists. A plain file has no block, and gets none.
  func unlock(_ block: KeyBlock?, of path: String, drawingFrom entropy: @escaping Entropy) throws -> FileCipher? {
    let encryption = encryption
    guard let block else {
      // Accepting it would let anyone put a store of their own making in the place of an encrypted one.
      guard encryption != nil else { return nil }
      throw VarveError(
        .wrongKey,
        "\(path) is not encrypted, but a key or passphrase was given. To encrypt it, open it without one and change its "
          + "encryption.")
    }
    let wanted = block.rounds > 0 ? "a passphrase" : "a key"
    guard let encryption else {
      throw VarveError(.keyRequired, "\(path) is encrypted with \(wanted), and none was given.")
    }
    guard encryption.isPassphrase == (block.rounds > 0) else {
      throw VarveError(.wrongKey, "\(path) is encrypted with \(wanted), but \(encryption) was given.")
    }
    let master = try encryption.masterKey(salt: block.passphraseSalt, rounds: block.rounds)
    guard let cipher = try block.cipher(for: master) else {
      let what = encryption.isPassphrase ? "passphrase" : "key"
      throw VarveError(.wrongKey, "\(path) is encrypted with another \(what) than the one that was given.")
    }
    remember(master)
    return FileCipher(cipher, keyBlock: block, entropy: entropy)
  }

  /// Unless the encryption has been changed meanwhile, which always brings a master key of its own or needs none.
  private func remember(_ master: MasterKey) {
    state.withLock { if $0.encryption != nil, $0.master == nil { $0.master = master } }
  }
}
