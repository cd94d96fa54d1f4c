import Foundation
import Testing

@testable import VarveEngine

/// SplitMix64.
struct Seeded: RandomNumberGenerator {
  var state: UInt64

  mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed = (state ^ state >> 30) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ mixed >> 27) &* 0x94D0_49BB_1331_11EB
    return mixed ^ mixed >> 31
  }

  mutating func below(_ limit: Int) -> Int { Int(next() % UInt64(limit)) }

  mutating func bytes(_ count: Int) -> [UInt8] {
    var bytes: [UInt8] = []
    while bytes.count < count { withUnsafeBytes(of: next()) { bytes += $0 } }
    return Array(bytes.prefix(count))
  }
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

  var store: String { file("store") }
  var checkpoint: String { store + Sidecar.checkpointSuffix }
  var names: [String] { get throws { try FileManager.default.contentsOfDirectory(atPath: path).sorted() } }

  func file(_ name: String) -> String { path + "/" + name }

  func open(_ options: KeyValueStore.Options = .init()) throws -> KeyValueStore {
    try KeyValueStore(path: store, options: options)
  }
}

enum Backend: CaseIterable {
  case memory, disk

  func open(in folder: Folder, _ options: KeyValueStore.Options = .init()) throws -> KeyValueStore {
    self == .memory ? try .inMemory(options: options) : try folder.open(options)
  }
}

extension KeyValueStore.Options {
  static func tiny(_ maintenance: Tuning.Maintenance = .inline) -> Self {
    var options = Self()
    options.tuning = .tiny
    options.tuning.maintenance = maintenance
    return options
  }

  func with(_ change: (inout Self) -> Void) -> Self {
    var copy = self
    change(&copy)
    return copy
  }
}

extension KeyValueStore {
  func text(_ key: String, in keyspace: Keyspace = .default) throws -> String? {
    try get(key, in: keyspace).map { String(decoding: $0, as: UTF8.self) }
  }

  func keys(_ range: KeyRange = .all, in keyspace: Keyspace = .default, reversed: Bool = false) throws -> [String] {
    var keys: [String] = []
    try read { snapshot in
      try snapshot.scan(range, in: keyspace, reversed: reversed) { key, _ in
        keys.append(String(decoding: copy(key), as: UTF8.self))
        return true
      }
    }
    return keys
  }

  func contents() throws -> [[UInt8]: [UInt8]] {
    var contents: [[UInt8]: [UInt8]] = [:]
    try read { snapshot in
      try snapshot.scan { key, value in
        contents[copy(key)] = copy(value)
        return true
      }
    }
    return contents
  }

  /// Puts `numbered(i)` with a value that names the round, in one commit.
  func fill(_ range: Range<Int>, round: Int = 0) throws {
    try write(durability: .buffered) { transaction in
      for index in range { try transaction.put(numbered(index), "value \(index) of round \(round)") }
    }
  }
}

func numbered(_ index: Int) -> String { "key" + String(1_000_000 + index) }

func copy(_ span: RawSpan) -> [UInt8] { span.withUnsafeBytes { Array($0) } }

func bytes(of path: String) throws -> [UInt8] { Array(try Data(contentsOf: URL(filePath: path))) }

func size(of path: String) -> Int { (try? FileManager.default.attributesOfItem(atPath: path)[.size] as? Int) ?? 0 }

func permissions(of path: String) throws -> Int? {
  try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int
}

/// Changes a file in place.
func edit(_ path: String, _ change: (inout [UInt8]) throws -> Void) throws {
  var contents = try bytes(of: path)
  try change(&contents)
  try Data(contents).write(to: URL(filePath: path))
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

/// Runs closures on threads of their own, and returns when all have finished.
func together(_ count: Int, _ body: @escaping @Sendable (Int) throws -> Void) throws {
  let failures = Shared<[String]>([])
  let workers = try (0..<count).map { index in
    try Worker { do { try body(index) } catch { failures.update { $0.append("\(error)") } } }
  }
  for worker in workers { worker.join() }
  #expect(failures.value == [])
}

/// A value that threads share, and can wait on.
final class Shared<Value>: @unchecked Sendable {
  private let lock = Lock()
  private let changed = Condition()
  private var stored: Value

  init(_ value: Value) { stored = value }

  var value: Value { lock.withLock { stored } }

  func update(_ change: (inout Value) -> Void) {
    lock.withLock {
      change(&stored)
      changed.broadcast()
    }
  }

  func wait(until isReady: (Value) -> Bool) { lock.withLock { while !isReady(stored) { changed.wait(lock) } } }
}
