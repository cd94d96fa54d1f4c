import Foundation

func measureSearch(_ run: Run) throws {
  let texts = try packageTexts(for: run)
  for (copies, prefix) in [(1, "search-"), (10, "search-10x-")] {
    let run = run.prefixed(prefix)
    guard run.wants("top10", "typed", "letter", "build", "size", "edit") else { continue }
    try measure(run.engine == .varve ? VarveSearcher.self : SQLiteSearcher.self, run, papers(texts, copies: copies))
  }
}

/// It has a process of its own, since it changes how `malloc` works.
func measureSearchMemory(_ run: Run) throws {
  let (folder, texts) = (try run.makeFolder("papers"), try packageTexts(for: run))
  try VarveSearcher.store(papers(texts, copies: 10), in: folder)
  var searcher: VarveSearcher?
  run.record(
    "search-10x-memory", try Host.peakHeapGrowth { searcher = try VarveSearcher(folder: folder, buildsIndex: true) })
  try verify(searcher?.topTen("v9", isTyped: false) ?? [], of: "v9")
  try searcher?.close()
}

private func packageTexts(for run: Run) throws -> [(name: String, summary: String)] {
  // The two engines differ in whether these marks end a word, so they are taken out.
  func plain(_ text: String) -> String {
    String(decoding: text.utf8.map { "'.,:;_".utf8.contains($0) ? 0x20 : $0 }, as: UTF8.self)
  }
  return try Archive(for: run).packages.map { (plain($0.id), plain($0.summary)) }
}

private func papers(_ texts: [(name: String, summary: String)], copies: Int) -> [PlainPaper] {
  (0..<copies * texts.count).map { id in
    let (copy, (name, summary)) = (id / texts.count, texts[id % texts.count])
    return PlainPaper(id: id, name: copy == 0 ? name : "\(name) v\(copy)", summary: summary)
  }
}

private func measure(_ type: any Searcher.Type, _ run: Run, _ papers: [PlainPaper]) throws {
  let folder = try run.makeFolder("papers")
  try type.store(papers, in: folder)
  let plainSize = try Host.diskBytes(in: folder)
  sync()
  var searcher: (any Searcher)?
  try run.measure("build", per: papers.count) { searcher = try type.init(folder: folder, buildsIndex: true) }
  try searcher?.compactAndClose()
  run.record("size", try Host.diskBytes(in: folder) - plainSize)

  let store = try type.init(folder: folder, buildsIndex: false)
  // One or two words of a summary, so that words are asked for as often as they are written.
  let queries = SeededGenerator.indices(60, in: papers.indices, seed: 17).compactMap { position in
    let words = words(in: papers[position].summary).filter { $0.count > 3 && $0.allSatisfy(\.isASCII) }
    return words.isEmpty ? nil : words.dropFirst(position % words.count).prefix(1 + position % 2).joined(separator: " ")
  }
  let keystrokes = queries.prefix(8).flatMap { query in (1...query.count).map { String(query.prefix($0)) } }
  for (name, texts, isTyped) in [
    ("top10", queries, false), ("typed", keystrokes.filter { $0.last != " " }, true),
    ("letter", queries.prefix(12).map { String($0.prefix(1)) }, true),
  ] where run.wants(name) {
    for text in texts { try verify(store.topTen(text, isTyped: isTyped), of: text) }
    try run.measure(name, per: texts.count) { for text in texts { _ = try store.topTen(text, isTyped: isTyped) } }
  }
  let edited = SeededGenerator.indices(100, in: papers.indices, seed: 18)
  try run.measure("edit", per: edited.count) {
    for id in edited {
      try store.replace(papers[id], summary: "edited zyzzyva " + papers[papers.count - 1 - id].summary)
    }
  }
  if run.wants("edit") { try check("The edits", store.topTen("zyzzyva", isTyped: false).count, equals: 10) }
  try store.close()
}

private func words(in text: String) -> [String] {
  text.folding(options: [.caseInsensitive, .diacriticInsensitive], locale: nil).split { !$0.isLetter && !$0.isNumber }
    .map(String.init)
}

/// Each text comes from a paper, so it has a result. The tests compare rankings with FTS5's.
private func verify(_ found: [PlainPaper], of text: String) throws {
  let holdsWords = found.allSatisfy { paper in
    let present = words(in: paper.name + " " + paper.summary)
    return words(in: text).allSatisfy { word in present.contains { $0.hasPrefix(word) } }
  }
  try check("The results for \(text)", holdsWords && !found.isEmpty, equals: true)
}
