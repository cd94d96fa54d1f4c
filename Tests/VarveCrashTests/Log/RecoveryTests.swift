import CrashSimulation
import Fuzzers
import Testing
import Varve
import VarveTesting

/// What recovery must not take for a torn tail.
@Suite struct RecoveryTests {
  let configuration = Configuration.quiet
  let disk = SimulatedDisk()
  /// Where the second and last commit starts. No claim covers it.
  let lastFrame: Int

  init() throws {
    let store = try configuration.open(on: disk)
    try store.put("a", "1")
    lastFrame = disk.log.count
    try store.put("b", "2")
    disk.killProcesses()
  }

  /// The offsets are those of a frame's kind, its flags, its commit number and its claim.
  @Test(arguments: [(2, VarveError.Kind.newerFormat), (3, .newerFormat), (8, .corrupt), (26, .corrupt)])
  func aFrameWithValidChecksumsThatMakesNoSenseIsRefused(offset: Int, kind: VarveError.Kind) throws {
    let forged = disk.changingLog { log in
      log[lastFrame + offset] ^= 2
      var forgery = Forgery(bytes: log)
      forgery.signFrames(records: false, clipping: false)
      log = forgery.bytes
    }
    forged.startRecording()
    #expect(errorKind { try configuration.open(on: forged) } == kind)
    #expect(forged.finishRecording().changes.isEmpty)
  }

  @Test func aReadThatComesUpShortIsNotTheEndOfTheLog() throws {
    let sizeCount = Locked(0)
    let kind = errorKind {
      try configuration.open(on: disk) { [disk, lastFrame] call in
        // Opening measures the file to see that it is not empty, then for an early repair, and then ahead of the replay.
        if call.kind == .size { return sizeCount.withLock { $0 += 1 } }
        if sizeCount.withLock({ $0 }) == 3 { disk.apply(.resize(file: 1, size: lastFrame + 9)) }
      }
    }
    #expect(kind == .io)
  }

  /// The whole commits are made durable beside the replay, which leaves the torn one still to be cut off.
  @Test func aTornCommitAfterALongUnsyncedTailIsErased() throws {
    let store = try configuration.open(on: disk)
    for number in 10..<50 { try store.put("key\(number)", "value", durability: .buffered) }
    let whole = disk.log
    try #require(whole.count - lastFrame > 8 * configuration.options.tuning.frameBytes)
    try store.put("torn", "value", durability: .buffered)
    disk.killProcesses()
    let torn = disk.changingLog { $0.removeLast() }
    let reopened = try configuration.open(on: torn)
    #expect(try reopened.keys().count == 42)
    for disk in [torn] + torn.powerCuts(5) { #expect(disk.log == whole) }
  }

  /// The reader sees a later frame's claim, but had read the frame before that while it was half written.
  @Test func aReaderLooksAgainBeforeItCallsAClaimDamage() throws {
    let racing = disk.changingLog { $0[DamageTests.logStart + 50] ^= 1 }
    let file = try SimulatedProcess(on: racing).open(Configuration.storePath, .read).identity.inode
    let sizeCount = Locked(0)
    let reader = try configuration.readOnly.open(on: racing) { [whole = disk.log] call in
      // Each look begins by measuring the file.
      if call.kind == .size { sizeCount.withLock { $0 += 1 } }
      if sizeCount.withLock({ $0 }) == 2 { racing.apply(.write(file: file, offset: 0, bytes: whole)) }
    }
    #expect(try reader.keys() == ["a", "b"])
  }
}
