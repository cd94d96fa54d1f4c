import Varve

/// Reads the objects of a file of JSON Lines, of one JSON array, or of CSV with a line of field names.
struct ObjectReader {
  private struct Line {
    var number: Int
    var bytes: [UInt8]
    var ending: [UInt8]

    /// Joined files bring their byte-order marks along, and Windows may end a file with Ctrl-Z.
    var content: ArraySlice<UInt8> { bytes.dropFirst(bytes.starts(with: "\u{FEFF}".utf8) ? 3 : 0).drop { $0 == 0x1A } }
    var firstMark: UInt8? { content.first { $0 > 0x20 } }
  }

  private struct Header {
    var separator: UInt8
    /// The field of each column, or nil for a column with no name.
    var fields: [String?]
    /// Where every cell has quotes, they do not tell empty text from nil.
    var quotesEverything: Bool
    /// Whether each separator has a space after it, which is then no part of the cell.
    var isSpaced: Bool
    /// The fields of numbers in which a point could part thousands. Locales with a decimal comma separate by semicolons.
    var doubtfulFields: Set<String>
    var ending: [UInt8]
  }

  /// How far down a file the field names may be.
  private static var headerReach: Int { 20 }

  private var reader: LineReader
  private var unread: ArraySlice<Line> = []
  private var lineCount: Int = 0
  /// Nil for JSON.
  private var header: Header?
  private var restOfLine: ArraySlice<UInt8> = []
  private var restLineNumber: Int = 0
  private var objectCount: Int = 0
  private var isInArray: Bool = false
  /// Where the latest object or error is, such as "line 3".
  private(set) var place: String = "line 1"

  init(_ input: Input) throws { reader = try LineReader(input) }

  /// Tells the file's format from its start.
  mutating func begin(_ entity: UntypedEntity) throws {
    var start: [Line] = []
    while start.count < Self.headerReach, let line = try nextLine() {
      if line.firstMark != nil || !start.isEmpty { start.append(line) }
    }
    unread = start[...]
    guard let first = start.first else { throw refusal("it is empty") }
    place = "line \(first.number)"
    guard !first.bytes.starts(with: [0x50, 0x4B, 3, 4]) else {
      throw refusal("it is a workbook. Save it as \"CSV UTF-8\"")
    }
    if first.firstMark != UInt8(ascii: "{"), first.firstMark != UInt8(ascii: "[") {
      header = try readHeader(of: entity)
    }
  }

  /// The next object's members, or nil at the end.
  mutating func next() throws -> [String: InputValue]? { try header.map { try nextRecord(under: $0) } ?? nextJSON() }

  private mutating func nextLine() throws -> Line? {
    if let line = unread.popFirst() { return line }
    var bytes: [UInt8] = []
    guard try reader.read(into: &bytes) else { return nil }
    lineCount += 1
    return Line(number: lineCount, bytes: bytes, ending: reader.ending)
  }

  private mutating func nextFilledLine() throws -> Line? {
    while let line = try nextLine() {
      place = "line \(line.number)"
      if line.firstMark != nil { return line }
    }
    return nil
  }

  // MARK: JSON

  /// Foundation parses each object. They are cut apart here, so that an array streams and an error has its line.
  private mutating func nextJSON() throws -> [String: InputValue]? {
    while true {
      restOfLine = restOfLine.drop { $0 <= 0x20 }
      place = "line \(restLineNumber)"
      switch restOfLine.first.map(Unicode.Scalar.init) {
      case nil:
        guard let line = try nextFilledLine() else {
          if isInArray { throw refusal("the array has no closing ']', so the file was cut short") }
          return nil
        }
        (restOfLine, restLineNumber) = (line.content, line.number)
        continue
      case "{"?:
        objectCount += 1
        if isInArray { place += ", object \(objectCount)" }
        return try Self.parse(takeObject())
      case "["? where !isInArray, "]"? where isInArray: isInArray.toggle()
      case ","? where isInArray: break
      default: throw refusal("expected an object, and found \(InputValue.text(restOfLine.text).summary)")
      }
      restOfLine.removeFirst()
    }
  }

  /// The bytes up to the brace that closes the one at the start of `restOfLine`.
  private mutating func takeObject() throws -> [UInt8] {
    var (json, depth): ([UInt8], Int) = ([], 0)
    var (isInString, isEscaped) = (false, false)
    while true {
      for index in restOfLine.indices {
        switch Unicode.Scalar(restOfLine[index]) {
        case _ where isEscaped: isEscaped = false
        case "\\": isEscaped = true
        case "\"": isInString.toggle()
        case "{" where !isInString: depth += 1
        case "}" where !isInString: depth -= 1
        default: break
        }
        guard depth == 0 else { continue }
        defer { restOfLine = restOfLine[(index + 1)...] }
        return json + restOfLine[...index]
      }
      json += restOfLine + [0x0A]
      guard !isInString, let line = try nextLine() else {
        throw refusal("the object that starts here is not closed. A quote or a brace is missing, or the file was cut")
      }
      (restOfLine, restLineNumber) = (line.bytes[...], line.number)
    }
  }

  private static func parse(_ json: [UInt8]) throws -> [String: InputValue] {
    if case .object(let members)? = InputValue(json: json) { return members }
    guard String(validating: json, as: UTF8.self) != nil else {
      throw refusal("it is not UTF-8. Save the file as that")
    }
    throw refusal(
      "the object that starts here is not valid JSON. Look for a missing comma, a comment, or text or NaN that is not "
        + "in double quotes")
  }

  // MARK: CSV

  /// The header is the line, and the separator the one, that gives the most field names. Titles above it are left out.
  private mutating func readHeader(of entity: UntypedEntity) throws -> Header {
    func field(for cell: CSV.Cell) -> String? {
      func bare(_ name: String) -> String { name.lowercased().filter { $0.isLetter || $0.isNumber } }
      let (name, names) = (CSV.text(ofCell: cell.text), entity.fields.map(\.name))
      let alike = names.filter { bare($0) == bare(name) }
      return names.contains(name) ? name : alike.count == 1 && !bare(name).isEmpty ? alike[0] : nil
    }
    var best: (line: Line, separator: UInt8, cells: [CSV.Cell], count: Int)?
    for line in unread {
      for separator in ",;\t|".utf8 {
        guard let cells = try? CSV.split(Array(line.content), at: separator, more: { nil }) else { continue }
        let count = Set(cells.compactMap(field)).count
        if count > best?.count ?? 0 { best = (line, separator, cells, count) }
      }
      // A line of nothing but field names is the header, whatever the rows below it hold.
      if let best, best.count > 1, best.count == best.cells.count { break }
    }
    guard let (line, separator, cells, _) = best else {
      let names = entity.fields.map(\.name).joined(separator: ", ")
      throw refusal("it is neither JSON nor CSV with a line of field names. \(entity.name) has \(names)")
    }
    place = "line \(line.number)"
    let named = cells.filter { !$0.text.trimmed.isEmpty }
    try entity.fields.requireKnown(named.map { field(for: $0) ?? $0.text }, in: entity.name)
    guard Set(named.map(field)).count == named.count else { throw refusal("two columns are for the same field") }
    for title in unread.prefix(while: { $0.number < line.number })
    where title.content.contains(where: { $0 > 0x20 && $0 != separator }) {
      if !title.content.starts(with: "sep=".utf8) {
        say("left out line \(title.number), which is above the field names")
      }
    }
    unread = unread.drop { $0.number <= line.number }
    return Header(
      separator: separator, fields: cells.map(field), quotesEverything: cells.allSatisfy(\.isQuoted),
      isSpaced: named.count > 1 && named.dropFirst().allSatisfy { $0.text.hasPrefix(" ") },
      doubtfulFields: separator == UInt8(ascii: ";") ? Set(entity.fields.filter(\.type.hasFraction).map(\.name)) : [],
      ending: line.ending)
  }

  private mutating func nextRecord(under header: Header) throws -> [String: InputValue]? {
    while var line = try nextFilledLine() {
      let cells = try CSV.split(Array(line.content), at: header.separator) {
        // A program that changed the file's line endings changed those inside its cells too.
        let lineBreak = line.ending == header.ending ? [0x0A] : line.ending
        guard let next = try nextLine() else { return nil }
        line = next
        return lineBreak + next.bytes
      }
      if cells.allSatisfy({ $0.text.trimmed.isEmpty }) { continue }
      let namedCount = (header.fields.lastIndex { $0 != nil } ?? 0) + 1
      guard cells.count >= namedCount else {
        throw refusal("it has \(cells.count.counting("cell")), and the header has \(namedCount)")
      }
      var members: [String: InputValue] = [:]
      for (column, var cell) in cells.enumerated() {
        if header.isSpaced, column > 0, !cell.isQuoted { cell.text.trimPrefix(" ") }
        guard column < header.fields.count, let field = header.fields[column] else {
          if cell.text.trimmed.isEmpty { continue }
          throw refusal(
            "cell \(column + 1) is under no field name. If a text holds the separator, put it in double quotes")
        }
        if header.doubtfulFields.contains(field),
          cell.text.trimmed.wholeMatch(of: Patterns.pointBeforeThreeDigits) != nil
        {
          let text = cell.text.trimmed
          throw refusal(
            "\(field) has '\(text)', whose point could part thousands. Write \(text.replacing(".", with: "")) or \(text)0"
          )
        }
        let isBlank = cell.text.isEmpty && (!cell.isQuoted || header.quotesEverything)
        members[field] = isBlank ? .blank : .text(CSV.text(ofCell: cell.text))
      }
      return members
    }
    return nil
  }
}
