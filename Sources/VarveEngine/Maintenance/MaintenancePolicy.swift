/// When background work is due.
struct MaintenancePolicy {
  private let tuning: Tuning
  private let compacts: Bool
  private let checkpoints: Bool

  init(_ options: KeyValueStore.Options) {
    tuning = options.tuning
    compacts = options.compactsAutomatically
    checkpoints = options.keepsCheckpoint
  }

  /// The log and a checkpoint at its largest may together take twice the live keys and values. Where records are so
  /// small that this leaves no room, a third may be dead, or the store would be rewritten for ever.
  @inline(__always)
  func wantsCompaction(_ version: Version, of generation: Generation) -> Bool {
    let (whole, end) = (version.whole, version.position.end)
    let dataBytes = whole.recordBytes &- Record.shortestHeader &* whole.count
    let allowed = max(2 &* dataBytes &- whole.pageBytes / 2 &* 3, whole.recordBytes / 3 &* 4)
    return compacts && end &- FileHeader.logStart > allowed &+ tuning.compactionSlackBytes
      && end > generation.baseEnd.load(ordering: .relaxed)
  }

  /// What writers may add while a snapshot is rewritten. Catching up lets them add half as much again, and all of it
  /// stands in both files: so the peak is under four times the live data plus eight times the slack.
  func allowanceBytes(for version: Version) -> Int {
    max(0, version.whole.recordBytes) / 5 + tuning.compactionSlackBytes / 2 * 3
  }

  /// Scattered writes touch every page, so the tail grows with the index, or a load would take quadratic time.
  @inline(__always)
  func wantsCheckpoint(_ version: Version, of generation: Generation) -> Bool {
    checkpoints
      && version.position.end &- generation.checkpoints.end
        > max(tuning.checkpointTailBytes, version.whole.pageBytes / 2)
  }

  func deservesCheckpoint(logEnd: Int) -> Bool {
    checkpoints && logEnd - FileHeader.logStart >= tuning.checkpointFloorBytes
  }
}
