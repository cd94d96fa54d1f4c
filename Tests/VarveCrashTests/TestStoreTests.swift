import Testing
import Varve
import VarveTesting

/// `TestStore` and `forEveryCrash`, through the public API alone.
@Suite struct TestStoreTests {
  struct Account: Entity, Equatable {
    var id: Int
    var balance: Int
    var guarantor: Int?

    static var rules: [Rule<Self>] { [.reference(\.guarantor, to: Account.self, onDelete: .cascade)] }
  }

  enum Older {
    struct Account: Entity {
      var id: Int
      var cents: Int
    }
  }

  struct Unbalanced: Error {}

  let accounts = [Account(id: 1, balance: 60, guarantor: 2), Account(id: 2, balance: 40)]
  let migrations = [Migration("v2") { try $0.renameField("cents", to: "balance", in: "Account") }]

  func makeTest() throws -> TestStore { try TestStore(entities: [Account.self], seed: accounts) }

  func balances(_ store: ObjectStore) throws -> [Int] { try store.newContext().fetch(Account.all).map(\.balance) }

  func add(_ amount: Int, to id: Int, in context: ObjectContext) throws {
    try context.update(Account.self, id: id) { $0.balance += amount }
  }

  @Test func seedsAreStoredAndOnlyLaterSavesAreCounted() throws {
    let test = try makeTest()
    #expect(try balances(test.store) == [60, 40] && test.saves.isEmpty)
    try test.store.write { try add(1, to: 2, in: $0) }
    try test.store.write { _ in }
    try test.store.write { try $0.insert(Account(id: 3, balance: 0)) }
    #expect(test.saves.map { $0.updated(Account.self) } == [[2], []])
    #expect(test.saves.map { $0.inserted(Account.self) } == [[], [3]])
  }

  @Test func badSeedsAreRefused() {
    #expect(errorKind { try TestStore(entities: [Account.self], seed: accounts + accounts) } == .duplicate)
    #expect(errorKind { try TestStore(entities: [Account.self], seed: [accounts[0]]) } == .brokenReference)
    #expect(errorKind { try TestStore(entities: [], seed: accounts) } == .unknownEntity)
  }

  @Test func savesFromManyTasksAreListedInCommitOrder() async throws {
    let test = try makeTest()
    try await withThrowingTaskGroup { group in
      for id in 10..<40 { group.addTask { try await test.store.write { try $0.insert(Account(id: id, balance: 0)) } } }
      try await group.waitForAll()
    }
    let numbers = test.saves.map(\.commitNumber)
    #expect(numbers.count == 30 && numbers == numbers.sorted())
  }

  @Test func resetRestoresTheSeedsInTheSameStore() throws {
    let test = try makeTest()
    let store = test.store
    try store.write { context in
      try context.insert(Account(id: 3, balance: 5))
      try context.upsert(Account(id: 1, balance: 0, guarantor: 3))
      try context.delete(Account.self, id: 2)
    }
    test.failNextSave(.diskFull)
    try test.reset()
    #expect(try test.store === store && store.newContext().fetch(Account.all) == accounts && test.saves.isEmpty)
    try store.write { try add(1, to: 1, in: $0) }
    #expect(test.saves.count == 1)
  }

  @Test(arguments: [false, true])
  func resetReplacesAStoreThatCannotSave(isClosed: Bool) throws {
    let test = try makeTest()
    if isClosed { try test.store.close() } else { test.failNextSave(.failedSync) }
    #expect(errorKind { try test.store.write { try add(1, to: 1, in: $0) } } == (isClosed ? .closed : .outcomeUnknown))
    try test.reset()
    try test.store.write { try add(2, to: 1, in: $0) }
    #expect(try balances(test.store) == [62, 40] && test.saves.count == 1)
  }

  @Test(arguments: [(TestStore.Failure.diskFull, VarveError.Kind.diskFull), (.ioError, .io)], 0..<4 as Range<UInt64>)
  func aFailedSaveStoresNothingAndCanBeRetried(failure: (TestStore.Failure, VarveError.Kind), seed: UInt64) throws {
    let test = try TestStore(entities: [Account.self], seed: accounts, diskSeed: seed)
    let context = test.store.newContext()
    test.failNextSave(failure.0)
    try context.save()
    try add(1, to: 1, in: context)
    #expect(errorKind { try context.save() } == failure.1)
    #expect(try balances(test.store) == [60, 40] && test.saves.isEmpty)
    try context.save()
    #expect(try balances(test.crashAndReopen()) == [61, 40] && test.saves.count == 1)
  }

  @Test func afterAFailedSyncAPowerCutMayKeepOrLoseTheSave() throws {
    var outcomes: Set<[Int]> = []
    for seed in UInt64(0)..<16 {
      let test = try TestStore(entities: [Account.self], seed: accounts, diskSeed: seed)
      test.failNextSave(.failedSync)
      for _ in 0..<2 { #expect(errorKind { try test.store.write { try add(1, to: 1, in: $0) } } == .outcomeUnknown) }
      outcomes.insert(try balances(test.crashAndReopen()))
    }
    #expect(outcomes == [[60, 40], [61, 40]])
  }

  @Test func aCrashKeepsSavesLosesEditsAndClosesTheOldStore() throws {
    let test = try makeTest()
    let context = test.store.newContext()
    try add(1, to: 1, in: context)
    try context.save()
    try add(1, to: 2, in: context)
    let reopened = try test.crashAndReopen()
    #expect(try reopened === test.store && balances(reopened) == [61, 40])
    #expect(errorKind { try context.save() } == .closed)
    try reopened.write { try add(1, to: 1, in: $0) }
    #expect(test.saves.count == 2)
  }

  @Test func anOlderModelIsMigratedAndResetGoesBackToIt() throws {
    let test = try TestStore(entities: [Older.Account.self], seed: [Older.Account(id: 1, cents: 7)])
    #expect(errorKind { try test.reopen(entities: [Account.self]) } == .schemaMismatch)
    #expect(try balances(test.reopen(entities: [Account.self], migrations: migrations)) == [7])
    #expect(try balances(test.crashAndReopen()) == [7])
    try test.reset()
    #expect(try test.store.newContext().fetch(Older.Account.all).map(\.cents) == [7])
  }

  @Test func aMigrationRunsExactlyOnceWhereverItCrashes() throws {
    let test = try TestStore(entities: [Older.Account.self], seed: (1...20).map { Older.Account(id: $0, cents: $0) })
    let doubling = Migration("v3") { migrator in
      try migrator.transform("Account") { $0["balance"] = .integer(Int128(2 * ($0["balance"]?.int ?? 0))) }
    }
    let count = try test.forEveryCrash { _ in
      try test.reopen(entities: [Account.self], migrations: migrations + [doubling])
    } check: { store throws in
      #expect(try balances(store) == (1...20).map { 2 * $0 })
    }
    #expect(count > 20)
  }

  @Test func oneSaveIsWholeAtEveryCrashAndBothOutcomesAreSeen() throws {
    var seen: Set<[Int]> = []
    try forEveryCrash(entities: [Account.self], seed: accounts) { store in
      try store.write { context in
        try add(-5, to: 1, in: context)
        try add(5, to: 2, in: context)
      }
    } check: { store in
      let (found, point) = (try balances(store), try #require(CrashPoint.current))
      #expect(point.step < point.stepCount || found == [55, 45])
      seen.insert(found)
    }
    #expect(seen == [[60, 40], [55, 45]] && CrashPoint.current == nil)
  }

  /// Async, to show that plain closures still choose the plain overload there.
  @Test func aTransferInTwoSavesIsCaughtAndItsPointNamed() async throws {
    do {
      try forEveryCrash(entities: [Account.self], seed: accounts) { store in
        try store.write { try add(-5, to: 1, in: $0) }
        try store.write { try add(5, to: 2, in: $0) }
      } check: { store in
        if try balances(store).reduce(0, +) != 100 { throw Unbalanced() }
      }
      Issue.record("The half-made transfer was not caught.")
    } catch let failure as CrashFailure {
      #expect(failure.error is Unbalanced && failure.point.step == 1)
      #expect("\(failure)".contains("a kill at step 1 of 4, before syncing"))
    }
  }

  @Test func codeThatAwaitsIsCrashedToo() async throws {
    var seen: Set<[Int]> = []
    try await forEveryCrash(entities: [Account.self], seed: accounts) { store in
      let context = store.newContext()
      try add(1, to: 1, in: context)
      try await context.save()
    } check: { store in
      seen.insert(try await store.read { try $0.fetch(Account.all).map(\.balance) })
    }
    #expect(seen == [[60, 40], [61, 40]])
  }

  @Test func theDiskServesAKeyValueStore() throws {
    var outcomes: Set<Bool> = []
    for seed in UInt64(0)..<16 {
      let disk = SimulatedDisk(seed: seed)
      let store = try disk.openStore()
      try store.put("durable", "1")
      try store.put("buffered", "2", durability: .buffered)
      disk.cutPower()
      let reopened = try disk.openStore()
      #expect(try reopened.get("durable") != nil)
      outcomes.insert(try reopened.get("buffered") != nil)
    }
    #expect(outcomes == [true, false])
  }
}
