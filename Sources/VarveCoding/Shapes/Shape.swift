/// The field names of a record, in the order of its values.
package final class Shape: Sendable {
  package let names: [String]
  private let positions: [String: Int]

  package init(_ names: [String]) {
    self.names = names
    // If an encoder wrote a key twice, the later value counts.
    positions = Dictionary(zip(names, 0...), uniquingKeysWith: { $1 })
  }

  /// The names, each once.
  package var distinctNames: [String] {
    positions.count == names.count ? names : names.enumerated().filter { positions[$1] == $0 }.map(\.element)
  }

  package func position(of name: String) -> Int? { positions[name] }

  /// Reads the names that `append(to:)` wrote.
  package convenience init(parsing bytes: RawBytes) throws {
    var reader = ValueReader(bytes)
    var names: [String] = []
    while !reader.isAtEnd {
      guard let name = try reader.next().string else { throw VarveError.damagedRow("a field name is not a string") }
      names.append(name)
    }
    self.init(names)
  }

  package func append(to buffer: inout ByteBuffer) throws {
    for name in names { try buffer.appendValue(name) }
  }
}
