import VarveEngine

/// One step of a transaction. The default keyspace is named "".
package enum Edit: Sendable {
  case put(keyspace: String, key: String, value: [UInt8])
  case delete(keyspace: String, key: String)
  case create(keyspace: String)
  case drop(keyspace: String)

  package func apply(to transaction: inout Transaction) throws {
    func keyspace(_ name: String, _ transaction: inout Transaction) throws -> Keyspace {
      name.isEmpty ? .default : try transaction.createKeyspace(name)
    }
    switch self {
    case .put(let name, let key, let value): try transaction.put(key, value, in: keyspace(name, &transaction))
    case .delete(let name, let key): try transaction.delete(key, in: keyspace(name, &transaction))
    case .create(let name): _ = try keyspace(name, &transaction)
    case .drop(let name): try transaction.dropKeyspace(keyspace(name, &transaction))
    }
  }
}

/// The plain model: what a store should hold after some commit.
package final class Contents: Sendable {
  package static let empty: Contents = Contents(keyspaces: ["": [:]], edits: [], commitNumber: 0)

  package let keyspaces: [String: [String: [UInt8]]]
  /// The commit that led here.
  package let edits: [Edit]
  package let commitNumber: UInt64
  let isDurable: Bool
  /// The keyspaces as one string of bytes, which is compared whole with a store's.
  package let listing: [UInt8]

  private init(keyspaces: [String: [String: [UInt8]]], edits: [Edit], commitNumber: UInt64, isDurable: Bool = true) {
    self.keyspaces = keyspaces
    self.edits = edits
    self.commitNumber = commitNumber
    self.isDurable = isDurable
    var listing: Listing = Listing()
    for (name, entries) in keyspaces.sorted(by: { $0.key < $1.key }) {
      listing.startKeyspace(name, count: entries.count)
      for (key, value) in entries.sorted(by: { $0.key < $1.key }) {
        key.withStoredBytes { listing.append($0) }
        value.withUnsafeBytes { listing.append($0) }
      }
    }
    self.listing = listing.bytes
  }

  package func applying(_ edits: [Edit], commitNumber: UInt64 = 0, isDurable: Bool = true) -> Contents {
    var next: [String: [String: [UInt8]]] = keyspaces
    for edit in edits {
      switch edit {
      case .put(let name, let key, let value): next[name, default: [:]][key] = value
      case .delete(let name, let key): next[name, default: [:]][key] = nil
      case .create(let name): next[name] = next[name] ?? [:]
      case .drop(let name): next[name] = nil
      }
    }
    return Contents(keyspaces: next, edits: edits, commitNumber: commitNumber, isDurable: isDurable)
  }
}

/// What a store holds, read through its index and its log.
package struct Observation {
  package let listing: [UInt8]
  package let commitNumber: UInt64

  package init(of store: KeyValueStore, expectingAgreement: Bool = true) throws {
    self = try store.read { try Observation(of: $0.view, expectingAgreement: expectingAgreement) }
  }

  /// Scans everything, and looks up every third key too, since gets and scans need not share a path.
  package init(of view: StoreView, expectingAgreement: Bool = true) throws {
    var listing: Listing = Listing()
    var buffer: ValueBuffer = ValueBuffer()
    var seen: Int = 0
    for keyspace in [Keyspace.default] + view.keyspaces() {
      listing.startKeyspace(keyspace.name, count: try view.count(in: keyspace))
      try view.scan(.all, in: keyspace, reversed: false) { key, value in
        listing.append(key)
        seen += 1
        guard let found = seen % 3 == 0 ? try view.value(for: key, in: keyspace, buffer: &buffer) : value else {
          if expectingAgreement { throw Violation("a scan gave a key that a get does not find") }
          return true
        }
        listing.append(found)
        return true
      }
    }
    self.listing = listing.bytes
    commitNumber = view.commitNumber
  }

  package func matches(_ contents: Contents) -> Bool {
    commitNumber >= contents.commitNumber && listing.isSame(as: contents.listing)
  }

  /// The newest of `allowed` that the store holds.
  @discardableResult
  package func identify(among allowed: some BidirectionalCollection<Contents>) throws -> Contents {
    guard let found = allowed.last(where: matches) else {
      throw Violation("the store, at commit \(commitNumber), holds none of commits \(allowed.map(\.commitNumber))")
    }
    return found
  }
}

/// A broken promise.
package struct Violation: Error, CustomStringConvertible {
  package let description: String

  package init(_ description: String) {
    self.description = description
  }
}

/// Runs `body`, and says where any error came from.
package func describing<Result>(_ place: @autoclosure () -> String, _ body: () throws -> Result) throws -> Result {
  do {
    return try body()
  } catch let error as VarveError {
    throw Violation("\(place()): .\(error.kind): \(error)")
  } catch {
    throw Violation("\(place()): \(error)")
  }
}

private struct Listing {
  private(set) var bytes: [UInt8] = []

  init() { bytes.reserveCapacity(4096) }

  mutating func startKeyspace(_ name: String, count: Int) {
    name.withStoredBytes { append($0) }
    withUnsafeBytes(of: count) { append($0) }
  }

  mutating func append(_ field: UnsafeRawBufferPointer) {
    withUnsafeBytes(of: field.count) { bytes.append(contentsOf: $0.assumingMemoryBound(to: UInt8.self)) }
    bytes.append(contentsOf: field.assumingMemoryBound(to: UInt8.self))
  }
}
