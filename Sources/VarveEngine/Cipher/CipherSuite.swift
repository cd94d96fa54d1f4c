// The seam between the engine and a cryptographic library. `VarveEncryption` fills it, so a program that does not import
// that module links no such library. Every method may be called from any thread, and throws only if the library fails.

package protocol CipherSuite: Sendable {
  /// AES-256-GCM under a key of 32 bytes.
  func makeCipher(key: Bytes) throws -> any Cipher
  /// HKDF with SHA-256.
  func expand(_ key: Bytes, salt: Bytes, info: Bytes, into output: UnsafeMutableRawBufferPointer) throws
  /// PBKDF2 with HMAC-SHA-256.
  func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer) throws
}

/// A nonce has 12 bytes and a tag 16. The output is as long as the input, and may be the very same bytes.
package protocol Cipher: AnyObject, Sendable {
  func encrypt(
    _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
    tag: UnsafeMutableRawPointer) throws
  /// Returns false if the tag does not hold. The output is then meaningless.
  func decrypt(
    _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer, tag: UnsafeRawPointer
  ) throws -> Bool
}
