/// One call that changed a simulated disk. A run is an image and a list of these, and a crash point is a prefix of
/// that list: the other calls leave nothing behind, so a crash at one of them is a crash at its neighbour.
package enum DiskChange: Sendable {
  case create(path: String, file: FileNumber)
  case write(file: FileNumber, offset: Int, bytes: [UInt8])
  case resize(file: FileNumber, size: Int)
  case sync(file: FileNumber)
  /// `seed` decides which of the unsynced bytes reached the disk before the failure.
  case failedSync(file: FileNumber, seed: UInt64)
  case rename(source: String, destination: String, file: FileNumber)
  case remove(path: String, file: FileNumber)
  case syncDirectory(path: String)

  /// The change in words, with files named as they are in `image`.
  package func description(in image: DiskImage) -> String {
    func name(_ file: FileNumber) -> String { image.path(of: file) ?? "a removed file" }
    return switch self {
    case .create(let path, _): "creating \(path)"
    case .write(let file, let offset, let bytes): "writing \(bytes.count) bytes at \(offset) in \(name(file))"
    case .resize(let file, let size): "resizing \(name(file)) to \(size) bytes"
    case .sync(let file): "syncing \(name(file))"
    case .failedSync(let file, _): "a failed sync of \(name(file))"
    case .rename(let source, let destination, _): "renaming \(source) to \(destination)"
    case .remove(let path, _): "removing \(path)"
    case .syncDirectory(let path): "syncing the directory \(path)"
    }
  }
}

/// A simulated inode number.
package typealias FileNumber = UInt64

/// Everything that changed on a disk during a run.
package struct DiskRecording: Sendable {
  package let start: DiskImage
  package var changes: [DiskChange] = []

  /// Calls `body` with the disk as it stood after 0, 1, … all of the changes, and with the change that came next.
  package func forEachPoint(_ body: (_ position: Int, DiskImage, _ next: DiskChange?) throws -> Void) rethrows {
    var image: DiskImage = start
    for (position, change) in changes.enumerated() {
      try body(position, image, change)
      image.apply(change)
    }
    try body(changes.count, image, nil)
  }
}
