import Foundation
import Testing
import VarveEngine

/// A writer cuts off a commit whose write reported failure, though another process may have seen it whole. Under a
/// mapping, reading a page that has gone raises SIGBUS.
@Suite struct WithdrawnCommitTests {
  @Test(arguments: [false, true])
  func aRecordOnAPageThatWasCutOffGivesAnErrorAndNoSignal(isFollowing: Bool) throws {
    let folder = try Folder()
    let options = KeyValueStore.Options(keepsCheckpoint: false).with {
      ($0.isShared, $0.tuning.maintenance) = (isFollowing, .manual)
    }
    var random = Seeded(state: 1)
    let writer = try folder.open(options)
    try writer.put("kept", "1")
    let end = try writer.statistics().deadBytes + writer.statistics().liveBytes + 3 * 4096
    let follower = isFollowing ? try folder.open(options) : nil
    try writer.write { transaction in
      try transaction.put("long", random.bytes(100_000))
      try transaction.put("withdrawn", "2")
    }
    try (follower ?? folder.open(.init(isReadOnly: true))).read { snapshot in
      let seen = try snapshot.get("withdrawn")
      #expect(seen == Array("2".utf8))
      #expect(truncate(folder.store, off_t(end)) == 0)
      do {
        _ = try snapshot.get("withdrawn")
        Issue.record("a record that has gone was read")
      } catch let error as VarveError {
        #expect(error.kind == .io && error.description.contains("cut"), "\(error)")
      }
    }
    extendLifetime(writer)
  }
}
