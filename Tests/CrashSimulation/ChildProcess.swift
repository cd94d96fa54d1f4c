import Synchronization

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// A process of our own, with pipes to its standard input and output. It is killed when this is released.
package final class ChildProcess {
  /// Keeps one spawn from inheriting another's pipes before they are marked close-on-exec.
  private static let spawning: Mutex<Void> = Mutex(())

  private var id: pid_t?
  private var input: Int32?
  private let output: Int32
  private var unread: [UInt8] = []

  package init(_ arguments: [String]) throws {
    (id, input, output) = try Self.spawning.withLock { _ in
      let toChild: [Int32] = try Self.makePipe()
      let fromChild: [Int32] = try Self.makePipe()
      defer {
        close(toChild[0])
        close(fromChild[1])
      }
      return (try Self.spawn(arguments, redirecting: [0: toChild[0], 1: fromChild[1]]), toChild[1], fromChild[0])
    }
  }

  deinit {
    kill()
    if let input { close(input) }
    close(output)
  }

  /// Starts a program that inherits every descriptor that is not close-on-exec.
  @discardableResult
  package static func spawn(_ arguments: [String], redirecting descriptors: [Int32: Int32] = [:]) throws -> pid_t {
    #if canImport(Glibc)
      var actions: posix_spawn_file_actions_t = posix_spawn_file_actions_t()
    #else
      var actions: posix_spawn_file_actions_t? = nil
    #endif
    posix_spawn_file_actions_init(&actions)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for (target, source) in descriptors { posix_spawn_file_actions_adddup2(&actions, source, target) }
    let strings: [UnsafeMutablePointer<CChar>?] = arguments.map { strdup($0) }
    defer { for string in strings { free(string) } }
    var id: pid_t = 0
    let status: Int32 = posix_spawn(&id, arguments[0], &actions, nil, strings + [nil], environ)
    guard status == 0 else { throw Violation("cannot run \(arguments[0]): \(String(cString: strerror(status)))") }
    return id
  }

  /// Waits for the next whole line. nil means that the output has ended.
  package func readLine() -> String? {
    var chunk: [UInt8] = [UInt8](repeating: 0, count: 256)
    while true {
      if let end = unread.firstIndex(of: UInt8(ascii: "\n")) {
        defer { unread.removeSubrange(...end) }
        return String(decoding: unread[..<end], as: UTF8.self)
      }
      let count: Int = read(output, &chunk, chunk.count)
      if count < 0 && errno == EINTR { continue }
      guard count > 0 else { return nil }
      unread += chunk[..<count]
    }
  }

  /// Sends SIGKILL and waits. Returns whether that is what ended the process.
  @discardableResult
  package func kill() -> Bool {
    guard let id else { return false }
    _ = sendSignal(id, SIGKILL)
    return waitForStatus() == SIGKILL
  }

  /// Waits until the child has stopped itself. Returns false if it has ended instead.
  package func waitUntilStopped() -> Bool {
    guard let id else { return false }
    var status: Int32 = 0
    while waitpid(id, &status, WUNTRACED) < 0 {
      guard errno == EINTR else { return false }
    }
    if status & 0x7F != 0x7F { self.id = nil }
    return self.id != nil
  }

  package func resume() {
    if let id { _ = sendSignal(id, SIGCONT) }
  }

  /// Ends the child's input and waits. Returns whether it exited with success.
  package func finish() -> Bool {
    if let input = input.take() { close(input) }
    return waitForStatus() == 0
  }

  private func waitForStatus() -> Int32? {
    guard let id = id.take() else { return nil }
    var status: Int32 = 0
    while waitpid(id, &status, 0) < 0 {
      guard errno == EINTR else { return nil }
    }
    return status
  }

  private static func makePipe() throws -> [Int32] {
    var ends: [Int32] = [0, 0]
    guard pipe(&ends) == 0 else { throw Violation("cannot make a pipe") }
    for end in ends { _ = fcntl(end, F_SETFD, FD_CLOEXEC) }
    return ends
  }
}

private func sendSignal(_ id: pid_t, _ signal: Int32) -> Int32 { kill(id, signal) }

func yieldProcessor() { sched_yield() }

/// Writes a line to standard output in one call, so that a kill cannot leave it in a buffer.
package func say(_ line: String) {
  _ = write(1, line + "\n", line.utf8.count + 1)
}

/// Runs `body` with a new folder on the real disk, and removes it afterwards.
package func withScratchFolder<Result>(_ body: (String) throws -> Result) throws -> Result {
  let parent: String = getenv("TMPDIR").map { String(cString: $0) } ?? "/tmp"
  var template: [CChar] = Array("\(parent)/varve-XXXXXX".utf8CString)
  guard
    let folder = template.withUnsafeMutableBufferPointer({ $0.baseAddress.flatMap(mkdtemp).map { String(cString: $0) } }
    )
  else { throw Violation("cannot make a folder in \(parent)") }
  defer { _ = try? ChildProcess(["/bin/rm", "-rf", folder]).finish() }
  return try body(folder)
}
