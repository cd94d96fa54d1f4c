import Foundation
import Testing

@testable import varvectl

@Suite struct EncryptionCommandTests {
  static let hexadecimal = String(repeating: "0f", count: 32)

  let sandbox: Sandbox

  /// `s` is encrypted with the key in `key`.
  init() throws {
    sandbox = try Sandbox()
    try sandbox.write([UInt8](repeating: 15, count: 32), to: "key")
    try sandbox.write([UInt8](repeating: 16, count: 32), to: "other")
    try sandbox.succeed("varvectl put s patient confidential --key-file key")
  }

  func showsPlaintext() throws -> Bool {
    try sandbox.files().values.contains { $0.range(of: Data("confidential".utf8)) != nil }
  }

  @Test func everyCommandWorksWithTheKeyAndThoseThatPrintContentsSaySo() throws {
    let key = "export VARVE_KEY=\(Self.hexadecimal); "
    for words in [
      "put s a 1", "delete s a", "load s /dev/null", "log s", "compact s", "verify s", "backup s b", "salvage s r",
    ] {
      try sandbox.succeed(key + "varvectl " + words)
    }
    #expect(try sandbox.succeed(key + "varvectl info r --json").objects()[0]["encrypted"] as? Bool == true)
    try sandbox.succeed(key + "varvectl put b patient well")
    for words in ["get s patient", "scan s", "dump s", "diff s b", "log b --commit 4"] {
      let outcome = try sandbox.run(key + "varvectl " + words)
      #expect(outcome.output.contains("confidential") && outcome.error.contains("this output is plaintext"), "\(words)")
    }
    #expect(try !showsPlaintext())
  }

  @Test func aMissingWrongOrMalformedSecretIsExplainedAndNeverQuoted() throws {
    try sandbox.write("hunter2".utf8, to: "short")
    try sandbox.write("\n".utf8, to: "empty")
    try sandbox.write([0xFF, 0xFE, 97, 0], to: "utf16")
    try sandbox.succeed("varvectl put plain a 1")
    for (command, status, message) in [
      ("varvectl info s", 7, "Give --key-file"), ("varvectl put s a 1", 7, "Give --key-file"),
      ("varvectl verify s --key-file other", 7, "another key"), ("varvectl salvage s r", 7, "Give --key-file"),
      ("VARVE_PASSPHRASE=hunter2 varvectl put s a 1", 7, "but a passphrase"),
      ("VARVE_KEY=hunter2 varvectl info s", 7, "64 hexadecimal"), ("varvectl info s --key-file short", 7, "32 bytes"),
      ("varvectl info s --key-file /dev/zero", 7, "too long"),
      ("varvectl info s --passphrase-file empty", 7, "is empty"),
      ("varvectl info s --passphrase-file utf16", 7, "UTF-8"),
      ("varvectl info s --key-file gone", 6, "cannot read gone"),
      ("varvectl put plain a 2 --key-file key", 7, "is not encrypted"),
      ("varvectl decrypt plain", 3, "is not encrypted"),
      ("varvectl info s --key=hunter2", 2, "--key-file"), ("varvectl encrypt plain", 2, "--new-key-file"),
      ("VARVE_KEY=0 VARVE_PASSPHRASE=hunter2 varvectl info s", 2, "Unset one"),
      ("varvectl info s --key-file \(Self.hexadecimal)", 2, "not the key itself"),
      ("varvectl backup s b --format 1 --key-file key", 3, "Format 1"),
    ] as [(String, Int32, String)] {
      try sandbox.refuse(command + " 2>&1 | sed /hunter2/d >&2", status, message)
    }
  }

  @Test func aSortOfSecretKeysMakesNoTemporaryFile() throws {
    let sorter = IDSorter(isDescending: true, limit: .max, usesFiles: false, memoryBytes: 2000)
    for id in 0...UInt8.max { try sorter.add([id], by: [id]) }
    var found: [UInt8] = []
    try sorter.forEachID {
      found += $0
      return true
    }
    #expect(sorter.runCount == 0 && found == (0...UInt8.max).reversed())
  }

  @Test func aKeyFileIsReadAsEditorsSaveIt() throws {
    for text in [Self.hexadecimal + "\n", "\u{FEFF}" + Self.hexadecimal.uppercased() + "\r\n"] {
      try sandbox.write(text.utf8, to: "typed")
      try sandbox.succeed("varvectl verify s --key-file typed")
    }
  }

  @Test func aStoreIsRekeyedDecryptedAndEncrypted() throws {
    try sandbox.succeed("varvectl backup s before --key-file key")
    try sandbox.succeed("varvectl encrypt s --key-file key --new-key-file <(cat other)")
    try sandbox.refuse("varvectl info s --key-file key", 7, "another key")
    #expect(try sandbox.run("varvectl diff s before --key-file other --other-key-file key").status == 0)
    #expect(try sandbox.succeed("varvectl decrypt s --key-file other").output.contains("plaintext") && showsPlaintext())
    #expect(try sandbox.run("varvectl diff before s --key-file key").status == 0)
    try sandbox.write("\u{FEFF}open sésame\r\n".utf8, to: "phrase")
    try sandbox.succeed("varvectl encrypt s --new-passphrase-file phrase")
    #expect(try !showsPlaintext())
    #expect(try sandbox.run("VARVE_PASSPHRASE='open sésame' varvectl get s patient").output == "confidential")
  }

  @Test func aTerminalIsAskedForTheSecretAndDoesNotShowIt() throws {
    let script = """
      import os, pty, sys
      child, terminal = pty.fork()
      if child == 0: os.execvp("varvectl", ["varvectl", "get", "s", "patient"])
      shown = b""
      while not shown.endswith(b": "): shown += os.read(terminal, 100)
      os.write(terminal, b"\(Self.hexadecimal)\\n")
      while b"confidential" not in shown and (more := os.read(terminal, 100)): shown += more
      sys.stdout.buffer.write(shown)
      """
    try sandbox.write(script.utf8, to: "type.py")
    let shown = try sandbox.succeed("python3 type.py").output
    #expect(shown.hasPrefix("Passphrase or key for s: ") && shown.contains("confidential") && !shown.contains("0f0f"))
  }
}
