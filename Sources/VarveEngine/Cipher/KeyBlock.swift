/// What an encrypted file says of its key. None of it is secret.
///
/// Every file has a random salt, and so a key of its own. The same derivation gives a check value, because GCM alone
/// cannot tell a wrong key from damage.
struct KeyBlock: Sendable {
  static var byteCount: Int { 88 }
  /// AES-256-GCM, HKDF-SHA-256 and PBKDF2-HMAC-SHA-256.
  static var knownScheme: UInt32 { 1 }
  /// The scheme, the rounds, the passphrase's salt and the file's. All of them go into the derivation.
  private static var saltedCount: Int { 56 }

  let bytes: [UInt8]

  var scheme: UInt32 { bytes.withUnsafeBytes { Bytes($0).start.u32(0) } }
  var rounds: Int { bytes.withUnsafeBytes { Int(Bytes($0).start.u32(4)) } }
  var passphraseSalt: [UInt8] { Array(bytes[8..<8 + MasterKey.saltBytes]) }

  /// The block of a new file, and that file's cipher.
  static func draw(for master: MasterKey, from entropy: Entropy) throws -> (block: KeyBlock, cipher: any Cipher) {
    var salted = withUnsafeBytes(of: (knownScheme, UInt32(master.rounds))) { Array($0) } + master.salt
    salted += randomBytes(saltedCount - salted.count, from: entropy)
    let (cipher, check) = try derive(from: master, salted: salted)
    return (KeyBlock(bytes: salted + check), cipher)
  }

  /// Nil if the file was made with another key.
  func cipher(for master: MasterKey) throws -> (any Cipher)? {
    let (cipher, check) = try Self.derive(from: master, salted: Array(bytes[..<Self.saltedCount]))
    return check.elementsEqual(bytes[Self.saltedCount...]) ? cipher : nil
  }

  private static func derive(from master: MasterKey, salted: [UInt8]) throws -> (any Cipher, check: [UInt8]) {
    let derived = try Secret(count: 2 * Encryption.keyBytes) { output in
      try master.secret.withBytes { key in
        try salted.withUnsafeBytes { salt in
          try Array("Varve file key".utf8).withUnsafeBytes {
            try master.suite.expand(key, salt: Bytes(salt), info: Bytes($0), into: output)
          }
        }
      }
    }
    return try derived.withBytes {
      let cipher = try master.suite.makeCipher(key: $0.slice(0, count: Encryption.keyBytes))
      return (cipher, Array($0.dropping(Encryption.keyBytes).buffer))
    }
  }
}

/// The system's random numbers or, in a simulation, the seed's.
typealias Entropy = @Sendable () -> UInt64

/// `count` is a multiple of 8.
func randomBytes(_ count: Int, from entropy: Entropy) -> [UInt8] {
  (0..<count / 8).map { _ in entropy() }.withUnsafeBytes { Array($0) }
}
