import VarveEngine

extension Option {
  fileprivate static let last: Option = Option(name: "--last", valueName: "COUNT", help: "only the newest commits")
  fileprivate static let commit: Option = Option(
    name: "--commit", valueName: "NUMBER", help: "show what this commit changed")
}

extension Command {
  static let log: Command = Command(
    name: "log", operands: ["STORE"], summary: "list the commits still in the log",
    details: """
      Lists each commit, oldest first: its number, its time in UTC, its size and what it changed in each keyspace.
      A compaction leaves one commit in place of all before it. With --json each commit is one line of JSON.

      With --commit it prints the objects and keys that one commit changed, before and after, as 'diff' does.
      """,
    options: [.last, .commit, .json],
    examples: [
      "varvectl log app.varve --last 20", "varvectl log app.varve --commit 41",
      "varvectl log app.varve --json | jq 'select(.bytes > 1e6)'",
    ]
  ) { arguments, output in
    try arguments.refuseTogether([.last, .commit])
    if let number = try arguments.count(.commit) {
      return try withReadOnlyStore(arguments) {
        try output.warnOfPlaintext(from: $0)
        _ = try comparison(across: UInt64(number), in: $0).print(asJSON: arguments.has(.json), to: output)
      }
    }
    let last = try arguments.count(.last)
    let isJSON = arguments.has(.json)
    func print(_ commit: CommitSummary) { output.line(isJSON ? commit.json.text : commit.text) }
    try withReadOnlyStore(arguments) { store in
      if !isJSON { output.line(logLine(number: "Commit", time: "Time", size: "Size", changes: "Changes")) }
      var newest: ArraySlice<CommitSummary> = []
      try store.forEachCommit { commit in
        if let last {
          newest.append(commit)
          if newest.count > last { newest.removeFirst() }
        } else {
          print(commit)
        }
        return output.isOpen
      }
      newest.forEach(print)
    }
  }
}

/// The states just before and after one commit.
private func comparison(across number: UInt64, in store: KeyValueStore) throws -> Comparison {
  var (oldest, found): (UInt64?, CommitSummary?)
  try store.forEachCommit { commit in
    oldest = oldest ?? commit.number
    if commit.number == number { found = commit }
    return commit.number < number
  }
  if let oldest, oldest > 1, (1...oldest).contains(number) {
    throw Failure(.notFound, "a compaction has merged the commits up to \(oldest), so only later ones can be shown")
  }
  guard let found, let before = try store.snapshot(asOf: number - 1), let after = try store.snapshot(asOf: number)
  else {
    throw Failure(.notFound, "there is no commit \(number). 'varvectl log' lists them.")
  }
  return Comparison(before: before, after: after, keyspaces: found.changes.map(\.keyspace))
}

/// The widths are fixed, so that lines can be printed as they are read.
private func logLine(number: String, time: String, size: String, changes: String) -> String {
  func padding(_ cell: String, to width: Int) -> String { String(repeating: " ", count: max(0, width - cell.count)) }
  return
    "\(padding(number, to: 8))\(number)  \(time)\(padding(time, to: 24))  \(padding(size, to: 10))\(size)  \(changes)"
}

extension CommitSummary {
  fileprivate var text: String {
    let summaries = changes.map { change in
      let parts = [
        change.isCreated ? "created" : nil, change.putCount > 0 ? change.putCount.counting("put") : nil,
        change.deleteCount > 0 ? change.deleteCount.counting("delete") : nil, change.isDropped ? "dropped" : nil,
      ]
      return "\(title(ofKeyspace: change.keyspace)): \(parts.compactMap { $0 }.joined(separator: ", "))"
    }
    return logLine(
      number: String(number), time: timestamp(microseconds: microseconds), size: byteCount.asSize,
      changes: summaries.joined(separator: "; "))
  }

  fileprivate var json: JSON {
    let changes = changes.map {
      JSON.object([
        "keyspace": .string($0.keyspace), "puts": .integer($0.putCount), "deletes": .integer($0.deleteCount),
        "created": .bool($0.isCreated), "dropped": .bool($0.isDropped),
      ])
    }
    return .object([
      "commit": .integer(number), "time": .string(timestamp(microseconds: microseconds)), "offset": .integer(offset),
      "bytes": .integer(byteCount), "changes": .array(changes),
    ])
  }
}
