/// What a commit survives once its call has returned.
public struct Durability: Sendable, Hashable {
  let isSynced: Bool

  /// Survives a power cut.
  public static var durable: Durability { Durability(isSynced: true) }
  /// Survives the death of the process. A power cut may drop the newest such commits, whole and in order.
  public static var buffered: Durability { Durability(isSynced: false) }
}

extension KeyValueStore {
  /// How a store is opened. None of it is stored, so it may differ from one open to the next.
  public struct Options: Sendable {
    /// Takes no lock and changes nothing, so it works beside a writer and on read-only media. See `refresh()`.
    public var isReadOnly: Bool
    /// Whether a missing file becomes a new store. Otherwise opening throws `.notFound`.
    public var createsIfMissing: Bool
    /// Whether commits compress large values, and compaction small ones. Compressed values can always be read.
    public var compresses: Bool
    /// Whether reads go through a mapping. Turn it off where the disk may fail or vanish: under a mapping that
    /// raises SIGBUS, while without one it throws `.io`, and each read costs a system call.
    public var mapsFile: Bool
    /// Whether dead space is reclaimed without a call to `compact()`.
    public var compactsAutomatically: Bool
    /// Whether a copy of the index is kept beside the store, so that opening need not replay the log.
    public var keepsCheckpoint: Bool
    /// Told of each failure that no call can throw, also during closing. It may run on any thread.
    public var onBackgroundError: (@Sendable (VarveError) -> Void)?
    package var tuning: Tuning = Tuning()

    /// The defaults suit most programs.
    public init(
      isReadOnly: Bool = false, createsIfMissing: Bool = true, compresses: Bool = true, mapsFile: Bool = true,
      compactsAutomatically: Bool = true, keepsCheckpoint: Bool = true,
      onBackgroundError: (@Sendable (VarveError) -> Void)? = nil
    ) {
      self.isReadOnly = isReadOnly
      self.createsIfMissing = createsIfMissing
      self.compresses = compresses
      self.mapsFile = mapsFile
      self.compactsAutomatically = compactsAutomatically
      self.keepsCheckpoint = keepsCheckpoint
      self.onBackgroundError = onBackgroundError
    }
  }
}

/// Sizes that tests shrink, so that small inputs reach every split, spill and background job.
package struct Tuning: Sendable {
  package enum Maintenance: Sendable {
    /// On a thread that lives only while there is work.
    case thread
    /// In the write that makes it due.
    case inline
    /// In calls to `stepMaintenance()`, and at close.
    case manual
  }

  /// A power of two from 128 to 8192. Every commit copies the pages it touches, which favours small ones.
  package var pageBytes: Int = 1024
  /// A commit's records go to the file whenever this many bytes have gathered. At most 16 MiB.
  package var frameBytes: Int = 256 << 10
  /// The most zeros written ahead of the writer at once.
  package var growthStepBytes: Int = 1 << 20
  /// From this size on, a durable frame extends the file itself, and from a quarter of it any other does.
  package var largeFrameBytes: Int = 160 << 10
  /// The shortest value that a commit tries to compress.
  package var compressionFloorBytes: Int = 1024
  /// The smallest keyspace that compaction samples a dictionary for.
  package var dictionaryFloorBytes: Int = 32 << 10
  /// Dead bytes that are tolerated whatever the store's size.
  package var compactionSlackBytes: Int = 8 << 20
  /// A shorter log replays too quickly to need a checkpoint.
  package var checkpointFloorBytes: Int = 256 << 10
  /// How far the log may run past the checkpoint, or half the index's size if that is more.
  package var checkpointTailBytes: Int = 32 << 20
  /// The fewest pages that are read from a checkpoint one by one before others are read ahead.
  package var preloadFloorMisses: Int = 16
  /// A smaller tree stays in the processor's caches, where a side hash would save little.
  package var sideHashFloorKeys: Int = 32 << 10
  /// The most that buffered commits may run ahead of the index, and so the most that a reader has to catch up.
  package var backlogBytes: Int = 16 << 10
  /// So many buffered commits go straight to the index after an open, and after a reader has had to catch up.
  package var quietCommits: Int = 256
  package var maintenance: Maintenance = .thread

  package init() {}

  package static var tiny: Tuning {
    var tuning = Tuning()
    tuning.pageBytes = 128
    tuning.frameBytes = 256
    tuning.growthStepBytes = 512
    tuning.largeFrameBytes = 384
    tuning.compressionFloorBytes = 64
    tuning.dictionaryFloorBytes = 512
    tuning.compactionSlackBytes = 2048
    tuning.checkpointFloorBytes = 256
    tuning.checkpointTailBytes = 1024
    tuning.preloadFloorMisses = 3
    tuning.sideHashFloorKeys = 8
    tuning.backlogBytes = 1280
    tuning.quietCommits = 0
    tuning.maintenance = .inline
    return tuning
  }
}

package enum Limits {
  package static var keyBytes: Int { 1024 }
  package static var valueBytes: Int { 1 << 30 }
  /// Every commit copies the table of keyspaces.
  package static var keyspaceCount: Int { 4096 }
}
