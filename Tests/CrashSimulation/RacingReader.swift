import Varve
import VarveEngine
import VarveTesting

/// A read-only store beside a writer in another process. The writer is a recording, which moves on by a random amount,
/// down to part of a write, ahead of each call that the reader makes.
package final class RacingReader: Sendable {
  private struct Writer {
    let changes: [DiskChange]
    var random: SeededRandom
    /// How many changes have been made in full.
    var position: Int = 0
    /// How much of the next one has been, if it is a write.
    var writtenBytes: Int = 0
  }

  private let disk: SimulatedDisk
  private let writer: Locked<Writer>

  /// Refreshes and reopens until the writer is done. Every look must show a whole commit, no older than the last one
  /// that was acknowledged when it began, and never damage.
  package static func follow(_ history: History, configuration: Configuration, seed: UInt64) throws {
    var random: SeededRandom = SeededRandom(seed: seed)
    let reader: RacingReader = RacingReader(history.recording, seed: random.next())
    let pace: Int = random.pick([2, 4, 16])
    // A read that is cut short can see a write's later bytes and miss its earlier ones.
    if random.oneIn(2) { reader.disk.inject(.shortTransfer, repeats: true) }
    var store: KeyValueStore?
    var start: Int = 0
    while start < history.recording.changes.count {
      reader.advanceWriter()
      start = reader.position
      guard reader.disk.image[Configuration.storePath] != nil else { continue }
      try describing("a reader that looked from change \(start)") {
        let current: KeyValueStore =
          try (random.oneIn(6) ? nil : store)
          ?? configuration.readOnly.open(on: reader.disk) { _ in reader.advanceWriter(oneTimeIn: pace) }
        if current === store { try current.refresh() }
        store = current
        let end: Int = reader.position
        try Observation(of: current).identify(among: history.promises[start...end].flatMap(\.afterKill))
      }
    }
  }

  private init(_ recording: DiskRecording, seed: UInt64) {
    disk = SimulatedDisk(image: recording.start, seed: seed)
    writer = Locked(Writer(changes: recording.changes, random: SeededRandom(seed: ~seed)))
  }

  private var position: Int { writer.withLock { $0.position } }

  private func advanceWriter(oneTimeIn odds: Int = 1) {
    writer.withLock { writer in
      guard writer.random.oneIn(odds) else { return }
      for _ in 0...writer.random.below(writer.random.oneIn(8) ? 24 : 3) where writer.position < writer.changes.count {
        if case .write(let file, let offset, let bytes) = writer.changes[writer.position] {
          let done: Int = writer.writtenBytes
          let end: Int = writer.random.oneIn(2) ? bytes.count : done + 1 + writer.random.below(bytes.count - done)
          disk.apply(.write(file: file, offset: offset + done, bytes: [UInt8](bytes[done..<end])))
          writer.writtenBytes = end % bytes.count
        } else {
          disk.apply(writer.changes[writer.position])
        }
        if writer.writtenBytes == 0 { writer.position += 1 }
      }
    }
  }
}
