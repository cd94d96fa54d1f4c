/// Writes a snapshot to a new store, which gets its name only once it has been verified.
enum Backup {
  static func write(
    _ snapshot: RetainedSnapshot, to place: StorePlace, settings: Settings, progress: ((Double) throws -> Void)?
  ) throws {
    try place.createStore(accessOf: snapshot.generation.file) { file in
      let rewrite = try Rewrite(of: snapshot, into: file, in: place, settings: settings)
      var fraction = 0.0
      while try rewrite.step() {
        fraction = max(fraction, rewrite.fraction)
        try progress?(0.6 * fraction)
      }
      guard let output = rewrite.output else { preconditionFailure("a rewrite ended without its log") }
      let copy = output.makeVersion()
      let report = try Verifier.verify(copy, of: output.generation) { try progress?(0.6 + 0.39 * $0) }
      let isCounted = !snapshot.view.index.slots.contains { $0.tally.isInDoubt }
      guard report.isIntact, copy.size.keyCount == snapshot.version.size.keyCount || !isCounted else {
        let cause = report.problems.first?.description ?? "it holds \(copy.size.keyCount) keys"
        throw VarveError(.corrupt, "The backup at \(place.path) did not verify, and was removed: \(cause)")
      }
    }
    try? progress?(1)
  }
}
