import Varve
import VarveTesting

/// Four real processes move money between the accounts of one shared store, and are killed at random. The total must
/// hold, and no save that a process reported may be lost.
package struct TransferTrial {
  private struct Account: Entity {
    var id: Int
    var balance: Int
  }

  /// How many transfers one teller has saved, in all its lives.
  private struct Teller: Entity {
    var id: Int
    var transferCount: Int
  }

  package static let role: String = "transfer"
  private static let accountCount: Int = 50
  private static let openingBalance: Int = 1000
  private static let tellerCount: Int = 4

  private let program: String
  private let path: String
  private let store: ObjectStore
  private var random: SeededRandom
  private var tellers: [ChildProcess] = []

  package init(program: String, folder: String, seed: UInt64, isEncrypted: Bool = false) throws {
    self.program = program
    path = TrialStore.path(in: folder, isEncrypted: isEncrypted)
    random = SeededRandom(seed: seed)
    store = try Self.open(path)
    tellers = try (0..<Self.tellerCount).map { try start($0) }
  }

  package var transferCount: Int {
    get throws { try store.read { try $0.fetch(Teller.all).reduce(0) { $0 + $1.transferCount } } }
  }

  package mutating func killOne() throws {
    let number: Int = random.below(Self.tellerCount)
    // One in four dies wherever it is, which may be in its open.
    var reported: String? = random.oneIn(4) ? nil : tellers[number].readLine()
    sleepThread(microseconds: random.below(3000))
    guard tellers[number].kill() else { throw Violation("teller \(number) ended by itself") }
    while let line = tellers[number].readLine() { reported = line }
    try store.read { context in
      let total: Int = try context.fetch(Account.all).reduce(0) { $0 + $1.balance }
      guard total == Self.accountCount * Self.openingBalance else { throw Violation("the total is \(total)") }
      guard let reported else { return }
      let stored: Int = try context.fetch(Teller.self, id: number)?.transferCount ?? 0
      guard let count = Int(reported), (count...count + 1).contains(stored) else {
        throw Violation("teller \(number) reported \(reported), and \(stored) transfers are stored")
      }
    }
    tellers[number] = try start(number)
  }

  package func finish() throws {
    for teller in tellers where !teller.kill() { throw Violation("a teller ended by itself") }
    let report: VerifyReport = try store.verify()
    guard report.isIntact else { throw Violation("verify found \(report.problems)") }
    try store.close()
  }

  /// A teller's whole life.
  package static func work(path: String, teller number: Int, seed: UInt64) throws {
    var random: SeededRandom = SeededRandom(seed: seed)
    let store: ObjectStore = try open(path)
    while true {
      let count: Int = try store.write { context in
        let amount: Int = random.below(100)
        for change in [-amount, amount] {
          try context.update(Account.self, id: random.below(accountCount)) { $0.balance += change }
        }
        let count: Int = (try context.fetch(Teller.self, id: number)?.transferCount ?? 0) + 1
        try context.upsert(Teller(id: number, transferCount: count))
        return count
      }
      say("\(count)")
    }
  }

  private mutating func start(_ number: Int) throws -> ChildProcess {
    try ChildProcess([program, Self.role, path, "\(number)", "\(random.next())"])
  }

  /// Thresholds are low, so that kills also fall in compactions and checkpoints.
  private static func open(_ path: String) throws -> ObjectStore {
    var options: ObjectStore.Options = ObjectStore.Options()
    options.storage.tuning = .tiny
    options.storage.encryption = TrialStore.encryption(of: path)
    (options.storage.tuning.maintenance, options.storage.tuning.compactionSlackBytes) = (.thread, 16 << 10)
    (options.storage.isShared, options.storage.lockTimeout) = (true, .seconds(60))
    return try ObjectStore(path: path, entities: [Account.self, Teller.self], options: options) { context in
      for id in 0..<accountCount { try context.insert(Account(id: id, balance: openingBalance)) }
    }
  }
}
