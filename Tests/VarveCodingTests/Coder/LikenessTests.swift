import Foundation
import Testing
import VarveCoding

private struct Tree: Codable {
  var name: String
  var children: [Tree] = []
}

private struct Sample: Codable {
  struct Inner: Codable {
    var flag = true
    var note: String?
  }

  var flag = false
  var number = 0.0
  var count: Int?
  var text = String(repeating: "\u{E9}", count: 20)
  var inner: Inner? = Inner(note: String(repeating: "n", count: 20))
  var lists = [[String(repeating: "l", count: 20)], []]
  var tree = Tree(name: "root", children: [Tree(name: String(repeating: "c", count: 20))])
  var id = UUID(uuid: (1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1))
  var date = Date(timeIntervalSinceReferenceDate: 1)
}

@Suite struct LikenessTests {
  private func areAlike<T>(_ left: T, _ right: T) -> Bool {
    withUnsafePointer(to: left) { left in withUnsafePointer(to: right) { Likeness(of: T.self).areAlike(left, $0) } }
  }

  @Test func aValueIsLikeItsOwnReadingAndNoOther() throws {
    let changes: [(inout Sample) -> Void] = [
      { _ in }, { $0.flag = true }, { $0.number = -0.0 }, { $0.number = .nan }, { $0.count = 0 }, { $0.count = 1 },
      { $0.text = String(repeating: "e\u{301}", count: 20) }, { $0.text = "" }, { $0.inner = nil },
      { $0.inner?.flag = false }, { $0.inner?.note = nil }, { $0.inner?.note? += "x" }, { $0.lists[1] = [""] },
      { $0.lists[0][0] = String(repeating: "m", count: 20) }, { $0.lists = [] }, { $0.tree.children[0].name += "x" },
      { $0.id = UUID() }, { $0.date += 1 },
    ]
    let samples = changes.map { change in
      var sample = Sample()
      change(&sample)
      return sample
    }
    for (position, sample) in samples.enumerated() {
      let readBack = try stored(sample)
      same(samples.indices.filter { areAlike(samples[$0], readBack) }, [position])
    }
  }

  @Test func whatCannotBeLookedIntoIsAlikeOnlyByItsBits() {
    final class Node {}
    struct Opaque {
      var node: Node
      var anything: any Error = CancellationError()
    }
    struct Watcher {
      var text = String(repeating: "w", count: 20)
      weak var node: Node?
    }
    let opaque = Opaque(node: Node())
    #expect(areAlike(opaque, opaque) && !areAlike(opaque, Opaque(node: Node(), anything: opaque.anything)))
    #expect(StoredProperties.of(Watcher.self) == nil && !areAlike(Watcher(), Watcher()))
    #expect(StoredProperties.of(Node.self) == nil)
  }

  @Test func shortTextOfEveryLengthComesBackWhole() throws {
    for count in 0...17 {
      for last in ["", "\0", "\u{7F}", "\u{E9}"] {
        let text = "abcdefghijklmnopq".prefix(count) + last
        let readBack = try stored(String(text))
        same(Array(readBack.utf8), Array(text.utf8))
        same(readBack.hashValue, String(text).hashValue)
      }
      let damaged = [UInt8](repeating: 0x61, count: count) + [0xFF]
      same(damaged.withUnsafeBytes { Bytes($0).repairedText }, String(decoding: damaged, as: UTF8.self))
    }
  }
}
