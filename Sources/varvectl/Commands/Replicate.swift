import VarveEngine
import VarveReplication

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

extension Option {
  fileprivate static let endpoint: Option = Option(
    name: "--endpoint", valueName: "URL", help: "the service's address, instead of AWS_ENDPOINT_URL")
  fileprivate static let region: Option = Option(
    name: "--region", valueName: "NAME", help: "the bucket's region, instead of AWS_REGION")
  fileprivate static let once: Option = Option(name: "--once", help: "ship what there is, and end")
  fileprivate static let interval: Option = Option(
    name: "--interval", valueName: "TIME", help: "how often to look for new commits; 500ms by default")
  fileprivate static let retention: Option = Option(
    name: "--retention", valueName: "TIME", help: "how far back a restore can go, such as 12h; 7d by default")
  fileprivate static let restoredCommit: Option = Option(
    name: "--commit", valueName: "NUMBER", help: "restore the store as it was after this commit")
  fileprivate static let restoredTime: Option = Option(
    name: "--time", valueName: "TIME", help: "restore it as it was at this time, in ISO 8601; UTC unless it has a zone")
  fileprivate static let follow: Option = Option(name: "--follow", help: "keep the copy current until a signal ends it")
}

extension Command {
  private static let replicaHelp: String = """
    REPLICA is s3://BUCKET/PREFIX or a folder. The credentials for S3 are AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY
    and AWS_SESSION_TOKEN. An encrypted store needs no key here.
    """

  static let replicate: Command = Command(
    name: "replicate", operands: ["STORE", "REPLICA"], summary: "ship commits to S3 or a folder, continuously",
    details: """
      Ships the store's synced commits beside its app, and waits out a service that is down. On SIGINT or SIGTERM it
      ships what is left and ends. The exit status is 3 if this copy of the store has been fenced off.

      \(replicaHelp)
      """,
    options: [.once, .interval, .retention, .endpoint, .region, .json],
    examples: ["varvectl replicate app.varve s3://backups/app", "varvectl replicate app.varve /mnt/spare/app --once"]
  ) { arguments, output in
    var options = Replica.Options()
    options.interval = try arguments.duration(.interval) ?? options.interval
    options.retention = try arguments.duration(.retention) ?? options.retention
    let replicator = try Replicator(path: arguments.storePath, to: arguments.replica(at: 1), options: options)
    if arguments.has(.once) {
      try replicator.shipOnce()
    } else {
      try onStopSignal(replicator.finish)
      try replicator.run(after: isWorthWaitingOut) { say("\($0) Old objects stay for now, and shipping goes on.") }
    }
    let commit = Int(clamping: replicator.shippedCommit ?? 0)
    output.report(arguments, json: ["commit": .integer(commit)], text: "The replica is at commit \(commit).")
  }

  static let restore: Command = Command(
    name: "restore", operands: ["REPLICA", "STORE"], summary: "make a store from its replica",
    details: """
      Writes the replica's latest state, or an earlier one, to a new file, and checks it before it gets its name.
      STORE must not exist. With --follow, other processes can open STORE read-only while it is kept current, and it
      may be a copy that an earlier restore left.

      \(replicaHelp)
      """,
    options: [.restoredCommit, .restoredTime, .follow, .interval, .endpoint, .region, .json],
    examples: [
      "varvectl restore s3://backups/app app.varve",
      "varvectl restore s3://backups/app before.varve --time 2026-03-01T09:30Z",
      "varvectl restore s3://backups/app mirror.varve --follow",
    ]
  ) { arguments, output in
    try arguments.refuseTogether([.restoredCommit, .restoredTime, .follow])
    let (location, path) = (try arguments.replica(at: 0), try copyPath(arguments))
    let interval = try arguments.duration(.interval)
    if arguments.has(.follow) {
      return try follow(location, to: path, interval: interval ?? Replica.Options().interval)
    }
    guard interval == nil else { throw Failure(.usage, "--interval has a meaning only with --follow.") }
    let point = try arguments.restorePoint()
    let restored = try withProgressBar("Restoring") {
      try Replica.restore(from: location, to: path, at: point, progress: $0)
    }
    let (commit, time) = (Int(clamping: restored.commit), restored.date?.exactText)
    output.report(
      arguments,
      json: [
        "path": .string(path), "commit": .integer(commit), "time": time.map(JSON.string) ?? .null,
        "bytes": .integer(fileSize(at: path)),
      ],
      text: "Restored \(escaped(path)) to commit \(commit)\(time.map { ", of " + $0 } ?? "").")
  }
}

private func follow(_ location: Replica.Location, to path: String, interval: Duration) throws {
  guard interval > .zero, interval <= .seconds(3600) else {
    throw Failure(.usage, "--interval must be above zero and at most 1h.")
  }
  let follower = try ReplicaFollower(of: location, at: path)
  try follower.catchUp()
  // The copy is whole at every moment, so there is nothing to finish.
  try onStopSignal { _exit(0) }
  say("\(path) is at commit \(follower.commit ?? 0), and follows the replica")
  var lastFailure: String?
  while true {
    sleepThread(microseconds: Int(interval / .microseconds(1)))
    do {
      try follower.catchUp()
      lastFailure = nil
    } catch let error as VarveError {
      guard exchange(&lastFailure, with: error.description) == error.description || isWorthWaitingOut(error) else {
        throw error
      }
    }
  }
}

/// Tells of a failure that may pass by itself. Any other ends the command.
private func isWorthWaitingOut(_ error: VarveError) -> Bool {
  guard [.io, .diskFull, .locked, .notFound].contains(error.kind) else { return false }
  say("\(error) Still trying.")
  return true
}

/// Calls `action` on another thread at the first SIGINT or SIGTERM. A second one ends the process.
private func onStopSignal(_ action: @escaping @Sendable () -> Void) throws {
  @Sendable func stopSignals() -> sigset_t {
    var signals = sigset_t()
    sigemptyset(&signals)
    sigaddset(&signals, SIGINT)
    sigaddset(&signals, SIGTERM)
    return signals
  }
  var blocked = stopSignals()
  pthread_sigmask(SIG_BLOCK, &blocked, nil)
  _ = try Worker {
    var (signals, number): (sigset_t, Int32) = (stopSignals(), 0)
    sigwait(&signals, &number)
    action()
    sigwait(&signals, &number)
    _exit(128 + number)
  }
}

extension Arguments {
  fileprivate func replica(at index: Int) throws -> Replica.Location {
    let text = operands[index].text
    if text.contains("://") || text.hasPrefix("s3:") {
      return .s3(text, endpoint: self[.endpoint]?.text, region: self[.region]?.text)
    }
    guard !has(.endpoint), !has(.region) else {
      throw Failure(.usage, "--endpoint and --region need a REPLICA that starts with s3://.")
    }
    return .folder(text)
  }

  fileprivate func duration(_ option: Option) throws -> Duration? {
    guard let text = self[option]?.text else { return nil }
    let milliseconds: [Substring: Int] = ["ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000]
    let digits = text.prefix { $0.isNumber }
    guard let count = Int(digits), let unit = milliseconds[text.dropFirst(digits.count)] else {
      throw Failure(.usage, "\(option.name) needs a whole number with ms, s, m, h or d, and was given '\(text)'.")
    }
    return .milliseconds(min(count, 1 << 36) * unit)
  }

  fileprivate func restorePoint() throws -> Replica.Point {
    if let commit = try count(.restoredCommit) { return .commit(UInt64(commit)) }
    guard let text = self[.restoredTime]?.text else { return .latest }
    guard let date = Date(text: text) else {
      throw Failure(.usage, "--time needs a time such as 2026-03-01T09:30:00Z, and was given '\(text)'.")
    }
    return .date(date)
  }
}
