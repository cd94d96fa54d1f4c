import VarveEngine

extension Option {
  fileprivate static let keyspace: Option = Option(
    name: "--keyspace", shortName: "-k", valueName: "NAME", help: "use this keyspace, not the default one")
  fileprivate static let base64: Option = Option(
    name: "--base64", help: "the keys and values on the command line are base64")
  fileprivate static let prefix: Option = Option(
    name: "--prefix", shortName: "-p", valueName: "BYTES", help: "only keys that start with these bytes")
  fileprivate static let reverse: Option = Option(name: "--reverse", shortName: "-r", help: "start from the last key")
  fileprivate static let keys: Option = Option(name: "--keys", help: "leave out the values")
  static let limit: Option = Option(name: "--limit", shortName: "-n", valueName: "COUNT", help: "stop after this many")
}

extension Command {
  static let get: Command = Command(
    name: "get", operands: ["STORE", "KEY"], summary: "print one value",
    details: """
      Prints the value of KEY. A pipe or a file gets its exact bytes. A terminal gets one line, with control
      characters escaped.
      """,
    options: [.keyspace, .base64, .json],
    examples: ["varvectl get cache.varve greeting", "varvectl get cache.varve ada --keyspace avatars > ada.png"]
  ) { arguments, output in
    let key = try arguments.decoded(arguments.operands[1])
    try withReadOnlyStore(arguments) { store in
      try output.warnOfPlaintext(from: store)
      let keyspace = try arguments.existingKeyspace(in: store)
      guard let value = try store.get(key, in: keyspace) else {
        throw missingKey(key, advice: try objectAdvice(for: keyspace, in: store))
      }
      value.withUnsafeBytes { value in
        if arguments.has(.json) {
          key.withUnsafeBytes { DumpLine.write(keyspace: keyspace.name, key: $0, value: value, to: output) }
        } else if output.isTerminal {
          output.line(escaped(value))
        } else {
          output.write { $0 += value }
        }
      }
    }
  }

  static let put: Command = Command(
    name: "put", operands: ["STORE", "KEY", "VALUE"], summary: "store one value",
    details: """
      Stores VALUE under KEY in one durable commit, creating the store and the keyspace if need be. If VALUE is '-',
      the value is standard input, byte for byte. The object layer's keyspaces, named 'varve.…', are refused.
      """,
    options: [.keyspace, .base64],
    examples: [
      "varvectl put cache.varve greeting hello", "varvectl put cache.varve ada - --keyspace avatars < ada.png",
    ]
  ) { arguments, _ in
    let name = try arguments.writableKeyspaceName()
    let key = try arguments.decoded(arguments.operands[1])
    var value: [UInt8] = []
    if arguments.operands[2].text == "-" {
      let input = try Input(path: "-")
      // One byte past the limit is enough for the store to refuse it.
      while value.count <= Limits.valueBytes, try input.appendNext(to: &value) {}
    } else {
      value = try arguments.decoded(arguments.operands[2])
    }
    try withWritableStore(arguments, creating: true) { store in
      try store.write { transaction in
        let keyspace = name.isEmpty ? .default : try transaction.createKeyspace(name)
        try transaction.put(key, value, in: keyspace)
      }
    }
  }

  static let delete: Command = Command(
    name: "delete", operands: ["STORE", "KEY"], summary: "remove one key",
    details: "Removes KEY in one durable commit. The object layer's keyspaces, named 'varve.…', are refused.",
    options: [.keyspace, .base64],
    examples: ["varvectl delete cache.varve greeting", "varvectl delete cache.varve --base64 AP8="]
  ) { arguments, _ in
    _ = try arguments.writableKeyspaceName()
    let key = try arguments.decoded(arguments.operands[1])
    try withWritableStore(arguments, creating: false) { store in
      let keyspace = try arguments.existingKeyspace(in: store)
      try store.write { transaction in
        guard try transaction.contains(key, in: keyspace) else { throw missingKey(key) }
        try transaction.delete(key, in: keyspace)
      }
    }
  }

  static let scan: Command = Command(
    name: "scan", operands: ["STORE"], summary: "list keys and values in order",
    details: #"""
      Prints one line for each key: the key, a tab and the value. Backslashes, control characters and bytes that are
      not UTF-8 appear as \\, \n, \t, \r and \xNN. With --json the lines are those of a dump.
      """#,
    options: [.keyspace, .prefix, .limit, .reverse, .keys, .base64, .json],
    examples: ["varvectl scan cache.varve --prefix user: --limit 10", "varvectl scan cache.varve -k avatars --keys"]
  ) { arguments, output in
    let range = try arguments[.prefix].map { KeyRange.prefix(try arguments.decoded($0)) } ?? .all
    var remaining = try arguments.count(.limit) ?? .max
    let (isJSON, isReversed) = (arguments.has(.json), arguments.has(.reverse))
    try withReadOnlyStore(arguments) { store in
      try output.warnOfPlaintext(from: store)
      let keyspace = try arguments.existingKeyspace(in: store)
      if let advice = try objectAdvice(for: keyspace, in: store) { say("there are no keys. \(advice)") }
      func print(_ key: Bytes, _ value: Bytes?) -> Bool {
        if isJSON {
          DumpLine.write(keyspace: keyspace.name, key: key, value: value, to: output)
        } else {
          output.line(escaped(key) + (value.map { "\t" + escaped($0) } ?? ""))
        }
        remaining -= 1
        return remaining > 0 && output.isOpen
      }
      guard remaining > 0 else { return }
      try store.read { snapshot in
        if arguments.has(.keys) {
          try snapshot.view.scanKeys(range, in: keyspace, reversed: isReversed) { print($0, nil) }
        } else {
          try snapshot.view.scan(range, in: keyspace, reversed: isReversed, print)
        }
      }
    }
  }
}

private func missingKey(_ key: [UInt8], advice: String? = nil) -> Failure {
  Failure(.notFound, "there is no key '\(key.withUnsafeBytes { escaped($0) })'" + (advice.map { ". " + $0 } ?? ""))
}

/// For someone who looks for objects in the default keyspace, which the object layer leaves empty.
private func objectAdvice(for keyspace: Keyspace, in store: KeyValueStore) throws -> String? {
  guard keyspace == .default, try store.read({ try $0.count(in: keyspace) }) == 0,
    try store.keyspaces().contains(where: { isReserved($0.name) })
  else { return nil }
  return "This store holds objects: 'varvectl info' lists the entities, and 'varvectl export' prints one."
}

extension Arguments {
  fileprivate func decoded(_ word: [UInt8]) throws -> [UInt8] {
    guard has(.base64) else { return word }
    guard let bytes = decodeBase64(word) else { throw Failure(.usage, "'\(word.text)' is not base64") }
    return bytes
  }

  private func keyspaceName() throws -> String {
    guard let name = String(validating: self[.keyspace] ?? [], as: UTF8.self) else {
      throw Failure(.usage, "the keyspace's name is not UTF-8")
    }
    return name
  }

  fileprivate func existingKeyspace(in store: KeyValueStore) throws -> Keyspace {
    let name = try keyspaceName()
    if name.isEmpty { return .default }
    guard let keyspace = try store.read({ $0.keyspace(named: name) }) else {
      throw missing("keyspace", named: name, among: try store.keyspaces().map(\.name))
    }
    return keyspace
  }

  fileprivate func writableKeyspaceName() throws -> String {
    let name = try keyspaceName()
    guard !isReserved(name) else {
      throw refusal("'\(name)' belongs to the object layer, and a raw write would bypass its indexes and rules")
    }
    return name
  }
}
