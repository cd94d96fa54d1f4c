// The few signatures of CryptoKit that VarveEncryption and the manual use.
import Foundation

public struct SymmetricKeySize: Sendable {
  public static var bits256: SymmetricKeySize { fatalError() }
}

public struct SymmetricKey: ContiguousBytes, Sendable {
  public init(data: some ContiguousBytes) {}
  public init(size: SymmetricKeySize) {}
  public func withUnsafeBytes<R>(_: (UnsafeRawBufferPointer) throws -> R) rethrows -> R { fatalError() }
}

public protocol HashFunction {}
public struct SHA256: HashFunction {}

public struct HKDF<H: HashFunction> {
  public static func deriveKey(
    inputKeyMaterial: SymmetricKey, salt: some DataProtocol, info: some DataProtocol, outputByteCount: Int
  ) -> SymmetricKey { fatalError() }
}

public enum AES {
  public enum GCM {
    public struct Nonce {
      public init(data: some DataProtocol) throws {}
    }

    public struct SealedBox {
      public init(nonce: Nonce, ciphertext: some DataProtocol, tag: some DataProtocol) throws {}
      public var ciphertext: Data { fatalError() }
      public var tag: Data { fatalError() }
    }

    public static func seal(
      _: some DataProtocol, using: SymmetricKey, nonce: Nonce? = nil, authenticating: some DataProtocol
    ) throws -> SealedBox { fatalError() }

    public static func open(_: SealedBox, using: SymmetricKey, authenticating: some DataProtocol) throws -> Data {
      fatalError()
    }
  }
}
