import Foundation
import Testing
import VarveEngine

@testable import VarveReplication

struct FencingTests {
  @Test(arguments: Medium.available)
  func aFailoverFencesTheOldWriterForGood(medium: Medium) throws {
    let site = try Site(medium)
    let old = try Writer(site)
    var stalled: Replicator? = try site.replicator()
    try old.write(3)
    try stalled?.shipOnce()
    try site.restore(to: "b")
    let (new, replicator) = (try Writer(site, "b", seed: 1), try site.replicator(of: "b"))
    try replicator.shipOnce()
    #expect(try site.log.header(2).epoch == 2)

    try old.write()
    expectError(.fenced, "taken it over") { try stalled?.shipOnce() as Any }
    stalled = nil
    expectError(.fenced, "taken it over") { try site.replicator().shipOnce() }
    try new.write(2)
    try replicator.shipOnce()
    try old.write(20)
    try old.store.compact()
    expectError(.fenced) { try site.replicator().shipOnce() }
    #expect(try site.restore().state == new.state)
    #expect(try site.restore(.commit(4)).state == new.states[4])
  }

  @Test func aRestoredCopyMayBeCompactedBeforeItTakesOver() throws {
    let site = try Site()
    try Writer(site).write(3)
    try site.replicator().shipOnce()
    try site.restore(to: "b")
    let new = try Writer(site, "b")
    try new.write(20)
    try new.store.compact()
    try site.replicator(of: "b").shipOnce()
    #expect(try site.restore().state == new.state)
  }

  @Test(arguments: [0, 1, 2, 20], [false, true])
  func aCopyThatLacksTheLastCommitIsRefused(ownCommits: Int, compacts: Bool) throws {
    let site = try Site()
    let writer = try Writer(site)
    try writer.write(5)
    try site.replicator().shipOnce()
    try site.restore(.commit(4), to: "b")
    let other = try Writer(site, "b", seed: 1)
    try other.write(ownCommits)
    if compacts { try other.store.compact() }
    expectError(.fenced, "commit 5", "diverged") { try site.replicator(of: "b").shipOnce() }
    #expect(try site.pieces == [1])
  }

  @Test func aStoreThatIsRolledBackUnderItsReplicatorIsRefused() throws {
    let site = try Site()
    let (writer, replicator) = (try Writer(site), try site.replicator())
    try writer.write(2)
    try writer.store.backup(to: site.path("backup"))
    try writer.write(2)
    try replicator.shipOnce()
    try writer.store.close()
    #expect(rename(site.path("backup"), site.path("a")) == 0)
    try Writer(site, seed: 1).write(5)
    expectError(.fenced, "lacks its commit 4") { try replicator.shipOnce() }
    #expect(try site.restore().state == writer.state)
  }

  @Test func ofTwoCopiesOfOneMachineOnlyTheFirstToShipGoesOn() throws {
    let site = try Site()
    let first = try Writer(site)
    try first.write(2)
    try site.replicator().shipOnce()
    try site.clone("a", to: "b")
    let second = try Writer(site, "b", seed: 1)
    try first.write()
    try site.replicator().shipOnce()
    try second.write(20)
    try second.store.compact()
    expectError(.fenced, "taken it over") { try site.replicator(of: "b").shipOnce() }
    #expect(try site.restore().state == first.state)
  }

  @Test func anotherStoreIsRefusedAndItsReplicationEnds() async throws {
    let site = try Site()
    try Writer(site).write()
    try site.replicator().shipOnce()
    let other = try KeyValueStore(path: site.path("b"))
    let replica = try other.replicate(to: site.location, options: Site.options)
    for _ in 0..<2 {
      let error = await #expect(throws: VarveError.self) { try await replica.flush() }
      #expect(error?.kind == .fenced && error?.description.contains("another store") == true)
    }
    #expect(!replica.status.isRunning && replica.status.lastError?.kind == .fenced)
    try other.put("still", "works")
  }

  @Test(arguments: Medium.available)
  func aWriterThatStalledPastRetentionIsFencedThoughItsNumberIsFree(medium: Medium) throws {
    let site = try Site(medium)
    let (old, stalled) = (try Writer(site), try site.replicator())
    try old.write(2)
    try stalled.shipOnce()
    let follower = try site.follower()
    try follower.catchUp()
    try site.restore(to: "b")
    var options = Site.options
    options.retention = .zero
    let (new, replicator) = (try Writer(site, "b", seed: 1), try site.replicator(of: "b", options: options))
    try new.write(20)
    try new.store.compact()
    try replicator.shipOnce()
    let kept = try site.pieces
    #expect(!kept.contains(2))

    try old.write()
    expectError(.fenced, "taken it over") { try stalled.shipOnce() }
    #expect(try site.pieces == [2] + kept)
    #expect(try site.restore().state == new.state)
    expectError(.notFound) { try site.restore(.commit(3)) }
    try follower.catchUp()
    #expect(try KeyValueStore(path: site.path("mirror"), options: .init(isReadOnly: true)).state == new.state)
  }

  @Test func writersThatRaceNeverInterleave() throws {
    let site = try Site()
    try Writer(site).write()
    try site.replicator().shipOnce()
    for index in 0..<4 { try site.restore(to: "racer\(index)") }
    let winners = Locked<[State]>([])
    DispatchQueue.concurrentPerform(iterations: 4) { index in
      do {
        let writer = try Writer(site, "racer\(index)", seed: UInt64(index + 1))
        let replicator = try site.replicator(of: "racer\(index)")
        for _ in 0..<3 {
          try writer.write()
          try replicator.shipOnce()
        }
        winners.withLock { $0.append(writer.state) }
      } catch {
        #expect((error as? VarveError)?.kind == .fenced, "\(error)")
      }
    }
    #expect(try winners.withLock { $0 } == [site.restore().state])
  }
}
