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

  func play(path: String) throws {
    switch self {
    case .hold, .holdAndSpawn: try hold(path)
    case .wait: wait(saying: "waiting")
    case .outgrowLimit: try outgrowLimit(path)
    case .closeStandardDescriptors: try closeStandardDescriptors(path)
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
