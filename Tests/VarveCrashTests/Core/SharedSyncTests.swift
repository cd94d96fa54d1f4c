import CrashSimulation
import Testing
import VarveEngine
import VarveTesting

@Suite struct SharedSyncTests {
  @Test func closingSyncsBufferedCommitsEvenWithoutATurn() throws {
    var configuration = Configuration.quiet
    (configuration.options.isShared, configuration.options.lockTimeout) = (true, .zero)
    let disk = SimulatedDisk()
    let store = try configuration.open(on: disk)
    try store.put("a", "", durability: .buffered)
    let holder = try SimulatedProcess(on: disk).open(Configuration.storePath, .write)
    #expect(try holder.tryLock())
    try store.close()
    extendLifetime(holder)
    for crashed in disk.powerCuts() { #expect(try crashed.openStore().keys() == ["a"]) }
  }

  @Test(arguments: [false, true])
  func historyIsReadAndSyncedByAStoreThatCanGetNoTurn(isSuspended: Bool) throws {
    var configuration = Configuration.quiet
    (configuration.options.isShared, configuration.options.lockTimeout) = (true, .zero)
    let disk = SimulatedDisk()
    let (writer, reader) = (try configuration.open(on: disk), try configuration.open(on: disk))
    try writer.setHistory(.keep())
    let start = try writer.historyToken()
    try writer.put("a", "", durability: .buffered)
    let holder = try SimulatedProcess(on: disk).open(Configuration.storePath, .write)
    if isSuspended { try reader.suspend() } else { #expect(try holder.tryLock()) }
    let tokens = try reader.history(after: start).map(\.token)
    #expect(try tokens == [reader.historyToken()])
    for crashed in disk.powerCuts() { #expect(try [crashed.openStore().historyToken()] == tokens) }
    extendLifetime((holder, writer))
  }

  /// A checkpoint holds keys, and so does one that another process has begun.
  @Test(arguments: [false, true])
  func noPowerCutAndNoOtherProcessBringsBackAnErasedKey(isOtherSaving: Bool) throws {
    var configuration = Configuration(seed: 9)
    configuration.options.isShared = true
    let (disk, secret) = (SimulatedDisk(), "Q7zK1xW9vLp3Rt5Y")
    func traces(on disk: SimulatedDisk) -> [String] {
      let image = disk.image
      return image.paths.filter { image[$0]?.firstRange(of: secret.utf8.dropFirst(4)) != nil }
    }
    let (store, other) = (try configuration.open(on: disk), try configuration.open(on: disk))
    try store.setHistory(.keep())
    try other.write { for key in (0..<300).map({ "key \($0)" }) + [secret] { try $0.put(key, "value") } }
    let name = Configuration.checkpointPath + (isOtherSaving ? Sidecar.stagingSuffix : "")
    while !traces(on: disk).contains(name) { try #require(other.stepMaintenance()) }
    try SimulatedProcess(on: disk).open(name, .write).sync()
    try store.delete(secret)
    try store.eraseHistory(before: store.historyToken())
    for disk in [disk] + disk.powerCuts() { #expect(traces(on: disk) == []) }
    while other.stepMaintenance() {}
    #expect(try traces(on: disk) == [] && other.keys().count == 300 && other.statistics().lastBackgroundError == nil)
  }

  /// The failed sync leaves pages that look written, and only the process that made it is told.
  @Test(arguments: 0..<6 as Range<UInt64>)
  func aDurableCommitOutlivesAnotherProcesssFailedSync(seed: UInt64) throws {
    var configuration = Configuration.quiet
    configuration.options.isShared = true
    let disk = SimulatedDisk(seed: seed)
    let (first, second) = (try configuration.open(on: disk), try configuration.open(on: disk))
    try first.put("a", "")
    try first.put("b", "", durability: .buffered)
    disk.inject(.failedSync)
    #expect(errorKind { try second.put("c", "") } == .outcomeUnknown)
    try first.put("d", "")
    for crashed in disk.powerCuts() { #expect(try crashed.openStore().keys() == ["a", "b", "c", "d"]) }
  }
}
