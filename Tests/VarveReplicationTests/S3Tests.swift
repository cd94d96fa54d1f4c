import CrashSimulation
import Foundation
import Testing
import VarveEngine
import VarveTesting

@testable import VarveReplication

@Suite(.needsServer)
struct S3Tests {
  @Test func aCreateThatFailedOrTookEffectUnseenIsMadeExactlyOnce() throws {
    let site = try Site(.s3)
    let (writer, proxy) = (try Writer(site), try Proxy(site))
    var options = Site.options
    (options.tuning.stallSeconds, options.tuning.pieceBytes) = (1, .max)
    let replicator = try site.replicator(to: proxy.location, options: options)
    try replicator.shipOnce()
    let faults = ["drop", "lose", "late", "stall", "cut-request", "flip", "slow-down", "fail-after", "conflict"]
    for fault in faults {
      try proxy.obey("\(fault) \(fault == "stall" ? 1 : 2) ^PUT .*/log/")
      try writer.write()
      try replicator.shipOnce()
      #expect(try proxy.requests.contains { $0.hasPrefix(fault + " ") })
    }
    #expect(try site.pieces == Array(1...faults.count + 1))
    #expect(try site.restore().state == writer.state)
  }

  @Test func aCreateThatTookEffectIsFoundAfterAllTriesHaveFailed() throws {
    let site = try Site(.s3)
    let (writer, proxy) = (try Writer(site), try Proxy(site))
    let replicator = try site.replicator(to: proxy.location)
    try proxy.obey("fail-after 100 ^PUT .*/log/")
    expectError(.io, "500 InternalError", "tried 6 times") { try replicator.shipOnce() }
    try proxy.obey()
    try writer.write()
    try replicator.shipOnce()
    #expect(try site.pieces == [1, 2] && site.restore().state == writer.state)
  }

  @Test func aLargeObjectGoesUpInPartsAndComesDownThroughCuts() throws {
    let site = try Site(.s3)
    let (store, proxy) = (try KeyValueStore(path: site.path("a"), options: .init(compresses: false)), try Proxy(site))
    for index in 0..<UInt8(6) { try store.put("\(index)", [UInt8](repeating: index, count: 1 << 20)) }
    try proxy.obey(
      "flip 1 partNumber=1", "lose 1 partNumber=2", "error-as-200 1 ^POST .*uploadId", "fail-after 1 ^POST .*uploadId")
    try site.replicator(to: proxy.location).shipOnce()
    #expect(try proxy.requests.count { !$0.hasPrefix("none") } == 4 && site.pieces == [1])
    try proxy.obey("delay 2 ^GET .*/log/", "cut 9 ^GET .*/log/")
    #expect(try site.restore(from: proxy.location).state == store.state)

    // The condition holds for an upload in parts too.
    let remote = try proxy.location.open(tuning: Site.tuning).remote
    #expect(
      try !remote.create(ReplicaLog.key(1), byteCount: 6 << 20) { $0.initializeMemory(as: UInt8.self, repeating: 0) })
    #expect(try proxy.requests.last?.contains("DELETE") == true && site.restore().state == store.state)
  }

  @Test func anIdleStoreMakesNoRequestsAndACommitMakesTwo() async throws {
    let site = try Site(.s3)
    let (store, proxy) = (try KeyValueStore(path: site.path("a")), try Proxy(site))
    let replica = try store.replicate(to: proxy.location, options: Site.options)
    defer { replica.stop() }
    try await replica.flush()
    let count = try proxy.requests.count
    for _ in 0..<20 { try await replica.flush() }
    #expect(try proxy.requests.count == count)
    try store.put("a", "1")
    try await replica.flush()
    #expect(try proxy.requests.count == count + 2)
  }

  @Test func aServiceThatHangsHoldsUpNeitherSavesNorAStop() async throws {
    let site = try Site(.s3)
    let (store, proxy) = (try KeyValueStore(path: site.path("a")), try Proxy(site))
    var options = Site.options
    options.tuning.stallSeconds = 3600
    try proxy.obey("stall 100 .")
    let replica = try store.replicate(to: proxy.location, options: options)
    while try proxy.requests.isEmpty { try store.put("a", "1") }
    try store.compact()
    let flush = Task { try await replica.flush() }
    flush.cancel()
    await #expect(throws: CancellationError.self) { try await flush.value }
    #expect(replica.status.lag > .zero && replica.status.lastCommit == nil)
    try store.close()
    replica.stop()
    #expect(try proxy.requests.count == 1)
  }

  @Test func aServiceThatCannotFenceOrIsNotS3IsRefused() throws {
    let site = try Site(.s3)
    let (_, proxy) = (try Writer(site), try Proxy(site))
    try proxy.obey("unconditional 100 ^PUT")
    expectError(.invalid, "If-None-Match") { try site.replicator(to: proxy.location).shipOnce() }
    #expect(try site.pieces.isEmpty)
    try proxy.obey("web-page 100 .")
    expectError(.io, "check the endpoint") { try site.restore(from: proxy.location) }
  }

  @Test func aRefusalNamesItsCauseAndNoCredentials() throws {
    let site = try Site(.s3)
    let (_, proxy) = (try Writer(site), try Proxy(site))
    let wrong = site.location(port: proxy.port, credentials: .init(accessKeyID: Server.keyID, secretAccessKey: "wrong"))
    expectError(.invalid, "403 SignatureDoesNotMatch") { try site.replicator(to: wrong).shipOnce() }
    #expect(try proxy.requests.count == 1)
    let elsewhere = Replica.Location.s3(
      "s3://no-such-bucket/p", endpoint: "http://127.0.0.1:\(proxy.port)", region: "us-east-1",
      credentials: Server.credentials)
    expectError(.invalid, "NoSuchBucket") { try site.restore(from: elsewhere) }

    try proxy.obey("quote 100 .")
    let temporary = site.location(
      port: proxy.port,
      credentials: .init(accessKeyID: "the-id", secretAccessKey: "the-secret", sessionToken: "the-token"))
    let text = #expect(throws: VarveError.self) { try site.restore(from: temporary) }?.description ?? ""
    #expect(text.ranges(of: "(hidden)").count == 2 && !text.contains("the-"), "\(text)")
  }

  @Test(.serialized, arguments: seeds)
  func everyRestoreEqualsTheModelUnderFaultsAndKills(seed: UInt64) throws {
    let site = try Site(.s3)
    let (writer, proxy) = (try Writer(site, seed: seed, compactsAutomatically: true), try Proxy(site))
    let remote = [site.url, "--endpoint", "http://127.0.0.1:\(proxy.port)", "--interval", "2ms"]
    let retention = ["--retention", seed % 2 == 0 ? "1h" : "0s"]
    try site.replicator().shipOnce()
    try proxy.obey("random 8 \(seed)")
    var shipped: UInt64 = 0
    for _ in 0..<10 {
      let children = try [
        Tool.start(["replicate", site.path("a")] + remote + retention),
        Tool.start(["restore"] + remote + [site.path("mirror"), "--follow"]),
      ]
      // The kill lands somewhere in a request, after a number of them that the seed chooses.
      let (wanted, limit) = (try proxy.requests.count + 1 + writer.random.below(40), writer.commit + 60)
      for _ in 0..<20_000 {
        if try proxy.requests.count >= wanted { break }
        if writer.commit < limit { try writer.write() }
        usleep(UInt32(writer.random.below(4000)))
      }
      for child in children {
        try #require(child.kill(), "\(Array(sequence(state: child) { $0.readLine() }))")
      }
      let (commit, state) = try site.restore()
      #expect(state == writer.states[commit] && commit >= shipped)
      shipped = commit
      if let mirror = try? KeyValueStore(path: site.path("mirror"), options: .init(isReadOnly: true)) {
        #expect(try mirror.state == writer.states[mirror.statistics().lastCommit])
      }
    }
    var options = Site.options
    options.tuning.attemptCount = 20
    try site.replicator(to: proxy.location, options: options).shipOnce()
    #expect(try site.restore(from: proxy.location).state == writer.state)
    try site.follower().catchUp()
    #expect(try KeyValueStore(path: site.path("mirror"), options: .init(isReadOnly: true)).state == writer.state)
    for piece in try site.pieces.filter({ _ in writer.random.oneIn(4) }) where try piece >= site.log.boundary() {
      let commit = try site.log.header(piece).last.commit
      #expect(try site.restore(.commit(commit)).state == writer.states[commit])
    }
  }
}
