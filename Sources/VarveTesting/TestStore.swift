import Varve
import VarveEngine

/// A real `ObjectStore` on a simulated disk, for testing code that uses one. It touches no file.
///
///     let test = try TestStore(entities: [Todo.self], seed: [milk, eggs])
///     let list = TodoList(store: test.store)
///     test.failNextSave(.diskFull)
///     #expect(throws: VarveError.self) { try list.add("Bread") }
///     #expect(test.saves.isEmpty)
///
/// Any thread may use `store`, `saves` and `failNextSave`. Reset, crash and reopen from one thread at a time.
public final class TestStore: Sendable {
  /// A way for a save to fail.
  public struct Failure: Hashable, Sendable {
    let fault: DiskFault

    /// The save throws `.diskFull` and stores nothing. The next one works.
    public static let diskFull: Failure = Failure(fault: .diskFull)
    /// The save throws `.io` and stores nothing. The next one works.
    public static let ioError: Failure = Failure(fault: .ioError)
    /// The save throws `.outcomeUnknown`, and so does every later one until the store is reopened.
    public static let failedSync: Failure = Failure(fault: .failedSync)
  }

  private struct Launch {
    let store: ObjectStore
    let model: StoreModel
    /// Whether `model` is still the one that the seeds were written for.
    let hasFirstModel: Bool
    let token: any Sendable
  }

  /// Apart from the test store, so that the handler which fills it makes no cycle.
  private final class Journal: Sendable {
    let saves: Locked<[SavedChanges]> = Locked([])

    /// Saves that share a sync return in any order.
    func note(_ changes: SavedChanges) {
      saves.withLock { saves in
        saves.insert(changes, at: saves.lastIndex { $0.commitNumber < changes.commitNumber }.map { $0 + 1 } ?? 0)
      }
    }
  }

  /// The disk under the store, for faults that `failNextSave` does not offer.
  public let disk: SimulatedDisk

  private let firstModel: StoreModel
  private let seed: [any Entity]
  private let journal: Journal = Journal()
  private let launch: Locked<Launch>

  /// Makes a store that holds `seed`. To test a migration, give the older model here and the newer one to `reopen`.
  ///
  /// - Parameters:
  ///   - entities: Every type that the store holds.
  ///   - migrations: Those that the app had with these entities. A new store skips them.
  ///   - options: How to open the store, now and later.
  ///   - seed: The first objects, in any order. They are not counted in `saves`.
  ///   - diskSeed: Decides what power cuts leave. The same number gives the same run.
  public init(
    entities: [any Entity.Type], migrations: [Migration] = [], options: ObjectStore.Options = ObjectStore.Options(),
    seed: [any Entity] = [], diskSeed: UInt64 = 0
  ) throws {
    disk = SimulatedDisk(seed: diskSeed)
    firstModel = StoreModel(entities: entities, migrations: migrations, options: options)
    self.seed = seed
    launch = Locked(try Self.launch(firstModel, isFirst: true, on: disk, seed: seed, journal: journal))
  }

  /// The store that is open now. A crash or a reopening replaces it.
  public var store: ObjectStore { launch.withLock { $0.store } }

  /// Every save since the start or the last `reset()`, oldest first. A save is here by the time it returns.
  public var saves: [SavedChanges] { journal.saves.withLock { $0 } }

  /// It follows a change of the store's encryption, as an app's next launch would.
  var model: StoreModel { launch.withLock { $0.model.encrypted(with: $0.store.storage.encryption) } }

  /// Makes the next save that has changes fail. A compaction or a backup that comes before it fails in its place.
  public func failNextSave(_ failure: Failure) {
    let kind: DiskCall.Kind = failure == .failedSync ? .sync : .write
    disk.inject(Injection(failure.fault) { $0.kind == kind })
  }

  /// Goes back to the seeds, mends the disk and empties `saves`.
  ///
  /// `store` stays the same object, and its observers see the reset as a save. It is replaced only if it can no longer
  /// save, or has moved on to another model.
  public func reset() throws {
    disk.clearFaults()
    defer { journal.saves.withLock { $0 = [] } }
    if launch.withLock({ $0.hasFirstModel }), (try? restoreSeeds()) != nil { return }
    disk.erase()
    try relaunch(firstModel, isFirst: true, seed: seed)
  }

  /// Cuts the power and opens the store again, on a mended disk. The old store is closed, and its edits are lost.
  @discardableResult
  public func crashAndReopen() throws -> ObjectStore {
    disk.cutPower()
    return try relaunch(model, isFirst: launch.withLock { $0.hasFirstModel })
  }

  /// Closes the store and opens it as another version of the app would, running the migrations that it has not had.
  ///
  ///     let test = try TestStore(entities: [V1.Book.self], seed: [V1.Book(name: "Emma")])
  ///     let store = try test.reopen(entities: [Book.self], migrations: appMigrations)
  ///
  /// If it throws, `store` is closed and the data is unchanged, so it can be called again.
  @discardableResult
  public func reopen(entities: [any Entity.Type], migrations: [Migration] = []) throws -> ObjectStore {
    try relaunch(StoreModel(entities: entities, migrations: migrations, options: model.options), isFirst: false)
  }

  /// Opens the store a second time, as a widget or an extension would in a process of its own. Each sees the other's
  /// saves, and their live queries follow. Those saves are not counted in `saves`, and a crash ends both.
  ///
  ///     var options = ObjectStore.Options()
  ///     options.storage.isShared = true
  ///     let test = try TestStore(entities: [Todo.self], options: options)
  ///     let widget = try test.openAnother()
  ///
  /// Whatever is left out is as `store` has it. Throws `.invalid` unless the test store's options set `isShared`.
  public func openAnother(
    entities: [any Entity.Type]? = nil, migrations: [Migration]? = nil, options: ObjectStore.Options? = nil
  ) throws -> ObjectStore {
    let own: StoreModel = model
    guard own.options.storage.isShared else {
      throw VarveError(.invalid, "The test store is not shared. Set `options.storage.isShared` when making it.")
    }
    var options: ObjectStore.Options = options ?? own.options
    options.storage.isShared = true
    return try StoreModel(
      entities: entities ?? own.entities, migrations: migrations ?? own.migrations, options: options
    )
    .open(on: disk)
  }

  private func restoreSeeds() throws {
    func deleteAll<E: Entity>(_ type: E.Type, in context: ObjectContext) throws { _ = try context.delete(E.all) }
    try store.write { context in
      for type in firstModel.entities { try deleteAll(type, in: context) }
      for object in seed { try context.upsert(object) }
    }
  }

  @discardableResult
  private func relaunch(_ model: StoreModel, isFirst: Bool, seed: [any Entity] = []) throws -> ObjectStore {
    disk.clearFaults()
    // A store that has crashed cannot finish closing, but it still ends its live queries and refuses later calls.
    try? store.close()
    let next: Launch = try Self.launch(model, isFirst: isFirst, on: disk, seed: seed, journal: journal)
    // The old one is released outside the lock.
    _ = launch.withLock { exchange(&$0, with: next) }
    return next.store
  }

  private static func launch(
    _ model: StoreModel, isFirst: Bool, on disk: SimulatedDisk, seed: [any Entity], journal: Journal
  ) throws -> Launch {
    let store: ObjectStore = try model.open(on: disk, seed: seed)
    return Launch(store: store, model: model, hasFirstModel: isFirst, token: store.onSave { journal.note($0) })
  }
}

/// All that it takes to open an object store on a simulated disk.
package struct StoreModel: Sendable {
  let entities: [any Entity.Type]
  let migrations: [Migration]
  let options: ObjectStore.Options

  package init(entities: [any Entity.Type], migrations: [Migration], options: ObjectStore.Options) {
    self.entities = entities
    self.migrations = migrations
    self.options = options
  }

  func encrypted(with encryption: Encryption?) -> StoreModel {
    var options: ObjectStore.Options = options
    options.storage.encryption = encryption
    return StoreModel(entities: entities, migrations: migrations, options: options)
  }

  /// For a crash that may have come before a change of encryption, and left the `earlier` one.
  func open(on disk: SimulatedDisk, orWith earlier: Encryption?) throws -> ObjectStore {
    do { return try open(on: disk) } catch let error as VarveError where [.keyRequired, .wrongKey].contains(error.kind)
    {
      return try encrypted(with: earlier).open(on: disk)
    }
  }

  package func open(on disk: SimulatedDisk, seed: [any Entity] = []) throws -> ObjectStore {
    // A failure to grow the tail ahead of the writer is no error, so that would swallow a fault meant for a save.
    var storage: KeyValueStore.Options = options.storage
    storage.tuning.growthStepBytes = 0
    return try ObjectStore(
      storage: disk.openStore(options: storage), entities: entities, migrations: migrations, options: options,
      seed: seed.isEmpty ? nil : { context in for object in seed { try context.insert(object) } })
  }
}
