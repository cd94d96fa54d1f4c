import Varve

/// Prints rows as JSON Lines, as CSV or as a table.
struct RowPrinter {
  enum Style {
    case json, csv, table
  }

  typealias Column = (name: String, path: [String])

  /// So many rows are held back to size a table's columns.
  private static var sizingCount: Int { 200 }
  private static var cellLimit: Int { 60 }

  private let style: Style
  private let output: Output
  private let columns: [Column]
  /// Whether the columns are meant to be the whole row.
  private let isWhole: Bool
  private let isNumeric: [Bool]
  private var heldLines: [[String]] = []
  private var widths: [Int]?
  private var leftOut: Set<String> = []

  init(_ style: Style, of entity: UntypedEntity, columns chosen: [Column]?, to output: Output) {
    self.style = style
    self.output = output
    isWhole = chosen == nil
    columns = chosen ?? entity.fields.map { ($0.name, [$0.name]) }
    isNumeric = columns.map { column in
      switch entity.type(at: column.path)?.bare {
      case .integer?, .float?, .double?, .decimal?: true
      default: false
      }
    }
    guard !columns.isEmpty else { return }
    if style == .csv { printCSV(columns.map { CSV.cell(forText: $0.name) }) }
    if style == .table { heldLines = [columns.map { escaped($0.name) }] }
  }

  mutating func print(_ row: StoredRow) {
    if style == .json, isWhole { return output.line(JSON(row).text) }
    let values = columns.map { row[path: $0.path] ?? .null }
    if isWhole { leftOut.formUnion(row.fieldNames.filter { name in !columns.contains { $0.name == name } }) }
    switch style {
    case .json: output.line(JSON.members(zip(columns, values).map { ($0.name, JSON($1)) }).text)
    case .csv: printCSV(values.map(CSV.cell))
    case .table:
      heldLines.append(values.map { $0 == .null ? "" : Self.shortened(escaped(JSON($0).plainText)) })
      if widths != nil || heldLines.count > Self.sizingCount { printHeldLines() }
    }
  }

  mutating func finish() {
    printHeldLines()
    guard !leftOut.isEmpty else { return }
    say("left out \(leftOut.sorted().joined(separator: ", ")), which the schema does not list. Name them in --fields.")
  }

  /// A file gets the exact text, and a terminal gets it escaped.
  private func printCSV(_ cells: [String]) {
    let line = cells.joined(separator: ",")
    output.line(output.isTerminal ? escaped(line) : line)
  }

  private mutating func printHeldLines() {
    guard !heldLines.isEmpty else { return }
    let widths = widths ?? columns.indices.map { column in heldLines.reduce(0) { max($0, $1[column].displayWidth) } }
    if self.widths == nil { heldLines.insert(widths.map { String(repeating: "─", count: $0) }, at: 1) }
    self.widths = widths
    for cells in heldLines {
      let padded = cells.enumerated().map { column, cell in
        let padding = String(repeating: " ", count: max(0, widths[column] - cell.displayWidth))
        return isNumeric[column] ? padding + cell : cell + padding
      }
      var line = padded.joined(separator: "  ")
      while line.last == " " { line.removeLast() }
      output.line(line)
    }
    heldLines = []
  }

  private static func shortened(_ text: String) -> String {
    text.count > cellLimit ? text.prefix(cellLimit - 1) + "…" : text
  }
}

extension String {
  /// About how many of a terminal's cells it takes: two for an emoji or an East Asian character.
  fileprivate var displayWidth: Int {
    reduce(0) { width, character in
      let isWide = character.unicodeScalars.contains { scalar in
        switch scalar.value {
        case 0x1100...0x115F, 0x2E80...0xA4CF, 0xAC00...0xD7A3, 0xF900...0xFAFF, 0xFF01...0xFF60, 0x20000...0x3FFFD:
          true
        default: scalar.value > 0xFF && scalar.properties.isEmojiPresentation
        }
      }
      return width + (isWide ? 2 : 1)
    }
  }
}
