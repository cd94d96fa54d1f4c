import VarveEncryption

extension Command {
  static let encrypt: Command = Command(
    name: "encrypt", operands: ["STORE"], summary: "encrypt the store, or change its key or passphrase",
    details: """
      Rewrites the store under a new key or passphrase, and asks for a passphrase if neither is given. If that is
      interrupted, the store has either its old encryption or the new one. A store that is encrypted already needs its
      present key too. A key is 32 random bytes, or those as 64 hexadecimal digits. Backups keep their old encryption.
      """,
    options: SecretSource.new.options + [.json],
    examples: [
      "varvectl encrypt app.varve",
      "(umask 077; head -c 32 /dev/urandom > new.key); varvectl encrypt app.varve --new-key-file new.key",
      "varvectl encrypt app.varve --key-file old.key --new-key-file new.key",
    ]
  ) { arguments, output in
    let given = try SecretSource.new.read(arguments)
    let encryption = try withWritableStore(arguments, creating: false, upgrades: true) { store in
      let encryption = try given ?? askForNewPassphrase()
      try withProgressBar("Encrypting") { try store.changeEncryption(to: encryption, progress: $0) }
      return encryption
    }
    output.report(
      arguments, json: ["encrypted": .bool(true)], text: "Encrypted \(escaped(arguments.storePath)) with \(encryption)."
    )
  }

  static let decrypt: Command = Command(
    name: "decrypt", operands: ["STORE"], summary: "rewrite an encrypted store as plaintext",
    details: """
      Replaces the store with one that anybody who can read the file can read. If that is interrupted, the store stays
      encrypted, but part of it may lie beside it as plaintext until it is next opened for writing.
      """,
    options: [.json],
    examples: ["varvectl decrypt app.varve --key-file app.key"]
  ) { arguments, output in
    try withWritableStore(arguments, creating: false) { store in
      guard try store.statistics().isEncrypted else { throw refusal("\(arguments.storePath) is not encrypted.") }
      try withProgressBar("Decrypting") { try store.changeEncryption(to: nil, progress: $0) }
    }
    output.report(
      arguments, json: ["encrypted": .bool(false)],
      text: "Decrypted \(escaped(arguments.storePath)). The file is now plaintext.")
  }

  /// The same command, taking the secret of its store.
  var takingSecret: Command {
    var command = self
    command.options += SecretSource.store.options
    return command
  }
}

private func askForNewPassphrase() throws -> Encryption {
  guard let typed = try SecretSource.ask("New passphrase: ") else {
    throw Failure(.usage, "a new key or passphrase is needed. \(SecretSource.new.advice)")
  }
  let encryption = try SecretSource.passphrase(typed[...], from: "the prompt")
  guard try SecretSource.ask("Type it again: ") == typed else { throw refusal("the two passphrases differ.") }
  return encryption
}

extension Output {
  /// For a command that is about to print what a store holds. On a terminal it is plain to see.
  func warnOfPlaintext(from stores: KeyValueStore...) throws {
    guard !isTerminal, let store = try stores.first(where: { try $0.statistics().isEncrypted }) else { return }
    say("\(store.path) is encrypted, but this output is plaintext.")
  }
}
