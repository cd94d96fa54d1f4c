import CrashSimulation
import Foundation
import Testing
import VarveEngine

/// A shared store beside real processes that do not play along.
@Suite struct OtherProcessTests {
  let program = RealSystemTests().program

  private func openShared(_ path: String) throws -> KeyValueStore {
    var options = KeyValueStore.Options()
    (options.isShared, options.lockTimeout) = (true, .milliseconds(30))
    return try KeyValueStore(path: path, options: options)
  }

  @Test(arguments: [false, true])
  func oneThatIsStoppedInItsTurnCostsWritersATimeoutUntilItGoesOnOrDies(isKilled: Bool) throws {
    try withScratchFolder { folder in
      let path = folder + "/shared.varve"
      let store = try openShared(path)
      try store.put("before", "")
      let child = try ChildProcess([program, "stop-in-turn", path])
      try #require(child.waitUntilStopped())
      #expect(errorKind { try store.put("refused", "") } == .locked)
      #expect(errorKind { try store.compact() } == .locked)
      #expect(errorKind { try openShared(path) } == .locked)
      #expect(try store.keys() == ["before"])
      if isKilled {
        #expect(child.kill())
      } else {
        child.resume()
        #expect(child.readLine() == "saved" && child.finish())
      }
      try store.put("later", "")
      #expect(try store.keys() == ["before", "later"] + (isKilled ? [] : ["long", "stopped"]))
      #expect(try store.verify().isIntact)
      try store.close()
    }
  }

  /// The first release knows format 1 alone, and keeps the lock from its open to its close. So does this child.
  @Test func oneThatWritesAsTheFirstReleaseDidIsRefusedOrWaitedFor() throws {
    try withScratchFolder { folder in
      let path = folder + "/shared.varve"
      var options = KeyValueStore.Options()
      (options.isShared, options.lockTimeout, options.maximumFormat) = (true, .milliseconds(30), 1)
      let store = try KeyValueStore(path: path, options: options)
      try store.put("before", "")
      try store.write { transaction in
        #expect(try ChildProcess([program, "write-format-1", path]).readLine() == "locked")
        try transaction.put("in turn", "")
      }
      let child = try ChildProcess([program, "write-format-1", path])
      #expect(child.readLine() == "compacted")
      #expect(errorKind { try store.put("refused", "") } == .locked)
      #expect(try store.keys() == ["before", "exclusive", "in turn"])
      #expect(child.finish())
      try store.put("later", "")
      #expect(try store.keys() == ["before", "exclusive", "in turn", "later"] && store.verify().isIntact)
      try store.close()
    }
  }
}
