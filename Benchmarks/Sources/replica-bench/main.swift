// What replication costs, against the S3 server that `make bench-replication` starts on the loopback.
// Benchmarks/README.md gives the method.

import Foundation
import Synchronization
import Varve
import VarveReplication

struct Failure: Error, CustomStringConvertible {
  let description: String
}

struct Event: Entity {
  var id: Int
  var user: Int
  var text: String

  static var rules: [Rule<Self>] { [.index(\.user)] }
}

struct Bench {
  static let keyID: String = "varve-test-id"
  static let secret: String = "varve-test-secret"

  let endpoint: String
  let folder: String
  /// 1 for the published figures.
  let scale: Double

  func location(_ prefix: String) -> Replica.Location {
    .s3(
      "s3://varve/\(prefix)", endpoint: endpoint, region: "us-east-1",
      credentials: .init(accessKeyID: Self.keyID, secretAccessKey: Self.secret))
  }

  // MARK: Writing

  /// Saves for a while, at a rate or as fast as it can. Returns when each save began and returned.
  func save(to store: ObjectStore, for seconds: Double, perSecond rate: Double?) throws -> [ClosedRange<Double>] {
    let start = now()
    var times: [ClosedRange<Double>] = []
    while now() < start + seconds * scale {
      if let rate, case let early = start + Double(times.count) / rate - now(), early > 0 {
        usleep(UInt32(early * 1e6))
      }
      let (began, id) = (now(), times.count)
      try store.write { try $0.insert(Event(id: id, user: id % 1000, text: UUID().uuidString + UUID().uuidString)) }
      times.append(began...now())
    }
    return times
  }

  /// Lends a new store, which is replicated or not. A replica must then restore to as many objects as the store has.
  func withStore<R>(isReplicated: Bool, _ body: (ObjectStore, Replica?) throws -> R) async throws -> R {
    let name = UUID().uuidString
    let store = try ObjectStore(path: "\(folder)/\(name)", entities: [Event.self])
    let replica = isReplicated ? try store.replicate(to: location(name)) : nil
    try await replica?.flush()
    let result = try body(store, replica)
    try await replica?.flush()
    replica?.stop()
    if isReplicated {
      try Replica.restore(from: location(name), to: "\(folder)/\(name)-copy")
      let copy = try ObjectStore(path: "\(folder)/\(name)-copy", entities: [Event.self])
      guard try await copy.read({ try $0.count(Event.all) }) == store.read({ try $0.count(Event.all) }) else {
        throw Failure(description: "A restored store lacks objects.")
      }
    }
    try store.close()
    return result
  }

  func measureLag() async throws {
    try await withStore(isReplicated: true) { store, replica in
      let first = try store.statistics().lastCommit
      let arrivals = Mutex<[(commit: UInt64, time: Double)]>([])
      let isDone = Atomic(false)
      let saves = Mutex<Result<[ClosedRange<Double>], any Error>>(.success([]))
      DispatchQueue.concurrentPerform(iterations: 2) { role in
        if role == 0 {
          let result = Result { try save(to: store, for: 10, perSecond: 1000) }
          saves.withLock { $0 = result }
          for _ in 0..<5000 where replica?.status.lag != .zero { usleep(2000) }
          usleep(10_000)
          return isDone.store(true, ordering: .releasing)
        }
        while !isDone.load(ordering: .acquiring) {
          let commit = replica?.status.lastCommit ?? 0
          arrivals.withLock { if commit > $0.last?.commit ?? first { $0.append((commit, now())) } }
          usleep(2000)
        }
      }
      let (times, seen) = (try saves.withLock { try $0.get() }, arrivals.withLock { $0 })
      guard try store.statistics().lastCommit == first + UInt64(times.count) else {
        throw Failure(description: "The saves were not one commit each.")
      }
      let lags = times.enumerated().map { index, time in
        (seen.first { $0.commit > first + UInt64(index) }?.time ?? .infinity) - time.upperBound
      }
      row("Lag at 1,000 saves a second, median", "\(Int(lags.median * 1e3)) ms")
      row("The same, worst of \(times.count) saves", String(format: "%.0f ms", (lags.max() ?? 0) * 1e3), "under 1 s")
    }
  }

  func measureSlowing(_ title: String, perSecond rate: Double?) async throws {
    var means: [Bool: [Double]] = [:]
    for round in 0..<10 {
      // Neither kind always goes first.
      let isReplicated = [false, true, true, false][round % 4]
      let times = try await withStore(isReplicated: isReplicated) { store, _ in
        try save(to: store, for: 2, perSecond: rate)
      }
      means[isReplicated, default: []].append(
        times.map { $0.upperBound - $0.lowerBound }.reduce(0, +) / Double(times.count))
    }
    let (alone, replicated) = (means[false, default: []].median, means[true, default: []].median)
    row(
      title,
      String(format: "%.0f µs against %.0f: %+.1f%%", replicated * 1e6, alone * 1e6, (replicated / alone - 1) * 100),
      "at most +10%")
  }

  // MARK: Restoring

  func measureRestore() async throws {
    let (path, copy, count) = ("\(folder)/large", "\(folder)/large-copy", max(1, Int(1024 * scale)))
    let store = try KeyValueStore(path: path, options: .init(compresses: false, compactsAutomatically: false))
    let value = (0..<1024).map { _ in UInt8.random(in: 0...255) }
    for batch in 0..<count {
      try store.write(durability: .buffered) { for key in 0..<1024 { try $0.put("\(batch)-\(key)", value) } }
    }
    let replica = try store.replicate(to: location("large"))
    try await replica.flush()
    replica.stop()
    try store.close()
    try FileManager.default.removeItem(atPath: path)

    var (downloads, restores, peak): ([Double], [Double], Double) = ([], [], 0)
    for round in 0..<3 {
      sync()
      downloads.append(
        try run([
          "curl", "--silent", "--fail", "--noproxy", "*", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user",
          "\(Self.keyID):\(Self.secret)", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "--output", copy,
          "\(endpoint)/varve/large/log/fffffffffffff/ffe",
        ]).seconds)
      try FileManager.default.removeItem(atPath: copy)
      sync()
      let (seconds, output) = try run([CommandLine.arguments[0], "--restore", copy])
      restores.append(seconds)
      peak = max(peak, Double(output) ?? .infinity)
      if round == 0 {
        let restored = try KeyValueStore(path: copy, options: .init(isReadOnly: true))
        guard try restored.read({ try $0.count() }) == 1024 * count else {
          throw Failure(description: "The restored store lacks keys.")
        }
      }
      try FileManager.default.removeItem(atPath: copy)
    }
    let (download, restore) = (downloads.median, restores.median)
    row(
      "Restore \(count) MiB of values, against a download",
      String(format: "%.2f s against %.2f: %.2f×", restore, download, restore / download), "at most 2×")
    row("Peak memory of the process that restores", String(format: "%.0f MiB", peak / 1024), "under 128 MiB")
  }

  /// Prints this process's peak resident memory, in KiB.
  func restoreLarge(to path: String) throws {
    try Replica.restore(from: location("large"), to: path)
    let status = try FileHandle(forReadingAtPath: "/proc/self/status")?.readToEnd() ?? Data()
    let line = String(decoding: status, as: UTF8.self).split(separator: "\n").first { $0.hasPrefix("VmHWM") }
    print(line?.filter(\.isNumber) ?? "", terminator: "")
  }

  private func run(_ arguments: [String]) throws -> (seconds: Double, output: String) {
    let (process, pipe, start) = (Process(), Pipe(), now())
    (process.executableURL, process.arguments) = (URL(filePath: "/usr/bin/env"), arguments)
    process.standardOutput = pipe
    try process.run()
    let output = try pipe.fileHandleForReading.readToEnd() ?? Data()
    let seconds = now() - start
    process.waitUntilExit()
    guard process.terminationStatus == 0 else { throw Failure(description: "\(arguments[0]) failed.") }
    return (seconds, String(decoding: output, as: UTF8.self))
  }
}

extension [Double] {
  var median: Double { sorted()[count / 2] }
}

func now() -> Double { Double(DispatchTime.now().uptimeNanoseconds) / 1e9 }

func row(_ title: String, _ figure: String, _ required: String = "") {
  FileHandle.standardOutput.write(Data("| \(title) | \(figure) | \(required) |\n".utf8))
}

do {
  let words = Array(CommandLine.arguments.dropFirst())
  guard let endpoint = ProcessInfo.processInfo.environment["VARVE_TEST_S3"], endpoint.hasPrefix("http://127.0.0.1:"),
    words.first == "--restore" || words.allSatisfy(["lag", "saves", "restore", "--tiny"].contains)
  else { throw Failure(description: "usage: make bench-replication ARGS='[lag] [saves] [restore] [--tiny]'") }
  let folder = FileManager.default.temporaryDirectory.appending(path: "replica-bench-\(UUID())").path
  let bench = Bench(endpoint: endpoint, folder: folder, scale: words.contains("--tiny") ? 0.01 : 1)
  if words.first == "--restore", let path = words.last {
    try bench.restoreLarge(to: path)
  } else {
    try FileManager.default.createDirectory(atPath: folder, withIntermediateDirectories: false)
    defer { try? FileManager.default.removeItem(atPath: folder) }
    let wants = { (name: String) in words.contains(name) || words.allSatisfy { $0 == "--tiny" } }
    row("Replication", "Measured", "Required")
    row("---", "--:", "---")
    if wants("lag") { try await bench.measureLag() }
    if wants("saves") {
      try await bench.measureSlowing("A save at 1,000 a second, replicated against alone", perSecond: 1000)
      try await bench.measureSlowing("The same at full speed", perSecond: nil)
    }
    if wants("restore") { try await bench.measureRestore() }
  }
} catch {
  FileHandle.standardError.write(Data("replica-bench: \(error)\n".utf8))
  exit(1)
}
