import Varve
import VarveEngine
import VarveTesting

/// Saves random texts, gives their entity a search rule, edits them further, and crashes that run at every point.
/// Whatever is left must hold whole saves, and an index that finds exactly what its rows hold.
package struct SearchWorkload {
  private struct PlainPage: Entity {
    var id: Int
    var text: String

    static var entityName: String { "Page" }
  }

  private struct Page: Entity {
    var id: Int
    var text: String

    static var rules: [Rule<Self>] { [.fullText(\.text)] }
  }

  private typealias Texts = [Int: String]

  private static let commonWords: [String] = ["milk", "mint", "eggs"]

  /// How many crash states have been opened and compared with the model, and how many of those had an index.
  package private(set) var stateCount: Int = 0
  package private(set) var indexedCount: Int = 0

  private let seed: UInt64
  private let configuration: Configuration
  private var random: SeededRandom

  package init(seed: UInt64) {
    self.seed = seed
    configuration = Configuration(seed: seed)
    random = SeededRandom(seed: seed)
  }

  package mutating func run(saves: Int, pointOdds: Int) throws {
    try describing("seed \(seed) (\(configuration)), search") {
      let disk: SimulatedDisk = SimulatedDisk(seed: seed)
      var texts: Texts = Texts(uniqueKeysWithValues: (0..<8).map { ($0, makeText()) })
      let plain: ObjectStore = try ObjectStore(storage: configuration.open(on: disk), entities: [PlainPage.self])
      try plain.write {
        try $0.insert(contentsOf: texts.keys.sorted().map { PlainPage(id: $0, text: texts[$0] ?? "") })
      }
      try plain.close()

      disk.startRecording()
      let store: ObjectStore = try ObjectStore(storage: configuration.open(on: disk), entities: [Page.self])
      var commits: [(texts: Texts, begunAt: Int, returnedAt: Int)] = [(texts, 0, 0)]
      for _ in 0..<saves {
        let begunAt: Int = disk.position
        try store.write { context in
          for _ in 0...random.below(3) {
            let id: Int = random.below(12)
            texts[id] = random.oneIn(4) ? nil : makeText()
            if let text = texts[id] {
              try context.upsert(Page(id: id, text: text))
            } else {
              try context.delete(Page.self, id: id)
            }
          }
        }
        commits.append((texts, begunAt, disk.position))
        for _ in 0..<random.below(8) { store.storage.stepMaintenance() }
      }
      try store.close()

      try disk.finishRecording().forEachPoint { position, image, next in
        guard next == nil || position == 0 || random.oneIn(pointOdds) else { return }
        let returned: Int = commits.lastIndex { $0.returnedAt <= position } ?? 0
        let begun: Int = commits.lastIndex { $0.begunAt <= position } ?? 0
        for survival in [nil, .allButOne, .anything].prefix(image.isSynced ? 1 : 3) as ArraySlice<Survival?> {
          try describing("\(survival == nil ? "kill" : "power cut") at \(position)") {
            let crashed: DiskImage = survival.map { image.afterPowerCut($0, using: &random) } ?? image
            let found: Texts = try check(SimulatedDisk(image: crashed, seed: random.next()), hasRule: returned > 0)
            guard commits[returned...begun].contains(where: { $0.texts == found }) else {
              throw Violation("the store holds none of saves \(returned) to \(begun)")
            }
          }
        }
      }
    }
  }

  /// Rare words make the index several pages long.
  private mutating func makeText() -> String {
    (0..<random.below(24)).map { _ in random.oneIn(6) ? random.pick(Self.commonWords) : "w\(random.below(1000))rare" }
      .joined(separator: " ")
  }

  /// The store is opened read-only, since a writer would build a missing index and hide its loss.
  private mutating func check(_ disk: SimulatedDisk, hasRule: Bool) throws -> Texts {
    let store: ObjectStore = try ObjectStore(storage: configuration.readOnly.open(on: disk), entities: [Page.self])
    let context: ObjectContext = store.newContext()
    let pages: [Page] = try context.fetch(Page.all)
    let isIndexed: Bool = try store.storage.keyspaces().contains { $0.name.hasPrefix("varve.index.Page") }
    guard isIndexed || !hasRule else { throw Violation("the search index is missing") }
    for word in Self.commonWords + ["mi", "w1"] {
      let expected: [Int] = pages.filter { $0.text.split(separator: " ").contains { $0.hasPrefix(word) } }.map(\.id)
      guard try context.fetch(Page.where(.search(.asTyped(word)))).map(\.id) == expected else {
        throw Violation("a search for \(word) disagrees with the rows")
      }
    }
    if let problem = try store.verify().problems.first { throw Violation("verify found \(problem)") }
    stateCount += 1
    if isIndexed { indexedCount += 1 }
    return Texts(uniqueKeysWithValues: pages.map { ($0.id, $0.text) })
  }
}
