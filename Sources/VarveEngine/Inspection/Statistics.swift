/// A store's sizes and counts at one moment.
public struct Statistics: Sendable {
  /// Keys in all keyspaces.
  public let keyCount: Int
  /// Bytes of the file that hold present keys and values, as stored, with what it takes to check and find them.
  public let liveBytes: Int
  /// Bytes of the file that hold old values, deletes and commit headers. Compaction reclaims them.
  public let deadBytes: Int
  /// The size of the store's file, with the tail that is grown ahead of the writer.
  public let fileBytes: Int
  /// The size of the checkpoint beside it, or 0 if there is none.
  public let checkpointBytes: Int
  /// The size of the values in the file, over their size as stored: 1 if nothing is compressed.
  public let compressionRatio: Double
  /// The memory that the index holds, with its free pages. The base and the checkpoint are mapped, and do not count.
  public let indexBytes: Int
  /// The number of the last commit; 0 in a new store.
  public let lastCommit: UInt64
  /// When the last commit began, in microseconds since 1970; 0 in a new store.
  public let lastCommitMicroseconds: Int64
  /// Compactions finished since the store was opened.
  public let compactionCount: Int
  /// The latest failure of a compaction or a checkpoint since the store was opened.
  public let lastBackgroundError: VarveError?
  /// The format of the store's file: 1 or 2.
  public let formatVersion: Int
  /// Whether the store's file is encrypted. A store in memory never is.
  public let isEncrypted: Bool

  init(_ snapshot: RetainedSnapshot, _ jobs: JobHistory.Summary) throws {
    defer { extendLifetime(snapshot) }
    let (version, generation) = (snapshot.version, snapshot.generation)
    let totals = version.totals
    keyCount = version.size.keyCount
    let describingBytes =
      version.catalog.dictionaries.reduce(generation.header.logStart - generation.header.spareStart) {
        $0 + $1.location.size
      }
      + version.catalog.stacks.values.reduce(0) { $0 + ($1.base?.description.count ?? 0) }
    liveBytes = version.size.recordBytes + version.size.baseBytes + describingBytes
    deadBytes = max(0, version.position.end - FileHeader.contentStart - liveBytes)
    fileBytes = try generation.file.size()
    checkpointBytes = generation.checkpoints.fileBytes
    compressionRatio = totals.storedBytes > 0 ? Double(totals.plainBytes) / Double(totals.storedBytes) : 1
    indexBytes = version.arenaBytes
    formatVersion = generation.header.format
    isEncrypted = generation.header.isEncrypted
    lastCommit = version.position.commit
    lastCommitMicroseconds = version.position.microseconds
    compactionCount = jobs.compactionCount
    lastBackgroundError = jobs.lastError
  }
}
