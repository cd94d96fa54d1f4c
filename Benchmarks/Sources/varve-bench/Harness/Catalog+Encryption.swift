/// The figures of an encrypted store, beside SQLCipher and beside a plain one.
extension Catalog {
  static let encryption: Table = Table(name: "encryption", title: "Encryption", metrics: encrypted + unencrypted)

  static let encrypted: [Metric] = [
    Metric(name: "encrypted-load", title: "Load, 1,000 puts a commit, a put", required: 3),
    Metric(name: "encrypted-get", title: "Random get", required: 2),
    Metric(name: "encrypted-get-fresh", title: "Random get before compaction"),
    Metric(name: "encrypted-first-gets", title: "The first 200,000 gets after an open, a get"),
    Metric(name: "encrypted-scan", title: "Full scan, a row"),
    Metric(name: "encrypted-size", title: "Size after compaction", unit: .bytes),
  ].only(.varve, .sqlcipher)

  static let unencrypted: [Metric] = encrypted.map {
    Metric(
      name: "un" + $0.name, title: "Not encrypted: " + $0.title.prefix(1).lowercased() + $0.title.dropFirst(),
      unit: $0.unit, engines: [.varve])
  }
}
