import Foundation
import Testing
import Varve
import VarveEngine
import VarveTesting

@testable import VarveReplication

struct ShippingTests {
  @Test(arguments: Medium.available, seeds)
  func everyCommitIsRestoredAcrossCompactionsAndRestarts(medium: Medium, seed: UInt64) throws {
    let site = try Site(medium)
    let writer = try Writer(site, seed: seed)
    var options = Site.options
    options.tuning.rebasePieceCount = 4
    var replicator: Replicator? = try site.replicator(options: options)
    try replicator?.shipOnce()
    for round in 0..<12 {
      try writer.write(1 + writer.random.below(2), valueBytes: round == 5 ? 9000 : nil)
      if round % 5 == 2 { try writer.store.compact() }
      if round % 4 == 1 { try writer.reopen() }
      try replicator?.shipOnce()
      #expect(replicator?.shippedCommit == writer.commit)
      guard writer.random.oneIn(3) else { continue }
      replicator = nil
      replicator = try site.replicator(options: options)
      try replicator?.shipOnce()
    }
    for commit in 0...writer.commit { #expect(try site.restore(.commit(commit)).state == writer.states[commit]) }
    #expect(try site.restore().commit == writer.commit)
    #expect(try Set(site.pieces.map { try site.log.header($0).base.number }).count > 3)
  }

  @Test func aTimeGivesTheLastCommitThatBeganByThen() throws {
    let site = try Site()
    let (writer, replicator) = (try Writer(site), try site.replicator())
    var dates: [UInt64: Date] = [:]
    for round in 0..<9 {
      try writer.write()
      dates[writer.commit] = Date(
        timeIntervalSince1970: Double(try writer.store.statistics().lastCommitMicroseconds) / 1e6)
      if round % 2 == 0 { try replicator.shipOnce() }
      if round == 4 { try writer.store.compact() }
    }
    for (commit, date) in dates {
      #expect(try site.restore(.date(date)).commit == commit)
      if commit > 1 { #expect(try site.restore(.date(date - 0.000_001)).commit == commit - 1) }
    }
    #expect(try site.restore(.date(.distantFuture)).commit == 9)
    #expect(try site.restore(.date(Date(timeIntervalSince1970: .infinity))).commit == 9)
    expectError(.notFound, "oldest commit is 1") { try site.restore(.date(.distantPast)) }
    expectError(.notFound, "last commit is 9") { try site.restore(.commit(10)) }
  }

  @Test func commitsThatWereCompactedBeforeShippingArriveAsOne() throws {
    let site = try Site()
    let writer = try Writer(site)
    try writer.write(3)
    try site.replicator().shipOnce()
    try writer.write(20)
    try writer.store.compact()
    try site.replicator().shipOnce()
    #expect(try site.restore().state == writer.state)
    #expect(try site.restore(.commit(3)).state == writer.states[3])
    expectError(.notFound, "lacks commit 9", "earlier commit is 3") { try site.restore(.commit(9)) }
  }

  @Test func aStoreInTheFirstFormatIsShippedToo() throws {
    let site = try Site()
    var options = KeyValueStore.Options()
    options.maximumFormat = 1
    let writer = try Writer(KeyValueStore(path: site.path("a"), options: options))
    try writer.write(5)
    try site.replicator().shipOnce()
    #expect(try site.restore().state == writer.state)
  }

  @Test(arguments: [false, true])
  func aPowerCutNeverLeavesTheReplicaAheadOfItsStore(isInProcess: Bool) throws {
    let (site, disk) = (try Site(), SimulatedDisk(seed: 3))
    var options = KeyValueStore.Options()
    options.tuning = .tiny
    var shipped: UInt64 = 0
    for round in 0..<UInt64(12) {
      let writer = try Writer(disk.openStore(options: options), seed: round)
      #expect(writer.commit >= shipped)
      let replicator =
        isInProcess
        ? try Replicator(of: writer.store, to: site.location, options: Site.options)
        : try Replicator(
          path: writer.store.path, to: site.location, options: Site.options, in: SimulatedProcess(on: disk))
      try writer.write(6)
      try replicator.shipOnce()
      shipped = writer.commit
      #expect(try site.restore().state == writer.state)
      try writer.write(2)
      disk.cutPower()
    }
  }

  @Test func damageInTheStoreIsReportedAndNotShipped() throws {
    let site = try Site()
    let writer = try Writer(site)
    try writer.write(2)
    try site.replicator().shipOnce()
    let end = try site.log.header(1).last.end
    try writer.write(3)
    try writer.store.close()
    var bytes = try Data(contentsOf: URL(filePath: site.path("a")))
    bytes[end + 50] ^= 1
    try bytes.write(to: URL(filePath: site.path("a")))
    expectError(.corrupt, "is damaged") { try site.replicator().shipOnce() }
    #expect(try site.restore().state == writer.states[2])
  }

  @Test(arguments: Medium.available)
  func flushWaitsForEverySaveAndAClosedStoreShipsItsLast(medium: Medium) async throws {
    let site = try Site(medium)
    let store = try ObjectStore(path: site.path("a"), entities: [Note.self])
    var options = Site.options
    options.interval = .seconds(3600)
    let replica = try store.replicate(to: site.location, options: options)
    try await replica.flush()
    try await store.write { try $0.insert(Note(id: 1, text: "one")) }
    #expect(replica.status.lag > .zero)
    try await replica.flush()
    let (status, commit) = (replica.status, try store.statistics().lastCommit)
    #expect(status.lag == .zero && status.lastCommit == commit && status.lastError == nil && status.isRunning)

    try await store.write { try $0.insert(Note(id: 2, text: "two")) }
    try store.close()
    try await replica.flush()
    replica.stop()
    #expect(!replica.status.isRunning && replica.status.lag == .zero)
    try Replica.restore(from: site.location, to: site.path("b"))
    let restored = try ObjectStore(path: site.path("b"), entities: [Note.self])
    #expect(try await restored.read { try $0.fetch(Note.all).map(\.text) } == ["one", "two"])
  }

  @Test func savesGoOnThroughAnOutageAndAreShippedAfterIt() async throws {
    let site = try Site()
    let (errors, report) = AsyncStream<VarveError>.makeStream()
    let store = try KeyValueStore(path: site.path("a"), options: .init(onBackgroundError: { report.yield($0) }))
    try Data().write(to: URL(filePath: site.path("replica")))
    let replica = try store.replicate(to: site.location, options: Site.options)
    try store.put("a", "1")
    #expect(await errors.first { _ in true }?.kind == .io)
    await #expect(throws: VarveError.self) { try await replica.flush() }
    #expect(replica.status.lastError?.kind == .io && replica.status.lag > .zero && replica.status.isRunning)

    try FileManager.default.removeItem(atPath: site.path("replica"))
    try await replica.flush()
    #expect(replica.status.lastError == nil)
    #expect(try site.restore().state == store.state)
    replica.stop()
    let error = await #expect(throws: VarveError.self) { try await replica.flush() }
    #expect(error?.kind == .closed)
  }

  @Test func aSecondReplicatorOfOneStoreWaitsForTheFirstToEnd() throws {
    let site = try Site()
    let writer = try Writer(site)
    var first: Replicator? = try site.replicator()
    let second = try site.replicator()
    try first?.shipOnce()
    try writer.write()
    expectError(.locked, "already replicating") { try second.shipOnce() }
    first = nil
    try second.shipOnce()
    #expect(try site.restore().state == writer.state)
  }

  @Test func mistakesAreRefusedAtOnce() throws {
    let site = try Site()
    expectError(.invalid, "in memory") { try KeyValueStore.inMemory().replicate(to: site.location) }
    expectError(.notFound, "no store") { try site.replicator() }
    expectError(.notFound, "no replica") { try site.restore() }
    let store = try KeyValueStore(path: site.path("a"))
    expectError(.invalid, "interval") { try store.replicate(to: site.location, options: .init(interval: .zero)) }
    expectError(.io, "does not exist") { try store.replicate(to: .folder(site.path("no/such"))) }
    try store.close()
    expectError(.closed) { try store.replicate(to: site.location) }
  }
}

struct Note: Entity {
  var id: Int
  var text: String
}
