import CrashSimulation
import Testing

@Suite struct SearchCrashTests {
  @Test(arguments: [0, 18] as [UInt64])
  func noCrashPartsASearchIndexFromItsRowsWhileItIsBuiltOrEdited(seed: UInt64) throws {
    var workload = SearchWorkload(seed: seed)
    try workload.run(saves: 6, pointOdds: 3)
    #expect(workload.indexedCount > 30 && workload.stateCount > workload.indexedCount)
  }
}
