#if canImport(Darwin)
  import CommonCrypto
  import CryptoKit
  import Foundation
  import VarveEngine

  /// CryptoKit, and CommonCrypto for PBKDF2, which CryptoKit lacks.
  package struct SystemCipherSuite: CipherSuite {
    package init() {}

    package func makeCipher(key: Bytes) throws -> any Cipher { CryptoKitCipher(key: SymmetricKey(data: key.buffer)) }

    package func expand(_ key: Bytes, salt: Bytes, info: Bytes, into output: UnsafeMutableRawBufferPointer) throws {
      HKDF<SHA256>.deriveKey(
        inputKeyMaterial: SymmetricKey(data: key.buffer), salt: salt.buffer, info: info.buffer,
        outputByteCount: output.count
      ).withUnsafeBytes { output.copyMemory(from: $0) }
    }

    package func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer)
      throws
    {
      let status = CCKeyDerivationPBKDF(
        CCPBKDFAlgorithm(kCCPBKDF2), passphrase.start, passphrase.count, salt.start, salt.count,
        CCPseudoRandomAlgorithm(kCCPRFHmacAlgSHA256), UInt32(rounds), output.baseAddress, output.count)
      guard status == 0 else { throw VarveError(.io, "CommonCrypto could not derive a key: error \(status).") }
    }
  }

  private final class CryptoKitCipher: Cipher {
    private let key: SymmetricKey

    init(key: SymmetricKey) { self.key = key }

    func encrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeMutableRawPointer
    ) throws {
      let nonce = try AES.GCM.Nonce(data: Data(bytes: nonce, count: 12))
      let box = try AES.GCM.seal(input.buffer, using: key, nonce: nonce, authenticating: context.buffer)
      UnsafeMutableRawBufferPointer(start: output, count: input.count).copyBytes(from: box.ciphertext)
      UnsafeMutableRawBufferPointer(start: tag, count: 16).copyBytes(from: box.tag)
    }

    func decrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeRawPointer
    ) throws -> Bool {
      let nonce = try AES.GCM.Nonce(data: Data(bytes: nonce, count: 12))
      let box = try AES.GCM.SealedBox(nonce: nonce, ciphertext: input.buffer, tag: Data(bytes: tag, count: 16))
      guard let plain = try? AES.GCM.open(box, using: key, authenticating: context.buffer) else { return false }
      UnsafeMutableRawBufferPointer(start: output, count: input.count).copyBytes(from: plain)
      return true
    }
  }
#endif
