/// Sizes that tests shrink, so that small inputs reach every split, spill and background job.
package struct Tuning: Sendable {
  /// Who takes the steps of background jobs.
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
  /// No zeros are written ahead of a durable frame this large, nor of a buffered one a quarter as large.
  package var largeFrameBytes: Int = 160 << 10
  /// The shortest value that a commit tries to compress.
  package var compressionFloorBytes: Int = 1024
  /// A block of a segment ends once its entries take this much, or twice as much if it is to be compressed whole.
  package var blockBytes: Int = 448
  /// A segment ends at whichever of these it reaches first. They bound the memory that writing one takes.
  package var segmentKeys: Int = 64 << 10
  package var segmentBytes: Int = 7 << 20
  /// How much of a segment decides how it is compressed.
  package var sampleBytes: Int = 128 << 10
  /// Compaction leaves a smaller keyspace as records in the log.
  package var baseFloorBytes: Int = 4 << 10
  /// The log's keys are merged into the base once there are this many, and half as many as the base has.
  package var mergeFloorKeys: Int = 32 << 10
  /// `close()` merges a store that has just been imported, if it is no larger than this.
  package var closingMergeBytes: Int = 48 << 20
  /// Dead bytes that are tolerated whatever the store's size.
  package var compactionSlackBytes: Int = 8 << 20
  /// Closing finishes a compaction that has no more than this left to copy, and leaves any other to the next open.
  package var closingCompactionBytes: Int = 1 << 20
  /// Up to this much live data, writes leave the disk room for a whole copy of it. See `DiskRoom`.
  package var reserveBytes: Int = 64 << 20
  /// A shorter log replays too quickly to need a checkpoint.
  package var checkpointFloorBytes: Int = 256 << 10
  /// How far the log may run past the checkpoint, and past its last sync once the writers pause.
  package var checkpointTailBytes: Int = 32 << 20
  /// How large the trees of recent changes may grow before they go to the checkpoint.
  package var checkpointPageBytes: Int = 3 << 20
  /// The most that buffered commits may run ahead of the index, and so the most that a reader has to catch up.
  package var backlogBytes: Int = 16 << 10
  /// So many buffered commits go straight to the index after an open, and after a reader has had to catch up.
  package var quietCommits: Int = 256
  package var maintenance: Maintenance = .thread
  /// Called under no lock after a shared store has had its turn. A simulation, which has no thread to wake, tells the
  /// other stores here.
  package var afterTurn: (@Sendable () -> Void)?

  /// A file that is written in one go is written this much at a time: by default, one huge page.
  var pieceBytes: Int { 8 * frameBytes }

  package init() {}

  package static var tiny: Tuning {
    var tuning = Tuning()
    tuning.pageBytes = 128
    tuning.frameBytes = 256
    tuning.growthStepBytes = 512
    tuning.largeFrameBytes = 384
    tuning.compressionFloorBytes = 64
    tuning.blockBytes = 48
    tuning.segmentKeys = 24
    tuning.segmentBytes = 2048
    tuning.sampleBytes = 1536
    tuning.baseFloorBytes = 256
    tuning.mergeFloorKeys = 64
    tuning.closingMergeBytes = 4096
    tuning.compactionSlackBytes = 2048
    tuning.closingCompactionBytes = 1024
    tuning.checkpointFloorBytes = 256
    tuning.checkpointTailBytes = 1024
    tuning.checkpointPageBytes = 1024
    tuning.backlogBytes = 1280
    tuning.quietCommits = 0
    tuning.maintenance = .inline
    return tuning
  }
}
