import Varve

/// Where and how a run was cut short.
public struct CrashPoint: Hashable, Sendable, CustomStringConvertible {
  /// The point that is being checked, inside the `check` closure of `forEveryCrash`.
  public static var current: CrashPoint? { checked }

  /// How many of the run's writes, syncs and other changes to the disk came before the crash.
  public let step: Int
  /// How many changes the whole run made. At `step == stepCount` the run had finished.
  public let stepCount: Int
  /// Whether the power failed. If not, only the process died, and the system's cache was kept.
  public let isPowerCut: Bool
  /// The point in words.
  public let description: String

  @TaskLocal static var checked: CrashPoint?
}

/// What `forEveryCrash` throws when a crashed store fails its check, or does not open.
public struct CrashFailure: Error, CustomStringConvertible {
  /// The first crash that failed.
  public let point: CrashPoint
  /// What the check or the opening threw.
  public let error: any Error

  /// The point and the error, in words.
  public var description: String { "After \(point): \(error)" }
}

/// The disks that a recorded run could have left, in the order of the run. They are made one at a time.
struct CrashStates: Sequence, IteratorProtocol {
  /// nil is a kill. The kinds that draw at random come twice.
  private static let crashes: [Survival?] = [
    nil, .nothing, .everything, .prefix, .prefix, .allButOne, .allButOne, .anything, .anything,
  ]

  private let changes: [DiskChange]
  private var image: DiskImage
  private var random: SeededRandom
  private var step: Int = 0
  private var crashIndex: Int = 0

  init(_ recording: DiskRecording, seed: UInt64) {
    changes = recording.changes
    image = recording.start
    random = SeededRandom(seed: seed)
  }

  mutating func next() -> (point: CrashPoint, disk: SimulatedDisk)? {
    // With nothing unsynced, all power cuts are alike.
    if crashIndex == (image.isSynced ? 2 : Self.crashes.count) {
      guard step < changes.count else { return nil }
      image.apply(changes[step])
      step += 1
      crashIndex = 0
    }
    let survival: Survival? = Self.crashes[crashIndex]
    crashIndex += 1
    let crashed: DiskImage = survival.map { image.afterPowerCut($0, using: &random) } ?? image
    let place: String = step < changes.count ? "before \(changes[step].description(in: image))" : "after the last one"
    let point: CrashPoint = CrashPoint(
      step: step, stepCount: changes.count, isPowerCut: survival != nil,
      description: "\(Self.name(of: survival)) at step \(step) of \(changes.count), \(place)")
    return (point, SimulatedDisk(image: crashed, seed: random.next()))
  }

  /// Checks each state, and returns how many there were.
  func check(_ body: (SimulatedDisk) throws -> Void) throws -> Int {
    var count: Int = 0
    for (point, disk) in self {
      do {
        try CrashPoint.$checked.withValue(point) { try body(disk) }
      } catch {
        throw CrashFailure(point: point, error: error)
      }
      count += 1
    }
    return count
  }

  nonisolated(nonsending) func check(_ body: nonisolated(nonsending) (SimulatedDisk) async throws -> Void) async throws
    -> Int
  {
    var count: Int = 0
    for (point, disk) in self {
      do {
        try await CrashPoint.$checked.withValue(point) { try await body(disk) }
      } catch {
        throw CrashFailure(point: point, error: error)
      }
      count += 1
    }
    return count
  }

  private static func name(of survival: Survival?) -> String {
    switch survival {
    case nil: "a kill"
    case .nothing: "a power cut that lost all unsynced changes"
    case .everything: "a power cut that kept all unsynced changes"
    case .prefix, .allButOne, .anything: "a power cut that kept part of the unsynced changes"
    }
  }
}

extension SimulatedDisk {
  /// Runs `body` once, then calls `check` with a copy of this disk as each crash could have left it: a kill and
  /// several power cuts before every write, sync, resize and change of name, and at the end.
  ///
  ///     let store = try disk.openStore()
  ///     try disk.forEveryCrash {
  ///       try moveToArchive(in: store)
  ///     } check: { crashed throws in
  ///       #expect(try isInOnePlace(crashed.openStore()))
  ///     }
  ///
  /// - Returns: How many states were checked.
  /// - Throws: What `body` throws, or a `CrashFailure` that names the first point at which `check` threw.
  @discardableResult
  public func forEveryCrash(_ body: () throws -> Void, check: (SimulatedDisk) throws -> Void) throws -> Int {
    startRecording()
    defer { _ = finishRecording() }
    try body()
    return try finishRecordingCrashStates().check(check)
  }

  func finishRecordingCrashStates() -> CrashStates {
    CrashStates(finishRecording(), seed: state.withLock { $0.random.next() })
  }
}
