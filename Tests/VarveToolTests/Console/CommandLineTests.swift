import Foundation
import Testing
import Varve

@Suite struct CommandLineTests {
  static let readers = [
    "info s", "get s a", "scan s", "export s Book", "dump s", "log s", "verify s", "backup s b", "salvage s r",
  ]
  static let writers = [
    "put s a 2", "delete s a", "load s /dev/null", "compact s", "import s Book /dev/null", "remove s Book 9",
  ]

  let sandbox: Sandbox

  init() throws { sandbox = try Sandbox() }

  @Test func everyCommandHasHelpWithAnExample() throws {
    let overview = try sandbox.succeed("varvectl --help").output
    #expect(overview.contains("Exit status:"))
    for name in (Self.readers + Self.writers).map({ $0.prefix { $0 != " " } }) {
      let page = try sandbox.succeed("varvectl \(name) --help").output
      let examples = page.components(separatedBy: "Examples:\n").dropFirst().joined()
      #expect(overview.contains("\n  \(name) STORE") && examples.contains("varvectl \(name) "), "\(name)")
      #expect(try sandbox.succeed("varvectl help \(name)").output == page)
    }
    #expect(try sandbox.succeed("varvectl --version").output.wholeMatch(of: /varvectl \d+\.\d+\.\d+\n/) != nil)
  }

  @Test func aWrongCommandLineIsExplained() throws {
    for (words, message) in [
      ("", "a command is needed"), ("scna s", "Did you mean 'scan'?"), ("VERIFY s", "Did you mean 'verify'?"),
      ("comp s", "Did you mean 'compact'?"), ("frobnicate", "is not a command. See"), ("get s", "KEY is missing"),
      ("scan s --limt 3", "Did you mean '--limit'?"), ("scan s --limit", "needs a value"),
      ("info ''", "STORE is empty"),
      ("scan s --limit -1", "whole number"), ("scan s -n 99999999999999999999", "whole number"),
      ("put s a b c", "'c' is one operand too many"), ("info s --json=1", "takes no value"),
      ("scan s -n 1 -n 2", "given twice"), ("put s --base64 a! b", "is not base64"), ("info $'\\xff'", "not UTF-8"),
      ("info -", "STORE must be a file"), ("put - a 1", "STORE must be a file"), ("backup s -", "COPY must be a file"),
      ("backup s new/", "as in 'new/copy.varve'"), ("salvage s ./", "COPY is a folder"),
    ] {
      try sandbox.refuse("varvectl " + words, 2, message)
    }
  }

  @Test func onlyPutAndLoadCreateAStore() throws {
    for words in Self.readers + ["delete s a", "compact s", "import s Book /dev/null", "remove s Book 9", "diff s s"] {
      try sandbox.refuse("varvectl " + words, 6, "/s")
    }
    try sandbox.refuse("varvectl put missing/s a 1", 6, "missing")
    try sandbox.refuse("varvectl load s missing.jsonl", 6, "cannot read missing.jsonl")
    try sandbox.refuse("varvectl load s .", 6, "cannot read .")
  }

  @Test func someoneElsesFileIsLeftAlone() throws {
    try sandbox.write(Array("SQLite format 3\0".utf8) + repeatElement(0, count: 20_000), to: "s")
    for words in Self.readers + Self.writers { try sandbox.refuse("varvectl " + words, 4, "store") }
  }

  @Test func readersWorkBesideARunningAppAndWritersAreLockedOut() throws {
    let app = try makeLibrary(at: sandbox.path("s"))
    try app.storage.put("a", "1")
    for words in Self.writers { try sandbox.refuse("varvectl " + words, 5, "backup and salvage still work") }
    let before = try sandbox.files()
    for words in Self.readers { #expect(try !sandbox.succeed("varvectl " + words).bytes.isEmpty, "\(words)") }
    #expect(try sandbox.files().filter { $0.key.hasPrefix("s") } == before)
    try app.close()
  }

  @Test func aClosedPipeEndsQuietlyAndAFailedWriteDoesNot() throws {
    let store = try KeyValueStore(path: sandbox.path("s"))
    try store.write { for number in 0..<1000 { try $0.put("key \(number)", String(repeating: "v", count: 1000)) } }
    try store.close()
    for name in ["scan", "dump"] { #expect(try sandbox.succeed("varvectl \(name) s | head -n 1").lines.count == 1) }
    try sandbox.refuse("varvectl dump s 1</dev/null", 6, "cannot write to standard output")
  }

  @Test func storedControlCharactersNeverReachATerminal() throws {
    let nasty = "\u{1B}]0;x\u{7}\u{9B}2J\u{7F}"
    let app = try makeLibrary(at: sandbox.path("s"), title: nasty)
    try app.storage.put("a", nasty)
    try app.storage.put(nasty, nasty, in: app.storage.keyspace(nasty))
    try app.close()
    try makeLibrary(at: sandbox.path("other")).close()
    for words in [
      "get s a", "get s a --json", "scan s", "dump s", "export s Book", "info s", "log s",
      "export s Book --csv", "export s Book --table", "diff s other",
      "scan s -k $'\\e]0;x\\a\u{9B}2J'",
    ] {
      let shown = try sandbox.run("varvectl " + words, onTerminal: true).output
      let controls = shown.unicodeScalars.filter {
        $0.properties.generalCategory == .control && !"\r\n\t".unicodeScalars.contains($0)
      }
      #expect(shown.contains("2J") && controls.isEmpty, "\(words): \(shown.debugDescription)")
    }
    #expect(try sandbox.succeed("varvectl get s a").output == nasty)
  }

  @Test func bashCompletesCommandsAndTheirOptions() throws {
    func complete(_ words: String) throws -> String {
      try sandbox.succeed(
        #"eval "$(varvectl completions bash)"; COMP_WORDS=(varvectl \#(words)); COMP_CWORD=$((${#COMP_WORDS[@]} - 1));"#
          + #" _varvectl; printf %s "${COMPREPLY[*]}""#
      ).output
    }
    #expect(
      try [complete("d"), complete("export s Book --c"), complete("get s")] == [
        "delete dump diff decrypt", "--count --csv", "",
      ])
    for shell in ["zsh", "fish"] {
      #expect(try sandbox.succeed("varvectl completions " + shell).output.contains("dry-run"))
    }
    try sandbox.refuse("varvectl completions zhs", 2, "Did you mean 'zsh'?")
  }

  @Test func longCommandsDrawAProgressBarOnATerminal() throws {
    try makeLibrary(at: sandbox.path("s")).close()
    for words in [
      "verify s", "compact s", "backup s b", "salvage s r", "dump s >dump", "load new dump", "export s Book >books",
      "import s Book books", "diff s b >differences",
    ] {
      let outcome = try sandbox.run("varvectl " + words, onTerminal: true)
      #expect(outcome.status == 0 && outcome.output.contains("█ 100%"), "\(words): \(outcome.output.debugDescription)")
    }
  }
}
