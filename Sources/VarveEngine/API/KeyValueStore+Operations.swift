extension KeyValueStore {
  /// Rewrites the log without its dead records, beside readers and writers. It also happens by itself.
  /// The file never grows by it, and keeps its permissions and attributes. Closing the store ends it with `.closed`.
  /// `progress` is called on this thread with fractions that rise to 1. If it throws, the store is as it was.
  public func compact(progress: ((Double) -> Void)? = nil) throws { try compact(reporting: { progress?($0) }) }

  package func compact(reporting progress: @escaping (Double) throws -> Void) throws {
    // Whatever keeps this from being written, the compaction either reports or may mend.
    try? expireHistory()
    try scheduler.compact(progress: progress)
  }

  /// Encrypts the store, changes its key or passphrase or, with nil, decrypts it. Like `compact`, it rewrites the file
  /// beside readers and writers.
  ///
  /// It is atomic: a crash leaves the whole store under either the old encryption or the new. If it throws anything but
  /// `.outcomeUnknown`, the old one still holds. Other processes that have the store open must open it again.
  public func changeEncryption(to encryption: Encryption?, progress: ((Double) -> Void)? = nil) throws {
    try changeEncryption(to: encryption, reporting: { progress?($0) })
  }

  package func changeEncryption(to encryption: Encryption?, reporting progress: @escaping (Double) throws -> Void)
    throws
  {
    let keyring = Keyring(encryption)
    try keyring.validate(forFormat: engine.settings.format)
    // A passphrase is stretched before any lock is taken. A store in memory has no entropy that is fit for its salt.
    if !engine.settings.isInMemory { try keyring.masterKey { [engine] in engine.place.fileSystem.random() } }
    try scheduler.compact(erases: true, keyring: keyring, progress: progress)
  }

  /// What would open the store now. `options` has what did.
  package var encryption: Encryption? { engine.settings.keyring.encryption }

  /// Writes the store as it is now to a new, compact file, while writes go on. The copy is verified and synced
  /// before it gets its name. Throws `.duplicate` if that name is taken. An in-memory store's backup goes to disk.
  public func backup(to path: String, progress: ((Double) -> Void)? = nil) throws {
    try backup(to: path, reporting: { progress?($0) })
  }

  package func backup(to path: String, reporting progress: @escaping (Double) throws -> Void) throws {
    let fileSystem = engine.settings.isInMemory ? systemFileSystem() : engine.place.fileSystem
    try Backup.write(
      retainSnapshot(), to: .resolving(path, in: fileSystem), settings: engine.settings, progress: progress)
  }

  /// Reads the whole log, and checks every checksum, every structure, and that the index agrees with it.
  /// Damage goes in the report; this throws only if it cannot look.
  public func verify(progress: ((Double) -> Void)? = nil) throws -> VerifyReport {
    try verify(reporting: { progress?($0) })
  }

  package func verify(reporting progress: @escaping (Double) throws -> Void) throws -> VerifyReport {
    let snapshot = try retainSnapshot()
    defer { extendLifetime(snapshot) }
    return try Verifier.verify(snapshot.version, of: snapshot.generation, progress: progress)
  }

  /// Copies every record of a damaged store whose checksum holds into a new store, and lists the rest.
  /// The original is only read. Throws `.duplicate` if `destination` is taken.
  @discardableResult
  public static func salvage(
    _ path: String, to destination: String, progress: ((Double) -> Void)? = nil
  ) throws -> SalvageReport {
    try salvage(path, to: destination, fileSystem: systemFileSystem(), progress: progress)
  }

  /// The same for a store that may be encrypted. The new store gets the same key or passphrase.
  @discardableResult
  public static func salvage(
    _ path: String, to destination: String, encryption: Encryption?, progress: ((Double) -> Void)? = nil
  ) throws -> SalvageReport {
    try salvage(path, to: destination, encryption: encryption, fileSystem: systemFileSystem(), progress: progress)
  }

  package static func salvage(
    _ path: String, to destination: String, encryption: Encryption? = nil, fileSystem: any FileSystem,
    progress: ((Double) -> Void)? = nil
  ) throws -> SalvageReport {
    try Salvage.run(
      .resolving(path, in: fileSystem), to: .resolving(destination, in: fileSystem), keyring: Keyring(encryption),
      progress: progress)
  }

  /// Sizes and counts as of the latest commit.
  public func statistics() throws -> Statistics { try Statistics(retainSnapshot(), scheduler.history.summary) }

  /// The commits still in the log, oldest first, until `body` returns false. A compaction leaves one for all before.
  package func forEachCommit(_ body: (CommitSummary) throws -> Bool) throws {
    try CommitSummary.forEach(in: retainSnapshot(), body)
  }
}
