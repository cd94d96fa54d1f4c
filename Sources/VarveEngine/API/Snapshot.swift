/// The store as of one commit. Later commits and compactions do not change what it shows.
public struct Snapshot: ~Copyable {
  @usableFromInline package let view: StoreView

  @usableFromInline
  init(_ view: StoreView) { self.view = view }

  /// The number of the last commit that it shows; 0 in a new store. Commit numbers only grow.
  public var commitNumber: UInt64 { view.commitNumber }

  /// A copy of a key's value, or nil if there is no such key.
  @inlinable
  public func get(_ key: some ByteSource & ~Escapable, in keyspace: Keyspace = .default) throws -> [UInt8]? {
    try key.withStoredBytes { try view.copyValue(for: $0, in: keyspace) }
  }

  /// Whether the key is there. This does not read its value.
  @inlinable
  public func contains(_ key: some ByteSource & ~Escapable, in keyspace: Keyspace = .default) throws -> Bool {
    try key.withStoredBytes { try view.contains($0, in: keyspace) }
  }

  /// Lends a key's value without copying it. Returns what `body` does, or nil if there is no such key.
  @inlinable
  public func withValue<R>(
    for key: some ByteSource & ~Escapable, in keyspace: Keyspace = .default, _ body: (RawSpan) throws -> R
  ) throws -> R? {
    try withUnsafeTemporaryAllocation(byteCount: 512, alignment: 16) { room in
      var buffer = ValueBuffer(room: room)
      defer { extendLifetime(buffer) }
      guard let value = try key.withStoredBytes({ try view.value(for: $0, in: keyspace, buffer: &buffer) }) else {
        return nil
      }
      return try withSpan(of: value, body)
    }
  }

  /// Lends each key and value of a range in order, until `body` returns false.
  @inlinable
  public func scan(
    _ range: KeyRange = .all, in keyspace: Keyspace = .default, reversed: Bool = false,
    _ body: (_ key: RawSpan, _ value: RawSpan) throws -> Bool
  ) throws {
    try view.scan(range, in: keyspace, reversed: reversed) { key, value in
      try withSpans(of: key, value, body)
    }
  }

  /// Lends each key of a range in order, until `body` returns false. This reads only the index.
  @inlinable
  public func scanKeys(
    _ range: KeyRange = .all, in keyspace: Keyspace = .default, reversed: Bool = false,
    _ body: (_ key: RawSpan) throws -> Bool
  ) throws {
    try view.scanKeys(range, in: keyspace, reversed: reversed) { key in try withSpan(of: key, body) }
  }

  /// Lends a cursor over a keyspace, for walks that a scan cannot make: stepping both ways, skipping ahead, or
  /// merging two keyspaces. It starts on no key.
  public func withCursor<R>(in keyspace: Keyspace = .default, _ body: (inout Cursor) throws -> R) throws -> R {
    try Cursor.lend(over: view, in: keyspace, to: body)
  }

  /// The number of keys, in constant time.
  public func count(in keyspace: Keyspace = .default) throws -> Int { try view.count(in: keyspace) }

  /// The keyspace of this name, or nil if there is none.
  public func keyspace(named name: String) -> Keyspace? { view.keyspace(named: name) }

  /// Every keyspace but the default one, by name.
  public func keyspaces() -> [Keyspace] { view.keyspaces() }
}
