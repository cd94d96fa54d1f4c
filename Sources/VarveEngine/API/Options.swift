extension KeyValueStore {
  /// How a store is opened. None of it is stored, so it may differ from one open to the next.
  public struct Options: Sendable {
    /// Takes no lock and changes nothing, so it works beside a writer and on read-only media. See `refresh()`.
    public var isReadOnly: Bool
    /// Whether a missing file becomes a new store. Otherwise opening throws `.notFound`.
    public var createsIfMissing: Bool
    /// Whether commits compress large values, and compaction small ones. Compressed values can always be read.
    public var compresses: Bool
    /// Whether reads go through a mapping. Turn it off where the disk may fail or vanish: under a mapping that
    /// raises SIGBUS, while without one it throws `.io`, and each read costs a system call.
    public var mapsFile: Bool
    /// Whether dead space is reclaimed without a call to `compact()`, and the disk is left room to do that.
    public var compactsAutomatically: Bool
    /// Whether a copy of the index is kept beside the store, so that opening need not replay the log, and the
    /// index need not all be in memory.
    public var keepsCheckpoint: Bool
    /// Told of each failure that no call can throw, also during closing. It may run on any thread, but
    /// under none of the store's locks, so it may use the store and even close it.
    public var onBackgroundError: (@Sendable (VarveError) -> Void)?
    /// Set it to 1 while programs built with the first release of Varve must still open the file. New stores, backups
    /// and compactions then write format 1, which is larger and slower to read. With nil they write the newest format.
    public var maximumFormat: Int?
    /// Whether other processes may write too. Each write then takes its turn, no lock is held between writes, and a read
    /// sees every commit that another process has returned from. Every process should set it, read-only ones too.
    public var isShared: Bool = false
    /// How long a shared store waits for its turn, to open or to write, before it throws `.locked`.
    public var lockTimeout: Duration = .seconds(5)
    /// The key or passphrase, from `VarveEncryption`. A new store is encrypted with it. One that exists must have been
    /// encrypted with it, or opening throws `.wrongKey`; with nil, opening an encrypted store throws `.keyRequired`.
    public var encryption: Encryption?
    package var tuning: Tuning = Tuning()

    /// The defaults suit most programs.
    public init(
      isReadOnly: Bool = false, createsIfMissing: Bool = true, compresses: Bool = true, mapsFile: Bool = true,
      compactsAutomatically: Bool = true, keepsCheckpoint: Bool = true,
      onBackgroundError: (@Sendable (VarveError) -> Void)? = nil
    ) {
      self.isReadOnly = isReadOnly
      self.createsIfMissing = createsIfMissing
      self.compresses = compresses
      self.mapsFile = mapsFile
      self.compactsAutomatically = compactsAutomatically
      self.keepsCheckpoint = keepsCheckpoint
      self.onBackgroundError = onBackgroundError
    }

    var settings: Settings {
      Settings(
        isReadOnly: isReadOnly, createsIfMissing: createsIfMissing, compresses: compresses, mapsFile: mapsFile,
        compactsAutomatically: compactsAutomatically, keepsCheckpoint: keepsCheckpoint,
        format: min(maximumFormat ?? .max, Limits.newestFormat), isShared: isShared, lockTimeout: lockTimeout,
        tuning: tuning, keyring: Keyring(encryption))
    }
  }
}
