import Testing
import VarveEngine
import VarveTesting

/// What replication has been told is durable survives a power cut.
struct ShippedSyncTests {
  private let path = SimulatedDisk.defaultPath

  private func rawBytes(of tail: LogTail, _ range: Range<Int>) throws -> [UInt8] {
    var bytes = [UInt8](repeating: 0, count: range.count)
    try bytes.withUnsafeMutableBytes { try tail.read(into: $0, at: range.lowerBound) }
    return bytes
  }

  @Test(arguments: [false, true])
  func aCommitThatATailOffersIsDurable(isInProcess: Bool) throws {
    for seed in 0..<UInt64(12) {
      let disk = SimulatedDisk(seed: seed)
      let store = try disk.openStore()
      try store.put("a", "1", durability: .buffered)
      let tail = try LogTail(path: path, in: SimulatedProcess(on: disk), writer: isInProcess ? store : nil)
      #expect(try tail.durableCommits(after: tail.start, strideBytes: .max).map(\.commit) == [1])
      disk.cutPower()
      #expect(try disk.openStore().get("a") == Array("1".utf8))
    }
  }

  @Test func aTailDoesNotTrustASyncAfterOneHasFailed() throws {
    let disk = SimulatedDisk()
    let store = try disk.openStore()
    try store.put("a", "1", durability: .buffered)
    let tail = try LogTail(path: path, in: SimulatedProcess(on: disk), writer: nil)
    disk.inject(.failedSync)
    for _ in 0..<2 {
      #expect(throws: VarveError.self) { try tail.durableCommits(after: tail.start, strideBytes: .max) }
    }
    #expect(disk.faultCount == 1)
    extendLifetime(store)
  }

  @Test(arguments: [1, 2])
  func aCopyIsDurableOncePublishedOrSealed(commitCount: Int) throws {
    let source = SimulatedDisk()
    let store = try source.openStore()
    for value in ["1", "2"] { try store.put("a", value) }
    let tail = try LogTail(path: path, in: SimulatedProcess(on: source), writer: nil)
    let cuts = try tail.durableCommits(after: tail.start, strideBytes: 1)
    for seed in 0..<UInt64(12) {
      let disk = SimulatedDisk(seed: seed)
      let copy = try LogCopy(staging: path, in: SimulatedProcess(on: disk))
      try rawBytes(of: tail, 0..<cuts[0].end).withUnsafeBytes { try copy.write(Bytes($0), at: 0) }
      #expect(try copy.publish(endingAt: cuts[0], replacing: nil))
      if commitCount == 2 {
        try rawBytes(of: tail, cuts[0].end..<cuts[1].end).withUnsafeBytes { try copy.write(Bytes($0), at: cuts[0].end) }
        try copy.seal(upTo: cuts[1])
      }
      disk.cutPower()
      #expect(try disk.openStore().get("a") == Array("\(commitCount)".utf8))
    }
  }

  @Test func aPlainFileIsDurableOnceItAndItsNameAreSynced() throws {
    for seed in 0..<UInt64(12) {
      let disk = SimulatedDisk(seed: seed)
      let process = SimulatedProcess(on: disk)
      let file = try #require(try PlainFile(at: path, .create(isPrivate: false), in: process))
      try [UInt8]([1, 2, 3]).withUnsafeBytes { try file.write(Bytes($0), at: 0) }
      try file.sync()
      try process.syncName(of: path)
      disk.cutPower()
      var found: [UInt8] = []
      try PlainFile(at: path, .read, in: SimulatedProcess(on: disk))?.read(0..<9) { bytes, _ in found += bytes.buffer }
      #expect(found == [1, 2, 3])
    }
  }
}
