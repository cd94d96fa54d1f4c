import CrashSimulation
import Fuzzers
import Testing
import VarveTesting

/// A short, seeded run of each fuzzer without libFuzzer. `make fuzz` is the long one.
@Suite struct FuzzerTests {
  /// If a format changed and the forged checksums did not follow, the seeds that are signed again would be refused.
  @Test(arguments: FuzzTarget.allCases)
  func seedsAreAcceptedAndMutantsBreakNoPromise(target: FuzzTarget) throws {
    let fuzzer = try target.makeFuzzer()
    for (index, seed) in fuzzer.seeds.enumerated() { #expect(try fuzzer.run(seed), "seed \(index)") }
    var random = SeededRandom(seed: 1)
    var outcomes: Set<Bool> = []
    for index in 0..<200 {
      var input = random.pick(fuzzer.seeds)
      for _ in 0...random.below(3) { input[random.below(input.count)] = random.byte() }
      if random.oneIn(8) { input.removeLast(random.below(input.count)) }
      outcomes.insert(try describing("mutant \(index)") { try fuzzer.run(input) })
    }
    #expect(outcomes == [true, false])
  }
}
