import VarveEngine

extension SimulatedDisk {
  /// Opens or creates a store on this disk, as a new process would. It starts no thread: compaction and checkpoints
  /// run inside the calls that make them due, so that a seed replays the run.
  public func openStore(
    path: String = SimulatedDisk.defaultPath, options: KeyValueStore.Options = KeyValueStore.Options()
  ) throws -> KeyValueStore {
    var options: KeyValueStore.Options = options
    if options.tuning.maintenance == .thread { options.tuning.maintenance = .inline }
    return try KeyValueStore(path: path, options: options, fileSystem: SimulatedProcess(on: self))
  }
}
