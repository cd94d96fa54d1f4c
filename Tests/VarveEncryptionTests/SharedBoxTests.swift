import Foundation
import Testing
import VarveEncryption

/// Short records of one commit share a box.
@Suite struct SharedBoxTests {
  let folder: Folder

  init() throws { folder = try Folder() }

  /// Records of 32 bytes, with keys that ascend.
  static func short(_ count: Int) -> [String: String] {
    Dictionary(uniqueKeysWithValues: (1000..<1000 + count).map { ("\($0)", String(repeating: "\($0)", count: 5)) })
  }

  /// The lengths of the boxes in a closed store's only frame.
  func boxLengths() throws -> [Int] {
    var (rest, lengths) = (try #require(folder.files["store"]).dropFirst(0x3000 + 48 + 44), [Int]())
    while !rest.isEmpty {
      lengths.append(rest.withUnsafeBytes { Int($0.loadUnaligned(as: UInt32.self)) })
      rest = rest.dropFirst(32 + lengths[lengths.count - 1])
    }
    return lengths
  }

  @Test func aBoxIsFilledTo512BytesAndALongerRecordHasItsOwn() throws {
    let store = try folder.open(.first)
    let model = Self.short(35).merging(["1020": String(repeating: "x", count: 600)]) { $1 }
    try store.put(all: model)
    try store.close()
    #expect(try boxLengths() == [512, 128, 613, 448])
    #expect(try folder.open(.first).contents() == model)
  }

  @Test(arguments: [false, true])
  func everyMixOfLengthsAndReadsComesBack(hasCheckpoint: Bool) throws {
    var model: [String: String] = [:]
    func check(_ store: KeyValueStore) throws {
      #expect(try store.contents() == model && store.verify().isIntact)
      #expect(try model.allSatisfy { try store.text($0.key) == $0.value })
    }
    let store = try folder.open(.first) { $0.keepsCheckpoint = hasCheckpoint }
    try store.write { transaction in
      for step in 0..<2400 {
        let (key, value) = ("\(step * 7 % 900)", String(repeating: "\(step % 10)", count: step % 3 == 0 ? step / 3 : 9))
        model[key] = step % 11 == 0 ? nil : value
        if step % 11 == 0 { try transaction.delete(key) } else { try transaction.put(key, value) }
        guard step % 13 == 0, case let earlier = "\(max(0, step - 2) * 7 % 900)" else { continue }
        #expect(try transaction.get(earlier) == model[earlier].map { Array($0.utf8) })
      }
    }
    try check(store)
    try store.close()
    #expect(try folder.files.count == (hasCheckpoint ? 2 : 1))
    try check(folder.open(.first))
  }

  /// The room that writes leave for a compaction rests on this.
  @Test(arguments: [[0], [240], [250], [0, 495], [0, 600], [100, 400, 3]])
  func liveBytesCoverWhatTheBoxesTake(valueCounts: [Int]) throws {
    let store = try folder.open(.first)
    let values = (0..<240).map { ("\(1000 + $0)", String(repeating: "v", count: valueCounts[$0 % valueCounts.count])) }
    try store.put(all: Dictionary(uniqueKeysWithValues: values))
    let liveBytes = try store.statistics().liveBytes
    try store.close()
    let storedBytes = try boxLengths().reduce(0) { $0 + $1 + 32 }
    #expect(storedBytes <= liveBytes + 32 && liveBytes <= storedBytes + storedBytes / 3)
  }

  @Test func damageCostsTheRecordsOfOneBox() throws {
    let (model, store) = (Self.short(48), try folder.open(.first))
    try store.put(all: model)
    try store.close()
    var log = try #require(folder.files["store"])
    log[0x3000 + 48 + 44 + 544 + 100] ^= 1
    try log.write(to: URL(filePath: folder.store))
    let report = try KeyValueStore.salvage(folder.store, to: folder.path + "/saved", encryption: .first)
    #expect(report.losses.map(\.byteCount) == [544])
    #expect(try folder.open(.first, name: "saved").contents() == model.filter { !("1016"..."1031").contains($0.key) })
  }
}
