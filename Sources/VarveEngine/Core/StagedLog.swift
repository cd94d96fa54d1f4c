/// A new log that is being filled by a compaction, a backup or a salvage. Nobody else can see it, so its maker needs
/// no session. It becomes the store's only through `Engine.switchOver`, which takes its builder away.
final class StagedLog {
  let generation: Generation
  private var ownBuilder: CommitBuilder?

  init(_ file: StoreFile, in place: StorePlace, header: FileHeader? = nil, settings: Settings) throws {
    let created = try Generation.create(file, in: place, header: header, settings: settings)
    generation = created.generation
    ownBuilder = created.builder
    created.builder.log.startBuffering()
  }

  var builder: CommitBuilder {
    guard let ownBuilder else { preconditionFailure("a log was changed without a session after it became the store's") }
    return ownBuilder
  }

  /// Freezes its index as of the last commit.
  func makeVersion() -> Version { Version(capturing: generation, with: builder) }

  /// Copies another log's commits as they are, until `reader` has passed `stop` or reached its limit.
  /// Only a log's first commit has dictionaries or a base, so no record here names either.
  func copyFrames(from reader: CommitReader, stoppingAfter stop: Int = .max) throws {
    while reader.position.end < stop, let frame = try reader.nextBeforeLimit() {
      builder.begin(copying: CommitLabel(of: reader.position))
      if reader.window.file.cipher == nil {
        try builder.append(encoded: frame.payload)
      } else {
        try frame.forEachRecord(of: reader.window.file) { record, _ in try builder.append(encoded: record.bytes) }
      }
      try builder.writeFrame(isLast: frame.header.isLast)
    }
    builder.index.editor.releaseRetired()
  }

  func syncUnshared() throws {
    try builder.log.flush()
    try generation.file.sync()
    generation.syncer.noteSynced(end: builder.log.committed.end)
  }

  func syncAndSeal() throws {
    try syncUnshared()
    try builder.seals.write(syncedEnd: builder.log.committed.end, to: generation.file)
  }

  /// Gives up the right to change it. It must have been synced.
  func handOver() -> Generation {
    builder.log.stopBuffering()
    ownBuilder = nil
    return generation
  }
}
