#if !canImport(Darwin)
  internal import CLibcrypto
  import Synchronization
  import VarveEngine

  /// OpenSSL 3's libcrypto.
  package struct SystemCipherSuite: CipherSuite {
    package init() {}

    package func makeCipher(key: Bytes) throws -> any Cipher { try LibcryptoCipher(key: key) }

    package func expand(_ key: Bytes, salt: Bytes, info: Bytes, into output: UnsafeMutableRawBufferPointer) throws {
      let context = EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nil)
      defer { EVP_PKEY_CTX_free(context) }
      var count = output.count
      guard context != nil, EVP_PKEY_derive_init(context) == 1, EVP_PKEY_CTX_set_hkdf_md(context, EVP_sha256()) == 1,
        EVP_PKEY_CTX_set1_hkdf_key(context, key.start, Int32(key.count)) == 1,
        EVP_PKEY_CTX_set1_hkdf_salt(context, salt.start, Int32(salt.count)) == 1,
        EVP_PKEY_CTX_add1_hkdf_info(context, info.start, Int32(info.count)) == 1,
        EVP_PKEY_derive(context, output.baseAddress, &count) == 1
      else { throw failure("derive a key") }
    }

    package func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer)
      throws
    {
      guard let count = Int32(exactly: passphrase.count),
        PKCS5_PBKDF2_HMAC(
          passphrase.start, count, salt.start, Int32(salt.count), Int32(rounds), EVP_sha256(), Int32(output.count),
          output.baseAddress) == 1
      else { throw failure("derive a key from the passphrase") }
    }
  }

  /// A context holds the expanded key, and serves one call at a time. Making one costs several calls, so they are kept.
  // Unchecked: `template` is only read, and a thread owns the context that it has taken from `idle`.
  private final class LibcryptoCipher: Cipher, @unchecked Sendable {
    /// Each has a cache line, and a thread keeps to its own while that is free.
    private static var placeCount: Int { 16 }
    private static var placeStride: Int { 8 }
    private static var tagBytes: Int32 { 16 }

    private let template: OpaquePointer
    private let idle: UnsafeMutablePointer<Atomic<OpaquePointer?>>

    init(key: Bytes) throws {
      guard let context = EVP_CIPHER_CTX_new() else { throw failure("set up AES-256-GCM") }
      guard EVP_EncryptInit_ex(context, EVP_aes_256_gcm(), nil, key.start, nil) == 1 else {
        EVP_CIPHER_CTX_free(context)
        throw failure("set up AES-256-GCM")
      }
      template = context
      idle = .allocate(capacity: Self.placeCount * Self.placeStride)
      for place in 0..<Self.placeCount { (idle + place * Self.placeStride).initialize(to: Atomic(nil)) }
    }

    deinit {
      for place in 0..<Self.placeCount {
        EVP_CIPHER_CTX_free(idle[place * Self.placeStride].load(ordering: .acquiring))
      }
      idle.deallocate()
      EVP_CIPHER_CTX_free(template)
    }

    func encrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeMutableRawPointer
    ) throws {
      let (place, state) = try take()
      defer { putBack(state, from: place) }
      var count: Int32 = 0
      guard EVP_EncryptInit_ex(state, nil, nil, nil, nonce) == 1,
        EVP_EncryptUpdate(state, nil, &count, context.start, Int32(context.count)) == 1,
        input.count == 0 || EVP_EncryptUpdate(state, output, &count, input.start, Int32(input.count)) == 1,
        EVP_EncryptFinal_ex(state, output, &count) == 1,
        EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_GET_TAG, Self.tagBytes, tag) == 1
      else { throw failure("encrypt") }
    }

    func decrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeRawPointer
    ) throws -> Bool {
      // Nothing so long is ever encrypted.
      guard let inputCount = Int32(exactly: input.count) else { return false }
      let (place, state) = try take()
      defer { putBack(state, from: place) }
      var count: Int32 = 0
      guard EVP_DecryptInit_ex(state, nil, nil, nil, nonce) == 1,
        EVP_CIPHER_CTX_ctrl(state, EVP_CTRL_AEAD_SET_TAG, Self.tagBytes, UnsafeMutableRawPointer(mutating: tag)) == 1,
        EVP_DecryptUpdate(state, nil, &count, context.start, Int32(context.count)) == 1,
        inputCount == 0 || EVP_DecryptUpdate(state, output, &count, input.start, inputCount) == 1
      else { throw failure("decrypt") }
      return EVP_DecryptFinal_ex(state, output, &count) == 1
    }

    @inline(__always)
    private func cell(_ place: Int) -> UnsafeMutablePointer<Atomic<OpaquePointer?>> {
      idle + (place & (Self.placeCount &- 1)) &* Self.placeStride
    }

    @inline(__always)
    private func take() throws -> (place: Int, state: OpaquePointer) {
      let home = Int(truncatingIfNeeded: (currentThreadID() &* 0x9E37_79B9_7F4A_7C15) &>> 60)
      var step = 0
      while step < Self.placeCount {
        if let state = cell(home &+ step).pointee.exchange(nil, ordering: .acquiring) { return (home, state) }
        step &+= 1
      }
      guard let state = EVP_CIPHER_CTX_new() else { throw failure("set up AES-256-GCM") }
      guard EVP_CIPHER_CTX_copy(state, template) == 1 else {
        EVP_CIPHER_CTX_free(state)
        throw failure("set up AES-256-GCM")
      }
      return (home, state)
    }

    @inline(__always)
    private func putBack(_ state: OpaquePointer, from home: Int) {
      var step = 0
      while step < Self.placeCount {
        if cell(home &+ step).pointee.compareExchange(expected: nil, desired: state, ordering: .releasing).exchanged {
          return
        }
        step &+= 1
      }
      EVP_CIPHER_CTX_free(state)
    }
  }

  private func failure(_ action: String) -> VarveError {
    let reason = ERR_reason_error_string(ERR_get_error()).map { String(cString: $0) } ?? "it gave no reason"
    return VarveError(.io, "libcrypto could not \(action): \(reason).")
  }
#endif
