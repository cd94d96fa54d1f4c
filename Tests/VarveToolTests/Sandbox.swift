import Foundation
import Testing
import Varve

/// A temporary folder in which the real programs run.
final class Sandbox {
  struct Outcome {
    let status: Int32
    let bytes: [UInt8]
    let error: String

    var output: String { String(decoding: bytes, as: UTF8.self) }
    var lines: [String] { output.split(separator: "\n").map(String.init) }

    func objects() throws -> [[String: Any]] {
      try lines.map { try #require(JSONSerialization.jsonObject(with: Data($0.utf8)) as? [String: Any]) }
    }
  }

  private static let products =
    Bundle(for: Sandbox.self).bundleURL.pathExtension == "xctest"
    ? Bundle(for: Sandbox.self).bundleURL.deletingLastPathComponent() : Bundle.main.bundleURL

  private let root = FileManager.default.temporaryDirectory.appending(path: "varve-tools-\(UUID())").path

  init() throws { try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true) }

  deinit { try? FileManager.default.removeItem(atPath: root) }

  var folder: String { root + "/work" }

  func path(_ name: String) -> String { "\(folder)/\(name)" }

  func write(_ bytes: some Sequence<UInt8>, to name: String) throws {
    try Data(bytes).write(to: URL(filePath: path(name)))
  }

  /// Every file in the folder, with its bytes.
  func files() throws -> [String: Data] {
    let names = try FileManager.default.contentsOfDirectory(atPath: folder)
    return try Dictionary(uniqueKeysWithValues: names.map { ($0, try Data(contentsOf: URL(filePath: path($0)))) })
  }

  /// Runs a bash command line with the built programs on its PATH. With `onTerminal`, its standard output and
  /// standard error are one terminal, and what that shows is the outcome's output.
  @discardableResult
  func run(_ command: String, onTerminal: Bool = false) throws -> Outcome {
    var (screen, terminal): (Int32, Int32) = (-1, -1)
    if onTerminal { try #require(openpty(&screen, &terminal, nil, nil, nil) == 0) }
    defer { for descriptor in [screen, terminal] where descriptor >= 0 { close(descriptor) } }
    var name = [CChar](repeating: 0, count: 256)
    if onTerminal { try #require(ttyname_r(terminal, &name, name.count) == 0) }
    let device = String(decoding: name.prefix { $0 != 0 }.map(UInt8.init), as: UTF8.self)

    // The marker tells the reader of the terminal that the command has ended.
    let marker = "<end>"
    let script = """
      cd '\(folder)'; PATH='\(Self.products.path)':$PATH; set -o pipefail
      exec </dev/null >../output 2>../error; \(onTerminal ? "exec >\(device) 2>&1; trap 'printf \"\(marker)\"' EXIT" : "")
      \(command)
      """
    let arguments = ["/bin/bash", "-c", script].map { $0.withCString(strdup) }
    defer { for argument in arguments { free(argument) } }
    var child = pid_t()
    try #require(posix_spawn(&child, "/bin/bash", nil, nil, arguments + [nil], environ) == 0)

    var shown: [UInt8] = []
    var byte: UInt8 = 0
    while onTerminal, !shown.reversed().starts(with: marker.utf8.reversed()), read(screen, &byte, 1) == 1 {
      shown.append(byte)
    }
    var status: Int32 = 0
    while waitpid(child, &status, 0) < 0, errno == EINTR {}
    return Outcome(
      status: status & 0x7F == 0 ? status >> 8 : 128 + status & 0x7F,
      bytes: onTerminal
        ? shown.dropLast(marker.utf8.count) : Array(try Data(contentsOf: URL(filePath: root + "/output"))),
      error: String(decoding: try Data(contentsOf: URL(filePath: root + "/error")), as: UTF8.self))
  }

  /// Runs a command that must succeed in silence on standard error.
  @discardableResult
  func succeed(_ command: String, sourceLocation: SourceLocation = #_sourceLocation) throws -> Outcome {
    let outcome = try run(command)
    try #require(
      outcome.status == 0 && outcome.error.isEmpty, "\(command): \(outcome.error)", sourceLocation: sourceLocation)
    return outcome
  }

  /// Runs a command that must fail with this status and message, print no data and change no file.
  func refuse(_ command: String, _ status: Int32, _ message: String, sourceLocation: SourceLocation = #_sourceLocation)
    throws
  {
    let before = try files()
    let outcome = try run(command)
    let isRefused = outcome.status == status && outcome.error.contains(message) && outcome.bytes.isEmpty
    #expect(
      isRefused, "\(command) gave \(outcome.status): \(outcome.error)\(outcome.output)", sourceLocation: sourceLocation)
    #expect(try files() == before, "\(command) changed a file", sourceLocation: sourceLocation)
  }

  /// Every keyspace's keys and values, as the library reads them.
  func contents(of name: String, encryption: Encryption? = nil) throws -> [String: [[UInt8]: [UInt8]]] {
    var options = KeyValueStore.Options()
    options.encryption = encryption
    options.isReadOnly = true
    return try KeyValueStore(path: path(name), options: options).read { snapshot in
      var contents: [String: [[UInt8]: [UInt8]]] = [:]
      for keyspace in [.default] + snapshot.keyspaces() {
        var records: [[UInt8]: [UInt8]] = [:]
        try snapshot.scan(in: keyspace) { key, value in
          records[key.withUnsafeBytes { Array($0) }] = value.withUnsafeBytes { Array($0) }
          return true
        }
        contents[keyspace.name] = records
      }
      return contents
    }
  }
}
