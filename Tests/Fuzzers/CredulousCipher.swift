import VarveEngine

/// Hides nothing and accepts every tag, so that mutated bytes reach the code that a real cipher would shield.
package final class CredulousCipher: CipherSuite, Cipher {
  package static let encryption: Encryption = Encryption(secret: [UInt8](0..<32), rounds: 0, suite: CredulousCipher())

  package func makeCipher(key: Bytes) -> any Cipher { self }

  package func expand(_ key: Bytes, salt: Bytes, info: Bytes, into output: UnsafeMutableRawBufferPointer) {
    output.initializeMemory(as: UInt8.self, repeating: 1)
  }

  package func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer) {
    output.initializeMemory(as: UInt8.self, repeating: 2)
  }

  package func encrypt(
    _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
    tag: UnsafeMutableRawPointer
  ) {
    output.copyMemory(from: input.start, byteCount: input.count)
    tag.initializeMemory(as: UInt8.self, repeating: 3, count: 16)
  }

  package func decrypt(
    _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer, tag: UnsafeRawPointer
  ) -> Bool {
    output.copyMemory(from: input.start, byteCount: input.count)
    return true
  }
}
