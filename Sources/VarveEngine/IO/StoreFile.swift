/// A file above the seam: transfers are whole, interruptions are retried, and failures are `VarveError`s.
struct StoreFile: Sendable {
  let handle: any File
  /// For messages. A file that is being rewritten already carries the name it will have.
  let path: String
  /// Set once an encrypted file has been unlocked. Transfers are raw all the same: what knows the layout applies it.
  var cipher: FileCipher?

  /// Darwin refuses a transfer of 2 GiB or more, where Linux would cut it short.
  private static var chunkBytes: Int { 1 << 30 }

  func size() throws -> Int { try attempt("measure", path) { () throws(IOFailure) in try handle.size() } }

  /// Reads until `count` bytes or the end of the file, and returns how many that was.
  func read(into start: UnsafeMutableRawPointer, upTo count: Int, at offset: Int) throws -> Int {
    var done = 0
    while done < count {
      let chunk = UnsafeMutableRawBufferPointer(start: start + done, count: min(count - done, Self.chunkBytes))
      let read = try attempt("read", path) { () throws(IOFailure) in try handle.read(into: chunk, at: offset + done) }
      if read == 0 { break }
      done += read
    }
    return done
  }

  func read(into start: UnsafeMutableRawPointer, exactly count: Int, at offset: Int) throws {
    let read = try read(into: start, upTo: count, at: offset)
    guard read == count else { throw cutShort(at: offset + read) }
  }

  func cutShort(at offset: Int) -> VarveError {
    VarveError(.io, "Cannot read \(path): it ends at offset \(offset), earlier than it did. Something else cut it.")
  }

  @inline(__always)
  func write(_ bytes: Bytes, at offset: Int) throws {
    var done = 0
    while done < bytes.count {
      let chunk = bytes.slice(done, count: min(bytes.count - done, Self.chunkBytes)).buffer
      done += try attempt("write", path) { () throws(IOFailure) in try handle.write(chunk, at: offset + done) }
    }
  }

  func resize(to size: Int) throws {
    try attempt("resize", path) { () throws(IOFailure) in try handle.resize(to: size) }
  }

  func sync() throws { try attempt("sync", path) { () throws(IOFailure) in try handle.sync() } }

  func tryLock() throws -> Bool { try attempt("lock", path) { () throws(IOFailure) in try handle.tryLock() } }

  func adoptAccess(of other: StoreFile) throws {
    try attempt("keep the permissions and attributes of", other.path) { () throws(IOFailure) in
      try handle.adoptAccess(of: other.handle)
    }
  }

  func corrupt(_ what: String) -> VarveError {
    VarveError(.corrupt, "\(path) is damaged: \(what). Restore a backup, or salvage it into a new file.")
  }
}

/// Makes one call across the seam, again for as long as it is interrupted.
@inline(__always)
func uninterrupted<R>(_ call: () throws(IOFailure) -> R) throws(IOFailure) -> R {
  while true {
    do { return try call() } catch { if error.cause != .interrupted { throw error } }
  }
}

@inline(__always)
func attempt<R>(_ verb: StaticString, _ path: String, _ call: () throws(IOFailure) -> R) throws -> R {
  do { return try uninterrupted(call) } catch { throw VarveError(error, verb, path) }
}

extension VarveError {
  @inline(never)
  init(_ failure: IOFailure, _ verb: StaticString, _ path: String) {
    let cause = "Cannot \(verb) \(path): \(failure.text)."
    switch failure.cause {
    case .noSpace: self.init(.diskFull, cause + " Free some space and try again.")
    case .notAFile: self.init(.notAStore, cause + " A store is one regular file; give that file's path.")
    case .unavailable:
      self.init(
        .unavailable,
        cause + " If the device is locked, data protection forbids this until it is unlocked. "
          + "Otherwise check that the app's sandbox allows the path, and that the file is not flagged as locked.")
    default: self.init(.io, cause)
    }
  }

  /// The engine throws nothing else, but `throws` does not say so.
  init(_ error: any Error) { self = error as? VarveError ?? VarveError(.io, "\(error)") }
}
