/// The results as Markdown tables.
struct Markdown {
  let results: Results
  let showsTargets: Bool

  var text: String {
    let size = results.scale == 1 ? "" : " Sizes are \(results.scale.asTarget) the stated ones."
    let method = """
      \(results.machine). \(results.versions).
      Each figure is the median of its rounds, ± half their range. A ratio is the best peer's figure over Varve's, so \
      above 1 Varve is ahead.\(size)
      """
    return ([method] + Catalog.tables.compactMap(section) + [bounds].compactMap { $0 }).joined(separator: "\n\n")
  }

  private func section(_ table: Table) -> String? {
    let metrics = table.metrics.filter { results.samples[$0.name] != nil }
    if metrics.isEmpty { return nil }
    var columns = [["Workload"] + metrics.map(\.title)]
    for engine in Engine.allCases {
      columns.append([engine.title] + metrics.map { figure($0, engine) })
    }
    columns.append(["Ratio"] + metrics.map(ratio))
    if showsTargets {
      columns.append(["Required"] + metrics.map { verdict($0, target: $0.required) })
      columns.append(["Goal"] + metrics.map { verdict($0, target: $0.goal) })
    }
    return layOut("\(table.title) (\(results.roundsText(of: metrics)))", columns: columns)
  }

  private var bounds: String? {
    var columns = [["Figure"], ["Measured"], ["Target"], ["Verdict"]]
    for bound in Bound.all where showsTargets || bound.divisor != nil {
      guard let (measured, isMet) = bound.judge(results) else { continue }
      let cells = [bound.title, measured, bound.target, isMet.map { $0 ? "met" : "missed" } ?? ""]
      for (column, cell) in cells.enumerated() { columns[column].append(cell) }
    }
    guard columns[0].count > 1 else { return nil }
    return showsTargets ? layOut("Bounds", columns: columns) : layOut("Quotients", columns: Array(columns[...1]))
  }

  private func figure(_ metric: Metric, _ engine: Engine) -> String {
    guard let values = results[metric.name, engine] else { return "" }
    let median = metric.unit.format(values.median)
    guard values.count > 1, values.median > 0 else { return median }
    return "\(median) ±\(Int((50 * (values.quantile(1) - values.quantile(0)) / values.median).rounded()))%"
  }

  private func ratio(_ metric: Metric) -> String {
    guard let comparison = results.comparison(metric) else { return "" }
    let range =
      comparison.lowest < comparison.highest ? " (\(comparison.lowest.short)–\(comparison.highest.short))" : ""
    return "**\(comparison.ratio.short)×**\(range)"
  }

  private func verdict(_ metric: Metric, target: Double?) -> String {
    guard let target, let comparison = results.comparison(metric) else { return "" }
    return "\(target.asTarget) \(comparison.ratio >= target ? "met" : "missed")"
  }

  /// Pads the cells so that the table also reads well in a terminal, and leaves out empty columns.
  private func layOut(_ title: String, columns: [[String]]) -> String {
    let filled = columns.filter { $0.dropFirst().contains { !$0.isEmpty } }
    let padded = filled.enumerated().map { number, column in
      let width = column.map(\.count).max() ?? 0
      var cells = column.map { cell in
        let padding = String(repeating: " ", count: width - cell.count)
        return number == 0 ? cell + padding : padding + cell
      }
      cells.insert(String(repeating: "-", count: width - 1) + (number == 0 ? "-" : ":"), at: 1)
      return cells
    }
    let rows = padded[0].indices.map { row in "| " + padded.map { $0[row] }.joined(separator: " | ") + " |" }
    return "### \(title)\n\n" + rows.joined(separator: "\n")
  }
}
