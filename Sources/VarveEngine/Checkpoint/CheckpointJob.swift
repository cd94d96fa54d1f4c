/// Saves a snapshot's index, then syncs and seals the log that far, and only then publishes what it saved.
///
/// While the snapshot is held, every page that a commit replaces stays in memory. So it is let go before the sync.
final class CheckpointJob: Job {
  private enum Phase {
    case saving(RetainedSnapshot)
    case sealing(CheckpointWriter.Draft)
    case publishing(CheckpointWriter.Draft)
  }

  private let generation: Generation
  private let versions: VersionList
  private let pacer: SnapshotPacer
  private var phase: Phase

  init(of snapshot: RetainedSnapshot, versions: VersionList, pacer: SnapshotPacer) {
    generation = snapshot.generation
    self.versions = versions
    self.pacer = pacer
    phase = .saving(snapshot)
  }

  func step() throws -> Bool {
    switch phase {
    case .saving(let snapshot):
      pacer.begin(holding: snapshot.version)
      defer { pacer.end() }
      phase = .sealing(try generation.checkpoints.draft(snapshot.version, progress: pacer.advance))
    case .sealing(let draft):
      // An open takes the checkpoint's word that the log is synced this far.
      try generation.syncer.syncCommits(publishingTo: versions)
      try generation.seals.write(syncedEnd: generation.syncer.durableEnd, to: generation.file)
      phase = .publishing(draft)
    case .publishing(let draft):
      try generation.checkpoints.publish(draft)
      return false
    }
    return true
  }

  func cancel() {
    switch phase {
    case .saving: break
    case .sealing(let draft), .publishing(let draft): generation.checkpoints.discard(draft)
    }
  }
}
