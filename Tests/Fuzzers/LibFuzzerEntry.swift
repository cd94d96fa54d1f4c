// What libFuzzer calls. The environment names the fuzzer in FUZZ_TARGET, and a folder for its seeds in FUZZ_CORPUS.

import CrashSimulation

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

// Unsafe only in name: libFuzzer calls from one thread.
nonisolated(unsafe) private var fuzzer: (any Fuzzer)?

@_cdecl("LLVMFuzzerInitialize")
package func startFuzzing(_: UnsafeMutableRawPointer?, _: UnsafeMutableRawPointer?) -> CInt {
  abortingOnError {
    guard let target = getenv("FUZZ_TARGET").flatMap({ FuzzTarget(rawValue: String(cString: $0)) }) else {
      throw Violation("set FUZZ_TARGET to one of \(FuzzTarget.allCases.map(\.rawValue))")
    }
    fuzzer = try target.makeFuzzer()
    guard let folder = getenv("FUZZ_CORPUS").map({ String(cString: $0) }) else { return }
    for (index, seed) in (fuzzer?.seeds ?? []).enumerated() {
      guard let file = fopen("\(folder)/seed-\(index)", "wb"), fwrite(seed, 1, seed.count, file) == seed.count,
        fclose(file) == 0
      else { throw Violation("cannot write a seed in \(folder)") }
    }
  }
}

@_cdecl("LLVMFuzzerTestOneInput")
package func fuzzOnce(_ start: UnsafePointer<UInt8>?, _ count: Int) -> CInt {
  abortingOnError { _ = try fuzzer?.run([UInt8](UnsafeBufferPointer(start: start, count: count))) }
}

/// An abort makes libFuzzer keep the input.
private func abortingOnError(_ body: () throws -> Void) -> CInt {
  do {
    try body()
    return 0
  } catch {
    say("FAILED: \(error)")
    abort()
  }
}
