import Foundation
import Testing
import VarveEngine

@testable import VarveReplication

struct RetentionTests {
  /// The real disk, with a clock that the test sets.
  private final class Calendar: FileSystem {
    let day = Locked<Int64>(0)
    private let system = systemFileSystem()

    func now() -> Int64 { day.withLock { $0 } * 86_400_000_000 }
    func resolve(_ path: String) throws(IOFailure) -> String { try system.resolve(path) }
    func open(_ path: String, _ mode: OpenMode) throws(IOFailure) -> any File { try system.open(path, mode) }
    func identity(at path: String) throws(IOFailure) -> FileIdentity { try system.identity(at: path) }
    func remove(_ path: String) throws(IOFailure) { try system.remove(path) }
    func openDirectory(_ path: String) throws(IOFailure) -> any Directory { try system.openDirectory(path) }
    func random() -> UInt64 { system.random() }

    func rename(_ source: String, to destination: String, replacing: Bool) throws(IOFailure) {
      try system.rename(source, to: destination, replacing: replacing)
    }
  }

  @Test(arguments: Medium.available, [true, false])
  func everyKeptDayCanBeRestoredAndOlderObjectsGo(medium: Medium, compacts: Bool) throws {
    let (site, calendar) = (try Site(medium), Calendar())
    let writer = try Writer(KeyValueStore(path: site.path("a"), options: .init(), fileSystem: calendar))
    var options = Site.options
    options.retention = .seconds(3 * 86400 + 3600)
    let replicator = try Replicator(of: writer.store, to: site.location, options: options)
    var states: [State] = []
    for day in 0..<14 {
      calendar.day.withLock { $0 = Int64(day) }
      try writer.write(4)
      if compacts, day % 3 == 0 { try writer.store.compact() }
      try replicator.shipOnce()
      states.append(writer.state)
      guard day >= 4 else { continue }
      // The oldest moment that is kept lies in the day before.
      let oldest = Date(timeIntervalSince1970: Double(day - 3) * 86400 - 3600)
      #expect(try site.restore(.date(oldest)).state == states[day - 4])
    }
    let (pieces, boundary) = (try site.pieces, try site.log.boundary())
    #expect(boundary > 8 && pieces == Array(boundary..<boundary + pieces.count))
    #expect(try site.log.newestNumber(in: ReplicaLog.boundaryFolder, upTo: boundary - 1) == nil)
    if compacts { expectError(.notFound, "does not reach back") { try site.restore(.commit(2)) } }
  }

  @Test(arguments: Medium.available)
  func aListingRunsThroughFoldersAndPagesAndAnEmptyFolderGoes(medium: Medium) throws {
    let site = try Site(medium)
    let (log, numbers) = (try site.log, [1] + Array(4090...4100) + [8192, 1 << 40])
    for number in numbers { try #require(try log.remote.create(ReplicaLog.key(number), text: "x")) }
    #expect(try site.pieces == numbers)
    for top in [4089, 4095, 4096, 8191, 8192, 1 << 30] {
      #expect(try log.newestNumber(upTo: top) == numbers.last { $0 <= top })
    }
    for number in numbers where number < 4098 { try log.remote.remove(ReplicaLog.key(number)) }
    #expect(try site.pieces == numbers.filter { $0 >= 4098 })
    #expect(!FileManager.default.fileExists(atPath: site.path("replica/log/fffffffffffff")))
  }

  @Test func nothingIsDeletedForABaseThatIsMissingAndStrangersFilesStay() throws {
    let site = try Site()
    let writer = try Writer(site)
    try writer.write(9)
    try site.replicator().shipOnce()
    try writer.store.compact()
    try site.replicator().shipOnce()
    try writer.write()
    try site.replicator().shipOnce()
    let (base, aside) = (site.path("replica/" + ReplicaLog.key(2)), site.path("replica/log/zz-notes"))
    try FileManager.default.moveItem(atPath: base, toPath: aside)
    var options = Site.options
    options.retention = .zero
    try site.replicator(options: options).shipOnce()
    #expect(try site.pieces == [1, 3])

    try FileManager.default.copyItem(atPath: aside, toPath: base)
    try site.replicator(options: options).shipOnce()
    #expect(try site.pieces == [2, 3] && FileManager.default.fileExists(atPath: aside))
  }
}
