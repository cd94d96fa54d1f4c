import VarveEncryption
import VarveTesting

/// Records every nonce that a store and its descendants encrypt with, whether or not the result reaches a disk.
package final class NonceLedger: Sendable {
  private struct Use: Hashable {
    /// The first bytes of the key, which are as good as all of them.
    let key: UInt64
    let head: UInt64
    let tail: UInt32
  }

  private struct Suite: CipherSuite {
    let ledger: NonceLedger

    func makeCipher(key: Bytes) throws -> any Cipher {
      RecordingCipher(try SystemCipherSuite().makeCipher(key: key), name: key.start.u64(0), ledger: ledger)
    }

    func expand(_ key: Bytes, salt: Bytes, info: Bytes, into output: UnsafeMutableRawBufferPointer) throws {
      try SystemCipherSuite().expand(key, salt: salt, info: info, into: output)
    }

    func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer) throws {
      try SystemCipherSuite().stretch(passphrase, salt: salt, rounds: rounds, into: output)
    }
  }

  private final class RecordingCipher: Cipher {
    private let cipher: any Cipher
    private let name: UInt64
    private let ledger: NonceLedger

    init(_ cipher: any Cipher, name: UInt64, ledger: NonceLedger) {
      (self.cipher, self.name, self.ledger) = (cipher, name, ledger)
    }

    func encrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeMutableRawPointer
    ) throws {
      let use: Use = Use(key: name, head: nonce.u64(0), tail: nonce.u32(8))
      ledger.state.withLock { if !$0.uses.insert(use).inserted { $0.hasRepeat = true } }
      try cipher.encrypt(input, into: output, context: context, nonce: nonce, tag: tag)
    }

    func decrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeRawPointer
    ) throws -> Bool {
      try cipher.decrypt(input, into: output, context: context, nonce: nonce, tag: tag)
    }
  }

  private let state: Locked<(uses: Set<Use>, hasRepeat: Bool)> = Locked(([], false))

  package init() {}

  /// A key whose nonces are recorded here.
  package var encryption: Encryption { Encryption(secret: [UInt8](0..<32), rounds: 0, suite: Suite(ledger: self)) }

  package var count: Int { state.withLock { $0.uses.count } }

  package func check() throws {
    if state.withLock({ $0.hasRepeat }) { throw Violation("a nonce was used twice under one key") }
  }

  /// For a run that starts again from its seed, and so draws the same numbers as the last.
  package func forget() { state.withLock { $0.uses = [] } }
}

extension [UInt8] {
  /// The first of these texts that the bytes hold.
  package func firstHeld(among markers: [String]) -> String? {
    withUnsafeBytes { buffer in
      let bytes: Bytes = Bytes(buffer)
      return markers.first { marker in
        Array(marker.utf8).withUnsafeBytes { wanted in
          var offset: Int = 0
          while let found = bytes.firstOffset(of: wanted[0], from: offset), found + wanted.count <= bytes.count {
            if bytes.slice(found, count: wanted.count).compare(Bytes(wanted)) == 0 { return true }
            offset = found + 1
          }
          return false
        }
      }
    }
  }
}

extension DiskRecording {
  /// Throws if any write to any file held one of these texts, even if the file is gone.
  package func requireNoWrite(of markers: [String]) throws {
    for case .write(_, let offset, let bytes) in changes {
      if let marker = bytes.firstHeld(among: markers) {
        throw Violation("\"\(marker)\" was written at offset \(offset)")
      }
    }
  }
}
