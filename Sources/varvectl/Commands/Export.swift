import Varve
import VarveEngine

extension Option {
  fileprivate static let id: Option = Option(name: "--id", valueName: "ID", help: "only the object with this id")
  fileprivate static let filter: Option = Option(
    name: "--where", shortName: "-w", valueName: "FILTER", isRepeatable: true,
    help: "only objects that pass; may be repeated")
  fileprivate static let sort: Option = Option(
    name: "--sort", valueName: "FIELD", help: "in the order of this field, or for -FIELD in reverse")
  fileprivate static let fields: Option = Option(name: "--fields", valueName: "A,B", help: "only these fields")
  fileprivate static let count: Option = Option(name: "--count", help: "print only how many there are")
  fileprivate static let csv: Option = Option(name: "--csv", help: "print CSV, for a spreadsheet")
  fileprivate static let table: Option = Option(name: "--table", help: "print a table, for reading")
  fileprivate static let explain: Option = Option(name: "--explain", help: "print only which index would be used")
}

extension Command {
  static let export: Command = Command(
    name: "export", operands: ["STORE", "ENTITY"], summary: "find an entity's objects, and print them",
    details: """
      Prints each object of ENTITY as one line of JSON with its field names, in id order. 'import' reads that back.

      A filter is a field, one of = != < <= > >= ~, and a value. ~ finds text inside text, in any letter case. The
      value null is nil. On an array or a set, a filter asks about its elements. A nested field is named with dots.
      """,
    options: [.id, .filter, .sort, .fields, .limit, .count, .csv, .table, .explain],
    examples: [
      "varvectl export app.varve Todo", "varvectl export app.varve Book --where 'year>=1990' --sort -year --table",
      "varvectl export app.varve Book --fields id,title --csv > books.csv",
    ]
  ) { arguments, output in
    let limit = try arguments.count(.limit) ?? .max
    try arguments.refuseTogether([.count, .csv, .table, .explain])
    try withReadOnlyStore(arguments) { store in
      try output.warnOfPlaintext(from: store)
      try store.read { snapshot in
        let view = snapshot.view
        var entity = try UntypedModel(view).entity(named: arguments.operands[1].text)
        // With no object there may be no field to name, and there is nothing to find.
        var (selection, columns) =
          entity.fields.isEmpty && !arguments.has(.id)
          ? (Selection(entity: entity), nil) : try entity.withEveryField(in: view) { try arguments.query(on: $0) }
        selection.id = try arguments[.id].map { try entity.existingID($0.text, in: view) }
        selection.limit = limit
        selection.sortsInFiles = store.encryption == nil
        guard !arguments.has(.explain) else { return output.line(escaped(selection.plan)) }
        guard !arguments.has(.count) else {
          return output.line(String(try withProgressBar("Counting") { try selection.count(in: view, progress: $0) }))
        }
        let style: RowPrinter.Style = arguments.has(.csv) ? .csv : arguments.has(.table) ? .table : .json
        var printer = RowPrinter(style, of: entity, columns: columns.take(), to: output)
        try withProgressBar("Exporting", beside: output) { progress in
          try selection.forEachRow(in: view, progress: progress) { row in
            printer.print(row)
            return output.isOpen
          }
        }
        printer.finish()
      }
    }
  }
}

extension Arguments {
  fileprivate func query(on entity: UntypedEntity) throws -> (Selection, [RowPrinter.Column]?) {
    var selection = Selection(entity: entity, filters: try all(.filter).map { try RowFilter($0.text, of: entity) })
    if let sort = self[.sort]?.text {
      selection.isDescending = sort.hasPrefix("-")
      selection.sortPath = try entity.field(named: String(sort.trimmingPrefix("-"))).path
    }
    let names = self[.fields]?.text.split(separator: ",", omittingEmptySubsequences: false).map { String($0).trimmed }
    return (selection, try names?.map { ($0, try entity.field(named: $0).path) })
  }
}
