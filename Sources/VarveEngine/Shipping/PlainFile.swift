/// A file that is no store, with the engine's whole transfers and errors.
package struct PlainFile: Sendable {
  let file: StoreFile

  init(_ file: StoreFile) { self.file = file }

  /// Nil if there is no such file or, for `.create`, if there is one.
  package init?(at path: String, _ mode: OpenMode, in fileSystem: any FileSystem) throws {
    let answer: IOFailure.Cause = if case .create = mode { .exists } else { .missing }
    do {
      file = StoreFile(
        handle: try uninterrupted { () throws(IOFailure) in try fileSystem.open(path, mode) }, path: path)
    } catch {
      if error.cause == answer { return nil }
      throw VarveError(error, "open", path)
    }
  }

  package func size() throws -> Int { try file.size() }
  package func resize(to size: Int) throws { try file.resize(to: size) }
  package func write(_ bytes: Bytes, at offset: Int) throws { try file.write(bytes, at: offset) }
  package func sync() throws { try file.sync() }
  package func tryLock() throws -> Bool { try file.tryLock() }

  /// Lends a range a chunk at a time, each with its offset. It stops early at the end of the file.
  package func read(_ range: Range<Int>, _ body: (Bytes, Int) throws -> Void) throws {
    var chunk = ByteList()
    defer { extendLifetime(chunk) }
    var offset = range.lowerBound
    while offset < range.upperBound {
      let wanted = min(range.upperBound - offset, 256 << 10)
      let start = chunk.reserve(wanted)
      let count = try file.read(into: start, upTo: wanted, at: offset)
      if count == 0 { return }
      try body(Bytes(start: start, count: count), offset)
      offset += count
    }
  }
}

extension FileSystem {
  /// The absolute path of a store, which need not exist.
  package func resolveStore(_ path: String) throws -> String { try StorePlace.resolving(path, in: self).path }

  package func hasFile(at path: String) throws -> Bool { try StorePlace(fileSystem: self, path: path).exists }

  /// A missing file is no error.
  package func removeFile(at path: String) throws { try StorePlace(fileSystem: self, path: path).remove() }

  /// Makes the name of a file or a folder survive a power cut.
  package func syncName(of path: String) throws { try StorePlace(fileSystem: self, path: path).syncDirectory() }

  /// Returns false if the new name is taken.
  package func renameUnlessTaken(_ path: String, to destination: String) throws -> Bool {
    do {
      try uninterrupted { () throws(IOFailure) in try rename(path, to: destination, replacing: false) }
      return true
    } catch {
      if error.cause == .exists { return false }
      throw VarveError(error, "rename", path)
    }
  }
}
