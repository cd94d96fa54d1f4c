import VarveEngine
import VarveTesting

/// A program that uses a store at random, keeps a plain model beside it, and notes what it has been promised at each
/// change of the disk. It carries on through injected faults as an app should, and checks how the store takes them.
package final class Workload {
  private enum Outcome { case done, refused, unknown }
  private struct Abandoned: Error {}

  package let disk: SimulatedDisk
  private var configuration: Configuration
  private var edits: EditMaker
  private var store: KeyValueStore?
  private var held: (snapshot: RetainedSnapshot, contents: Contents)?
  private var promises: [Promise] = []
  private var promise: Promise {
    willSet { notePromise() }
  }
  /// Whether injected faults may surface as errors. Interruptions and short transfers may not.
  private var expectsErrors: Bool = false
  /// Whether they may put commits in doubt. A shortage of space, descriptors or permission may not.
  private var expectsDoubt: Bool = false
  private var hasFailedSync: Bool = false
  /// Whether other programs fill the disk now and then, and free it again.
  package var sharesDisk: Bool = false
  /// How many calls were refused while the disk had a capacity.
  package private(set) var fullDiskCount: Int = 0
  /// Whether its keys grow in number, so that they are merged, and each launch may ask for another format.
  package var grows: Bool = false
  package private(set) var coverage: Coverage = Coverage()

  package init(
    _ configuration: Configuration, seed: UInt64, image: DiskImage = DiskImage(), promise: Promise = Promise()
  ) {
    self.configuration = configuration
    self.promise = promise
    if image.paths.isEmpty { configuration.nonces?.forget() }
    edits = EditMaker(seed: seed)
    disk = SimulatedDisk(image: image, seed: edits.random.next())
    disk.startRecording()
  }

  package func inject(_ injection: Injection, expectingErrors: Bool) {
    expectsErrors = expectingErrors
    expectsDoubt = injection.fault == .ioError || injection.fault == .failedSync
    disk.inject(injection)
  }

  /// Opens the store and takes some random steps. If the opening finds that a commit was lost, the first step may be to
  /// make that very commit again.
  package func run(steps: Int) throws {
    let candidates: [Contents] = promise.afterPowerCut
    try open()
    if let lost = candidates.drop(while: { $0 !== promise.current }).dropFirst().first, edits.random.oneIn(2) {
      try commit(lost.edits, durability: .buffered)
    }
    for index in 0..<steps {
      try describing("step \(index)") {
        if sharesDisk, edits.random.oneIn(4) { squeezeDisk() }
        try step()
        if grows, let store { try coverage.look(at: store) }
        if hasFailedSync { try recoverFromFailedSync() }
      }
    }
    try checkReads()
  }

  /// Ends the process, after closing the store or not.
  package func finish(closing: Bool) throws -> History {
    if closing { try close() }
    disk.killProcesses()
    notePromise()
    return History(recording: disk.finishRecording(), promises: promises + [promise], finalImage: disk.image)
  }

  /// Leaves anything from no room at all to room for a compaction and a few commits.
  private func squeezeDisk() {
    let ample: Int = 1 << 40
    disk.capacity = ample
    let usedBytes: Int = ample - (disk.freeBytes ?? ample)
    disk.capacity =
      usedBytes + edits.random.pick([0, 300, 16 << 10, 28 << 10]) + edits.random.below(2) * edits.random.below(8 << 10)
  }

  private func step() throws {
    guard let store else { return try open() }
    let durability: Durability = edits.random.oneIn(2) ? .durable : .buffered
    if grows, edits.random.oneIn(2) {
      try commit(edits.newKeys(), durability: edits.random.oneIn(4) ? .durable : .buffered)
      for _ in 0..<edits.random.below(40) where store.stepMaintenance() { try coverage.look(at: store) }
      return
    }
    switch edits.random.below(40) {
    case 0..<13: try commit(edits.small(), durability: durability)
    case 13, 14: for _ in 0..<4 { try commit(edits.small(), durability: .buffered) }
    case 15..<19: try commit(edits.large(), durability: durability)
    case 19: try commit(edits.similarRecords(), durability: durability)
    case 20: try commit(edits.copy(ofLog: disk.image[Configuration.storePath] ?? []), durability: durability)
    case 21, 22: try abandon(edits.large())
    case 23:
      let syncsByWriting: Bool = edits.random.oneIn(2)
      if try attempt({ try syncsByWriting ? store.write { _ in } : store.sync() }) == .done { promise.makeDurable() }
    case 24: try attempt { try store.compact() }
    case 32..<38 where grows:
      configuration = configuration.writing(
        format: try store.statistics().formatVersion == 2 && edits.random.oneIn(2) ? 1 : 2)
      try reopen(closing: edits.random.oneIn(2))
      try attempt { try self.store?.compact() }
    case 25: try backUp(store)
    case 26: held = (try store.retainSnapshot(), promise.current)
    case 27, 28: try checkReads()
    case 29, 30: try reopen(closing: true)
    case 31: try reopen(closing: false)
    default:
      for _ in 0...edits.random.below(8) { _ = store.stepMaintenance() }
    }
  }

  package func commit(_ changes: [Edit], durability: Durability) throws {
    guard let store else { throw Violation("the store is not open") }
    var begun: Contents?
    let outcome: Outcome = try attempt {
      try store.write(durability: durability) { transaction in
        for change in changes { try change.apply(to: &transaction) }
        let next: Contents = promise.current.applying(
          changes, commitNumber: transaction.commitNumber, isDurable: durability == .durable)
        promise.begin(next)
        begun = next
      }
    }
    if outcome == .done {
      promise.acknowledge()
      if durability == .durable { promise.makeDurable() }
    } else if outcome == .refused, let begun {
      promise.refuse(begun)
    }
  }

  /// Throws out of a transaction that may have spilled to the file already, and that no reader may see.
  private func abandon(_ changes: [Edit]) throws {
    try attempt {
      do {
        try store?.write { transaction in
          for change in changes { try change.apply(to: &transaction) }
          if let store { try Observation(of: store).identify(among: [promise.current]) }
          throw Abandoned()
        }
      } catch is Abandoned {}
    }
  }

  private func backUp(_ store: KeyValueStore) throws {
    let path: String = "/backups/\(edits.random.next()).varve"
    promise.backup = Promise.Backup(path: path, contents: promise.current)
    if try attempt({ try store.backup(to: path) }) == .done { promise.backup?.isFinished = true }
  }

  private func checkReads() throws {
    guard let store else { return }
    try attempt { try Observation(of: store).identify(among: [promise.current]) }
    if let fault = try store.auditPages().first { throw Violation(fault) }
    guard let held else { return }
    try attempt { try Observation(of: held.snapshot.view).identify(among: [held.contents]) }
  }

  private func open() throws {
    while store == nil {
      try attempt { store = try configuration.open(on: disk) }
    }
    hasFailedSync = false
    var found: Contents?
    while found == nil, let store {
      try attempt { found = try Observation(of: store).identify(among: promise.afterKill) }
    }
    promise.settle(on: found ?? .empty)
  }

  private func close() throws {
    held = nil
    guard let store = store.take() else { return }
    if try attempt(store.close) == .done && !hasFailedSync { promise.makeDurable() }
  }

  package func reopen(closing: Bool) throws {
    if closing { try close() } else { disk.killProcesses() }
    held = nil
    store = nil
    try open()
  }

  /// After a failed sync a store serves reads and refuses writes, even on a mended disk, until it is reopened.
  private func recoverFromFailedSync() throws {
    guard let store else { return }
    disk.clearFaults()
    try checkReads()
    let position: Int = disk.position
    let put: Outcome = try attempt { try store.put("after a failed sync", "", durability: .buffered) }
    guard put == .unknown, try attempt(store.sync) == .unknown, disk.position == position else {
      throw Violation("the store went on writing after a failed sync")
    }
    try reopen(closing: edits.random.oneIn(2))
  }

  /// Runs a call that a fault may strike. A fault that repeats is cleared after a failure or a few.
  @discardableResult
  private func attempt(_ body: () throws -> Void) throws -> Outcome {
    let faultCount: Int = disk.faultCount
    do {
      try body()
      return .done
    } catch let error as VarveError where error.kind == .diskFull && disk.capacity != nil {
      fullDiskCount += 1
      if edits.random.oneIn(3) { disk.capacity = nil }
      return .refused
    } catch let error as VarveError where expectsErrors {
      if edits.random.oneIn(2) { disk.clearFaults() }
      if error.kind == .outcomeUnknown && expectsDoubt && disk.faultCount > 0 {
        hasFailedSync = true
        return .unknown
      }
      // Once the disk works again, so must the store.
      guard error.kind == .io || error.kind == .diskFull, disk.faultCount > faultCount else { throw error }
      return .refused
    }
  }

  /// The present promise held at every position that the disk has moved past since the last one was noted.
  private func notePromise() {
    promises += [Promise](repeating: promise, count: disk.position - promises.count)
  }
}
