import Foundation
import Testing
import Varve
import VarveEngine

@testable import VarveReplication

struct FollowerTests {
  private var reading: KeyValueStore.Options {
    var options = KeyValueStore.Options(isReadOnly: true)
    options.isShared = true
    return options
  }

  @Test(arguments: Medium.available, seeds)
  func aReaderOfTheCopySeesEachStateThroughCompactionsAndRestarts(medium: Medium, seed: UInt64) throws {
    let site = try Site(medium)
    let writer = try Writer(site, seed: seed)
    var options = Site.options
    options.tuning.rebasePieceCount = 5
    let replicator = try site.replicator(options: options)
    try replicator.shipOnce()
    var follower: ReplicaFollower? = try site.follower()
    try follower?.catchUp()
    let reader = try KeyValueStore(path: site.path("mirror"), options: reading)
    for round in 0..<14 {
      try writer.write(1 + writer.random.below(4), valueBytes: round % 6 == 1 ? 6000 : nil)
      if round % 7 == 5 { try writer.store.compact() }
      try replicator.shipOnce()
      if writer.random.oneIn(3) {
        follower = nil
        follower = try site.follower()
      }
      if writer.random.oneIn(4) { continue }
      try follower?.catchUp()
      #expect(try reader.state == writer.state && follower?.commit == writer.commit)
    }
    try follower?.catchUp()
    expectError(.locked) { try KeyValueStore(path: site.path("mirror")) }
    #expect(try reader.verify().isIntact)
    extendLifetime(follower)
  }

  @Test func aLiveQueryOnTheCopyWakesByItself() async throws {
    let site = try Site()
    let store = try ObjectStore(path: site.path("a"), entities: [Note.self])
    let (replicator, follower) = (try site.replicator(), try site.follower())
    try replicator.shipOnce()
    try follower.catchUp()
    let mirror = try ObjectStore(path: site.path("mirror"), entities: [Note.self], options: .init(storage: reading))
    for try await count in mirror.observeCount(Note.all) {
      if count == 3 { break }
      try await store.write { try $0.insert(Note(id: count, text: "note")) }
      if count == 1 { try store.compact() }
      try replicator.shipOnce()
      try follower.catchUp()
    }
    #expect(try await mirror.read { try $0.count(Note.all) } == 3)
  }

  @Test func aFollowerThatWasKilledBeforeItsNoteGoesOn() throws {
    let site = try Site()
    let (writer, replicator) = (try Writer(site), try site.replicator())
    try writer.write()
    try replicator.shipOnce()
    try site.follower().catchUp()
    let note = URL(filePath: ReplicaNote.path(beside: site.path("mirror"), for: try site.log.name))
    let earlier = try Data(contentsOf: note)
    try writer.write(9)
    try replicator.shipOnce()
    try site.follower().catchUp()
    try earlier.write(to: note)
    try writer.store.compact()
    try writer.write()
    try replicator.shipOnce()
    try site.follower().catchUp()
    #expect(try KeyValueStore(path: site.path("mirror"), options: reading).state == writer.state)
  }

  @Test(arguments: [0, 1, 20], [false, true])
  func aCopyThatWasWrittenToIsLeftAlone(laterCommits: Int, compacts: Bool) throws {
    let site = try Site()
    let (writer, replicator) = (try Writer(site), try site.replicator())
    try writer.write(5)
    try replicator.shipOnce()
    try site.follower().catchUp()
    try Writer(site, "mirror", seed: 1).write(2)
    try writer.write(laterCommits)
    if compacts { try writer.store.compact() }
    try replicator.shipOnce()
    let before = try Data(contentsOf: URL(filePath: site.path("mirror")))
    expectError(.duplicate, "unchanged copy") { try site.follower().catchUp() }
    #expect(try Data(contentsOf: URL(filePath: site.path("mirror"))) == before)
  }

  @Test func neitherAStrangerNorTheOriginalIsFollowedInto() throws {
    let site = try Site()
    try Writer(site).write()
    try Writer(site, "b").write()
    try site.replicator().shipOnce()
    for name in ["a", "b"] { expectError(.duplicate) { try site.follower(at: name).catchUp() } }
  }

  @Test func aDamagedPieceNeverReachesTheCopyAndTheNextBaseMendsIt() throws {
    let site = try Site()
    let (writer, replicator, follower) = (try Writer(site), try site.replicator(), try site.follower())
    try writer.write(9)
    try replicator.shipOnce()
    try follower.catchUp()
    try writer.write(valueBytes: 6000)
    try replicator.shipOnce()
    let (piece, mirror) = (URL(filePath: site.path("replica/" + ReplicaLog.key(2))), URL(filePath: site.path("mirror")))
    try Data(contentsOf: piece).dropLast().write(to: piece)
    let before = try Data(contentsOf: mirror)
    expectError(.corrupt, ReplicaLog.key(2), "reached is 9") { try follower.catchUp() }
    #expect(try Data(contentsOf: mirror) == before)
    try writer.store.compact()
    try replicator.shipOnce()
    try follower.catchUp()
    #expect(try KeyValueStore(path: mirror.path, options: reading).state == writer.state)

    try FileManager.default.removeItem(atPath: site.path("replica"))
    expectError(.corrupt, "is missing") { try follower.catchUp() }
  }
}
