// A store's names in its directory. A file gets its real name only once it is whole, by a rename, and whoever writes
// a file holds its lock from before that rename. So no second writer can slip in.

/// Files with these endings are replaced and removed without asking, so no file of the user's should have one.
package enum Sidecar {
  package static var stagingSuffix: String { ".varve-new" }
  package static var checkpointSuffix: String { ".varve-index" }
}

struct StorePlace: Sendable {
  let fileSystem: any FileSystem
  /// Absolute and free of symlinks, so that a rewrite replaces the file and not a link to it.
  let path: String

  var stagingPath: String { path + Sidecar.stagingSuffix }
  var checkpoint: StorePlace { StorePlace(fileSystem: fileSystem, path: path + Sidecar.checkpointSuffix) }

  /// Bounds the retries of a race with other processes that keep replacing the file.
  static var raceLimit: Int { 16 }

  static func resolving(_ path: String, in fileSystem: any FileSystem) throws -> StorePlace {
    guard !path.isEmpty, !path.utf8.contains(0) else {
      throw VarveError(.invalid, "The path \(path.debugDescription) is empty or holds a NUL. Give a file's path.")
    }
    do {
      let real = try uninterrupted { () throws(IOFailure) in try fileSystem.resolve(path) }
      return StorePlace(fileSystem: fileSystem, path: real)
    } catch  where error.cause == .missing {
      let folder = splitPath(path).folder
      let advice =
        path.utf8.first == UInt8(ascii: "~")
        ? "Only a shell expands ~, so give the whole path." : "Create the folder first."
      throw VarveError(.io, "Cannot open \(path): the folder \(folder) does not exist. \(advice)")
    } catch {
      throw VarveError(error, "open", path)
    }
  }

  /// A store under a sidecar's name would be removed or replaced by its neighbour.
  func refuseSidecarName() throws {
    for suffix in [Sidecar.stagingSuffix, Sidecar.checkpointSuffix]
    where path.utf8.reversed().starts(with: suffix.utf8.reversed()) {
      throw VarveError(
        .invalid,
        "Cannot create \(path): Varve keeps files of its own under names that end in \(suffix). Choose another name.")
    }
  }

  var lockedError: VarveError {
    VarveError(
      .locked,
      "\(path) is already open for writing, in this process or another. Use that store, close it, open read-only, "
        + "or set `isShared` in every process.")
  }

  /// Nil if there is no such file.
  func open(_ mode: OpenMode) throws -> StoreFile? { try open(path, mode, unless: .missing) }

  /// Opens for writing and locks. Nil if there is no such file.
  func openLocked() throws -> StoreFile? {
    for _ in 0..<Self.raceLimit {
      guard let file = try open(.write) else { return nil }
      guard try file.tryLock() else { break }
      // The last holder may have renamed a rewrite over the file between our open and our lock.
      if try names(file) { return file }
    }
    throw lockedError
  }

  func names(_ file: StoreFile) throws -> Bool { try identity(at: path) == file.handle.identity }

  /// The same for a file that is in use. A folder that we may no longer look into is no reason to stop writing, so then
  /// it is enough that the file still has some name.
  func keeps(_ file: StoreFile) throws -> Bool {
    do {
      return try uninterrupted { () throws(IOFailure) in try fileSystem.identity(at: path) } == file.handle.identity
    } catch {
      if error.cause == .missing { return false }
      guard error.cause == .denied else { throw VarveError(error, "look up", path) }
      return try attempt("look up", path) { () throws(IOFailure) in try file.handle.hasName() }
    }
  }

  var exists: Bool { get throws { try identity(at: path) != nil } }

  /// A new, empty, locked file under the staging name.
  func stage(isPrivate: Bool) throws -> StoreFile {
    for _ in 0..<Self.raceLimit {
      guard let file = try open(stagingPath, .create(isPrivate: isPrivate), unless: .exists) else {
        guard try removeAbandonedStaging() else { break }
        continue
      }
      if try file.tryLock(), try identity(at: stagingPath) == file.handle.identity { return file }
    }
    throw lockedError
  }

  /// Removes what a dead process left under the staging name. Returns false if a living one is writing it.
  /// It is never reused: it may be a second link to a published file.
  @discardableResult
  func removeAbandonedStaging() throws -> Bool {
    guard let file = try open(stagingPath, .read, unless: .missing) else { return true }
    // Where publishing is a link and an unlink, a crash between them leaves a name whose lock is the store's own.
    guard try names(file) || file.tryLock() else { return false }
    if try identity(at: stagingPath) == file.handle.identity { try remove(stagingPath) }
    return true
  }

  /// Gives a staged file its real name. Returns false if that is taken and `replacing` is not set.
  @discardableResult
  func publish(_ file: StoreFile, replacing: Bool) throws -> Bool {
    do {
      try uninterrupted { () throws(IOFailure) in try fileSystem.rename(stagingPath, to: path, replacing: replacing) }
      return true
    } catch {
      // A network file system can report failure for a rename that happened.
      if (try? names(file)) == true { return true }
      if error.cause == .exists, !replacing { return false }
      throw VarveError(error, "rename", stagingPath)
    }
  }

  /// Has `fill` write and seal a staged file, then makes it durable under a name that must be free.
  func createStore<R>(accessOf original: StoreFile, _ fill: (StoreFile) throws -> R) throws -> R {
    let taken = VarveError(.duplicate, "\(path) exists already. Remove it first, or choose another name.")
    try refuseSidecarName()
    if try exists { throw taken }
    let file = try stage(isPrivate: true)
    defer { discard(file) }
    // A copy that cannot be given the original's permissions stays private.
    try? file.adoptAccess(of: original)
    let result = try fill(file)
    try file.sync()
    guard try publish(file, replacing: false) else { throw taken }
    try syncDirectory()
    return result
  }

  /// Gives up a staged file. If it cannot be removed now, the next `stage` or writable open removes it.
  func discard(_ file: StoreFile) {
    if (try? identity(at: stagingPath)) == file.handle.identity { try? remove(stagingPath) }
    file.handle.unlock()
  }

  func remove() throws { try remove(path) }

  /// Whether or not its writer is alive.
  func removeStaging() throws { try remove(stagingPath) }

  func openFolder() throws -> StoreFolder {
    let folder = splitPath(path).folder
    let handle = try attempt("open the folder", folder) { () throws(IOFailure) in try fileSystem.openDirectory(folder) }
    return StoreFolder(handle: handle, path: folder)
  }

  func syncDirectory() throws { try openFolder().sync() }

  private func open(_ name: String, _ mode: OpenMode, unless cause: IOFailure.Cause) throws -> StoreFile? {
    try unless(cause, "open", name) { () throws(IOFailure) in
      StoreFile(handle: try fileSystem.open(name, mode), path: path)
    }
  }

  private func identity(at name: String) throws -> FileIdentity? {
    try unless(.missing, "look up", name) { () throws(IOFailure) in try fileSystem.identity(at: name) }
  }

  private func remove(_ name: String) throws {
    try unless(.missing, "remove", name) { () throws(IOFailure) in try fileSystem.remove(name) }
  }

  /// Nil for the one failure that is an answer.
  private func unless<R>(
    _ cause: IOFailure.Cause, _ verb: StaticString, _ name: String, _ call: () throws(IOFailure) -> R
  ) throws -> R? {
    do { return try uninterrupted(call) } catch {
      if error.cause == cause { return nil }
      throw VarveError(error, verb, name)
    }
  }
}

/// A store's directory, open for syncing.
struct StoreFolder: Sendable {
  fileprivate let handle: any Directory
  fileprivate let path: String

  func sync() throws { try attempt("sync the folder", path) { () throws(IOFailure) in try handle.sync() } }
}

func splitPath(_ path: String) -> (folder: String, name: String) {
  let bytes = path.utf8
  guard let slash = bytes.lastIndex(of: UInt8(ascii: "/")) else { return (".", path) }
  let folder = slash == bytes.startIndex ? "/" : String(decoding: bytes[..<slash], as: UTF8.self)
  return (folder, String(decoding: bytes[bytes.index(after: slash)...], as: UTF8.self))
}
