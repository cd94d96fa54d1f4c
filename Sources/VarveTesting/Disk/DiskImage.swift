/// The whole state of a simulated disk: its files, the names that a process sees, and the names that are safe.
/// It is a value, and copies share their bytes until one changes, so keeping a crash point costs next to nothing.
package struct DiskImage: Sendable {
  private var files: [FileNumber: FileImage] = [:]
  private var names: [String: FileNumber] = [:]
  private var storedNames: [String: FileNumber] = [:]
  /// The creates, renames and removes whose directory has not been synced since.
  private var unsyncedNames: [DiskChange] = []
  private(set) var nextFileNumber: FileNumber = 1

  package init() {}

  /// Every path, in order.
  package var paths: [String] { names.keys.sorted() }

  /// Whether every power cut would leave the same bytes.
  package var isSynced: Bool { unsyncedNames.isEmpty && names.values.allSatisfy { files[$0]?.isSynced ?? true } }

  /// The bytes that reading the file gives. Setting them makes a new file, safely on the disk, and nil removes it.
  package subscript(path: String) -> [UInt8]? {
    get { names[path].map(bytes(of:)) }
    set {
      unsyncedNames.removeAll { $0.affectedPath == path }
      names[path] = newValue == nil ? nil : nextFileNumber
      storedNames[path] = names[path]
      files[nextFileNumber] = newValue.map(FileImage.init)
      nextFileNumber += 1
    }
  }

  func file(at path: String) -> FileNumber? { names[path] }

  func path(of file: FileNumber) -> String? { names.first { $0.value == file }?.key }

  func bytes(of file: FileNumber) -> [UInt8] { files[file]?.cached ?? [] }

  package mutating func apply(_ change: DiskChange) {
    switch change {
    case .write(let file, let offset, let bytes):
      files[file]?.write(bytes, at: offset)
    case .resize(let file, let size):
      files[file]?.resize(to: size)
    case .sync(let file):
      files[file]?.sync()
    case .failedSync(let file, let seed):
      var random: SeededRandom = SeededRandom(seed: seed)
      files[file]?.failSync(using: &random)
    case .create(_, let file):
      files[file] = FileImage()
      nextFileNumber = file + 1
      fallthrough
    case .rename, .remove:
      change.apply(to: &names)
      unsyncedNames.append(change)
    case .syncDirectory(let directory):
      func isInDirectory(_ change: DiskChange) -> Bool { change.affectedPath.map(Self.directory(of:)) == directory }
      for change in unsyncedNames where isInDirectory(change) { change.apply(to: &storedNames) }
      unsyncedNames.removeAll(where: isInDirectory)
    }
  }

  /// Drops clean pages from the cache, as the system may at any time.
  package mutating func evictCleanPages() {
    for file in Array(files.keys) { files[file]?.evictCleanPages() }
  }

  /// The disk as the next boot finds it.
  package func afterPowerCut(_ survival: Survival, using random: inout SeededRandom) -> DiskImage {
    var result: DiskImage = DiskImage()
    result.nextFileNumber = nextFileNumber
    result.names = storedNames
    let drawn: Int = unsyncedNames.isEmpty ? 0 : random.below(unsyncedNames.count + 1)
    for (index, change) in unsyncedNames.enumerated() {
      let survives: Bool =
        switch survival {
        case .nothing: false
        case .everything: true
        case .prefix: index < drawn
        case .allButOne: index != drawn
        case .anything: random.oneIn(2)
        }
      if survives { change.apply(to: &result.names) }
    }
    result.storedNames = result.names
    // In order, because a dictionary's own order would differ from run to run and the draws with it.
    for file in result.names.values.sorted() {
      result.files[file] = files[file]?.afterPowerCut(survival, using: &random)
    }
    return result
  }

  /// Frees the files that nothing can reach any more, now or after a power cut.
  mutating func dropUnnamedFiles(except isOpen: (FileNumber) -> Bool) {
    guard unsyncedNames.isEmpty, files.count > names.count else { return }
    files = files.filter { names.values.contains($0.key) || isOpen($0.key) }
  }

  private static func directory(of path: String) -> String {
    let components: [Substring.UTF8View] = path[...].utf8.split(separator: UInt8(ascii: "/"))
    return "/" + components.dropLast().map { String(decoding: $0, as: UTF8.self) }.joined(separator: "/")
  }
}

extension DiskChange {
  /// The name that a create, rename or remove sets.
  fileprivate var affectedPath: String? {
    switch self {
    case .create(let path, _), .rename(_, let path, _), .remove(let path, _): path
    default: nil
    }
  }

  /// Each change is atomic, and makes sense even if earlier ones were undone.
  fileprivate func apply(to names: inout [String: FileNumber]) {
    switch self {
    case .create(let path, let file):
      names[path] = file
    case .rename(let source, let destination, let file):
      if names[source] == file { names[source] = nil }
      names[destination] = file
    case .remove(let path, _):
      names[path] = nil
    default:
      break
    }
  }
}
