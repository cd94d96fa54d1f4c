import CrashSimulation
import Foundation
import Testing
import VarveEngine
import VarveTesting

@testable import VarveReplication

/// The S3 server that `make test-s3` starts. Nothing here has another endpoint, or credentials from the environment.
enum Server {
  static let port = ProcessInfo.processInfo.environment["VARVE_TEST_S3"]?.wholeMatch(of: /http:\/\/127\.0\.0\.1:(\d+)/)
    .flatMap { Int($0.1) }
  static let (keyID, secret) = ("varve-test-id", "varve-test-secret")
  static let credentials = Replica.Credentials(accessKeyID: keyID, secretAccessKey: secret)
}

extension Trait where Self == ConditionTrait {
  static var needsServer: Self { .enabled(if: Server.port != nil, "Run make test-s3, which starts an S3 server.") }
}

/// How many seeds a random test takes. `make soak-replication` raises it.
let seeds = ProcessInfo.processInfo.environment["VARVE_SEEDS"].flatMap(UInt64.init).map { 0..<$0 } ?? 0..<1

enum Medium {
  case folder, s3

  static let available: [Medium] = Server.port == nil ? [.folder] : [.folder, .s3]
}

typealias State = [String: [UInt8]]

/// A scratch folder, and an empty place for a replica.
final class Site: Sendable {
  let folder = FileManager.default.temporaryDirectory.appending(path: "varve-replica-\(UUID())").path
  let medium: Medium
  /// With every kind of character that has to be encoded.
  let url = "s3://varve/\(UUID())/a b+c=d:é&%"

  static let tuning = {
    var tuning = ReplicationTuning()
    (tuning.pageCount, tuning.pieceBytes, tuning.fetchedPieceBytes) = (7, 1024, 4096)
    (tuning.firstPauseMilliseconds, tuning.handoverMilliseconds, tuning.partBytes) = (1, 0, 5 << 20)
    return tuning
  }()

  static var options: Replica.Options {
    var options = Replica.Options(interval: .milliseconds(5))
    options.tuning = tuning
    return options
  }

  init(_ medium: Medium = .folder) throws {
    self.medium = medium
    try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: true)
  }

  deinit { try? FileManager.default.removeItem(atPath: folder) }

  var location: Replica.Location { medium == .folder ? .folder(path("replica")) : location(port: Server.port ?? 0) }
  var log: ReplicaLog { get throws { try location.open(tuning: Self.tuning) } }

  func location(port: Int, credentials: Replica.Credentials = Server.credentials) -> Replica.Location {
    .s3(url, endpoint: "http://127.0.0.1:\(port)", region: "us-east-1", credentials: credentials)
  }

  /// The replica on a command line.
  var words: [String] {
    medium == .folder ? [path("replica")] : [url, "--endpoint", "http://127.0.0.1:\(Server.port ?? 0)"]
  }

  func path(_ name: String) -> String { "\(folder)/\(name)" }

  func replicator(of name: String = "a", to other: Replica.Location? = nil, options: Replica.Options = Site.options)
    throws -> Replicator
  {
    try Replicator(path: path(name), to: other ?? location, options: options)
  }

  @discardableResult
  func restore(_ point: Replica.Point = .latest, to name: String = "\(UUID())", from other: Replica.Location? = nil)
    throws -> (commit: UInt64, state: State)
  {
    let restored = try Replica.restore(
      from: other ?? location, to: path(name), at: point, in: systemFileSystem(), tuning: Self.tuning)
    let store = try KeyValueStore(path: path(name), options: .init(isReadOnly: true))
    #expect(try store.statistics().lastCommit == restored.commit)
    #expect(try store.verify().isIntact)
    return (restored.commit, try store.state)
  }

  func follower(at name: String = "mirror") throws -> ReplicaFollower {
    try ReplicaFollower(of: location, at: path(name), tuning: Self.tuning)
  }

  /// The numbers of the pieces that are there, in order.
  var pieces: [Int] {
    get throws {
      var numbers: [Int] = []
      try log.list(expectedCount: 1000) { number, _ in
        numbers.append(number)
        return true
      }
      return numbers.reversed()
    }
  }

  func object(_ number: Int) throws -> [UInt8] {
    var bytes: [UInt8] = []
    try #require(try log.remote.read(ReplicaLog.key(number), 0..<1 << 30) { bytes += $0.buffer })
    return bytes
  }

  func files(startingWith name: String) throws -> [String] {
    try FileManager.default.contentsOfDirectory(atPath: folder).filter { $0.hasPrefix(name) }
  }

  /// Copies a store with the files beside it, as a copy of its machine would.
  func clone(_ name: String, to other: String) throws {
    for file in try files(startingWith: name) where file == name || file.hasPrefix(name + ".") {
      try FileManager.default.copyItem(atPath: path(file), toPath: path(other + file.dropFirst(name.count)))
    }
  }
}

/// Writes random commits, and remembers the state after each.
final class Writer {
  private(set) var store: KeyValueStore
  private(set) var states: [UInt64: State] = [:]
  private(set) var commit: UInt64
  var random: SeededRandom

  var state: State { states[commit] ?? [:] }

  init(_ store: KeyValueStore, seed: UInt64 = 0) throws {
    (self.store, random) = (store, SeededRandom(seed: seed))
    commit = try store.statistics().lastCommit
    states[commit] = try store.state
  }

  convenience init(_ site: Site, _ name: String = "a", seed: UInt64 = 0, compactsAutomatically: Bool = false) throws {
    var options = KeyValueStore.Options(compactsAutomatically: compactsAutomatically)
    options.tuning = .tiny
    options.tuning.mergeFloorKeys = .max
    try self.init(KeyValueStore(path: site.path(name), options: options), seed: seed)
  }

  func write(_ count: Int = 1, valueBytes: Int? = nil) throws {
    for _ in 0..<count {
      var next = state
      try store.write(durability: .buffered) { transaction in
        for index in 0...random.below(4) {
          let key = "key \(random.below(30))"
          if index > 0, random.oneIn(4) {
            next[key] = nil
            try transaction.delete(key)
          } else {
            let size = index == 0 ? valueBytes : nil
            let value = (0..<(size ?? random.below(200))).map { _ in random.byte() }
            next[key] = value
            try transaction.put(key, value)
          }
        }
      }
      commit += 1
      states[commit] = next
    }
  }

  func reopen() throws {
    try store.close()
    store = try KeyValueStore(path: store.path, options: store.options)
  }
}

extension KeyValueStore {
  var state: State {
    get throws {
      try read { snapshot in
        var state = State()
        try snapshot.scan { key, value in
          state[key.withUnsafeBytes { String(decoding: $0, as: UTF8.self) }] = value.withUnsafeBytes { Array($0) }
          return true
        }
        return state
      }
    }
  }
}

func expectError(
  _ kind: VarveError.Kind, _ words: String..., sourceLocation: SourceLocation = #_sourceLocation,
  in body: () throws -> Any
) {
  let error = #expect(throws: VarveError.self, sourceLocation: sourceLocation) { _ = try body() }
  guard let error else { return }
  let isExpected = error.kind == kind && words.allSatisfy { error.description.contains($0) }
  #expect(isExpected, "\(error.kind): \(error)", sourceLocation: sourceLocation)
}

/// Tests/Scripts/faulty-proxy, between a site and the server.
final class Proxy {
  let port: Int
  private let site: Site
  private let process: ChildProcess

  init(_ site: Site) throws {
    self.site = site
    for name in ["rules", "requests"] { try Data().write(to: URL(filePath: site.path(name))) }
    let script = URL(filePath: #filePath).deletingLastPathComponent().appending(path: "../Scripts/faulty-proxy").path
    let process = try ChildProcess(["/usr/bin/env", "python3", script, "\(try #require(Server.port))", site.folder])
    self.process = process
    port = try #require(process.readLine().flatMap { Int($0) })
  }

  var location: Replica.Location { site.location(port: port) }

  /// Each as its fault, method and target.
  var requests: [Substring] {
    get throws { try String(contentsOfFile: site.path("requests"), encoding: .utf8).split(separator: "\n") }
  }

  func obey(_ rules: String...) throws {
    try (["\(UUID())"] + rules).joined(separator: "\n").write(
      toFile: site.path("rules"), atomically: true, encoding: .utf8)
  }
}

/// The built varvectl, with no environment but the test server's credentials. Standard error joins its output.
enum Tool {
  private static let products =
    Bundle(for: Site.self).bundleURL.pathExtension == "xctest"
    ? Bundle(for: Site.self).bundleURL.deletingLastPathComponent() : Bundle.main.bundleURL

  /// Its first line is its process id.
  static func start(_ arguments: [String], environment: [String] = [], then ending: String? = nil) throws
    -> ChildProcess
  {
    let credentials = ["AWS_ACCESS_KEY_ID=\(Server.keyID)", "AWS_SECRET_ACCESS_KEY=\(Server.secret)"]
    let replacing = ["/bin/sh", "-c", "echo $$; exec \"$@\" 2>&1", "sh"]
    let outer = ending.map { ["/bin/sh", "-c", "\"$@\"; \($0)", "sh"] } ?? []
    return try ChildProcess(
      outer + replacing + ["/usr/bin/env", "-i"] + credentials + environment + [products.path + "/varvectl"] + arguments
    )
  }

  static func run(_ arguments: String..., environment: [String] = []) throws -> (status: Int, output: String) {
    try run(arguments, environment: environment)
  }

  static func run(_ arguments: [String], environment: [String] = []) throws -> (status: Int, output: String) {
    let child = try start(arguments, environment: environment, then: "echo $?")
    let lines = Array(sequence(state: child) { $0.readLine() })
    return (lines.last.flatMap { Int($0) } ?? -1, lines.dropFirst().dropLast().joined(separator: "\n"))
  }
}
