import VarveEngine
import VarveTesting

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Kills a real writer with SIGKILL, over and over on one real file, while a read-only store here follows it.
/// Commit n is a function of n alone, so this side knows what the store should hold from its count of commits.
package struct KillTrial {
  private static let counterKey: String = "commits"

  /// How many kills were seen to leave part of a commit behind. Only the writable openings here report that.
  package private(set) var tornCount: Int = 0
  /// How many left a compaction's or a checkpoint's temporary file.
  package private(set) var maintenanceCount: Int = 0
  package private(set) var commitCount: Int = 0

  private let program: String
  private let path: String
  private var random: SeededRandom
  private var model: Contents = .empty

  /// `program` is varve-soak, which calls `writeUntilKilled` in the child.
  package init(program: String, folder: String, seed: UInt64, isEncrypted: Bool = false) {
    self.program = program
    path = TrialStore.path(in: folder, isEncrypted: isEncrypted)
    random = SeededRandom(seed: seed)
  }

  /// The child's side. It reports each commit once that has returned.
  package static func writeUntilKilled(path: String, seed: UInt64) throws {
    say("opening")
    let store: KeyValueStore = try KeyValueStore(path: path, options: options(for: path, seed: seed))
    let first: Int = try store.read(counter) + 1
    for number in first... {
      if seed % 3 == 0, number == first + Int(seed >> 60) { try writeEndlessCommit(to: store) }
      try store.write(durability: number % 8 == 0 ? .durable : .buffered) { transaction in
        for edit in edits(ofCommit: number) { try edit.apply(to: &transaction) }
      }
      say("\(number)")
    }
  }

  /// A kill mostly finds a writer waiting for a sync, so a third of them are aimed at this.
  private static func writeEndlessCommit(to store: KeyValueStore) throws {
    var random: SeededRandom = SeededRandom(seed: 0)
    let value: [UInt8] = random.noise(40_000)
    try store.write { transaction in
      for index in 0..<400 {
        try transaction.put("unfinished \(index)", value)
        if index == 8 { say("midway") }
      }
      while true { pause() }
    }
  }

  package mutating func killOnce() throws {
    let seed: UInt64 = random.next()
    var options: KeyValueStore.Options = Self.options(for: path, seed: seed)
    options.isReadOnly = true
    let follower: KeyValueStore? = commitCount > 0 ? try KeyValueStore(path: path, options: options) : nil
    let child: ChildProcess = try ChildProcess([program, "write-until-killed", path, "\(seed)"])
    guard child.readLine() == "opening" else { throw Violation("the writer did not start") }
    var acknowledged: Int = commitCount
    // Waiting for no commits aims the kill at the opening, and so at recovery.
    for _ in 0..<(seed % 3 == 0 ? .max : random.oneIn(4) ? 0 : random.below(40)) {
      guard let number = child.readLine().flatMap(Int.init) else { break }
      acknowledged = number
      guard let follower, random.oneIn(10) else { continue }
      try follower.refresh()
      try describing("a reader beside the writer") { try check(follower, holds: acknowledged...) }
    }
    usleep(UInt32(random.below(1500)))
    guard child.kill() else { throw Violation("the writer ended before it was killed") }
    while let number = child.readLine().flatMap(Int.init) { acknowledged = number }
    if ["", Sidecar.checkpointSuffix].contains(where: { access(path + $0 + Sidecar.stagingSuffix, F_OK) == 0 }) {
      maintenanceCount += 1
    }
    // Half of the time, leave the repair to the next child.
    options.isReadOnly = random.oneIn(2) && acknowledged > 0
    let store: KeyValueStore = try KeyValueStore(path: path, options: options)
    if store.droppedTail != nil { tornCount += 1 }
    try check(store, holds: acknowledged..<acknowledged + 2)
    guard try store.verify().isIntact else { throw Violation("verify found damage after a kill") }
    try store.close()
  }

  private mutating func check(_ store: KeyValueStore, holds expected: some RangeExpression<Int>) throws {
    let count: Int = try store.read(Self.counter)
    guard expected.contains(count), count >= commitCount else {
      throw Violation("the store holds \(count) commits, not \(expected)")
    }
    model = model.applying((commitCount..<count).flatMap { Self.edits(ofCommit: $0 + 1) })
    commitCount = count
    try Observation(of: store).identify(among: [model])
  }

  private static func counter(in snapshot: borrowing Snapshot) throws -> Int {
    try snapshot.get(counterKey).flatMap { Int(String(decoding: $0, as: UTF8.self)) } ?? 0
  }

  /// Some commits are long enough for a kill to land inside one system call.
  private static func edits(ofCommit number: Int) -> [Edit] {
    var maker: EditMaker = EditMaker(seed: UInt64(number))
    var edits: [Edit] = number % 3 == 0 ? maker.large() : maker.small()
    if number % 16 == 0 {
      let block: [UInt8] = maker.random.noise(1000)
      edits.append(
        .put(keyspace: "", key: "bulk", value: [UInt8](repeatElement(block, count: 1 + number % 97).joined())))
    }
    return edits + [.put(keyspace: "", key: counterKey, value: [UInt8]("\(number)".utf8))]
  }

  /// With the real background thread.
  private static func options(for path: String, seed: UInt64) -> KeyValueStore.Options {
    var options: KeyValueStore.Options = Configuration(seed: seed).options
    options.tuning.maintenance = .thread
    options.encryption = TrialStore.encryption(of: path)
    return options
  }
}
