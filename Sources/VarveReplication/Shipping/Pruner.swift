import VarveEngine

/// Deletes the pieces that no kept restore point needs. It raises the boundary first, so a deletion that is cut short
/// leaves only objects that everyone ignores. One thread at a time.
struct Pruner {
  /// So many deletions at a time keep well ahead of shipping, and hold it up little.
  private static var stepCount: Int { 16 }

  private let log: ReplicaLog
  private let retentionMicroseconds: Int64
  /// The newest piece when the boundary was last considered.
  private var considered: PieceHeader?
  /// Set while there may be objects below it.
  private var boundary: Int?
  private var doomedKeys: [String] = []

  init(_ log: ReplicaLog, retentionMicroseconds: Int64) {
    (self.log, self.retentionMicroseconds) = (log, retentionMicroseconds)
  }

  var hasWork: Bool { boundary != nil }

  /// Time is told by the newest piece, so an idle store causes no requests. Returns whether it made any.
  mutating func step(after tip: PieceHeader) throws -> Bool {
    do {
      if boundary == nil {
        guard isDue(at: tip) else { return false }
        considered = tip
        boundary = try raiseBoundary(under: tip)
      }
      try deleteSome()
      return true
    } catch {
      // The next look finds whatever is left.
      (boundary, doomedKeys) = (nil, [])
      throw error
    }
  }

  private func isDue(at tip: PieceHeader) -> Bool {
    guard tip.base.number > 1 else { return false }
    guard let considered else { return true }
    return tip.number > considered.number
      && tip.shippedAt &- considered.shippedAt >= min(retentionMicroseconds / 16, 3_600_000_000)
  }

  /// The oldest kept state is that of the last piece shipped before the retention began, and it needs that one's base.
  private func raiseBoundary(under tip: PieceHeader) throws -> Int {
    let (old, cutoff) = (try log.boundary(), tip.shippedAt &- retentionMicroseconds)
    guard old < tip.base.number, let last = try log.lastNumber(in: old...tip.number, where: { $0.shippedAt <= cutoff }),
      let base = try log.newestHeader(from: old, to: last)?.base.number, base > old,
      try log.newestHeader(from: base, to: base) != nil
    else { return old }
    _ = try log.remote.create(ReplicaLog.key(base, in: ReplicaLog.boundaryFolder), text: "\(base)\n")
    return base
  }

  private mutating func deleteSome() throws {
    guard let boundary else { return }
    if doomedKeys.isEmpty, boundary > 1 {
      var keys: [String] = []
      for folder in [ReplicaLog.pieceFolder, ReplicaLog.boundaryFolder] where keys.count < log.tuning.pageCount {
        try log.list(folder, from: boundary - 1, expectedCount: log.tuning.pageCount) { [log] number, _ in
          keys.append(ReplicaLog.key(number, in: folder))
          return keys.count < log.tuning.pageCount
        }
      }
      doomedKeys = keys
    }
    if doomedKeys.isEmpty { self.boundary = nil }
    for _ in 0..<min(Self.stepCount, doomedKeys.count) { try log.remote.remove(doomedKeys.removeLast()) }
  }
}
