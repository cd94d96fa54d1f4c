import Foundation
import Testing
import VarveEncryption
import VarveEngine

@testable import VarveReplication

struct EncryptedStoreTests {
  @Test(arguments: Medium.available)
  func theCommandsShipAndRestoreCiphertextWithNoKey(medium: Medium) throws {
    let site = try Site(medium)
    var options = KeyValueStore.Options(compresses: false)
    options.encryption = .key(repeatElement(7, count: 32))
    let store = try KeyValueStore(path: site.path("a"), options: options)
    for round in 0..<2 {
      try store.write { for index in 0..<200 { try $0.put("confidential \(index)", "confidential \(round)") } }
      if round == 1 { try store.compact() }
      try store.put("last", "confidential \(round)")
      #expect(try Tool.run(["replicate", site.path("a"), "--once"] + site.words).status == 0)
    }
    #expect(try site.pieces.count == 2)
    for piece in try site.pieces {
      let bytes = try Data(site.object(piece))
      #expect(bytes.range(of: Data("confidential".utf8)) == nil)
    }
    #expect(try Tool.run(["restore"] + site.words + [site.path("b"), "--commit", "3"]).status == 0)
    expectError(.keyRequired) { try KeyValueStore(path: site.path("b")) }
    let restored = try KeyValueStore(path: site.path("b"), options: options)
    #expect(try restored.verify().isIntact && restored.get("last") == Array("confidential 0".utf8))
    #expect(try restored.get("confidential 9") == Array("confidential 1".utf8))
  }
}
