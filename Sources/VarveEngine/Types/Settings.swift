/// What the layers beneath the API know of a store's options. `KeyValueStore.Options` describes each.
struct Settings: Sendable {
  var isReadOnly: Bool = false
  var createsIfMissing: Bool = true
  var compresses: Bool = true
  var mapsFile: Bool = true
  var compactsAutomatically: Bool = true
  var keepsCheckpoint: Bool = true
  /// The format of the files that are made.
  var format: Int = Limits.newestFormat
  var isShared: Bool = false
  var lockTimeout: Duration = .seconds(5)
  var tuning: Tuning = Tuning()
  /// Copies of the settings share it.
  var keyring: Keyring = Keyring(nil)
  /// Nothing outlives such a store and nobody else can touch its file, so it is never synced or checked.
  var isInMemory: Bool = false

  /// For the files that are to be the store. One in memory has nothing at rest, and keeps its key only for backups.
  func forOwnFiles(encryptedBy replacement: Keyring? = nil) -> Settings {
    var settings = self
    settings.keyring = isInMemory ? Keyring(nil) : replacement ?? keyring
    return settings
  }
}
