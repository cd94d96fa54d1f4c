import CrashSimulation
import VarveEngine
import VarveTesting

/// The kind of `VarveError` that `body` throws, if it throws one.
func errorKind<Result>(_ body: () throws -> Result) -> VarveError.Kind? {
  do { _ = try body() } catch { return (error as? VarveError)?.kind }
  return nil
}

extension KeyValueStore {
  /// The keys of the default keyspace, in order.
  func keys() throws -> [String] {
    var keys: [String] = []
    try read { snapshot in
      try snapshot.view.scan(.all, in: .default, reversed: false) { key, _ in
        keys.append(String(decoding: key, as: UTF8.self))
        return true
      }
    }
    return keys
  }
}

extension Configuration {
  static let plain = Configuration(seed: 32)

  /// Tiny pages and frames, but no background work and no zeros ahead of the writer, so each write is one frame.
  static let quiet = {
    var configuration = Configuration(seed: 12)
    configuration.options.tuning.growthStepBytes = 0
    return configuration
  }()
}

extension SimulatedDisk {
  var log: [UInt8] { image[Configuration.storePath] ?? [] }

  /// Another disk with these files, except that the log has been changed.
  func changingLog(_ change: (inout [UInt8]) -> Void) -> SimulatedDisk {
    var (image, bytes) = (image, log)
    change(&bytes)
    image[Configuration.storePath] = bytes
    return SimulatedDisk(image: image, seed: 99)
  }

  /// Many of the disks that a power cut could leave now.
  func powerCuts(_ count: Int = 40) -> [SimulatedDisk] {
    var random = SeededRandom(seed: 3)
    return (0..<count).map {
      SimulatedDisk(image: image.afterPowerCut(Survival.allCases[$0 % 5], using: &random), seed: random.next())
    }
  }
}
