import VarveEngine

extension Command {
  static let diff: Command = Command(
    name: "diff", operands: ["STORE", "OTHER"], summary: "list the objects and keys in which two stores differ",
    details: """
      Prints a line for each object or key: + if only OTHER has it, - if only STORE does, and ~ with both values if it
      differs. Indexes and the schema are not compared. The exit status is 1 if there is a difference.
      An encrypted OTHER is opened with the key of STORE, unless it is given its own.
      """,
    options: [.json] + SecretSource.other.options,
    examples: ["varvectl diff backup.varve app.varve", "varvectl diff a.varve b.varve --json | jq .id"]
  ) { arguments, output in
    let (otherPath, secret) = (arguments.operands[1].text, try StoreSecret(arguments))
    let count = try withReadOnlyStore(at: arguments.storePath, secret: secret) { first in
      let own = try StoreSecret(arguments, from: .other)
      let isPlain = (try? KeyValueStore(path: otherPath, options: .init(isReadOnly: true))) != nil
      return try withReadOnlyStore(at: otherPath, secret: own.isKnown || isPlain || !secret.isKnown ? own : secret) {
        second in
        try output.warnOfPlaintext(from: first, second)
        return try Comparison(before: first.retainSnapshot(), after: second.retainSnapshot()).print(
          asJSON: arguments.has(.json), to: output)
      }
    }
    guard count == 0 else { throw Failure(.notFound, "the stores have \(count.counting("difference"))") }
  }
}
