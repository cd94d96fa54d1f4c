import CrashSimulation
import Foundation
import Testing
import Varve
import VarveEngine

@testable import VarveReplication

struct CommandTests {
  @Test func aStoreGoesToAFolderAndComesBack() throws {
    let site = try Site()
    let (writer, replica) = (try Writer(site), site.path("replica"))
    try writer.write(3)
    #expect(try Tool.run("replicate", site.path("a"), replica, "--once") == (0, "The replica is at commit 3."))
    let earlier = try Tool.run("restore", replica, site.path("b"), "--commit", "2", "--json")
    let report = try #require(JSONSerialization.jsonObject(with: Data(earlier.output.utf8)) as? [String: Any])
    #expect(try KeyValueStore(path: site.path("b")).state == writer.states[2])
    let timed = try Tool.run("restore", replica, site.path("c"), "--time", #require(report["time"] as? String))
    #expect(timed.status == 0 && timed.output.contains("to commit 2, of "))

    let refusals: [((status: Int, output: String), Int, String)] = try [
      (Tool.run("restore", replica, site.path("b")), 3, "exists already"),
      (Tool.run("replicate", site.path("b"), replica), 3, "fenced off"),
      (Tool.run("restore", replica, site.path("d"), "--commit", "1", "--follow"), 2, "cannot be used together"),
      (Tool.run("restore", replica, site.path("d"), "--time", "noon"), 2, "--time needs"),
      (Tool.run("replicate", site.path("a"), replica, "--retention", "7"), 2, "--retention needs"),
      (Tool.run("restore", site.path("none"), site.path("d")), 6, "no replica"),
    ]
    for (outcome, status, words) in refusals { #expect(outcome.status == status && outcome.output.contains(words)) }
  }

  @Test(.needsServer) func theEndpointMayComeFromTheEnvironmentAndAProxyNeverDoes() throws {
    let site = try Site(.s3)
    let (writer, proxy) = (try Writer(site), try Proxy(site))
    try writer.write(2)
    let environment = [
      "AWS_ENDPOINT_URL=http://127.0.0.1:\(try #require(Server.port))", "http_proxy=http://127.0.0.1:\(proxy.port)",
    ]
    #expect(try Tool.run("replicate", site.path("a"), site.url, "--once", environment: environment).status == 0)
    #expect(try Tool.run("restore", site.url, site.path("b"), environment: environment).status == 0)
    #expect(try KeyValueStore(path: site.path("b")).state == writer.state && proxy.requests.isEmpty)
  }

  @Test(.needsServer, .timeLimit(.minutes(2))) func aRefusedDeletionIsToldAndShippingGoesOn() throws {
    let site = try Site(.s3)
    let (writer, proxy) = (try Writer(site), try Proxy(site))
    try writer.write(9)
    try site.replicator().shipOnce()
    try writer.store.compact()
    try proxy.obey("quote 100 ^DELETE")
    let command = try Tool.start(
      ["replicate", site.path("a"), site.url, "--endpoint", "http://127.0.0.1:\(proxy.port)", "--retention", "0s"])
    let id = try #require(command.readLine().flatMap { pid_t($0) })
    let warning = try #require(command.readLine())
    #expect(warning.contains("Cannot delete") && warning.contains("AccessDenied") && !warning.contains(Server.keyID))
    try writer.write()
    kill(id, SIGTERM)
    #expect(Array(sequence(state: command) { $0.readLine() }).last == "The replica is at commit 10.")
  }

  @Test(.timeLimit(.minutes(2)), arguments: Medium.available)
  func twoCommandsKeepALiveQueryCurrentAndEndOnASignal(medium: Medium) async throws {
    let site = try Site(medium)
    let store = try ObjectStore(path: site.path("a"), entities: [Note.self])
    try site.replicator().shipOnce()
    let commands = try [
      ["replicate", site.path("a")] + site.words, ["restore"] + site.words + [site.path("mirror"), "--follow"],
    ].map { try Tool.start($0 + ["--interval", "5ms"]) }
    let ids = try commands.map { try #require($0.readLine().flatMap { pid_t($0) }) }
    try #require(commands[1].readLine()?.contains("follows the replica") == true)
    var options = ObjectStore.Options()
    (options.storage.isReadOnly, options.storage.isShared) = (true, true)
    let mirror = try ObjectStore(path: site.path("mirror"), entities: [Note.self], options: options)
    for try await count in mirror.observeCount(Note.all) {
      if count == 2 { break }
      try await store.write { try $0.insert(Note(id: count, text: "note")) }
    }
    try await store.write { try $0.insert(Note(id: 9, text: "last")) }
    for id in ids { kill(id, SIGTERM) }
    #expect(try commands[0].readLine() == "The replica is at commit \(store.statistics().lastCommit).")
    #expect(commands.allSatisfy { $0.finish() })
  }
}
