import VarveEncryption

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Where one key or passphrase comes from: a file, or the environment. It is never an argument, which other users can
/// list and shells keep in their history. No message quotes it.
struct SecretSource {
  static let store: SecretSource = SecretSource(prefix: "", whose: "the store's")
  static let other: SecretSource = SecretSource(prefix: "other-", whose: "OTHER's own")
  static let new: SecretSource = SecretSource(prefix: "new-", whose: "the new")

  private static var fileLimit: Int { 4096 }

  private let keyFile: Option
  private let passphraseFile: Option
  private let keyVariable: String
  private let passphraseVariable: String

  private init(prefix: String, whose: String) {
    let stem = "VARVE_" + prefix.uppercased().replacing("-", with: "_")
    (keyVariable, passphraseVariable) = (stem + "KEY", stem + "PASSPHRASE")
    keyFile = Option(name: "--\(prefix)key-file", valueName: "FILE", help: "has \(whose) key; or set \(keyVariable)")
    passphraseFile = Option(
      name: "--\(prefix)passphrase-file", valueName: "FILE",
      help: "has \(whose) passphrase; or set \(passphraseVariable)")
  }

  var options: [Option] { [keyFile, passphraseFile] }

  var advice: String {
    "Give \(keyFile.name) or \(passphraseFile.name), or set \(keyVariable) or \(passphraseVariable)."
  }

  /// Nil if none is given. A file comes before the environment.
  func read(_ arguments: Arguments) throws -> Encryption? {
    try arguments.refuseTogether(options)
    if let path = arguments[keyFile]?.text {
      guard Self.key(inHexadecimal: ArraySlice(path.utf8)) == nil || access(path, F_OK) == 0 else {
        throw Failure(
          .usage, "\(keyFile.name) takes the name of a file, and not the key itself. Or set \(keyVariable).")
      }
      let bytes = try Self.contents(of: path)
      guard let key = bytes.count == 32 ? bytes : Self.key(inHexadecimal: Self.line(in: bytes)) else {
        throw Failure(.key, "\(path) is not a key. It must hold 32 bytes, or 64 hexadecimal digits.")
      }
      return .key(key)
    }
    if let path = arguments[passphraseFile]?.text {
      return try Self.passphrase(Self.line(in: Self.contents(of: path)), from: path)
    }
    switch (Self.variable(keyVariable), Self.variable(passphraseVariable)) {
    case (nil, nil): return nil
    case (_?, _?): throw Failure(.usage, "both \(keyVariable) and \(passphraseVariable) are set. Unset one.")
    case (nil, let text?): return try Self.passphrase(text[...], from: passphraseVariable)
    case (let digits?, nil):
      guard let key = Self.key(inHexadecimal: digits[...]) else {
        throw Failure(.key, "\(keyVariable) is not a key. It must be 64 hexadecimal digits.")
      }
      return .key(key)
    }
  }

  /// Nil if nobody is there to answer.
  static func ask(_ question: String) throws -> [UInt8]? {
    guard isatty(STDERR_FILENO) == 1, let typed = getpass(question) else { return nil }
    defer { memset(typed, 0, strlen(typed)) }
    return Array(UnsafeRawBufferPointer(start: typed, count: strlen(typed)))
  }

  static func passphrase(_ bytes: ArraySlice<UInt8>, from source: String) throws -> Encryption {
    guard !bytes.isEmpty else { throw Failure(.key, "the passphrase from \(source) is empty.") }
    guard !bytes.contains(where: { $0 == 0 || $0 == UInt8(ascii: "\n") }),
      let text = String(validating: bytes, as: UTF8.self)
    else { throw Failure(.key, "the passphrase from \(source) must be one line of UTF-8.") }
    return .passphrase(text)
  }

  static func key(inHexadecimal text: ArraySlice<UInt8>) -> [UInt8]? {
    let digits = text.filter { $0 > UInt8(ascii: " ") }.map { Character(Unicode.Scalar($0)).hexDigitValue }
    guard digits.count == 64, case let values = digits.compactMap({ $0 }), values.count == 64 else { return nil }
    return (0..<32).map { UInt8(values[2 * $0] << 4 | values[2 * $0 + 1]) }
  }

  private static func variable(_ name: String) -> [UInt8]? {
    getenv(name).map { Array(UnsafeRawBufferPointer(start: $0, count: strlen($0))) }
  }

  private static func contents(of path: String) throws -> [UInt8] {
    let input = try Input(path: path)
    var bytes: [UInt8] = []
    while try input.appendNext(to: &bytes) {
      guard bytes.count <= fileLimit else {
        throw Failure(.key, "\(input.name) is too long for a key or a passphrase.")
      }
    }
    return bytes
  }

  /// Without what editors add: a byte order mark, and the ends of lines.
  private static func line(in bytes: [UInt8]) -> ArraySlice<UInt8> {
    var line = bytes.dropFirst(bytes.starts(with: [0xEF, 0xBB, 0xBF]) ? 3 : 0)
    while line.last == UInt8(ascii: "\n") || line.last == UInt8(ascii: "\r") { line.removeLast() }
    return line
  }
}

/// The secret of one store. It is read or asked for once, however often a command opens that store.
final class StoreSecret {
  private let source: SecretSource
  private var encryption: Encryption?

  init(_ arguments: Arguments, from source: SecretSource = .store) throws {
    self.source = source
    encryption = try source.read(arguments)
  }

  var isKnown: Bool { encryption != nil }

  /// Runs `open` with the secret, and asks for one if the store turns out to need it.
  func unlock<Result>(_ path: String, _ open: (Encryption?) throws -> Result) throws -> Result {
    do { return try open(encryption) } catch let error as VarveError where error.kind == .keyRequired {
      guard let typed = try SecretSource.ask("Passphrase or key for \(escaped(path)): ") else {
        throw Failure(.key, "\(error) \(source.advice)")
      }
      // A passphrase can look like a key.
      if let key = SecretSource.key(inHexadecimal: typed[...]) {
        encryption = .key(key)
        do { return try open(encryption) } catch let error as VarveError where error.kind == .wrongKey {}
      }
      encryption = try SecretSource.passphrase(typed[...], from: "the prompt")
      return try open(encryption)
    }
  }
}
