import CrashSimulation
import Foundation
import Testing
import Varve
import VarveEncryption
import VarveEngine
import VarveTesting

@testable import VarveReplication

/// Shared writers, history, search, encryption, replication, migrations and crashes, on one store and against one model.
struct EverythingTests {
  @Test(arguments: seeds.lowerBound..<seeds.upperBound + 1)
  func everyFeatureAgreesWithTheModelThroughCrashes(seed: UInt64) throws {
    let world = try World(seed: seed)
    try world.run(steps: seeds.count > 1 ? 200 : 45)
  }
}

/// What the model knows of a document, whichever version of the app stored it.
private struct Content: Equatable {
  var title: String
  var words: String
}

private protocol Document: Entity where ID == Int {
  static var migrations: [Migration] { get }
  var content: Content { get }
  init(id: Int, _ content: Content)
}

private enum V1 {
  struct Page: Document {
    var id: Int
    var title: String
    var body: String

    static var rules: [Rule<Self>] { [.unique(\.title), .fullText(\.body)] }
    static var migrations: [Migration] { [] }
    var content: Content { Content(title: title, words: body) }
    init(id: Int, _ content: Content) { (self.id, title, body) = (id, content.title, content.words) }
  }
}

private enum V2 {
  struct Page: Document {
    var id: Int
    var title: String
    var text: String
    var stars = 3

    static var rules: [Rule<Self>] {
      [.unique(\.title), .fullText(\.text), .defaults(\.stars, to: 3), .index(\.stars)]
    }
    static var migrations: [Migration] { [Migration("v2") { try $0.renameField("body", to: "text", in: "Page") }] }
    var content: Content { Content(title: title, words: text) }
    init(id: Int, _ content: Content) { (self.id, title, text) = (id, content.title, content.words) }
  }
}

private enum V3 {
  struct Page: Document {
    var id: Int
    var title: String
    var text: [String]
    var stars = 3

    static var rules: [Rule<Self>] { [.unique(\.title), .fullText(\.text), .defaults(\.stars, to: 3)] }
    var content: Content { Content(title: title, words: text.joined(separator: " ")) }

    static var migrations: [Migration] {
      let split = Migration("v3") { migrator in
        try migrator.transform("Page") { row in
          row["text"] = try StoredValue(encoding: row["text"]?.string?.components(separatedBy: " "))
        }
      }
      return V2.Page.migrations + [split]
    }

    init(id: Int, _ content: Content) {
      (self.id, title, text) = (id, content.title, content.words.components(separatedBy: " "))
    }
  }
}

/// Every save moves it on, so a store says which of the model's states it should be in.
private struct Clock: Entity {
  var id = 0
  var tick: Int
}

private final class World {
  private typealias Pages = [Int: Content]

  private struct Member {
    let process: SimulatedProcess
    let store: ObjectStore
  }

  /// A commit that the replica is known to have.
  private struct Shipped {
    var commit: UInt64
    var tick: Int
    var key: UInt8
    var version: Int
  }

  /// The process that is to die, and how many calls it has left.
  private final class Doom: Sendable {
    let plan = Locked<(process: SimulatedProcess, callsLeft: Int)?>(nil)

    func countCall() {
      plan.withLock { plan in
        if plan?.callsLeft == 0 { plan.take()?.process.kill() }
        plan?.callsLeft -= 1
      }
    }
  }

  private static var versions: [any Document.Type] { [V1.Page.self, V2.Page.self, V3.Page.self] }
  private static let vocabulary = ["alluvium", "bedrock", "claystone", "dolomite", "erratics", "feldspar", "gneissic"]

  private let site: Site
  private let path = SimulatedDisk.defaultPath
  private let doom = Doom()
  private let mirrorDisk: SimulatedDisk
  private var disk: SimulatedDisk
  private var random: SeededRandom
  private var members: [Member?] = [nil, nil, nil]
  private var replicator: (process: SimulatedProcess, value: Replicator)?
  private var follower: (process: SimulatedProcess, value: ReplicaFollower)?

  /// The state at each tick. The last is the store's.
  private var states: [Pages] = [[:]]
  /// No power cut may take the store back past it.
  private var durableTick = 0
  private var version = 0
  private var key: UInt8 = 1
  private var tokens: [(token: HistoryToken, tick: Int)] = []
  private var shipped: [Shipped] = []

  private var tick: Int { states.count - 1 }
  private var page: any Document.Type { Self.versions[version] }

  init(seed: UInt64) throws {
    (site, random) = (try Site(seed % 4 == 1 && Server.port != nil ? .s3 : .folder), SeededRandom(seed: seed))
    (disk, mirrorDisk) = (SimulatedDisk(seed: random.next()), SimulatedDisk(seed: random.next()))
  }

  func run(steps: Int) throws {
    try member(0).store.setHistory(.keep(upToBytes: 1 << 30))
    for step in 0..<steps {
      try describing("step \(step)") {
        // These come in every run, however short.
        if step == steps / 4 || step == 3 * steps / 4 { try migrate() }
        if step == steps / 3 { try changeKey() }
        if step == steps / 2 { try failOver() }
        try act()
      }
    }
    while try !ship() || !follow() {}
    for place in members.indices { try check(member(place).store, at: tick, thoroughly: place == 0) }
    try restore(shipped[shipped.count - 1])
    // Nothing in the replica gives away a word.
    for piece in try site.pieces {
      let bytes = try Data(site.object(piece))
      #expect((Self.vocabulary + ["varve.entity"]).allSatisfy { bytes.range(of: Data($0.utf8)) == nil })
    }
  }

  private func act() throws {
    let place = random.below(members.count)
    switch random.below(40) {
    case 0..<18: try save(by: place)
    case 18..<24: try ship()
    case 24..<27: if try ship() { try follow() }
    case 27..<30:
      let store = try member(place).store
      tokens = tokens.suffix(3) + [(try store.historyToken(), tick)]
      durableTick = tick
    case 30..<33: try check(member(place).store, at: tick, thoroughly: false)
    case 33, 34:
      let member = try member(place)
      if try !survives(member.process, { try member.store.compact() }) { try bury(place) }
    case 35:
      try member(place).store.suspend()
      try save(by: (place + 1) % members.count)
      try members[place]?.store.resume()
    case 36: try cutPower()
    case 37: if !shipped.isEmpty { try restore(random.pick(shipped)) }
    case 38: try members[place].take()?.store.close()
    default: try random.oneIn(2) ? changeKey() : failOver()
    }
  }

  // MARK: Processes

  private func spawn(on disk: SimulatedDisk) -> SimulatedProcess {
    SimulatedProcess(on: disk) { [doom] _ in doom.countCall() }
  }

  private func open(_ process: SimulatedProcess, key: UInt8, isReadOnly: Bool = false) throws -> ObjectStore {
    var options = ObjectStore.Options()
    (options.storage.isShared, options.storage.lockTimeout, options.storage.tuning) = (true, .zero, .tiny)
    (options.storage.isReadOnly, options.storage.encryption) = (isReadOnly, .key(repeatElement(key, count: 32)))
    return try ObjectStore(
      storage: KeyValueStore(path: path, options: options.storage, fileSystem: process), entities: [page, Clock.self],
      migrations: page.migrations, options: options)
  }

  private func member(_ place: Int) throws -> Member {
    if let member = members[place] { return member }
    let process = spawn(on: disk)
    let member = Member(process: process, store: try open(process, key: key))
    members[place] = member
    return member
  }

  /// Runs `body` with some chance of its process being killed at one of its calls.
  private func survives(_ process: SimulatedProcess, odds: Int = 4, _ body: () throws -> Void) throws -> Bool {
    if random.oneIn(odds) {
      let calls = random.below(random.pick([8, 30, 200]))
      doom.plan.withLock { $0 = (process, calls) }
    }
    defer { doom.plan.withLock { $0 = nil } }
    do { try body() } catch  where process.isDead {}
    return !process.isDead
  }

  /// After a member's death, which may be the start of a power cut.
  private func bury(_ place: Int) throws {
    members[place].take()?.process.kill()
    if random.oneIn(3) { try cutPower() }
  }

  private func cutPower() throws {
    disk.cutPower()
    (members, replicator) = ([nil, nil, nil], nil)
    try settle(from: durableTick)
    durableTick = tick
  }

  /// Learns from the store how many of the saves in doubt it kept.
  private func settle(from lowest: Int, asking place: Int = 0) throws {
    let store = try member(place).store
    let found = try store.read { try $0.fetch(Clock.self, id: 0)?.tick ?? 0 }
    try #require((lowest...tick).contains(found), "The store is at tick \(found), outside \(lowest)...\(tick).")
    states.removeLast(tick - found)
    try check(store, at: tick, thoroughly: false)
  }

  // MARK: Changes

  private func save(by place: Int) throws {
    let member = try member(place)
    var (next, edits): (Pages, [Int: Content?]) = (states[tick], [:])
    for _ in 0...random.below(4) {
      let words = (0...random.below(5)).map { _ in random.pick(Self.vocabulary) }.joined(separator: " ")
      let (id, content) = (random.below(24), Content(title: "title \(random.below(90))", words: words))
      next[id] = random.oneIn(5) ? nil : content
      edits.updateValue(next[id], forKey: id)
    }
    func write<Page: Document>(_: Page.Type, tick: Int) throws {
      try member.store.write { context in
        for (id, content) in edits.sorted(by: { $0.key < $1.key }) {
          if let content {
            try context.upsert(Page(id: id, content))
          } else if let old = try context.fetch(Page.self, id: id) {
            try context.delete(old)
          }
        }
        try context.upsert(Clock(tick: tick))
      }
    }
    guard Set(next.values.map(\.title)).count == next.count else {
      return expectError(.duplicate) { try write(page, tick: tick + 1) }
    }
    states.append(next)
    let (faultCount, failsSync) = (disk.faultCount, random.oneIn(25))
    if failsSync { disk.inject(.failedSync) }
    let isAlive = try survives(member.process) {
      do { try write(page, tick: tick) } catch  where disk.faultCount > faultCount {}
      // A store whose sync has failed must be opened again.
      if disk.faultCount > faultCount { member.process.kill() }
    }
    disk.clearFaults()
    if isAlive {
      durableTick = tick
      return
    }
    members[place] = nil
    if random.oneIn(4) { return try cutPower() }
    // A new open repairs at once what a failed sync left. Otherwise a member that was open all along says what is there.
    try settle(from: tick - 1, asking: failsSync ? place : (place + 1) % members.count)
  }

  private func migrate() throws {
    let stale = try member(1)
    (version, tokens, members) = (version + 1, [], [nil, nil, nil])
    let process = spawn(on: disk)
    if try !survives(process, odds: 2, { try open(process, key: key).close() }), random.oneIn(2) {
      return try cutPower()
    }
    try check(member(0).store, at: tick, thoroughly: false)
    expectError(.schemaMismatch) { try stale.store.read { try $0.count(Clock.all) } }
  }

  private func changeKey() throws {
    let (changer, new) = (try member(0), key + 1)
    let isAlive = try survives(changer.process, odds: 2) {
      try changer.store.changeEncryption(to: .key(repeatElement(new, count: 32)))
    }
    members = [isAlive ? changer : nil, nil, nil]
    if isAlive {
      key = new
      return
    }
    disk.cutPower()
    // The file has one key or the other.
    do { try open(spawn(on: disk), key: key).close() } catch let error as VarveError where error.kind == .wrongKey {
      key = new
    }
    try cutPower()
  }

  // MARK: The replica

  /// The replicator is a process of its own, and has no key.
  @discardableResult
  private func ship() throws -> Bool {
    if replicator == nil {
      var options = Site.options
      options.tuning.rebasePieceCount = 12
      let process = spawn(on: disk)
      replicator = (process, try Replicator(path: path, to: site.location, options: options, in: process))
    }
    guard let (process, value) = replicator, try survives(process, value.shipOnce) else {
      replicator = nil
      if random.oneIn(3) { try cutPower() }
      return false
    }
    shipped.append(Shipped(commit: try #require(value.shippedCommit), tick: tick, key: key, version: version))
    durableTick = tick
    return true
  }

  /// Call it just after shipping.
  @discardableResult
  private func follow() throws -> Bool {
    if follower == nil {
      let process = spawn(on: mirrorDisk)
      follower = (process, try ReplicaFollower(of: site.location, at: path, in: process, tuning: Site.tuning))
    }
    guard let (process, value) = follower, try survives(process, odds: 3, value.catchUp) else {
      follower = nil
      if random.oneIn(2) { mirrorDisk.cutPower() }
      return false
    }
    try check(open(spawn(on: mirrorDisk), key: key, isReadOnly: true), at: tick, thoroughly: false)
    return true
  }

  /// Today's app opens an old commit, which runs the migrations that it lacks.
  private func restore(_ point: Shipped) throws {
    let process = spawn(on: SimulatedDisk())
    try Replica.restore(from: site.location, to: path, at: .commit(point.commit), in: process, tuning: Site.tuning)
    // A change of key makes no commit, so a later file may begin with this one.
    var failure: (any Error)?
    for key in point.key...key {
      do {
        return try check(
          open(process, key: key), at: point.tick, thoroughly: true, asksHistory: point.version == version)
      } catch let error as VarveError where error.kind == .wrongKey { failure = error }
    }
    throw try #require(failure)
  }

  /// Another machine takes over, without the save that the old one had not shipped. The old one is then fenced off.
  private func failOver() throws {
    while try !ship() {}
    let (kept, old) = (tick, replicator)
    let store = try member(0).store
    try store.write { try $0.upsert(Clock(tick: -1)) }
    let lostToken = try store.historyToken()
    (disk, members, replicator) = (SimulatedDisk(seed: random.next()), [nil, nil, nil], nil)
    while case let process = spawn(on: disk), try !process.hasFile(at: path) {
      _ = try survives(process, odds: 2) {
        try Replica.restore(from: site.location, to: path, at: .latest, in: process, tuning: Site.tuning)
      }
      disk.cutPower()
    }
    try settle(from: kept)
    try save(by: 1)
    while try !ship() {}
    expectError(.fenced) { try old?.value.shipOnce() as Any }
    expectError(.historyDiverged) { try member(2).store.history(after: lostToken) }
  }

  // MARK: Checks

  private func check(_ store: ObjectStore, at tick: Int, thoroughly: Bool, asksHistory: Bool = true) throws {
    try check(store, holding: page, at: tick, asksHistory: asksHistory)
    guard thoroughly else { return }
    let report = try store.verify()
    try #require(report.isIntact, "\(report.problems)")
  }

  private func check<Page: Document>(_ store: ObjectStore, holding _: Page.Type, at tick: Int, asksHistory: Bool) throws
  {
    let word = random.pick(Self.vocabulary)
    func compare(_ context: ObjectContext, with tick: Int) throws {
      let pages = Dictionary(uniqueKeysWithValues: try context.fetch(Page.all).map { ($0.id, $0.content) })
      try #require(try (context.fetch(Clock.self, id: 0)?.tick ?? 0) == tick)
      try #require(pages == states[tick])
      let found = try context.fetch(Page.where(.search(.allWords(word))).sortedByRelevance()).map(\.id)
      try #require(found.sorted() == states[tick].filter { $0.value.words.contains(word) }.keys.sorted())
    }
    try store.read { try compare($0, with: tick) }

    let earlier = tokens.filter { $0.tick < tick }
    guard asksHistory, !earlier.isEmpty else { return }
    let (token, then) = random.pick(earlier)
    try store.read(asOf: token) { try compare($0, with: then) }
    var pages = states[then]
    for change in try store.history(after: token).flatMap({ try $0.changes(of: Page.self) }) {
      try #require(pages[change.id] == change.old?.content)
      pages[change.id] = change.new?.content
    }
    try #require(pages == states[tick])
  }
}
