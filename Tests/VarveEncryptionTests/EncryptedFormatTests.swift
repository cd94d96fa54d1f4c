import Foundation
import Testing
import VarveEncryption

/// Holds FORMAT.md's test vector to the engine.
@Suite struct EncryptedFormatTests {
  @Test func theTestVectorIsAStoreThatItsPassphraseOpens() throws {
    let page = URL(filePath: #filePath).resolvingSymlinksInPath().appending(path: "../../../FORMAT.md").standardized
    let listing = #/(?m)^0x([0-9a-f]{4}):((?: [0-9a-f]{2})+)(?:  |$)/#
    var bytes: [UInt8] = []
    for line in try String(contentsOf: page, encoding: .utf8).matches(of: listing) {
      let offset = try #require(Int(line.1, radix: 16))
      try #require(offset >= bytes.count)
      bytes += repeatElement(0, count: offset - bytes.count)
      bytes += line.2.split(separator: " ").compactMap { UInt8($0, radix: 16) }
    }
    try #require(bytes.count > 0x3000)
    bytes[0x2200..<0x2278] = bytes[0x200..<0x278]
    let folder = try Folder()
    try Data(bytes).write(to: URL(filePath: folder.store))
    let store = try folder.open(.passphrase("varve"))
    #expect(try store.contents() == ["a": "1"] && store.verify().isIntact)
  }
}
