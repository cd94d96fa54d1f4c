/// Sizes and times that tests shrink, so that small inputs reach every part, page and retry.
package struct ReplicationTuning: Sendable {
  /// A larger object is uploaded in parts of this size. S3 takes none below 5 MiB, except the last.
  package var partBytes: Int = 8 << 20
  /// The most names that S3 gives in one page of a listing.
  package var pageCount: Int = 1000
  /// How often a request is tried, and the longest pause before the second try. Each later pause is twice as long.
  package var attemptCount: Int = 6
  package var firstPauseMilliseconds: Int = 100
  /// A request fails once next to nothing has moved for this long.
  package var stallSeconds: Int = 30
  /// How long a replicator waits for an earlier one of the same store to end.
  package var handoverMilliseconds: Int = 5000
  /// A backlog is cut into pieces of about this size.
  package var pieceBytes: Int = 4 << 20
  /// Pieces up to this size are downloaded several at a time, into memory.
  package var fetchedPieceBytes: Int = 8 << 20
  /// The file is shipped whole again after this many pieces, or one for each `rebaseBytesPerPiece` of it if that is
  /// more. That bounds the requests of a restore, at a bounded cost for each piece.
  package var rebasePieceCount: Int = 4096
  package var rebaseBytesPerPiece: Int = 32 << 10
  /// A short retention does not have the file shipped whole more often than this.
  package var rebaseFloorMicroseconds: Int64 = 3_600_000_000

  package init() {}
}
