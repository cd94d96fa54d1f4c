import CrashSimulation
import VarveEngine

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// What the tests need done in another process, because it is another process or changes the whole of one.
enum ChildRole: String {
  /// Says "opened" or the error's kind, and keeps the store until its input ends.
  case hold
  /// The same, after starting a child of its own that outlives it.
  case holdAndSpawn = "hold-and-spawn"
  /// Says "waiting", and ends when its input does.
  case wait
  /// Fills the store up to a file size limit, then lifts the limit and writes again.
  case outgrowLimit = "outgrow-limit"
  /// Uses a store with descriptors 0 to 2 closed, while writing to them as a careless host would.
  case closeStandardDescriptors = "close-standard-descriptors"
  /// Commits while it has no descriptor to spare, and again once it has.
  case runOutOfDescriptors = "run-out-of-descriptors"
  /// Has a forked child write to its store and close it, says how that went, and goes on holding the store.
  case fork
  /// Stops itself in a shared store's turn, with part of a commit in the file, and says "saved" if it is let go on.
  case stopInTurn = "stop-in-turn"
  /// Writes and compacts a store in format 1, says "compacted" or the error's kind, and keeps it until its input ends.
  case writeFormat1 = "write-format-1"

  func play(path: String) throws {
    switch self {
    case .hold, .holdAndSpawn: try hold(path)
    case .wait: wait(saying: "waiting")
    case .outgrowLimit: try outgrowLimit(path)
    case .closeStandardDescriptors: try closeStandardDescriptors(path)
    case .runOutOfDescriptors: try runOutOfDescriptors(path)
    case .fork: try fork(path)
    case .stopInTurn: try stopInTurn(path)
    case .writeFormat1: try writeFormat1(path)
    }
  }

  private func wait(saying line: String) {
    say(line)
    while readLine() != nil {}
  }

  private func hold(_ path: String) throws {
    do {
      let store: KeyValueStore = try KeyValueStore(path: path)
      if self == .holdAndSpawn { try ChildProcess.spawn([CommandLine.arguments[0], ChildRole.wait.rawValue, path]) }
      wait(saying: "opened")
      try store.close()
    } catch let error as VarveError {
      say("\(error.kind)")
    }
  }

  private func stopInTurn(_ path: String) throws {
    var options: KeyValueStore.Options = KeyValueStore.Options()
    options.isShared = true
    var maker: EditMaker = EditMaker(seed: 1)
    let store: KeyValueStore = try KeyValueStore(path: path, options: options)
    try store.write { transaction in
      try transaction.put("long", maker.random.noise(options.tuning.frameBytes + 1))
      try transaction.put("stopped", "")
      raise(SIGSTOP)
    }
    say("saved")
    try store.close()
  }

  private func writeFormat1(_ path: String) throws {
    var options: KeyValueStore.Options = KeyValueStore.Options()
    options.maximumFormat = 1
    do {
      let store: KeyValueStore = try KeyValueStore(path: path, options: options)
      for round in 0..<3 { try store.put("exclusive", "\(round)") }
      try store.compact()
      wait(saying: "compacted")
      try store.close()
    } catch let error as VarveError {
      say("\(error.kind)")
    }
  }

  private func outgrowLimit(_ path: String) throws {
    #if canImport(Glibc)
      let resource: Int32 = Int32(RLIMIT_FSIZE.rawValue)
    #else
      let resource: Int32 = RLIMIT_FSIZE
    #endif
    // The default ends the process, so the engine must never provoke the signal.
    signal(SIGXFSZ, SIG_DFL)
    var original: rlimit = rlimit()
    getrlimit(resource, &original)
    var lowered: rlimit = rlimit(rlim_cur: 300_000, rlim_max: original.rlim_max)
    setrlimit(resource, &lowered)
    var maker: EditMaker = EditMaker(seed: 1)
    let store: KeyValueStore = try KeyValueStore(path: path)
    var count: Int = 0
    do {
      while count < 1000 {
        try store.put("\(count)", maker.random.noise(3000))
        count += 1
      }
    } catch let error as VarveError {
      say("\(error.kind)")
    }
    say("\(count)")
    setrlimit(resource, &original)
    try store.put("after", "the limit was lifted")
    wait(saying: "recovered")
  }

  private func runOutOfDescriptors(_ path: String) throws {
    #if canImport(Glibc)
      let resource: Int32 = Int32(RLIMIT_NOFILE.rawValue)
    #else
      let resource: Int32 = RLIMIT_NOFILE
    #endif
    var limit: rlimit = rlimit(rlim_cur: 64, rlim_max: 64)
    setrlimit(resource, &limit)
    let store: KeyValueStore = try KeyValueStore(path: path)
    var others: [Int32] = []
    while case let other = open("/dev/null", O_RDONLY), other >= 0 { others.append(other) }
    do { try store.put("refused", "") } catch let error as VarveError { say("\(error.kind)") }
    for other in others { close(other) }
    try store.put("later", "")
  }

  private func fork(_ path: String) throws {
    // Swift does not offer the call by its name.
    guard let symbol = dlsym(dlopen(nil, RTLD_NOW), "fork") else { throw Violation("there is no fork") }
    let store: KeyValueStore = try KeyValueStore(path: path)
    try store.put("before", "")
    var (ends, byte): ([Int32], UInt8) = ([0, 0], 0)
    pipe(&ends)
    let child: Int32 = unsafeBitCast(symbol, to: (@convention(c) () -> Int32).self)()
    if child == 0 {
      _ = read(ends[0], &byte, 1)
      do { try store.put("child", "") } catch let error as VarveError { say("\(error.kind)") }
      say(try store.get("before") == nil ? "cannot read" : "reads")
      try store.close()
      _exit(0)
    }
    for number in 0..<100 { try store.put("k\(number)", "") }
    _ = write(ends[1], &byte, 1)
    waitpid(child, nil, 0)
    wait(saying: "done")
    try store.close()
  }

  private func closeStandardDescriptors(_ path: String) throws {
    func scribble() {
      for descriptor in Int32(0)...2 { _ = write(descriptor, "a stray line of logging\n", 24) }
    }
    for descriptor in Int32(0)...2 { close(descriptor) }
    for launch in ["first", "second"] {
      var options: KeyValueStore.Options = KeyValueStore.Options()
      options.tuning = .tiny
      let store: KeyValueStore = try KeyValueStore(path: path, options: options)
      scribble()
      try store.put(launch, "launch")
      try store.compact()
      scribble()
      try store.close()
    }
  }
}
