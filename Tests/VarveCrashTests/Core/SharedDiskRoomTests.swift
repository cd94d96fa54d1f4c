import CrashSimulation
import Testing
import VarveEngine
import VarveTesting

@Suite struct SharedDiskRoomTests {
  /// A suspension leaves a checkpoint unfinished, and another process then compacts the store and saves its own.
  @Test func aFullDiskGetsTheCheckpointsRoomAfterAnotherProcessOvertookOurs() throws {
    var options = Configuration(seed: 1).options
    (options.isShared, options.tuning.mergeFloorKeys, options.tuning.growthStepBytes) = (true, .max, 0)
    options.tuning.compactionSlackBytes = 1 << 20
    let disk = SimulatedDisk()
    disk.capacity = 16 << 20
    func open() throws -> KeyValueStore {
      try KeyValueStore(path: Configuration.storePath, options: options, fileSystem: SimulatedProcess(on: disk))
    }
    func fill(_ numbers: Range<Int>, in store: KeyValueStore) throws {
      try store.write { for number in numbers { try $0.put("key \(number)", "value") } }
    }
    let store = try open()
    do {
      let other = try open()
      try fill(0..<300, in: other)
      #expect(try store.keys().count == 300 && store.stepMaintenance())
      try store.suspend()
      try other.compact()
      try fill(300..<1500, in: other)
      try other.close()
    }
    try store.resume()
    #expect(try store.keys().count == 1500 && disk.image[Configuration.checkpointPath] != nil)
    disk.capacity = (16 << 20) - (disk.freeBytes ?? 0)

    try store.write { for number in 0..<200 { try $0.delete("key \(number)") } }
    #expect(try store.keys().count == 1300 && store.verify().isIntact)
    #expect(disk.image[Configuration.checkpointPath] == nil)
  }
}
