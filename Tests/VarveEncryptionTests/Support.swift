import Foundation
import Testing
import VarveEncryption

extension Encryption {
  static let first = key([UInt8](0..<32))
  static let second = key([UInt8](1..<33))
}

/// A folder that is removed with its last reference.
final class Folder: Sendable {
  let path: String

  init() throws {
    let url = FileManager.default.temporaryDirectory.resolvingSymlinksInPath().appending(path: "varve-\(UUID())")
    try FileManager.default.createDirectory(at: url, withIntermediateDirectories: true)
    path = url.path
  }

  deinit { try? FileManager.default.removeItem(atPath: path) }

  var store: String { path + "/store" }

  var files: [String: Data] {
    get throws {
      let names = try FileManager.default.contentsOfDirectory(atPath: path)
      return try Dictionary(
        uniqueKeysWithValues: names.map { ($0, try Data(contentsOf: URL(filePath: path + "/" + $0))) })
    }
  }

  func holds(_ text: String) throws -> Bool { try files.values.contains { $0.range(of: Data(text.utf8)) != nil } }

  func open(
    _ encryption: Encryption?, name: String = "store", _ change: (inout KeyValueStore.Options) -> Void = { _ in }
  )
    throws -> KeyValueStore
  {
    var options = KeyValueStore.Options()
    options.encryption = encryption
    change(&options)
    return try KeyValueStore(path: path + "/" + name, options: options)
  }
}

extension KeyValueStore {
  func contents(of keyspace: Keyspace = .default) throws -> [String: String] {
    var contents: [String: String] = [:]
    try read { snapshot in
      try snapshot.view.scan(.all, in: keyspace) { key, value in
        contents[String(decoding: key, as: UTF8.self)] = String(decoding: value, as: UTF8.self)
        return true
      }
    }
    return contents
  }

  func text(_ key: String, in keyspace: Keyspace = .default) throws -> String? {
    try get(key, in: keyspace).map { String(decoding: $0, as: UTF8.self) }
  }

  func put(all pairs: [String: String], in keyspace: Keyspace = .default) throws {
    try write(durability: .buffered) { transaction in
      for (key, value) in pairs.sorted(by: { $0.key < $1.key }) { try transaction.put(key, value, in: keyspace) }
    }
  }
}

func expectError(
  _ kind: VarveError.Kind, mentioning text: String = "", sourceLocation: SourceLocation = #_sourceLocation,
  _ body: () throws -> Any
) {
  let error = #expect(throws: VarveError.self, sourceLocation: sourceLocation) { try body() }
  guard let error else { return }
  #expect(error.kind == kind, "\(error)", sourceLocation: sourceLocation)
  #expect(text.isEmpty || error.description.contains(text), "\(error)", sourceLocation: sourceLocation)
}
