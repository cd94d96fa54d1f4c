/// The end of a commit in one file, or the start of that file's log.
package struct LogPoint: Equatable, Sendable {
  package var end: Int
  package var commit: UInt64
  /// When the commit began.
  package var microseconds: Int64
  package var nonce: UInt32
  /// Where its last frame lies, and the checksum of that frame's header, which covers the whole log before it.
  package var frameOffset: Int
  package var frameCRC: UInt32

  package init(end: Int, commit: UInt64, microseconds: Int64, nonce: UInt32, frameOffset: Int, frameCRC: UInt32) {
    (self.end, self.commit, self.microseconds, self.nonce) = (end, commit, microseconds, nonce)
    (self.frameOffset, self.frameCRC) = (frameOffset, frameCRC)
  }

  init(_ position: LogPosition) {
    self.init(
      end: position.end, commit: position.commit, microseconds: position.microseconds, nonce: position.nonce,
      frameOffset: position.headerOffset, frameCRC: position.headerCRC)
  }

  var position: LogPosition {
    var position = LogPosition(startingAt: end)
    (position.commit, position.microseconds, position.nonce) = (commit, microseconds, nonce)
    (position.headerOffset, position.headerCRC) = (frameOffset, frameCRC)
    return position
  }

  /// Whether both follow one commit, in whichever files.
  package func isSameCommit(as other: LogPoint) -> Bool { position.isAfterSameCommit(as: other.position) }
}

/// Which file of which store. A compaction changes the salt and keeps the id.
package struct LogIdentity: Equatable, Sendable {
  package var storeID: UInt128
  package var salt: UInt64

  package init(storeID: UInt128, salt: UInt64) { (self.storeID, self.salt) = (storeID, salt) }

  init(_ header: FileHeader) {
    self.init(storeID: UInt128(header.storeID.1) << 64 | UInt128(header.storeID.0), salt: header.salt)
  }
}
