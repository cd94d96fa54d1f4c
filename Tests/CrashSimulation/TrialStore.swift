import VarveEncryption

/// The real file of a trial with several processes. Its name tells each of them whether it is encrypted.
enum TrialStore {
  private static let encryptedName: String = "/encrypted.varve"

  static func path(in folder: String, isEncrypted: Bool) -> String {
    folder + (isEncrypted ? encryptedName : "/plain.varve")
  }

  static func encryption(of path: String) -> Encryption? { path.hasSuffix(encryptedName) ? .key([UInt8](0..<32)) : nil }
}
