import VarveEngine
import VarveTesting

/// The options of a run. Its seed counts through every combination of them.
package struct Configuration: Sendable, CustomStringConvertible {
  package static let count: Int = 32
  package static let storePath: String = SimulatedDisk.defaultPath
  package static let checkpointPath: String = storePath + Sidecar.checkpointSuffix

  package var options: KeyValueStore.Options = KeyValueStore.Options()
  /// Set if the store is encrypted.
  package let nonces: NonceLedger?
  private let isTiny: Bool

  /// One seed in 33 keeps the default tuning. The others have tiny pages, frames and thresholds, so that a few
  /// kilobytes reach every split, spill, checkpoint and compaction.
  package init(seed: UInt64, isEncrypted: Bool = false) {
    nonces = isEncrypted ? NonceLedger() : nil
    options.encryption = nonces?.encryption
    isTiny = seed % 33 != 32
    if isTiny { options.tuning = .tiny }
    options.compresses = seed & 1 == 0
    options.mapsFile = seed & 2 == 0
    options.keepsCheckpoint = seed & 4 == 0
    options.compactsAutomatically = seed & 8 == 0
    options.tuning.maintenance = seed & 16 == 0 ? .manual : .inline
  }

  package var readOnly: Configuration {
    var copy: Configuration = self
    copy.options.isReadOnly = true
    return copy
  }

  /// An encrypted store keeps the newest format.
  package func writing(format: Int) -> Configuration {
    var copy: Configuration = self
    if nonces == nil { copy.options.maximumFormat = format }
    return copy
  }

  package var description: String {
    let flags: [(Bool, String)] = [
      (isTiny, "tiny"), (options.compresses, "compressed"), (options.mapsFile, "mapped"),
      (options.keepsCheckpoint, "checkpoint"), (options.compactsAutomatically, "compacting"),
      (options.tuning.maintenance == .manual, "stepped"), (nonces != nil, "encrypted"),
    ]
    return flags.filter(\.0).map(\.1).joined(separator: ", ")
  }

  package func open(on disk: SimulatedDisk, path: String = storePath, observer: SimulatedProcess.Observer? = nil) throws
    -> KeyValueStore
  {
    try KeyValueStore(path: path, options: options, fileSystem: SimulatedProcess(on: disk, observer: observer))
  }
}
