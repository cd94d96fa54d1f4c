import Foundation
import Testing

@testable import Varve

@Suite struct SearchTests {
  private func articles(_ titles: [String]) -> [PlainArticle] { titles.enumerated().map { Article(id: $0, title: $1) } }

  private func ids(_ search: TextSearch, in context: ObjectContext) throws -> [Int] {
    try context.ids(PlainArticle.where(.search(search)))
  }

  /// Every key and value of the search index.
  private func indexBytes(of context: ObjectContext) throws -> [(key: [UInt8], value: [UInt8])] {
    try context.withRows(of: PlainArticle.self) { source in
      var pairs: [(key: [UInt8], value: [UInt8])] = []
      try source.view.scan(.all, in: source.table.wordIndex!.keyspace, reversed: false) { key, value in
        pairs.append((Array(key), Array(value)))
        return true
      }
      return pairs
    }
  }

  @Test(arguments: [false, true]) func scriptsWithoutSpacesAreSearchable(isSaved: Bool) throws {
    let all = articles(["東京都に住む", "京都と東", "東 京", "ฉันกินข้าวผัด", "スカイツリー", "京東 東京"])
    let context = try context(holding: isSaved ? all : [])
    if !isSaved { try context.insert(contentsOf: all) }
    let cases: [(String, [Int])] = [
      ("東京", [0, 5]), ("京都", [0, 1]), ("東", [0, 1, 2, 5]), ("東京都", [0]), ("東京東", []), ("ข้าว", [3]), ("ツリー", [4]),
    ]
    for (text, expected) in cases {
      for search in [TextSearch.allWords(text), .phrase(text), .asTyped(text)] {
        same(try ids(search, in: context), expected, text)
      }
    }
    same(try ids(.asTyped("กินข"), in: context), [3])
  }

  @Test func aPhraseStaysWithinOneString() throws {
    let context = try context(holding: [
      PlainArticle(id: 1, title: "red", body: "wine", tags: ["red", "wine", "dry gin"])
    ])
    same(
      try [TextSearch.phrase("red wine"), .allWords("red wine"), .phrase("dry gin")].map { try ids($0, in: context) },
      [[], [1], [1]])
  }

  @Test func nothingThatIsTypedIsSyntaxOrAnError() throws {
    let giant = String(repeating: "w", count: 1 << 20)
    let context = try context(holding: articles(["milk OR eggs", "milk", "?!", giant + " tail", "a\0b"]))
    same(try ids(.allWords("\"milk\" OR (eggs* -"), in: context), [0])
    same(try ids(.allWords(giant), in: context), [3])
    same(try ids(.phrase("a\0b"), in: context), [4])
    let many = (0..<1000).map { "w\($0)" }.joined(separator: " ") + " milk"
    same(
      try [TextSearch.anyWord(many), .allWords(many), .phrase(many)].map { try ids($0, in: context) },
      [[0, 1], [], []])
    for search in [TextSearch.asTyped(""), .allWords("?!"), .anyWord(" "), .phrase("\"")] {
      #expect(search.isEmpty)
      same(try context.ids(PlainArticle.where(.search(search)).sortedByRelevance()), [])
      same(try context.count(PlainArticle.where(!.search(search))), 5)
    }
  }

  @Test func aSearchCombinesWithOtherFormsAndShowsInPlans() throws {
    let context = try context(holding: articles(["milk", "eggs", "milk and eggs", "tea"]))
    let milk = PlainArticle.where(.search(.allWords("milk")))
    same(try context.ids(milk.sorted(by: \.title, .descending)), [2, 0])
    same(try context.ids(milk.where(!.search(.allWords("eggs")))), [0])
    same(try context.ids(PlainArticle.where(.related(\.id, milk.sortedByRelevance().limit(1)))), [0])
    let either = PlainArticle.where(.search(.allWords("milk")) || .search(.allWords("tea")))
    same(try context.ids(either.sortedByRelevance()), [3, 0, 2])
    let plans = try [milk, milk.sortedByRelevance().limit(5)].map { try context.explain($0).description }
    same(plans, ["Article: search title, body, tags, in order", "Article: search title, body, tags, keep the first 5"])
    #expect(
      milk == PlainArticle.where(.search(.allWords("milk"))) && milk != PlainArticle.where(.search(.asTyped("milk"))))
  }

  @Test @MainActor func aLiveSearchFollowsSaves() async throws {
    let store = try ObjectStore.inMemory(entities: [PlainArticle.self])
    let live = try LiveValue(immediate: store.observe(PlainArticle.where(.search(.asTyped("mi"))).sortedByRelevance()))
    for (title, id, expected) in [("warm milk", 1, [1]), ("mint", 2, [2, 1]), ("tea", 2, [1])] {
      try await store.write { try $0.upsert(PlainArticle(id: id, title: title)) }
      await live.settled()
      same(live.value.map(\.id), expected)
    }
  }

  @Test func addingOrChangingTheRuleBuildsTheIndex() throws {
    let folder = try StoreFolder()
    let first = try folder.open([Article<Zero>.self])
    try first.write { try $0.insert(contentsOf: (0..<300).map { Article<Zero>(id: $0, title: "running \($0)") }) }
    refused(as: .invalid, saying: "Article", ".fullText") {
      try first.newContext().count(Article<Zero>.where(.search(.allWords("run"))))
    }
    same(try first.storage.keyspaces().count { $0.name.hasPrefix("varve.index.") }, 0)
    try first.close()
    func count<Options: Numeral>(_: Options.Type, isReadOnly: Bool = false) throws -> [Int] {
      var options = ObjectStore.Options()
      options.storage.isReadOnly = isReadOnly
      let store = try folder.open([Article<Options>.self], options: options)
      defer { try? store.close() }
      let context = store.newContext()
      same(context.database.tables[0].wordIndex == nil, isReadOnly)
      same(try store.verify().problems.count, 0)
      let best = try context.first(Article<Options>.where(.search(.anyWord("running 7"))).sortedByRelevance())
      return [try context.count(Article<Options>.where(.search(.allWords("run")))), best?.id ?? -1]
    }
    same(try count(numeral(2), isReadOnly: true), [300, 7])
    same(try [1, 2, 2, 3].map { try count(numeral($0)) }, [[0, 7], [300, 7], [300, 7], [0, 7]])
  }

  @Test func anEditWithoutTheAppsTypesLeavesTheIndexToBeBuiltAgain() throws {
    let folder = try StoreFolder()
    let store = try folder.open([PlainArticle.self])
    try store.write { try $0.insert(contentsOf: articles(["milk"])) }
    try store.newContext().database.storage.write { transaction in
      var editor = try UntypedEditor(in: &transaction)
      let row = try StoredRow(encoding: PlainArticle(id: 1, title: "more milk"))
      try editor.put(row, id: KeyEncoding.idKey(1), replacing: nil, in: editor.model.entities[0], &transaction)
      try editor.finish(in: &transaction)
    }
    try store.close()
    same(try ids(.allWords("milk"), in: folder.open([PlainArticle.self]).newContext()), [0, 1])
    extendLifetime(folder)
  }

  @Test func thePastIsSearchedAsItWas() throws {
    let folder = try StoreFolder()
    let old = try folder.open([Article<Zero>.self])
    try old.setHistory(.keep(for: .seconds(3600), upToBytes: 1 << 24))
    try old.write { try $0.insert(Article<Zero>(id: 0, title: "warm milk")) }
    var tokens = [try old.historyToken()]
    try old.close()
    let store = try folder.open([PlainArticle.self])
    for (id, title) in [(1, "milk"), (0, "tea")] {
      try store.write { try $0.upsert(PlainArticle(id: id, title: title)) }
      tokens.append(try store.historyToken())
    }
    let query = PlainArticle.where(.search(.asTyped("mil"))).sortedByRelevance()
    same(try tokens.map { try store.read(asOf: $0) { try $0.ids(query) } }, [[0], [1, 0], [1]])
    extendLifetime(folder)
  }

  /// Ids come in any order, and so do the numbers of edited documents.
  @Test(arguments: [
    (1, 1000, 1 << 20), (6000, 1000, 400), (1 << 20, 70, 1 << 20), (1 << 20, 1000, 1),
  ]) func batchesOfAnySizeLeaveTheIndexThatTheRowsCallFor(postingBytes: Int, documentCount: Int, documentBytes: Int)
    throws
  {
    var dice = Dice(state: UInt64(postingBytes + documentBytes))
    let store = try ObjectStore.inMemory(entities: [PlainArticle.self])
    try store.write { try $0.insert(PlainArticle(id: -1, title: "first")) }
    let database = store.newContext().database
    let (table, index) = (database.tables[0], try #require(database.tables[0].searchIndex))
    func text() -> String {
      (0..<dice.below(9)).map { _ in
        dice.pick(["a", "eightchr", "eightchr\(dice.below(9))", "w\(dice.below(300))", "東京"])
      }
      .joined(separator: " ")
    }
    var rows: [Int: [UInt8]] = [:]
    for _ in 0..<3 {
      try database.storage.write { transaction in
        transaction.allowReservedKeyspaces()
        let batch = SearchWriter.Batch(
          postingBytes: postingBytes, documentCount: documentCount, documentBytes: documentBytes)
        let writer = try SearchWriter(index, view: transaction.view(), batch: batch)
        let step = dice.pick([7, 11, 13])
        for id in (0..<110).map({ $0 * step % 150 }) {
          let (old, key) = (rows[id], try KeyEncoding.idKey(id))
          let article = PlainArticle(id: id, title: text(), body: text(), tags: [text()])
          rows[id] = old != nil && dice.oneIn(3) ? nil : try table.codec.encode(article)
          let new = rows[id]
          if let new {
            try transaction.put(key, new, in: table.keyspace)
          } else {
            try transaction.delete(key, in: table.keyspace)
          }
          let joined = key + (old ?? []) + (new ?? [])
          try joined.withUnsafeBytes { bytes in
            let end = key.count + (old?.count ?? 0)
            try writer.replace(
              old.map { _ in bytes.slice(key.count..<end) }, with: new.map { _ in bytes.slice(end..<bytes.count) },
              idKey: bytes.slice(0..<key.count), in: &transaction)
          }
        }
        try writer.flush(to: &transaction)
      }
      same(try store.verify().problems.count, 0)
    }
    same(try store.read { try $0.count(PlainArticle.all) }, rows.count + 1)
  }

  @Test func writersOfASharedStoreKeepOneIndex() throws {
    let folder = try StoreFolder()
    var options = ObjectStore.Options()
    options.storage.isShared = true
    let stores = try (0..<2).map { _ in try folder.open([PlainArticle.self], options: options) }
    for step in 0..<6 {
      try stores[step % 2].write { try $0.upsert(PlainArticle(id: step % 3, title: "milk n\(step)")) }
      same(try ids(.allWords("milk n\(step)"), in: stores[1 - step % 2].newContext()), [step % 3])
    }
    same(try ids(.anyWord("n0 n1 n2"), in: stores[0].newContext()), [])
    same(try stores.map { try $0.verify().problems.count }, [0, 0])
    extendLifetime(folder)
  }

  @Test func deletedTextLeavesTheIndex() throws {
    let context = try context(holding: articles((0..<400).map { "common secret\($0)" }))
    try context.update(PlainArticle.where(\.id < 200)) { $0.title = "common" }
    try context.delete(PlainArticle.where(\.id >= 200))
    try context.save()
    same(try indexBytes(of: context).contains { ($0.key + $0.value).contains("secret".utf8) }, false)
    try context.delete(PlainArticle.all)
    try context.save()
    same(try indexBytes(of: context).map(\.key), [[SearchIndex.Prefix.totals]])
  }

  /// Its index holds the word folded, so a search of the files tells the index's copy from the row's.
  @Test func deletedTextIsInNoFileAfterACompaction() throws {
    let (folder, secret) = (try StoreFolder(), "Q7ZK1XW9VLP3RT5YBN8MC2DFG6HJS4AE")
    var options = ObjectStore.Options()
    options.storage.compresses = false
    let store = try folder.open([PlainArticle.self], options: options)
    func traces() throws -> [Bool] {
      let parent = URL(filePath: store.storage.path).deletingLastPathComponent()
      let files = try FileManager.default.contentsOfDirectory(at: parent, includingPropertiesForKeys: nil)
        .map { try Data(contentsOf: $0) }
      return [secret, secret.lowercased()].map { word in
        files.contains { $0.range(of: Data(word.utf8.dropFirst(4))) != nil }
      }
    }
    try store.write { try $0.insert(contentsOf: articles((0..<600).map { $0 == 300 ? secret : "common n\($0)" })) }
    try store.compact()
    same(try traces(), [true, true])
    try store.write { try $0.delete(PlainArticle.self, id: 300) }
    try store.compact()
    same(try traces(), [false, false])
    extendLifetime(folder)
  }

  @Test(arguments: [500, 4000]) func oneEditRewritesAFewPagesAtAnySize(count: Int) throws {
    let context = try context(holding: articles((0..<count).map { "common words n\($0)" }))
    let before = Set(try indexBytes(of: context).map { $0.key + $0.value })
    try context.update(PlainArticle.self, id: 250) { $0.title = "common other" }
    try context.save()
    #expect(try indexBytes(of: context).count { !before.contains($0.key + $0.value) } <= 5)
  }

  @Test func verifyFindsAnyChangedValueAndASearchNeverTraps() throws {
    let store = try ObjectStore.inMemory(entities: [PlainArticle.self])
    let context = store.newContext()
    try store.write { try $0.insert(contentsOf: articles(["milk eggs", "milk milk", "mint"])) }
    let keyspace = context.database.tables[0].wordIndex!.keyspace
    func put(_ key: [UInt8], _ value: [UInt8]) throws {
      try context.database.storage.write { transaction in
        transaction.allowReservedKeyspaces()
        try transaction.put(key, value, in: keyspace)
      }
    }
    for (key, value) in try indexBytes(of: context) {
      for offset in value.indices {
        var damaged = value
        damaged[offset] ^= 0x82
        try put(key, damaged)
        same(try store.verify().problems.count, 1, "\(key), byte \(offset)")
        do {
          _ = try context.fetch(PlainArticle.where(.search(.asTyped("mi"))).sortedByRelevance())
        } catch let error as VarveError {
          same(error.kind, .corrupt)
        }
      }
      try put(key, value)
    }
    same(try store.verify().problems.count, 0)
  }

  @Test func aRuleOrASortThatCannotWorkSaysWhy() throws {
    struct Faulty<Fault: Numeral>: Entity {
      var id: Int
      var text: String

      static var entityName: String { "Faulty" }
      static var rules: [Rule<Self>] {
        [[.fullText(\.id)], [.fullText(\.text, weights: [.nan])], [.fullText(\.text), .fullText(\.text)]][Fault.number]
      }
    }
    func open<Fault: Numeral>(_: Fault.Type) throws -> ObjectStore { try .inMemory(entities: [Faulty<Fault>.self]) }
    for (fault, words) in ["not a String", "weights", "two"].enumerated() {
      refused(as: .invalid, saying: "Faulty", words) { try open(numeral(fault)) }
    }
    refused(as: .invalid, saying: "relevance") {
      try context(holding: articles([])).fetch(PlainArticle.all.sortedByRelevance())
    }
  }
}
