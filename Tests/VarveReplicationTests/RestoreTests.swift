import Foundation
import Testing
import VarveEngine

@testable import VarveReplication

struct RestoreTests {
  enum Harm: CaseIterable {
    case removed, emptied, cutInHeader, cutInBody, lengthened, headerFlipped, bodyFlipped, swapped

    func applied(to bytes: [UInt8], neighbour: [UInt8]) -> [UInt8]? {
      func flipped(_ index: Int) -> [UInt8] { bytes.indices.map { bytes[$0] ^ ($0 == index ? 4 : 0) } }
      switch self {
      case .removed: return nil
      case .emptied: return []
      case .cutInHeader: return Array(bytes.prefix(100))
      case .cutInBody: return bytes.dropLast()
      case .lengthened: return bytes + [0]
      case .headerFlipped: return flipped(120)
      case .bodyFlipped: return flipped(bytes.count - 1)
      case .swapped: return neighbour
      }
    }
  }

  /// Pieces 1 and 4 are bases, and 3 is too large to be fetched into memory. They end at commits 6, 7, 8, 8, 9 and 10.
  private func ship(to site: Site) throws -> Writer {
    let writer = try Writer(site)
    var options = Site.options
    options.tuning.pieceBytes = .max
    let replicator = try site.replicator(options: options)
    try writer.write(5)
    for step in 1...6 {
      if step == 4 { try writer.store.compact() } else { try writer.write(valueBytes: step == 3 ? 5000 : nil) }
      try replicator.shipOnce()
    }
    try #require(site.pieces.map { try site.log.header($0).base.number } == [1, 1, 1, 4, 4, 4])
    return writer
  }

  private func replace(_ number: Int, in log: ReplicaLog, with bytes: [UInt8]?) throws {
    try log.remote.remove(ReplicaLog.key(number))
    guard let bytes else { return }
    try #require(try log.remote.create(ReplicaLog.key(number), byteCount: bytes.count) { $0.copyBytes(from: bytes) })
  }

  @Test(arguments: Medium.available)
  func aHarmedObjectIsNamedWithTheLastCommitThatCanBeReached(medium: Medium) throws {
    let site = try Site(medium)
    let (writer, log) = (try ship(to: site), try site.log)
    let cases: [(piece: Int, point: Replica.Point, reached: UInt64?)] = [
      (1, .commit(7), nil), (2, .commit(7), 6), (4, .latest, 8), (5, .latest, 8), (6, .latest, 9),
    ]
    for (number, point, reached) in medium == .s3 ? [cases[2], cases[3]] : cases {
      let (bytes, neighbour) = (try site.object(number), try site.object(3))
      // Nothing says that a newest piece was ever there.
      for harm in Harm.allCases where harm != .removed || number != 6 {
        try replace(number, in: log, with: harm.applied(to: bytes, neighbour: neighbour))
        let advice = reached.map { "last commit that can be reached is \($0);" } ?? "No commit can be reached"
        expectError(.corrupt, ReplicaLog.key(number), advice) { try site.restore(point, to: "out") }
        #expect(try site.files(startingWith: "out").isEmpty)
      }
      if let reached { #expect(try site.restore(.commit(reached)).state == writer.states[reached]) }
      if number < 4 { #expect(try site.restore().state == writer.state) }
      try replace(number, in: log, with: bytes)
    }
  }

  @Test func aPieceFromAnotherHistoryOrWithFalseFramesIsRefused() throws {
    let site = try Site()
    let (_, log) = (try ship(to: site), try site.log)
    var (header, body) = (try log.header(6), Array(try site.object(6).dropFirst(PieceHeader.byteCount)))
    header.previousCRC ^= 1
    try replace(6, in: log, with: header.encoded + body)
    expectError(.corrupt, "does not continue") { try site.restore() }

    header.previousCRC ^= 1
    body[body.count - 1] ^= 1
    header.bodyCRC = body.withUnsafeBytes { Bytes($0).crc() }
    try replace(6, in: log, with: header.encoded + body)
    expectError(.corrupt, "does not hold the commits", "reached is 9") { try site.restore() }

    var newer = header.encoded
    newer[8] = 2
    newer[156...] = withUnsafeBytes(of: newer.prefix(156).withUnsafeBytes { Bytes($0).crc() }) { Array($0)[...] }
    try replace(6, in: log, with: newer + body)
    expectError(.newerFormat, "Update Varve") { try site.restore() }
  }

  @Test func aRestoreAppearsWholeAndReplacesNothing() throws {
    let site = try Site()
    let writer = try ship(to: site)
    expectError(.duplicate, "exists already") { try site.restore(to: "a") }
    #expect(try writer.store.state == writer.state)

    var fractions: [Double] = []
    try Replica.restore(from: site.location, to: site.path("b")) {
      fractions.append($0)
      #expect(FileManager.default.fileExists(atPath: site.path("b")) == ($0 == 1))
    }
    #expect(fractions.count > 2 && fractions == fractions.sorted() && fractions.last == 1)

    let late = URL(filePath: site.path("late"))
    expectError(.duplicate) {
      try Replica.restore(from: site.location, to: late.path) { _ in try? Data([7]).write(to: late) }
    }
    #expect(try Data(contentsOf: late) == Data([7]) && site.files(startingWith: "late") == ["late"])
  }

  @Test func aRestoreStartsAgainIfRetentionTakesItsPieces() throws {
    let site = try Site()
    let writer = try ship(to: site)
    try writer.write(valueBytes: 5000)
    try site.replicator().shipOnce()
    var options = Site.options
    options.retention = .zero
    var hasPruned = false
    let restored = try Replica.restore(
      from: site.location, to: site.path("b"), at: .latest, in: systemFileSystem(), tuning: Site.tuning
    ) { _ in
      guard !exchange(&hasPruned, with: true) else { return }
      #expect(throws: Never.self) {
        try writer.write(9)
        try writer.store.compact()
        try site.replicator(options: options).shipOnce()
      }
    }
    #expect(restored.commit == 20)
  }

  @Test func theHeaderIsLaidOutAsDocumented() {
    let header = PieceHeader(
      number: 2, previousCRC: 1, epoch: 3, token: 4, shippedAt: 5, log: LogIdentity(storeID: 7 << 64 | 6, salt: 8),
      base: .init(number: 9, shippedAt: 10, firstCommit: 11, firstMicroseconds: 12), start: 13,
      last: LogPoint(end: 14, commit: 15, microseconds: 16, nonce: 18, frameOffset: 17, frameCRC: 19), bodyCRC: 20)
    let bytes = header.encoded
    #expect(Array(bytes.prefix(12)) == [0x89] + "VarveRp".utf8 + [1, 0, 0, 0])
    let offsets = [12] + stride(from: 16, through: 144, by: 8) + [148, 152]
    #expect(offsets.map { bytes[$0] } == Array(1...20))
    #expect(ReplicaLog.key(1) == "log/fffffffffffff/ffe" && ReplicaLog.key(4096) == "log/ffffffffffffe/fff")
  }
}
