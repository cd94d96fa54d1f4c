import VarveEngine

/// Keeps a copy of a store current from its replica, for other processes to read. One thread at a time.
///
/// To those readers it looks like the store's one writer: it holds the lock, appends whole commits, and renames a new
/// file over the old where the original was compacted. Readers may have seen any byte that it writes, so it checks a
/// piece before it writes one, and never takes anything back.
package final class ReplicaFollower {
  private struct State {
    var copy: LogCopy
    let note: ReplicaNote
    /// The last piece that the copy has in full, and the last of which the note knows.
    var tip: PieceHeader
    var noted: PieceHeader
    /// Where the copy's commits ended when it was opened. Any past `tip` are from a follower that was killed, or from
    /// someone who wrote to the copy, and only the replica's bytes can tell which.
    var foundEnd: Int
  }

  /// The pieces that would continue the copy are gone, or begin a new file.
  private struct NeedsNewFile: Error {}

  private let log: ReplicaLog
  private let path: String
  private let fileSystem: any FileSystem
  private var state: State?

  init(_ log: ReplicaLog, path: String, in fileSystem: any FileSystem) {
    (self.log, self.path, self.fileSystem) = (log, path, fileSystem)
  }

  /// The copy's last commit, once there is a copy.
  package var commit: UInt64? { state?.tip.last.commit }

  /// Brings the copy up to the replica's newest commit, and restores it first if there is none.
  package func catchUp() throws {
    if try state?.copy.isCurrent == false { state = nil }
    guard var current = try state ?? resume() else {
      let rebuild = try rebuildLatest()
      let note = try rebuild.publishAsNew(at: path, from: log, in: fileSystem)
      state = State(copy: rebuild.copy, note: note, tip: rebuild.piece, noted: rebuild.piece, foundEnd: 0)
      return
    }
    defer { state = current }
    let result = Result { try append(to: &current) }
    if current.tip != current.noted {
      try current.copy.seal(upTo: current.tip.last)
      try current.note.noteCopied(current.tip, keeping: current.noted)
      current.noted = current.tip
    }
    var needsNewFile = false
    do { try result.get() } catch is NeedsNewFile { needsNewFile = true } catch is Flaw {
      // A later base may lie past the flaw. If none does, the rebuild names it.
      needsNewFile = true
    }
    guard current.foundEnd <= current.tip.last.end else { throw notACopy }
    guard needsNewFile else { return }
    let rebuild = try rebuildLatest()
    guard rebuild.piece.log.storeID == current.tip.log.storeID else { throw notACopy }
    try current.note.noteCopied(rebuild.piece, keeping: current.noted)
    guard try rebuild.copy.publish(endingAt: rebuild.last, replacing: current.copy) else { throw notACopy }
    (current.copy, current.tip, current.noted, current.foundEnd) = (rebuild.copy, rebuild.piece, rebuild.piece, 0)
  }

  private var notACopy: VarveError {
    VarveError(
      .duplicate,
      "\(path) exists, and is not known to be an unchanged copy from \(log.name). Move it away, or choose another name."
    )
  }

  private func rebuildLatest() throws -> Rebuild {
    try Rebuild.make(.latest, from: log, at: path, in: fileSystem) { _ in }
  }

  /// Nil if there is no copy yet.
  private func resume() throws -> State? {
    guard try fileSystem.hasFile(at: path) else { return nil }
    guard try fileSystem.hasFile(at: ReplicaNote.path(beside: path, for: log.name)) else { throw notACopy }
    guard let copy = try LogCopy(resuming: path, in: fileSystem) else { return nil }
    let (note, identity) = (try ReplicaNote(beside: path, for: log.name, in: fileSystem), try copy.identity)
    let known = try note.copied.filter { try $0.log == identity && copy.holds($0.last) }
    guard note.claiming == nil, let tip = known.max(by: { $0.number < $1.number }) else { throw notACopy }
    let found = try copy.checkCommits(after: tip.last, limit: copy.bytes.size()) { _ in true }
    guard try copy.sealedEnd <= found.end else { throw notACopy }
    return State(copy: copy, note: note, tip: tip, noted: tip, foundEnd: found.end)
  }

  private func append(to state: inout State) throws {
    guard let newest = try log.newestNumber(), newest >= state.tip.number else {
      let flaw = log.flaw(in: state.tip.number, "is missing, though \(path) was made from it")
      throw VarveError(.corrupt, "\(flaw.description). If the replica was begun anew, remove that copy.")
    }
    if newest == state.tip.number { return }
    // The pieces before a new file are not worth downloading, unless they must vouch for the copy.
    if newest > state.tip.number + 1, state.foundEnd <= state.tip.last.end, try log.header(newest).log != state.tip.log
    {
      throw NeedsNewFile()
    }
    try log.forEachPiece(in: state.tip.number + 1...newest, after: state.tip) { piece in
      let header = piece.header
      if header.isBase {
        guard header.log == state.tip.log, header.last == state.tip.last else { throw NeedsNewFile() }
        try requireKept(piece)
      } else {
        try write(piece, to: state)
        _ = try state.copy.check(piece, after: state.tip.last, for: .latest)
      }
      state.tip = header
      return true
    }
  }

  private func write(_ piece: Piece, to state: State) throws {
    let start = piece.header.start
    let spool = piece.isFetched ? nil : try LogCopy(staging: path, in: fileSystem)
    defer { extendLifetime(spool) }
    try piece.readBody { bytes, offset in try spool?.bytes.write(bytes, at: offset - start) }
    try requireKept(piece)
    func place(_ bytes: Bytes, at offset: Int) throws {
      try state.copy.bytes.read(offset..<max(offset, min(offset + bytes.count, state.foundEnd))) { found, at in
        guard found.compare(bytes.slice(at - offset, count: found.count)) == 0 else { throw notACopy }
      }
      try state.copy.write(bytes, at: offset)
    }
    guard let spool else { return try piece.readBody(place) }
    try spool.bytes.read(0..<piece.header.body.count) { try place($0, at: start + $1) }
  }

  /// A piece that was read from below the boundary may be a stalled writer's.
  private func requireKept(_ piece: Piece) throws {
    if piece.startsBatch, try log.boundary() > piece.header.number { throw NeedsNewFile() }
  }
}
