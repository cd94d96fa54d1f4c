import CVarve
import Synchronization

#if canImport(Darwin)
  import Darwin
#else
  import Glibc
#endif

final class POSIXFile: File {
  let identity: FileIdentity
  let descriptor: Int32
  /// Writes that end here or earlier are known to be within RLIMIT_FSIZE. Relaxed: it guards no other memory, and
  /// the writes to one file take turns under a lock.
  private let allowedEnd: Atomic<Int> = Atomic(0)
  /// Relaxed: the system orders the lock itself, and the exchange alone decides who releases it.
  private let isLocked: Atomic<Bool> = Atomic(false)
  private let opener: ProcessMark = ProcessMark()

  init(opening path: String, _ mode: OpenMode) throws(IOFailure) {
    // Paths arrive resolved, so a symlink here was planted. Without O_NONBLOCK, opening a FIFO would hang.
    let flags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY
    let descriptor =
      switch mode {
      case .read: try POSIXFileSystem.open(path, flags | O_RDONLY)
      case .write: try POSIXFileSystem.open(path, flags | O_RDWR)
      case .create(let isPrivate):
        try POSIXFileSystem.open(path, flags | O_RDWR | O_CREAT | O_EXCL, isPrivate ? 0o600 : 0o666)
      }
    var status = stat()
    do throws(IOFailure) {
      try check(fstat(descriptor, &status))
      if status.st_mode & S_IFMT == S_IFDIR { throw IOFailure(errno: EISDIR) }
      if status.st_mode & S_IFMT != S_IFREG { throw IOFailure(.notAFile, "Not a regular file") }
    } catch {
      close(descriptor)
      throw error
    }
    self.descriptor = descriptor
    identity = FileIdentity(status)
  }

  deinit {
    unlock()
    close(descriptor)
  }

  /// Not by `fstat`: once a file's times have been asked for, Linux updates its inode at the next write, and the next
  /// sync may have to write that too. Nothing uses the offset that this moves.
  func size() throws(IOFailure) -> Int { Int(try check(lseek(descriptor, 0, SEEK_END))) }

  func hasName() throws(IOFailure) -> Bool { try status().st_nlink > 0 }

  func freeBytes() -> Int? {
    let count = varve_free_bytes(descriptor)
    return count < 0 ? nil : Int(count)
  }

  func read(into buffer: UnsafeMutableRawBufferPointer, at offset: Int) throws(IOFailure) -> Int {
    try check(pread(descriptor, buffer.baseAddress, buffer.count, off_t(offset)))
  }

  @inline(__always)
  func write(_ bytes: UnsafeRawBufferPointer, at offset: Int) throws(IOFailure) -> Int {
    // A write that starts past the size limit raises SIGXFSZ, which kills the host. So look before growing.
    let end = offset + bytes.count
    if end > allowedEnd.load(ordering: .relaxed) {
      guard end <= varve_file_size_limit() else { throw IOFailure(errno: EFBIG) }
      allowedEnd.store(end, ordering: .relaxed)
    }
    let written = try check(pwrite(descriptor, bytes.baseAddress, bytes.count, off_t(offset)))
    if written < bytes.count { allowedEnd.store(0, ordering: .relaxed) }
    return written
  }

  func resize(to size: Int) throws(IOFailure) {
    allowedEnd.store(0, ordering: .relaxed)
    try check(ftruncate(descriptor, off_t(size)))
  }

  func sync() throws(IOFailure) {
    #if canImport(Darwin)
      try syncAsFarAsOffered()
    #else
      try check(fdatasync(descriptor))
    #endif
  }

  func startWriteback(at offset: Int, count: Int) { varve_start_writeback(descriptor, Int64(offset), Int64(count)) }

  func tryLock() throws(IOFailure) -> Bool {
    guard flock(descriptor, LOCK_EX | LOCK_NB) == 0 else {
      if errno == EWOULDBLOCK { return false }
      throw IOFailure(errno: errno)
    }
    isLocked.store(true, ordering: .relaxed)
    return true
  }

  /// Closing would not do: a mapping, or a child between fork and exec, keeps the lock alive past `close`.
  /// A forked child shares its parent's lock, and must leave it held.
  func unlock() {
    if isLocked.exchange(false, ordering: .relaxed), !opener.isInherited { flock(descriptor, LOCK_UN) }
  }

  func map(atLeast length: Int) -> (any Mapping)? {
    // Address space is cheap and a new mapping faults every page in again, so reach far past the file's end.
    map(exactly: max(length * 4, 1 << 30)) ?? map(exactly: length + length / 4)
  }

  func map(exactly length: Int) -> (any Mapping)? { POSIXMapping(descriptor, length: length) }

  func adoptAccess(of other: any File) throws(IOFailure) {
    guard let other = other as? POSIXFile else { return }
    try POSIXAttributes(of: descriptor).adopt(POSIXAttributes(of: other.descriptor))
  }

  func status() throws(IOFailure) -> stat {
    var status = stat()
    try check(fstat(descriptor, &status))
    return status
  }
}

// Unchecked: the pages are read-only, and the pointer never changes.
private final class POSIXMapping: Mapping, @unchecked Sendable {
  let bytes: UnsafeRawBufferPointer

  init?(_ descriptor: Int32, length: Int) {
    guard let start = mmap(nil, length, PROT_READ, MAP_SHARED, descriptor, 0), start != MAP_FAILED else { return nil }
    bytes = UnsafeRawBufferPointer(start: start, count: length)
  }

  deinit { munmap(UnsafeMutableRawPointer(mutating: bytes.baseAddress), bytes.count) }
}
