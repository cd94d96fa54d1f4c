import Foundation
import Testing

@testable import VarveEngine

/// The system's lock belongs to an open of the file, so two stores in one process meet as two processes would.
@Suite struct SharingTests {
  let folder: Folder
  let options = KeyValueStore.Options.tiny(.thread).with { ($0.isShared, $0.lockTimeout) = (true, .seconds(60)) }

  init() throws { folder = try Folder() }

  var impatient: KeyValueStore.Options { options.with { $0.lockTimeout = .milliseconds(20) } }

  @Test func writersOnManyThreadsAndStoresLoseNoUpdateAndReadersNeverLag() throws {
    let stores = try (0..<3).map { _ in try folder.open(options.with { $0.tuning.compactionSlackBytes = 4096 }) }
    let reader = try folder.open(options.with { $0.isReadOnly = true })
    @Sendable func number(_ bytes: [UInt8]?) -> Int { bytes.flatMap { Int(String(decoding: $0, as: UTF8.self)) } ?? 0 }
    try together(6) { thread in
      for round in 0..<60 {
        let count = try stores[thread % 3].write(durability: round % 4 == 0 ? .durable : .buffered) { transaction in
          let count = number(try transaction.get("count")) + 1
          try transaction.put("count", "\(count)")
          try transaction.put(numbered(count % 50), "by \(thread)")
          return count
        }
        for other in [stores[(thread + 1) % 3], reader] where number(try other.get("count")) < count {
          throw VarveError(.invalid, "a read missed commit \(count)")
        }
      }
    }
    for store in stores {
      #expect(try store.text("count") == "360" && store.verify().isIntact && store.auditPages() == [])
      #expect(try store.statistics().lastBackgroundError == nil)
    }
    #expect(try stores.map { try $0.statistics().compactionCount }.reduce(0, +) > 0)
  }

  @Test func aHolderThatDoesNotLetGoCostsWritersATimeoutAndReadersNothing() throws {
    let (holder, other) = (try folder.open(options), try folder.open(impatient))
    try holder.put("before", "")
    try holder.write { transaction in
      for index in 0..<100 { try transaction.put(numbered(index), "spills to the file") }
      expectError(.locked, mentioning: "lockTimeout") { try other.put("late", "") }
      expectError(.locked, mentioning: "lockTimeout") { try folder.open(impatient) }
      #expect(try other.keys() == ["before"] && other.keys() == ["before"])
    }
    try other.put("later", "")
    #expect(try holder.keys().count == 102)
  }

  @Test func anIdleStoreHoldsNoLockAndAnExclusiveOpenKeepsItOut() throws {
    let shared = try folder.open(impatient.with { $0.tuning.maintenance = .inline })
    try shared.put("a", "1")
    let exclusive = try folder.open()
    expectError(.locked, mentioning: "isShared") { try shared.put("refused", "") }
    try exclusive.put("b", "2")
    #expect(try shared.keys() == ["a", "b"])
    try exclusive.compact()
    try exclusive.close()
    try shared.write { transaction in
      expectError(.locked) { try folder.open() }
      try transaction.put("c", "3")
    }
    #expect(try folder.open().keys() == ["a", "b", "c"])
  }

  @Test func closingTrimsNothingThatOthersHaveWritten() throws {
    let (first, second) = (try folder.open(options), try folder.open(options))
    try first.put("a", "")
    try second.fill(0..<50)
    try first.close()
    try second.put("b", "")
    try second.close()
    #expect(try folder.open().keys().count == 52)
  }

  @Test func aStoreWhoseSyncHasFailedTrimsNothingThatOthersHaveWrittenSince() throws {
    let (first, second) = (try folder.open(options), try folder.open(options))
    try first.put("a", "")
    _ = try first.retainSnapshot().generation.syncer.fail(VarveError(.io, "A sync failed."))
    try second.put("b", "")
    expectError(.outcomeUnknown) { try first.engine.trimTail() }
    try first.close()
    #expect(try folder.open(options).keys() == ["a", "b"])
  }

  @Test func aSuspendedStoreReadsButHoldsNothingAndWritesAgainOnceResumed() throws {
    let store = try folder.open(options.with { $0.tuning.maintenance = .manual })
    for round in 0..<3 { try store.fill(0..<300, round: round) }
    for _ in 0..<3 { #expect(store.stepMaintenance()) }
    try store.suspend()
    try store.suspend()
    #expect(try folder.names == ["store", "store" + Sidecar.checkpointSuffix] && !store.stepMaintenance())
    expectError(.suspended, mentioning: "resume") { try store.put("refused", "") }
    expectError(.suspended) { try store.compact() }
    try folder.open().put("other", "1")
    #expect(try store.text("other") == "1")
    try store.resume()
    try store.put("later", "")
    #expect(try store.keys().count == 302)
  }

  @Test func aHistoryFeedFollowsAnotherWriter() async throws {
    let (first, second) = (try folder.open(options), try folder.open(options))
    try first.setHistory(.keep(for: .seconds(3600)))
    var feed = second.historyFeed(after: try second.historyToken()).makeAsyncIterator()
    for author in ["one", "two"] {
      try first.write { transaction in
        transaction.author = author
        try transaction.put("a", author)
      }
      #expect(try await feed.next()?.author == author)
    }
  }

  @Test func onlyASharedStoreCanBeSuspended() throws {
    expectError(.invalid, mentioning: "isShared") { try folder.open().suspend() }
  }
}
