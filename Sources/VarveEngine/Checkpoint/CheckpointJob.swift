/// Syncs and seals the log up to a snapshot, then saves that snapshot's index.
final class CheckpointJob: Job {
  private let snapshot: RetainedSnapshot
  private let versions: VersionList
  private var isSealed: Bool = false

  init(of snapshot: RetainedSnapshot, versions: VersionList) {
    self.snapshot = snapshot
    self.versions = versions
  }

  func step() throws -> Bool {
    let generation = snapshot.generation
    if isSealed {
      try generation.checkpoints.write(snapshot.version)
      return false
    }
    // An open takes the checkpoint's word that the log is synced this far.
    try generation.syncer.syncCommits(publishingTo: versions)
    try generation.seals.write(syncedEnd: generation.syncer.durableEnd, to: generation.file)
    isSealed = true
    return true
  }

  func cancel() {}
}
