#if canImport(Darwin)
  import Darwin
#else
  import Glibc
#endif

/// Darwin's rules, between the seam and the system's raw calls. docs/apple.md gives the source of each.
final class DarwinFileSystem: FileSystem {
  private let system: any DarwinSystem

  init(_ system: any DarwinSystem) { self.system = system }

  func resolve(_ path: String) throws(IOFailure) -> String {
    try unlessProtected { () throws(IOFailure) in try system.resolve(path) }
  }

  func open(_ path: String, _ mode: OpenMode) throws(IOFailure) -> any File {
    DarwinFile(try unlessProtected { () throws(IOFailure) in try system.openDescriptor(path, mode) }, on: system)
  }

  func identity(at path: String) throws(IOFailure) -> FileIdentity {
    try unlessProtected { () throws(IOFailure) in try system.identity(at: path) }
  }

  func rename(_ source: String, to destination: String, replacing: Bool) throws(IOFailure) {
    do {
      try system.rename(source, to: destination, replacing: replacing)
    } catch  where !replacing && error.isUnsupported {
      // FAT and some shares have neither an exclusive rename nor hard links. Looking first is enough between stores,
      // because only the holder of the staging name's lock renames it.
      do { _ = try identity(at: destination) } catch  where error.cause == .missing {
        return try system.rename(source, to: destination, replacing: true)
      }
      throw IOFailure(errno: EEXIST)
    }
  }

  func remove(_ path: String) throws(IOFailure) { try system.remove(path) }

  func openDirectory(_ path: String) throws(IOFailure) -> any Directory {
    DarwinDirectory(try system.openDirectoryDescriptor(path))
  }

  func makeAlarm() -> (any ChangeAlarm)? { system.makeAlarm() }

  func random() -> UInt64 { system.random() }

  func now() -> Int64 { system.now() }
}

private final class DarwinDirectory: Directory {
  private let descriptor: any DarwinSyncTarget

  init(_ descriptor: any DarwinSyncTarget) { self.descriptor = descriptor }

  func sync() throws(IOFailure) {
    // Of a file system that cannot sync a directory there is nothing more to ask.
    do { try descriptor.syncAsFarAsOffered() } catch { if !error.isUnsupported { throw error } }
  }
}

extension DarwinSyncTarget {
  /// Only a full sync keeps a commit through a power cut, so a weaker kind serves only where the file system refuses
  /// the stronger. It never follows a sync that was tried and failed: it could succeed over the pages that were lost.
  func syncAsFarAsOffered() throws(IOFailure) {
    for kind in DarwinSync.allCases {
      do { return try sync(kind) } catch { if kind == .plain || !error.isUnsupported { throw error } }
    }
  }
}

/// Makes a call that data protection may refuse. It answers EPERM, and has then read or changed nothing.
func unlessProtected<R>(_ call: () throws(IOFailure) -> R) throws(IOFailure) -> R {
  do { return try call() } catch { throw error.code == EPERM ? IOFailure(.unavailable, error.text) : error }
}

extension IOFailure {
  /// Whether the file system lacks the call. SMB and NTFS answer ENOTSUP, WebDAV EINVAL or ENOTTY, and FUSE ENOSYS.
  var isUnsupported: Bool { [ENOTSUP, EOPNOTSUPP, EINVAL, ENOTTY, ENOSYS].contains(code) }
}
