/// Hangs an empty side hash on a keyspace, so that the writer marks its changes from then on, and fills it from the
/// version of that moment.
final class SideHashJob: Job {
  private static var leavesPerStep: Int { 256 }

  private let table: SideHash
  private let snapshot: RetainedSnapshot
  private let pacer: SnapshotPacer
  private var cursor: LeafCursor?

  /// Nil if the keyspace has no use for one any more.
  init?(_ engine: Engine, slot: Int, pacer: SnapshotPacer) throws {
    guard let (table, snapshot) = try engine.addSideHash(slot: slot) else { return nil }
    self.table = table
    self.snapshot = snapshot
    self.pacer = pacer
    cursor = try LeafCursor(snapshot.view.trees[slot].root, source: snapshot.view.pages, at: nil)
    pacer.begin(holding: snapshot.version)
  }

  func step() throws -> Bool {
    var key = ByteList()
    var hashes = RawList<UInt64>()
    var pageBytes = 0
    for _ in 0..<Self.leavesPerStep {
      guard let leaf = cursor?.leaf else {
        table.finishFilling()
        pacer.end()
        return false
      }
      table.add(leaf, key: &key, hashes: &hashes)
      pageBytes += leaf.size
      if try cursor?.advance() != true { cursor = nil }
    }
    pacer.advance(pageBytes: pageBytes)
    return true
  }

  func cancel() { pacer.end() }
}
