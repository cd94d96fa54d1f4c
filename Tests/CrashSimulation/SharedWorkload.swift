import VarveEngine
import VarveTesting

/// Three processes that write one store in turns. Each may be killed at any call or have a sync fail, and the others
/// carry on, with their jobs' steps in between.
final class SharedWorkload {
  private struct Member {
    let process: SimulatedProcess
    let store: KeyValueStore
  }

  /// The process that is to die, and how many calls it has left.
  private final class Doom: Sendable {
    let plan: Locked<(process: SimulatedProcess, callsLeft: Int)?> = Locked(nil)

    func countCall() {
      plan.withLock { plan in
        if plan?.callsLeft == 0 { plan.take()?.process.kill() }
        plan?.callsLeft -= 1
      }
    }
  }

  private struct Abandoned: Error {}

  private(set) var deathCount: Int = 0
  private let disk: SimulatedDisk
  private let doom: Doom = Doom()
  private var options: KeyValueStore.Options
  private var edits: EditMaker
  private var members: [Member?] = [nil, nil, nil]
  private var promises: [Promise] = []
  private var promise: Promise = Promise() {
    willSet { notePromise() }
  }

  init(_ configuration: Configuration, seed: UInt64) {
    configuration.nonces?.forget()
    options = configuration.options
    (options.isShared, options.lockTimeout) = (true, .zero)
    edits = EditMaker(seed: seed)
    disk = SimulatedDisk(seed: edits.random.next())
    disk.startRecording()
  }

  func run(steps: Int) throws -> History {
    for index in 0..<steps {
      try describing("step \(index)") {
        // Two are always open, so that one can say what became of a commit that the other died in.
        for place in members.indices
        where members[place] == nil && (members.count { $0 != nil } < 2 || edits.random.oneIn(6)) {
          try open(place)
        }
        try step(of: edits.random.pick(members.indices.filter { members[$0] != nil }))
      }
    }
    for member in members.compactMap({ $0 }) { try check(member.store) }
    disk.killProcesses()
    notePromise()
    return History(recording: disk.finishRecording(), promises: promises + [promise], finalImage: disk.image)
  }

  private func open(_ place: Int) throws {
    let process: SimulatedProcess = SimulatedProcess(on: disk) { [doom] _ in doom.countCall() }
    members[place] = Member(
      process: process, store: try KeyValueStore(path: Configuration.storePath, options: options, fileSystem: process))
  }

  private func step(of place: Int) throws {
    guard let member = members[place] else { return }
    let faultCount: Int = disk.faultCount
    if edits.random.oneIn(6) {
      doom.plan.withLock { $0 = (member.process, edits.random.below(edits.random.oneIn(2) ? 12 : 40)) }
    } else if edits.random.oneIn(12) {
      disk.inject(.failedSync)
    }
    var begun: Contents?
    do { try act(member.store, place: place, begun: &begun) } catch let error as VarveError {
      // Another process's compaction may be in the way of this one's.
      guard member.process.isDead || disk.faultCount > faultCount || (error.kind == .locked && begun == nil) else {
        throw error
      }
    }
    doom.plan.withLock { $0 = nil }
    disk.clearFaults()
    guard member.process.isDead || disk.faultCount > faultCount else { return }
    deathCount += 1
    member.process.kill()
    try? member.store.close()
    members[place] = nil
    guard let begun, let witness = members.compactMap({ $0 }).first else { return }
    let found: Contents = try Observation(of: witness.store).identify(among: promise.afterKill)
    if found === begun { promise.acknowledge() } else { promise.refuse(begun) }
  }

  /// `begun` is left set if a commit's outcome is not known.
  private func act(_ store: KeyValueStore, place: Int, begun: inout Contents?) throws {
    switch edits.random.below(24) {
    case 0..<10: try commit(edits.small(), to: store, begun: &begun)
    case 10..<14: try commit(edits.large(), to: store, begun: &begun)
    case 14:
      do {
        try store.write { transaction in
          for change in edits.large() { try change.apply(to: &transaction) }
          doom.plan.withLock { $0 = nil }
          for other in members.compactMap({ $0 }) where other.store !== store { try check(other.store) }
          throw Abandoned()
        }
      } catch is Abandoned {}
    case 15:
      try store.sync()
      promise.makeDurable()
    case 16: try store.compact()
    case 17:
      try store.suspend()
      try store.resume()
    case 18:
      members[place] = nil
      try store.close()
    case 19, 20: try check(store)
    default: for _ in 0...edits.random.below(8) { store.stepMaintenance() }
    }
  }

  private func commit(_ changes: [Edit], to store: KeyValueStore, begun: inout Contents?) throws {
    let isDurable: Bool = edits.random.oneIn(2)
    try store.write(durability: isDurable ? .durable : .buffered) { transaction in
      for change in changes { try change.apply(to: &transaction) }
      let next: Contents = promise.current.applying(
        changes, commitNumber: transaction.commitNumber, isDurable: isDurable)
      promise.begin(next)
      begun = next
    }
    begun = nil
    promise.acknowledge()
    if isDurable { promise.makeDurable() }
  }

  private func check(_ store: KeyValueStore) throws {
    try Observation(of: store).identify(among: [promise.current])
    if let fault = try store.auditPages().first { throw Violation(fault) }
  }

  private func notePromise() {
    promises += [Promise](repeating: promise, count: disk.position - promises.count)
  }
}
