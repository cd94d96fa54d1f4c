/// Copies a snapshot into a new file, a step at a time: first the base, and then one commit with the snapshot's own
/// label, which describes the base and holds the keyspaces that are too small for one. Keyspaces keep their slots, so
/// that later commits can be copied after it unchanged.
///
/// A base takes a few bytes a key more than records do, which compression nearly always repays. Where it does not, the
/// rewrite starts again and leaves every keyspace in the form that it has.
final class Rewrite {
  private enum Phase {
    case packing(BasePacker)
    case logging(RecordCopier)
    case done
  }

  /// Set once the base is written.
  private(set) var output: StagedLog?
  private(set) var packsEveryKeyspace: Bool
  /// A longer copy would take more room than the store does, with the checkpoint that its log needs.
  let worthwhileEnd: Int

  private let snapshot: RetainedSnapshot
  private var file: StoreFile
  private let place: StorePlace
  private let settings: Settings
  private let firstTryLimit: Int
  private let erases: Bool
  private var keepsForms: Bool = false
  private var header: FileHeader
  private var phase: Phase = .done
  private var packedKeyCount: Int = 0
  private var syncedEnd: Int = 0

  /// With `erases` it is worthwhile at any size, and keeps no dictionary, since one may hold values that are gone.
  init(
    of snapshot: RetainedSnapshot, into file: StoreFile, in place: StorePlace, settings: Settings, erases: Bool = false
  ) throws {
    self.snapshot = snapshot
    self.erases = erases
    self.place = place
    self.settings = settings
    var file = file
    header = try FileHeader(
      for: &file, storeID: snapshot.generation.header.storeID, settings: settings, in: place.fileSystem)
    self.file = file
    packsEveryKeyspace = settings.format > 1
    let size = snapshot.version.size
    let indexedCount = size.tailKeyCount >= settings.tuning.mergeFloorKeys ? size.tailKeyCount : 0
    worthwhileEnd = erases ? .max : snapshot.version.position.end + JobPolicy.checkpointBytesPerKey * indexedCount
    // On a disk that is nearly full, every byte that a copy adds is one that the store's owner cannot have.
    let room = file.handle.freeBytes().map { DiskRoom(freeBytes: $0, liveBytes: size.liveBytes, settings: settings) }
    firstTryLimit = erases ? .max : min(worthwhileEnd, room.map { $0.isScarce ? $0.copyBytes : .max } ?? .max)
    begin()
  }

  var fraction: Double {
    let keyCount =
      switch phase {
      case .packing(let packer): packer.keyCount
      case .logging(let copier): packedKeyCount + copier.keyCount
      case .done: Int.max
      }
    return min(1, Double(keyCount) / Double(max(1, snapshot.version.size.keyCount)))
  }

  /// Copies about a frame. Returns false once the commit is written, synced and sealed.
  func step() throws -> Bool {
    let end: Int
    switch phase {
    case .packing(let packer):
      if try !packer.step() { try beginLog(after: packer) }
      end = packer.end
    case .logging(let copier):
      let hasMore = try copier.step()
      end = copier.builder.log.frameEnd
      if !hasMore, !mustStartAgain(at: end) {
        if snapshot.view.commitNumber > 0 { try copier.builder.writeFrame(isLast: true) }
        try output?.syncAndSeal()
        phase = .done
        return false
      }
    case .done:
      return false
    }
    if mustStartAgain(at: end) {
      try file.resize(to: 0)
      // The cipher knows the frames of the first try.
      file.cipher = try settings.keyring.makeCipher { [place] in place.fileSystem.random() }
      (keepsForms, packsEveryKeyspace, syncedEnd) = (true, false, 0)
      begin()
    } else if end - syncedEnd >= 32 * settings.tuning.frameBytes {
      // One great sync at the end would stall the commits that share the disk.
      try file.sync()
      syncedEnd = end
    }
    return true
  }

  private func mustStartAgain(at end: Int) -> Bool {
    !keepsForms && end > firstTryLimit && snapshot.view.commitNumber > 0
  }

  private func begin() {
    let slots = snapshot.view.index.slots
    let packed = slots.indices.filter { slot in
      guard settings.format > 1, !slots[slot].isVacant else { return false }
      let tally = slots[slot].tally
      return keepsForms
        ? slots[slot].base.count > 0 : tally.recordBytes + tally.baseBytes >= settings.tuning.baseFloorBytes
    }
    let hasCompressedBlocks = snapshot.version.catalog.stacks.values.contains {
      $0.base?.segments.contains { $0.figures.dictionaryBytes > 0 } == true
    }
    let writer = RunWriter(
      to: file, at: FileHeader.contentStart, hashSeed: header.hashSeed,
      checksumSeed: UInt32(truncatingIfNeeded: place.fileSystem.random()),
      compresses: settings.compresses || (keepsForms && hasCompressedBlocks),
      tuning: settings.tuning)
    (output, phase) = (nil, .packing(BasePacker(packed, of: snapshot, into: writer, tuning: settings.tuning)))
  }

  private func beginLog(after packer: BasePacker) throws {
    var records = ByteList()
    var spare = ByteList()
    let (slots, names) = (snapshot.view.index.slots, snapshot.version.catalog.names)
    for slot in slots.indices where !slots[slot].isVacant {
      let start = records.count
      if slot > 0 {
        names[slot].withStoredBytes { Record(.createKeyspace, slot: slot, key: Bytes($0)).encode(onto: &records) }
      }
      guard let description = packer.descriptions[slot], !description.isEmpty else { continue }
      description.withUnsafeBytes { Record(.base, slot: slot, value: Bytes($0)).encode(onto: &records) }
      spare.append(bytes: records.bytes.dropping(start))
    }
    if spare.count > 0 { try Spare.encrypt(&spare, for: file, at: packer.end) }
    // One bad sector should not take both the records and their spare.
    if spare.count > 0 { spare.append(zeros: min(FileHeader.blockBytes, (packer.end - FileHeader.contentStart) / 256)) }
    try file.write(spare.bytes, at: packer.end)
    (header.spareStart, header.logStart) = (packer.end, packer.end + spare.count)
    let log = try StagedLog(file, in: place, header: header, settings: settings)
    log.builder.begin(copying: CommitLabel(of: snapshot.version.position))
    try log.builder.append(encoded: records.bytes)
    let rest = slots.indices.filter { !slots[$0].isVacant && packer.descriptions[$0] == nil }
    let copier = RecordCopier(
      rest, of: snapshot, to: log.builder, keepsDictionaries: keepsForms, tuning: settings.tuning)
    (output, packedKeyCount, phase) = (log, packer.keyCount, .logging(copier))
  }
}
