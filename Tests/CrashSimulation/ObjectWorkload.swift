import Varve
import VarveEngine
import VarveTesting

/// Saves random edits through one context, from the store's creation to its close, and crashes that run at every point.
/// A save that the disk refuses is tried again by the same context once there is space.
package struct ObjectWorkload {
  /// How many crash states have been opened and compared with the model.
  package private(set) var stateCount: Int = 0
  /// How many saves failed and then succeeded.
  package private(set) var retryCount: Int = 0

  private let seed: UInt64
  private let configuration: Configuration

  package init(seed: UInt64, isEncrypted: Bool = false) {
    self.seed = seed
    configuration = Configuration(seed: seed, isEncrypted: isEncrypted)
  }

  /// With `fullFrom`, the disk fills up after so many calls that need space. Returns whether it did.
  @discardableResult
  package mutating func run(saves: Int, fullFrom call: Int? = nil, pointOdds: Int = 1) throws -> Bool {
    try describing("seed \(seed) (\(configuration)), objects\(call.map { ", full from call \($0)" } ?? "")") {
      var random: SeededRandom = SeededRandom(seed: seed)
      let disk: SimulatedDisk = SimulatedDisk(seed: seed)
      disk.startRecording()
      let store: ObjectStore = try open(on: disk)
      let context: ObjectContext = store.newContext()
      if let call { disk.inject(.diskFull, skipping: call, repeats: true) }
      var library: Library = Library()
      var commits: [(library: Library, begunAt: Int, returnedAt: Int)] = [(library, 0, 0)]
      for _ in 0..<saves {
        try library.edit(in: context, using: &random)
        let begunAt: Int = disk.position
        try save(context, to: store, on: disk, holding: commits[commits.count - 1].library)
        commits.append((library, begunAt, disk.position))
        for _ in 0..<random.below(8) { store.storage.stepMaintenance() }
      }
      disk.clearFaults()
      try store.close()

      try disk.finishRecording().forEachPoint { position, image, next in
        guard next == nil || random.oneIn(pointOdds) else { return }
        let returned: Int = commits.lastIndex { $0.returnedAt <= position } ?? 0
        let begun: Int = commits.lastIndex { $0.begunAt <= position } ?? 0
        for survival in [nil, .nothing, .allButOne, .anything].prefix(image.isSynced ? 1 : 4) as ArraySlice<Survival?> {
          try describing("\(survival == nil ? "kill" : "power cut") at \(position)") {
            let crashed: DiskImage = survival.map { image.afterPowerCut($0, using: &random) } ?? image
            let found: Library = try Library(of: open(on: SimulatedDisk(image: crashed, seed: random.next())))
            guard commits[returned...begun].contains(where: { $0.library == found }) else {
              throw Violation("the store holds none of saves \(returned) to \(begun)")
            }
            stateCount += 1
          }
        }
      }
      return disk.faultCount > 0
    }
  }

  private func open(on disk: SimulatedDisk) throws -> ObjectStore {
    try ObjectStore(storage: configuration.open(on: disk), entities: Library.entities)
  }

  private mutating func save(
    _ context: ObjectContext, to store: ObjectStore, on disk: SimulatedDisk, holding saved: Library
  ) throws {
    do {
      try context.save()
    } catch let error as VarveError where error.kind == .diskFull {
      guard context.hasChanges, try Library(of: store) == saved else { throw Violation("a failed save left a trace") }
      disk.clearFaults()
      try context.save()
      retryCount += 1
    }
  }
}
