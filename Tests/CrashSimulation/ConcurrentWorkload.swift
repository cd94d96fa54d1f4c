import Varve
import VarveEngine
import VarveTesting

/// Several writers that share syncs, with readers and the real background thread beside them.
/// Once a commit has been returned or read by anyone, the durable commits up to it must survive a power cut.
final class ConcurrentWorkload: Sendable {
  private struct Commit {
    let contents: Contents
    /// The disk's position before any of it could be whole.
    let begunAt: Int
    /// The disk's position once it had first been returned or read.
    var knownAt: Int = .max
  }

  private static let writerCount: Int = 4
  private static let commitsEach: Int = 8

  private let disk: SimulatedDisk
  private let store: KeyValueStore
  /// By commit number.
  private let commits: Locked<[Commit]> = Locked([Commit(contents: .empty, begunAt: 0, knownAt: 0)])
  private let failure: Locked<(any Error)?> = Locked(nil)

  static func run(_ configuration: Configuration, seed: UInt64, failingSync: Bool) throws -> History {
    var random: SeededRandom = SeededRandom(seed: seed)
    let workload: ConcurrentWorkload = try ConcurrentWorkload(configuration, seed: random.next())
    if failingSync { workload.disk.inject(.failedSync, skipping: random.below(12)) }
    let workers: [Worker] = try (0..<writerCount).map { _ in
      try Worker { [seed = random.next()] in
        do { try workload.work(seed: seed) } catch { workload.failure.withLock { $0 = error } }
      }
    }
    for worker in workers { worker.join() }
    if let failure = workload.failure.withLock({ $0 }) { throw failure }
    try workload.toleratingFailedSync(workload.store.close)
    return workload.history()
  }

  private init(_ configuration: Configuration, seed: UInt64) throws {
    configuration.nonces?.forget()
    var threaded: Configuration = configuration
    threaded.options.tuning.maintenance = .thread
    disk = SimulatedDisk(seed: seed)
    disk.startRecording()
    // Lingering in each sync lets the other writers pile up behind it.
    store = try threaded.open(on: disk) { call in
      if call.kind == .sync { yieldProcessor() }
    }
  }

  private func work(seed: UInt64) throws {
    var maker: EditMaker = EditMaker(seed: seed)
    for _ in 0..<Self.commitsEach {
      let edits: [Edit] = maker.random.oneIn(4) ? maker.large() : maker.small()
      let isDurable: Bool = !maker.random.oneIn(3)
      try toleratingFailedSync { noteKnown(try commit(edits, isDurable: isDurable)) }
      let seen: Observation = try Observation(of: store)
      try seen.identify(among: [noteKnown(seen.commitNumber)])
    }
  }

  private func commit(_ edits: [Edit], isDurable: Bool) throws -> UInt64 {
    try store.write(durability: isDurable ? .durable : .buffered) { transaction in
      for edit in edits { try edit.apply(to: &transaction) }
      let number: UInt64 = transaction.commitNumber
      try commits.withLock { commits in
        guard number == commits.count else { throw Violation("commit \(number) follows \(commits.count - 1)") }
        let contents: Contents = commits[commits.count - 1].contents.applying(
          edits, commitNumber: number, isDurable: isDurable)
        commits.append(Commit(contents: contents, begunAt: disk.position))
      }
      return number
    }
  }

  @discardableResult
  private func noteKnown(_ number: UInt64) -> Contents {
    let position: Int = disk.position
    return commits.withLock { commits in
      commits[Int(number)].knownAt = min(commits[Int(number)].knownAt, position)
      return commits[Int(number)].contents
    }
  }

  private func toleratingFailedSync(_ body: () throws -> Void) throws {
    do { try body() } catch let error as VarveError where error.kind == .outcomeUnknown && disk.faultCount > 0 {}
  }

  private func history() -> History {
    let recording: DiskRecording = disk.finishRecording()
    let commits: [Commit] = commits.withLock { $0 }
    let promises: [Promise] = (0...recording.changes.count).map { position in
      let known: Int = commits.lastIndex { $0.knownAt <= position } ?? 0
      let durable: Int = commits[...known].lastIndex(where: \.contents.isDurable) ?? 0
      let begun: Int = commits.lastIndex { $0.begunAt <= position } ?? 0
      return Promise(afterPowerCut: commits[durable...begun].map(\.contents), acknowledged: known - durable)
    }
    return History(recording: recording, promises: promises, finalImage: disk.image)
  }
}
