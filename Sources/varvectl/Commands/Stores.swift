import VarveEngine

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

extension Option {
  static let format: Option = Option(
    name: "--format", valueName: "NUMBER", help: "write no newer format, so that an older app can read the file")
}

func withReadOnlyStore<Result>(_ arguments: Arguments, _ body: (KeyValueStore) throws -> Result) throws -> Result {
  try withReadOnlyStore(
    at: arguments.storePath, secret: StoreSecret(arguments), maximumFormat: arguments.count(.format), body)
}

/// Opens without the lock, changes nothing and never creates, so it works beside a running app.
func withReadOnlyStore<Result>(
  at path: String, secret: StoreSecret, maximumFormat: Int? = nil, _ body: (KeyValueStore) throws -> Result
)
  throws -> Result
{
  var options = KeyValueStore.Options()
  options.maximumFormat = maximumFormat
  options.isReadOnly = true
  options.createsIfMissing = false
  let store = try secret.unlock(path) { encryption in
    options.encryption = encryption
    return try KeyValueStore(path: path, options: options)
  }
  defer { try? store.close() }
  if let tail = store.unfinishedTail {
    say(
      "left out \(tail.byteCount.counting("byte")) of an unfinished commit, at offset \(tail.offset). "
        + "Either an app is writing it now, or a crash cut it short and the next writer will drop it.")
  }
  return try body(store)
}

/// Opens for writing. If `body` fails, a store that was created for it is removed again.
///
/// A write may start a compaction, which must not put the file in a format that its app cannot read. So the format is
/// kept, unless the command `upgrades`.
func withWritableStore<Result>(
  _ arguments: Arguments, creating: Bool, upgrades: Bool = false, _ body: (KeyValueStore) throws -> Result
) throws -> Result {
  var status = stat()
  let wasMissing = lstat(arguments.storePath, &status) != 0
  var options = KeyValueStore.Options()
  options.createsIfMissing = creating
  // The open below reports whatever is wrong with the file. An encrypted store has the newest format.
  options.maximumFormat =
    upgrades
    ? try arguments.count(.format)
    : try? KeyValueStore(path: arguments.storePath, options: .init(isReadOnly: true)).statistics().formatVersion
  let store: KeyValueStore
  do {
    store = try StoreSecret(arguments).unlock(arguments.storePath) { encryption in
      options.encryption = encryption
      // A key for a store in format 1 is refused because that store is plain.
      if encryption != nil, !upgrades { options.maximumFormat = nil }
      return try KeyValueStore(path: arguments.storePath, options: options)
    }
  } catch let error as VarveError where error.kind == .locked {
    throw Failure(
      .locked,
      "another process has \(arguments.storePath) open for writing. Close it there first. "
        + "Meanwhile info, get, scan, export, dump, log, diff, verify, backup and salvage still work.")
  }
  if let tail = store.droppedTail {
    say("dropped \(tail.byteCount.counting("byte")) of an unfinished commit, at offset \(tail.offset)")
  }
  let result: Result
  do {
    result = try body(store)
  } catch {
    // The lock is still held, so a store with no commit is ours alone.
    if wasMissing, (try? store.statistics().lastCommit) == 0 { unlink(arguments.storePath) }
    try? store.close()
    throw error
  }
  try store.close()
  return result
}

/// The path of the new file that a command is to write.
func copyPath(_ arguments: Arguments) throws -> String {
  let path = arguments.operands[1].text
  var status = stat()
  guard stat(path, &status) != 0 || status.st_mode & S_IFMT != S_IFDIR else {
    throw refusal("\(path) is a folder. Give the new file's name too, as in '\(path)/copy.varve'.")
  }
  return path
}

func fileSize(at path: String) -> Int {
  var status = stat()
  return stat(path, &status) == 0 ? Int(status.st_size) : 0
}
