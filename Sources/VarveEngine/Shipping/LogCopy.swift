/// A store's file that is put together from another's raw bytes, with no key. It holds the file's lock, so the store
/// can be opened only for reading meanwhile. One thread at a time.
package final class LogCopy {
  private let place: StorePlace
  private let file: StoreFile
  private var isStaged: Bool
  /// The disk has been asked to write the file up to here.
  private var flushedEnd: Int = 0

  /// An empty file, which nobody sees until `publish`. It is removed if it is released before that.
  package init(staging path: String, in fileSystem: any FileSystem) throws {
    place = StorePlace(fileSystem: fileSystem, path: path)
    try place.refuseSidecarName()
    file = try place.stage(isPrivate: false)
    isStaged = true
  }

  /// Nil if there is no such file.
  package init?(resuming path: String, in fileSystem: any FileSystem) throws {
    let place = StorePlace(fileSystem: fileSystem, path: path)
    guard let file = try place.openLocked() else { return nil }
    (self.place, self.file, isStaged) = (place, file, false)
  }

  deinit {
    if isStaged { place.discard(file) } else { file.handle.unlock() }
  }

  package var bytes: PlainFile { PlainFile(file) }
  package var identity: LogIdentity { get throws { LogIdentity(try FileHeader(reading: file)) } }
  package var isCurrent: Bool { get throws { try place.keeps(file) } }

  /// How far the file claims to be synced.
  package var sealedEnd: Int { get throws { try Seals(reading: file, salt: identity.salt).end } }

  package func holds(_ point: LogPoint) throws -> Bool {
    try file.find(point.position, header: FileHeader(reading: file)) != nil
  }

  package func write(_ bytes: Bytes, at offset: Int) throws {
    try file.write(bytes, at: offset)
    // The disk works while more arrives, which leaves the last sync little to do.
    let end = offset + bytes.count
    guard isStaged, end - flushedEnd >= 8 << 20 else { return }
    file.handle.startWriteback(at: flushedEnd, count: end - flushedEnd)
    flushedEnd = end
  }

  /// Checks the frames after a point, or from the log's start. Returns the end of the last whole commit before `limit`,
  /// before any damage, and before the first commit that `takes` refuses.
  package func checkCommits(after point: LogPoint?, limit: Int, while takes: (LogPoint) -> Bool) throws -> LogPoint {
    let header = try FileHeader(reading: file)
    var last = point ?? LogPoint(header.start)
    let reader = CommitReader(file, salt: header.salt, after: last.position, limit: limit)
    while let frame = try reader.next() {
      guard frame.header.isLast else { continue }
      let next = LogPoint(reader.position)
      guard takes(next) else { break }
      last = next
    }
    return last
  }

  /// Syncs the file, and then records there that it is synced up to a point.
  package func seal(upTo point: LogPoint) throws {
    try file.sync()  // Before the seal claims it
    var seals = try Seals(reading: file, salt: identity.salt)
    try seals.write(syncedEnd: point.end, to: file)
  }

  /// Cuts the file after a commit, and gives it the store's name durably. Returns false if that is taken by a file
  /// other than `old`, whose permissions it adopts.
  package func publish(endingAt point: LogPoint, replacing old: LogCopy?) throws -> Bool {
    assert(isStaged)
    if let old { try file.adoptAccess(of: old.file) }
    try file.resize(to: point.end)
    var seals = try Seals(reading: file, salt: identity.salt)
    try seals.write(syncedEnd: point.end, to: file)
    try file.sync()  // Nobody sees the seal until the rename, so one sync serves.
    guard try place.publish(file, replacing: old?.isCurrent ?? false) else { return false }
    isStaged = false
    try place.checkpoint.remove()
    try place.syncDirectory()
    return true
  }
}
