#if !canImport(Darwin)
  internal import CLibcrypto
  import VarveEngine

  /// The AES-256-GCM that libcrypto is configured to use, called as provider-cipher(7) describes. The `EVP_` functions
  /// call the same code, but look up parameters by name on the way, which costs a short record half as much again.
  // Unchecked: nothing changes after `init`, and the provider is never unloaded.
  struct LibcryptoGCM: @unchecked Sendable {
    typealias Context = UnsafeMutableRawPointer

    private typealias Parameters = UnsafeMutablePointer<OSSL_PARAM>
    private typealias Count = UnsafeMutablePointer<Int>
    private typealias Begin =
      @convention(c) (Context, UnsafeRawPointer?, Int, UnsafeRawPointer?, Int, Parameters?) -> Int32

    static let system: Result<LibcryptoGCM, any Error> = Result { try LibcryptoGCM() }

    private static var missing: VarveError { libcryptoFailure("find AES-256-GCM") }

    private let provider: UnsafeMutableRawPointer?
    private let new: @convention(c) (UnsafeMutableRawPointer?) -> Context?
    private let beginEncrypting: Begin
    private let beginDecrypting: Begin
    private let update: @convention(c) (Context, UnsafeMutableRawPointer?, Count, Int, UnsafeRawPointer, Int) -> Int32
    private let finish: @convention(c) (Context, UnsafeMutableRawPointer, Count, Int) -> Int32
    private let getParameters: @convention(c) (Context, Parameters) -> Int32
    /// Overwrites the key too.
    let free: @convention(c) (Context) -> Void

    private init() throws {
      // The cipher is never freed, so that it keeps its provider loaded.
      guard let cipher = EVP_CIPHER_fetch(nil, "AES-256-GCM", nil), let owner = EVP_CIPHER_get0_provider(cipher) else {
        throw Self.missing
      }
      var isUncached: Int32 = 0
      guard let algorithms = OSSL_PROVIDER_query_operation(owner, OSSL_OP_CIPHER, &isUncached) else {
        throw Self.missing
      }
      defer { OSSL_PROVIDER_unquery_operation(owner, OSSL_OP_CIPHER, algorithms) }
      let found = (0...).lazy.map { algorithms[$0] }.prefix { $0.algorithm_names != nil }.first {
        EVP_CIPHER_is_a(cipher, String(String(cString: $0.algorithm_names).prefix { $0 != ":" })) == 1
      }
      guard let table = found?.implementation else { throw Self.missing }
      func require<Function>(_ id: Int32) throws -> Function {
        let entry = (0...).lazy.map { table[$0] }.prefix { $0.function_id != 0 }.first { $0.function_id == id }
        guard let function = entry?.function else { throw Self.missing }
        return unsafeBitCast(function, to: Function.self)
      }
      provider = OSSL_PROVIDER_get0_provider_ctx(owner)
      new = try require(OSSL_FUNC_CIPHER_NEWCTX)
      beginEncrypting = try require(OSSL_FUNC_CIPHER_ENCRYPT_INIT)
      beginDecrypting = try require(OSSL_FUNC_CIPHER_DECRYPT_INIT)
      update = try require(OSSL_FUNC_CIPHER_UPDATE)
      finish = try require(OSSL_FUNC_CIPHER_FINAL)
      getParameters = try require(OSSL_FUNC_CIPHER_GET_CTX_PARAMS)
      free = try require(OSSL_FUNC_CIPHER_FREECTX)
    }

    /// A context holds the expanded key, and serves one call at a time. It is made from the key, since early releases
    /// of OpenSSL 3 cannot copy one.
    func makeContext(key: Bytes) throws -> Context {
      guard let context = new(provider) else { throw libcryptoFailure("set up AES-256-GCM") }
      guard beginEncrypting(context, key.start, key.count, nil, 0, nil) == 1 else {
        free(context)
        throw libcryptoFailure("set up AES-256-GCM")
      }
      return context
    }

    @inline(__always)
    func encrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, associated: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeMutableRawPointer, in context: Context
    ) throws {
      var count = 0
      guard beginEncrypting(context, nil, 0, nonce, 12, nil) == 1,
        absorb(input, into: output, associated: associated, in: context), finish(context, output, &count, 0) == 1,
        Self.withParameter(tag: tag, { getParameters(context, $0) }) == 1
      else { throw libcryptoFailure("encrypt") }
    }

    @inline(__always)
    func decrypt(
      _ input: Bytes, into output: UnsafeMutableRawPointer, associated: Bytes, nonce: UnsafeRawPointer,
      tag: UnsafeRawPointer, in context: Context
    ) throws -> Bool {
      var count = 0
      guard Self.withParameter(tag: .init(mutating: tag), { beginDecrypting(context, nil, 0, nonce, 12, $0) }) == 1,
        absorb(input, into: output, associated: associated, in: context)
      else { throw libcryptoFailure("decrypt") }
      return finish(context, output, &count, 0) == 1
    }

    @inline(__always)
    private func absorb(_ input: Bytes, into output: UnsafeMutableRawPointer, associated: Bytes, in context: Context)
      -> Bool
    {
      var count = 0
      guard update(context, nil, &count, associated.count, associated.start, associated.count) == 1 else {
        return false
      }
      return input.count == 0 || update(context, output, &count, input.count, input.start, input.count) == 1
    }

    @inline(__always)
    private static func withParameter(tag: UnsafeMutableRawPointer, _ body: (Parameters) -> Int32) -> Int32 {
      let name = UnsafeRawPointer(("tag" as StaticString).utf8Start).assumingMemoryBound(to: CChar.self)
      let type = UInt32(OSSL_PARAM_OCTET_STRING)
      // An empty parameter ends the list.
      var list = (OSSL_PARAM(key: name, data_type: type, data: tag, data_size: 16, return_size: -1), OSSL_PARAM())
      return withUnsafeMutablePointer(to: &list) { $0.withMemoryRebound(to: OSSL_PARAM.self, capacity: 2, body) }
    }
  }
#endif
