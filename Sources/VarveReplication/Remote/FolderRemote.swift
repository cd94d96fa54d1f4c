import VarveEngine

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Objects as files. Each is written and synced under a name of its own, and then renamed without replacing.
struct FolderRemote: Remote {
  private static var unfinishedFolder: String { "unfinished" }

  /// The folder's absolute path.
  let name: String
  private let fileSystem: any FileSystem = systemFileSystem()

  init(path: String) throws {
    var path = path
    while path.utf8.count > 1, path.hasSuffix("/") { path.removeLast() }
    name = try fileSystem.resolveStore(path)
  }

  func create(_ key: String, byteCount: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws -> Bool {
    let (path, unfinished) = ("\(name)/\(key)", "\(name)/\(Self.unfinishedFolder)")
    // The store's own file may be private, so a folder that nobody has prepared is private too.
    try makeFolder(name, attributes: [.posixPermissions: 0o700])
    try makeFolder(unfinished)
    for slash in key.indices where key[slash] == "/" { try makeFolder("\(name)/\(key[..<slash])") }
    let draftName = fileSystem.random().hexDigits
    let draft = "\(unfinished)/\(draftName)"
    guard let file = try PlainFile(at: draft, .create(isPrivate: false), in: fileSystem), try file.tryLock() else {
      throw VarveError(.io, "Cannot create \(draft): another process has taken it.")
    }
    defer { try? fileSystem.removeFile(at: draft) }
    try removeAbandonedDrafts(in: unfinished, sparing: draftName)
    let chunk = UnsafeMutableRawBufferPointer.allocate(byteCount: min(byteCount, 1 << 20), alignment: 16)
    defer { chunk.deallocate() }
    for offset in stride(from: 0, to: byteCount, by: max(1, chunk.count)) {
      let part = UnsafeMutableRawBufferPointer(rebasing: chunk.prefix(byteCount - offset))
      try fill(part)
      try file.write(Bytes(UnsafeRawBufferPointer(part)), at: offset)
    }
    try file.sync()
    let isCreated = try fileSystem.renameUnlessTaken(draft, to: path)
    extendLifetime(file)
    // An object that was there already is taken for durable too.
    try fileSystem.syncName(of: path)
    return isCreated
  }

  func read(_ key: String, _ range: Range<Int>, into sink: (Bytes) throws -> Void) throws -> Bool {
    guard let file = try PlainFile(at: "\(name)/\(key)", .read, in: fileSystem) else { return false }
    try file.read(range) { bytes, _ in try sink(bytes) }
    return true
  }

  func list(_ folder: String, after start: String?, expectedCount: Int, visit: (String, Int) -> Bool) throws {
    let (root, start) = ("\(name)/\(folder)", start ?? "")
    let firstInner = start.prefix { $0 != "/" }
    for inner in try hexadecimalNames(in: root).sorted() where inner >= firstInner {
      for last in try hexadecimalNames(in: "\(root)/\(inner)").sorted() {
        guard case let entry = "\(inner)/\(last)", entry > start else { continue }
        if let file = try PlainFile(at: "\(root)/\(entry)", .read, in: fileSystem), !visit(entry, try file.size()) {
          return
        }
      }
    }
  }

  func remove(_ key: String) throws {
    try fileSystem.removeFile(at: "\(name)/\(key)")
    // This fails unless that was the folder's last file.
    if let slash = key.lastIndex(of: "/") { _ = rmdir("\(name)/\(key[..<slash])") }
  }

  /// A living writer holds its draft's lock.
  private func removeAbandonedDrafts(in folder: String, sparing own: String) throws {
    for entry in try hexadecimalNames(in: folder) where entry != own && entry.utf8.count == own.utf8.count {
      guard let file = try PlainFile(at: "\(folder)/\(entry)", .read, in: fileSystem), try file.tryLock() else {
        continue
      }
      try fileSystem.removeFile(at: "\(folder)/\(entry)")
    }
  }

  /// Other names are not ours. A folder that is missing has none, and retention may remove one at any moment.
  private func hexadecimalNames(in folder: String) throws -> [String] {
    guard try fileSystem.hasFile(at: folder) else { return [] }
    do {
      return try FileManager.default.contentsOfDirectory(atPath: folder).filter { UInt64($0, radix: 16) != nil }
    } catch {
      guard try fileSystem.hasFile(at: folder) else { return [] }
      throw VarveError(.io, "Cannot list \(folder): \(error)")
    }
  }

  private func makeFolder(_ path: String, attributes: [FileAttributeKey: Any]? = nil) throws {
    if try fileSystem.hasFile(at: path) { return }
    do {
      try FileManager.default.createDirectory(atPath: path, withIntermediateDirectories: false, attributes: attributes)
    } catch {
      guard try fileSystem.hasFile(at: path) else {
        throw VarveError(.io, "Cannot create the folder \(path): \(error)")
      }
    }
    try fileSystem.syncName(of: path)
  }
}
