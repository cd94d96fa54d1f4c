import Varve
import VarveEngine

extension Option {
  fileprivate static let partial: Option = Option(
    name: "--partial", help: "take a dump that has fewer lines than it says")
}

extension Command {
  static let dump: Command = Command(
    name: "dump", operands: ["STORE"], summary: "print the whole store as JSON Lines",
    details: """
      Prints every key of every keyspace, objects included, as of one commit. 'load' restores it exactly. A line is
      {"key": "…", "value": "…"}, with "keyspace" unless it is the default one, and with "key64" or "value64" for bytes
      that are not UTF-8. A line with "keyspace" alone stands for an empty keyspace. The first line also has "lines",
      the number of lines, by which 'load' tells a whole dump from one that was cut.
      """,
    examples: ["varvectl dump app.varve > app.jsonl", "varvectl dump app.varve | gzip > app.jsonl.gz"]
  ) { arguments, output in
    try withReadOnlyStore(arguments) { store in
      try output.warnOfPlaintext(from: store)
      try store.read { snapshot in
        let keyspaces = try ([.default] + snapshot.keyspaces()).map { ($0, try snapshot.count(in: $0)) }
        var lineCount: Int? = keyspaces.reduce(0) { $0 + max($1.1, $1.0 == .default ? 0 : 1) }
        let total = Double(lineCount ?? 0)
        try withProgressBar("Dumping", beside: output) { progress in
          var done = 0.0
          for (keyspace, keyCount) in keyspaces where output.isOpen {
            if keyspace != .default, keyCount == 0 {
              DumpLine.write(keyspace: keyspace.name, key: nil, value: nil, lineCount: lineCount.take(), to: output)
            }
            try snapshot.view.scan(.all, in: keyspace, reversed: false) { key, value in
              DumpLine.write(keyspace: keyspace.name, key: key, value: value, lineCount: lineCount.take(), to: output)
              done += 1
              progress(done / total)
              return output.isOpen
            }
          }
        }
      }
    }
  }

  static let load: Command = Command(
    name: "load", operands: ["STORE", "FILE"], summary: "add a dump to a store, atomically",
    details: """
      Stores every line of FILE, or of standard input for '-', in one durable commit, creating the store if need be.
      See 'varvectl dump --help' for the lines. A key that is already there takes the later value. Objects load only
      into a store that has none. FILE may be UTF-8, UTF-16 or UTF-32, with any line endings and with blank lines. If
      a line is bad, its number and the cause are given, and nothing is loaded. A dump that has lost lines is refused
      too. If you left them out on purpose, pass --partial.
      """,
    options: [.partial, .json],
    examples: ["varvectl load copy.varve app.jsonl", "gunzip < app.jsonl.gz | varvectl load copy.varve -"]
  ) { arguments, output in
    let input = try Input(path: arguments.operands[1].text)
    var reader = try LineReader(input)
    let count = try withWritableStore(arguments, creating: true) { store in
      try withProgressBar("Loading") { progress in
        try store.write {
          try loadLines(of: &reader, named: input.name, isPartial: arguments.has(.partial), into: &$0) {
            progress(input.fractionRead)
          }
        }
      }
    }
    output.report(arguments, json: ["records": .integer(count)], text: "Loaded \(count.counting("record")).")
  }
}

/// Returns the number of records.
private func loadLines(
  of reader: inout LineReader, named name: String, isPartial: Bool, into transaction: inout Transaction,
  afterEachLine: () -> Void
) throws -> Int {
  // Rows name their fields through their own store's catalog, so the objects of two stores cannot be mixed.
  let hadObjects = transaction.keyspaces().contains { isReserved($0.name) }
  transaction.allowReservedKeyspaces()
  var keyspaces: [[UInt8]: Keyspace] = [[]: .default]
  var text: [UInt8] = []
  var (lineNumber, recordCount, foundCount, promisedCount) = (0, 0, 0, 0)
  while try reader.read(into: &text) {
    lineNumber += 1
    afterEachLine()
    do {
      guard let line = try DumpLine.parse(text) else { continue }
      foundCount += 1
      // Dumps may have been joined. The bound keeps the sum from overflowing.
      promisedCount = min(promisedCount + line.lineCount, 1 << 60)
      if keyspaces[line.keyspace] == nil {
        if hadObjects, isReserved(line.keyspace.text) {
          throw refusal("it belongs to the object layer, and this store already has objects. Load it into a new store")
        }
        keyspaces[line.keyspace] = try transaction.createKeyspace(line.keyspace.text)
      }
      guard let record = line.record, let keyspace = keyspaces[line.keyspace] else { continue }
      try transaction.put(record.key, record.value, in: keyspace)
      recordCount += 1
    } catch {
      let failure = Failure(error)
      throw Failure(failure.status, "\(name), line \(lineNumber): \(failure.message)\nNothing was loaded.")
    }
  }
  guard isPartial || foundCount >= promisedCount else {
    throw refusal(
      "\(name) has \(foundCount.grouped) of its \(promisedCount.counting("line")), so it was cut. "
        + "If you left lines out on purpose, pass --partial.\nNothing was loaded.")
  }
  if !hadObjects, !isPartial, promisedCount == 0 { try checkObjects(in: transaction, from: name) }
  return recordCount
}

/// A dump that does not count its lines can still show a cut, by objects that cannot be read.
private func checkObjects(in transaction: borrowing Transaction, from name: String) throws {
  do {
    let view = try transaction.view()
    let model = try StoredModel(view)
    for entity in model.entities { try model.forEachRow(of: entity, in: view) { _ in true } }
    let listed = Set(model.entities.map(\.keyspaceName))
    if let stray = transaction.keyspaces().first(where: {
      ObjectKeyspace.entity(of: $0.name) != nil && !listed.contains($0.name)
    }) {
      throw VarveError(.corrupt, "It has no schema for \(stray.name).")
    }
  } catch let error as VarveError where error.kind == .corrupt {
    throw refusal(
      "the objects in \(name) cannot be read, so it was probably cut. \(error) "
        + "Pass --partial to load it all the same.\nNothing was loaded.")
  }
}
