import CrashSimulation
import VarveEngine

/// Feeds arbitrary bytes to some of our parsers. Varve may refuse them, but only with a `VarveError`.
package protocol Fuzzer {
  /// Valid inputs to start from.
  var seeds: [[UInt8]] { get }
  /// Returns whether the input was accepted. Throws if Varve broke a promise.
  func run(_ input: [UInt8]) throws -> Bool
}

/// The fuzzers, by the names that `make fuzz` uses.
package enum FuzzTarget: String, CaseIterable, Sendable {
  case log, encrypted, checkpoint, rows

  package func makeFuzzer() throws -> any Fuzzer {
    switch self {
    case .log: try LogFuzzer(encryption: nil)
    case .encrypted: try LogFuzzer(encryption: CredulousCipher.encryption)
    case .checkpoint: try CheckpointFuzzer()
    case .rows: try RowFuzzer()
    }
  }
}

/// Nil if `body` throws a `VarveError`. Any other error is a finding.
@discardableResult
func unlessRefused<Result>(_ body: () throws -> Result) throws -> Result? {
  do { return try body() } catch is VarveError { return nil }
}

extension KeyValueStore {
  /// Seeks and follows the links between blocks, which a scan from the start does not.
  func walkBackwards() throws {
    try read { snapshot in
      for keyspace in [.default] + snapshot.keyspaces() {
        let splits: [[UInt8]] = try snapshot.view.splitKeys(in: keyspace, parts: 3)
        for range in splits.map({ KeyRange.upTo($0) }) + [.all] {
          try snapshot.view.scan(range, in: keyspace, reversed: true) { _, _ in true }
        }
      }
    }
  }

  /// Splits, merges and drops trees, so that whatever was loaded is also edited.
  func applyEdits() throws {
    try write(durability: .buffered) { transaction in
      for edit in Edit.afterLoading { try edit.apply(to: &transaction) }
    }
  }
}

extension Edit {
  static let afterLoading: [Edit] =
    (0..<6).map { .put(keyspace: "", key: "key1\($0)x", value: [1, 2, 3]) }
    + (2..<9).map { .delete(keyspace: "", key: "key\($0)") } + [.drop(keyspace: "a")]
}
