import Varve

/// Runs your code once on a store that holds `seed`, then calls `check` with each store that a crash could have left:
/// a kill and several power cuts before every write, sync, resize and change of name, and at the end.
///
///     try forEveryCrash(entities: [Account.self], seed: accounts) { store in
///       try transfer(5, in: store)
///     } check: { store throws in
///       #expect(try total(in: store) == 100, "\(CrashPoint.current!)")
///     }
///
/// - Returns: How many stores were checked.
/// - Throws: What `body` throws, or a `CrashFailure` that names the first point at which `check` threw.
@discardableResult
public func forEveryCrash(
  entities: [any Entity.Type], migrations: [Migration] = [], seed: [any Entity] = [],
  _ body: (ObjectStore) throws -> Void, check: (ObjectStore) throws -> Void
) throws -> Int {
  try TestStore(entities: entities, migrations: migrations, seed: seed).forEveryCrash(body, check: check)
}

/// The same for code that awaits. `body` must wait for any task that it starts.
@discardableResult
nonisolated(nonsending) public func forEveryCrash(
  entities: [any Entity.Type], migrations: [Migration] = [], seed: [any Entity] = [],
  _ body: nonisolated(nonsending) (ObjectStore) async throws -> Void,
  check: nonisolated(nonsending) (ObjectStore) async throws -> Void
) async throws -> Int {
  try await TestStore(entities: entities, migrations: migrations, seed: seed).forEveryCrash(body, check: check)
}

extension TestStore {
  /// Runs `body` once on `store`, then calls `check` with each store that a crash could have left meanwhile.
  ///
  /// Those are opened with the model that `body` ends on, so a `reopen` inside it tests a migration against crashes.
  ///
  /// - Returns: How many stores were checked.
  /// - Throws: What `body` throws, or a `CrashFailure` that names the first point at which `check` threw.
  @discardableResult
  public func forEveryCrash(_ body: (ObjectStore) throws -> Void, check: (ObjectStore) throws -> Void) throws -> Int {
    let encryption: Encryption? = model.options.storage.encryption
    return try disk.forEveryCrash {
      try body(store)
    } check: { crashed in
      try check(model.open(on: crashed, orWith: encryption))
    }
  }

  /// The same for code that awaits. `body` must wait for any task that it starts.
  @discardableResult
  nonisolated(nonsending) public func forEveryCrash(
    _ body: nonisolated(nonsending) (ObjectStore) async throws -> Void,
    check: nonisolated(nonsending) (ObjectStore) async throws -> Void
  ) async throws -> Int {
    let encryption: Encryption? = model.options.storage.encryption
    disk.startRecording()
    defer { _ = disk.finishRecording() }
    try await body(store)
    return try await disk.finishRecordingCrashStates().check { try await check(model.open(on: $0, orWith: encryption)) }
  }
}
