import Foundation
import Testing
import Varve

/// A path in a folder of its own, which goes away with the object.
final class Scratch: Sendable {
  let folder: String
  var path: String { folder + "/test.varve" }

  init() throws {
    folder = FileManager.default.temporaryDirectory.appendingPathComponent("varve-\(UUID())").path
    try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true)
  }

  deinit { try? FileManager.default.removeItem(atPath: folder) }

  var bytes: Data? { FileManager.default.contents(atPath: path) }

  /// One run of an app: opens the store, lends it and closes it.
  @discardableResult
  func launch<R>(
    _ entities: [any Entity.Type], migrations: [Migration] = [], options: ObjectStore.Options = .init(),
    _ body: (ObjectStore) throws -> R = { _ in }
  ) throws -> R {
    let store = try ObjectStore(path: path, entities: entities, migrations: migrations, options: options)
    let result = try body(store)
    try store.close()
    return result
  }

  /// Expects the launch to be refused with all of the words, and the file to stay as it was.
  func expectRefusal(
    _ entities: [any Entity.Type], migrations: [Migration] = [], options: ObjectStore.Options = .init(),
    saying words: String..., at location: SourceLocation = #_sourceLocation
  ) {
    let before = bytes
    expectError(.schemaMismatch, words: words, at: location) {
      try launch(entities, migrations: migrations, options: options)
    }
    #expect(bytes == before, sourceLocation: location)
  }
}

enum Backend: CaseIterable {
  case memory, disk

  func open(_ entities: [any Entity.Type], seed: ((ObjectContext) throws -> Void)? = nil) throws -> Fixture {
    guard self == .disk else { return Fixture(store: try .inMemory(entities: entities, seed: seed), scratch: nil) }
    let scratch = try Scratch()
    return Fixture(store: try ObjectStore(path: scratch.path, entities: entities, seed: seed), scratch: scratch)
  }
}

/// Keeps a store's folder until the end of the test.
struct Fixture: ~Copyable {
  let store: ObjectStore
  let scratch: Scratch?

  deinit { try? store.close() }
}

extension ObjectStore {
  func add(_ objects: any Entity...) throws {
    try write { context in
      for object in objects { try context.insert(object) }
    }
  }

  func all<E: Entity>(_ type: E.Type) throws -> [E] {
    try newContext().fetch(E.all)
  }

  func one<E: Entity>(_ type: E.Type, _ id: E.ID) throws -> E? {
    try newContext().fetch(type, id: id)
  }

  /// The blocking `write`, for async tests.
  func edit(_ body: (ObjectContext) throws -> Void) throws {
    try write(body)
  }
}

extension ObjectContext {
  /// The blocking `save`, for async tests.
  @discardableResult
  func saveBlocking() throws -> SavedChanges { try save() }
}

/// A value that closures on several threads can share.
final class Shared<Value: Sendable>: Sendable {
  private let locked: Locked<Value>

  init(_ value: Value) { locked = Locked(value) }

  var value: Value { locked.withLock { $0 } }

  func change(_ body: (inout Value) -> Void) { locked.withLock { body(&$0) } }
}

func expectError<R>(
  _ kind: VarveError.Kind, _ words: String..., at location: SourceLocation = #_sourceLocation, _ body: () throws -> R
) {
  expectError(kind, words: words, at: location, body)
}

func expectError<R>(_ kind: VarveError.Kind, words: [String], at location: SourceLocation, _ body: () throws -> R) {
  do {
    _ = try body()
    Issue.record("Nothing was thrown, instead of .\(kind).", sourceLocation: location)
  } catch let error as VarveError where error.kind == kind && words.allSatisfy(error.description.contains) {
  } catch {
    let found = (error as? VarveError).map { ".\($0.kind): " } ?? ""
    Issue.record("Expected .\(kind) with \(words), and got \(found)\(error)", sourceLocation: location)
  }
}

/// Far quicker to compile than `#expect`.
func expectEqual<T: Equatable>(_ actual: T, _ expected: T, at location: SourceLocation = #_sourceLocation) {
  if actual != expected { Issue.record("Expected \(expected), and got \(actual)", sourceLocation: location) }
}

struct SeededGenerator: RandomNumberGenerator {
  var state: UInt64

  mutating func next() -> UInt64 {
    state = state &* 6_364_136_223_846_793_005 &+ 1_442_695_040_888_963_407
    let mixed = (state ^ state >> 32) &* 0xD6E8_FEB8_6659_FD93
    return mixed ^ mixed >> 32
  }
}

struct UserError: Error {}

struct Note: Entity, Equatable {
  var id: Int
  var text = ""
  var stars = 0
}

struct Account: Entity, Equatable {
  var id: Int
  var balance: Int

  static var rules: [Rule<Self>] { [.check("balance is not negative") { $0.balance >= 0 }] }
}

extension ObjectStore {
  /// Counts the entries of every index, where a stale one would show.
  func expectIndexEntries(_ expected: Int, at location: SourceLocation = #_sourceLocation) throws {
    let indexes = try storage.keyspaces().filter { $0.name.hasPrefix("varve.index.") }
    let count = try storage.read { snapshot in try indexes.reduce(0) { try $0 + snapshot.count(in: $1) } }
    expectEqual(count, expected, at: location)
  }
}

extension ConflictPolicy {
  static let addingDifferences = resolve(Account.self) { base, mine, stored in
    guard let base, let mine, var merged = stored else { return nil }
    merged.balance += mine.balance - base.balance
    return merged
  }
}
