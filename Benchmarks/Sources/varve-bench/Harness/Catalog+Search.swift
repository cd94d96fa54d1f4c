/// The figures of full-text search, beside SQLite's FTS5.
extension Catalog {
  static let search: Table = Table(name: "search", title: "Full-text search", metrics: searchBesideFTS5 + searchMemory)

  static let searchBesideFTS5: [Metric] =
    searchMetrics("search-", lead: "") + searchMetrics("search-10x-", lead: "Ten times the text: ")

  static let searchMemory: [Metric] = [
    Metric(name: "search-10x-memory", title: "Ten times the text: Peak heap while building the index", unit: .bytes)
  ].only(.varve)

  private static func searchMetrics(_ prefix: String, lead: String) -> [Metric] {
    [
      Metric(name: "\(prefix)top10", title: "\(lead)Top 10 by relevance", required: 1, goal: 3),
      Metric(name: "\(prefix)typed", title: "\(lead)Search as you type, a keystroke", required: 1, goal: 3),
      Metric(name: "\(prefix)letter", title: "\(lead)The same for a first letter", required: 1, goal: 3),
      Metric(name: "\(prefix)build", title: "\(lead)Build the index, a document", required: 1),
      Metric(name: "\(prefix)size", title: "\(lead)Size of the index", unit: .bytes, required: 0.7),
      Metric(name: "\(prefix)edit", title: "\(lead)Save one edited document, durably"),
    ].only(.varve, .sqlite)
  }
}
