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
      else { throw libcryptoFailure("derive a key") }
    }

    package func stretch(_ passphrase: Bytes, salt: Bytes, rounds: Int, into output: UnsafeMutableRawBufferPointer)
      throws
    {
      guard let count = Int32(exactly: passphrase.count),
        PKCS5_PBKDF2_HMAC(
          passphrase.start, count, salt.start, Int32(salt.count), Int32(rounds), EVP_sha256(), Int32(output.count),
          output.baseAddress) == 1
      else { throw libcryptoFailure("derive a key from the passphrase") }
    }
  }

  /// Making a context costs several calls, so they are kept.
  // Unchecked: a thread owns the context that it has taken from `idle`.
  private final class LibcryptoCipher: Cipher, @unchecked Sendable {
    private typealias Cell = Atomic<LibcryptoGCM.Context?>

    /// Each has a cache line, and a thread keeps to its own while that is free.
    private static var placeCount: Int { 16 }
    private static var placeStride: Int { 8 }

    private let gcm: LibcryptoGCM
    private let key: Secret
    private let idle: UnsafeMutablePointer<Cell>

    init(key: Bytes) throws {
      gcm = try LibcryptoGCM.system.get()
      self.key = Secret(count: key.count) { $0.copyMemory(from: key.buffer) }
      idle = .allocate(capacity: Self.placeCount * Self.placeStride)
      for place in 0..<Self.placeCount { cell(place).initialize(to: Atomic(nil)) }
    }

    deinit {
      for place in 0..<Self.placeCount {
        if let state = cell(place).pointee.load(ordering: .acquiring) { gcm.free(state) }
      }
      idle.deallocate()
    }

    func encrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeMutableRawPointer
    ) throws {
      let (place, state) = try take()
      defer { putBack(state, from: place) }
      try gcm.encrypt(input, into: output, associated: context, nonce: nonce, tag: tag, in: state)
    }

    func decrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, context: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeRawPointer
    ) throws -> Bool {
      let (place, state) = try take()
      defer { putBack(state, from: place) }
      return try gcm.decrypt(input, into: output, associated: context, nonce: nonce, tag: tag, in: state)
    }

    @inline(__always)
    private func cell(_ place: Int) -> UnsafeMutablePointer<Cell> {
      idle + (place & (Self.placeCount &- 1)) &* Self.placeStride
    }

    @inline(__always)
    private func take() throws -> (place: Int, state: LibcryptoGCM.Context) {
      let home = Int(truncatingIfNeeded: (currentThreadID() &* 0x9E37_79B9_7F4A_7C15) &>> 60)
      var step = 0
      while step < Self.placeCount {
        if let state = cell(home &+ step).pointee.exchange(nil, ordering: .acquiring) { return (home, state) }
        step &+= 1
      }
      return (home, try key.withBytes(gcm.makeContext))
    }

    @inline(__always)
    private func putBack(_ state: LibcryptoGCM.Context, from home: Int) {
      var step = 0
      while step < Self.placeCount {
        if cell(home &+ step).pointee.compareExchange(expected: nil, desired: state, ordering: .releasing).exchanged {
          return
        }
        step &+= 1
      }
      gcm.free(state)
    }
  }

  func libcryptoFailure(_ action: String) -> VarveError {
    let reason = ERR_reason_error_string(ERR_get_error()).map { String(cString: $0) } ?? "it gave no reason"
    return VarveError(.io, "libcrypto could not \(action): \(reason).")
  }
#endif
