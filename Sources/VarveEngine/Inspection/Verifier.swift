/// Checks a version against its file, reading with `pread` so that a bad sector is an error and no signal.
enum Verifier {
  static func verify(_ version: Version, of generation: Generation, progress: ((Double) throws -> Void)?) throws
    -> VerifyReport
  {
    let (file, header, end) = (generation.file, generation.header, version.position.end)
    var report = VerifyReport()
    report.byteCount = end
    do { _ = try FileHeader(reading: file) } catch let error as VarveError where error.kind != .io {
      report.problems.append(Damage(offset: 0, byteCount: FileHeader.byteCount, "the file header is damaged"))
    }
    for offset in FileHeader.keyBlockOffsets
    where try header.isEncrypted && report.isIntact && !FileHeader.isVouchedFor(at: offset, in: file) {
      let what = "a copy of the key block is damaged, or the header fails authentication; compact the store"
      report.problems.append(Damage(offset: offset, byteCount: KeyBlock.byteCount, what))
    }
    for offset in try Seals(reading: file, salt: header.salt).invalidOffsets {
      report.warnings.append(
        "The seal at offset \(offset) fails its checksum. Closing after the next commit replaces it.")
    }
    let size = try file.size()
    if size < end { report.problems.append(Damage(offset: size, byteCount: end - size, "the file has been cut")) }

    let survey = LogSurvey(generation.checkpoints.log.makeReader(limit: min(size, end)), knowsWriters: true)
    let replayed = IndexWriter(
      pageBytes: Tuning().pageBytes, hashSeed: header.hashSeed,
      baseFile: SegmentFile(file, end: header.spareStart, mapping: nil))
    var base = BaseSurvey(file, end: header.spareStart, hashSeed: header.hashSeed)
    var misfit: Damage?
    var fraction = 0.0
    var spare = ByteList()
    func advance(to offset: Int) throws {
      fraction = max(fraction, 0.9 * Double(offset) / Double(end))
      try progress?(fraction)
    }
    try survey.run(progress: progress.map { _ in { try advance(to: Int($0 * Double(end))) } }) { record, _, location in
      do { try replayed.apply(record, at: location, of: file) } catch {
        let what = "a record does not fit those before it"
        misfit = misfit ?? Damage(offset: location.offset, byteCount: record.bytes.count, what)
      }
      guard record.kind == .base else { return }
      _ = try base.run(record.value, keyspace: survey.names[record.slot], progress: advance) { _, _ in }
      if record.slot > 0 {
        survey.names[record.slot]?.withStoredBytes {
          Record(.createKeyspace, slot: record.slot, key: Bytes($0)).encode(onto: &spare)
        }
      }
      spare.append(bytes: record.bytes)
    }
    report.problems += base.damage + survey.damage
    (report.commitCount, report.recordCount) = (survey.commitCount, survey.recordCount + base.entryCount)
    // After damage, records that do not fit and an index that differs are only its echoes.
    if report.isIntact, let problem = try misfit ?? compare(version, with: replayed) { report.problems.append(problem) }
    if report.isIntact, try !holdsSpare(spare.bytes, in: file, header: header) {
      let what = "the spare description of the base is damaged; compact the store"
      report.problems.append(Damage(offset: header.spareStart, byteCount: header.logStart - header.spareStart, what))
    }
    extendLifetime(spare)
    if version.view.index.hasDamagedRuns {
      report.warnings.append("Part of the checkpoint was rebuilt from the log. The next close replaces it.")
    }
    try progress?(1)
    return report
  }

  private static func holdsSpare(_ spare: Bytes, in file: StoreFile, header: FileHeader) throws -> Bool {
    let window = LogWindow(file, limit: header.logStart)
    defer { extendLifetime(window) }
    let end = header.spareStart + spare.count + (spare.count > 0 ? file.recordGap : 0)
    guard let stored = try window.bytes(at: header.spareStart, count: end - header.spareStart) else { return false }
    return try Spare.records(in: stored, of: file, at: header.spareStart).compare(spare) == 0
      && window.endOfContent(from: end) == end
  }

  private static func compare(_ version: Version, with replayed: IndexWriter) throws -> Damage? {
    let slots = version.view.index.slots
    for slot in 0..<max(slots.count, replayed.slots.count) {
      let found = slot < slots.count ? slots[slot] : KeyspaceSlot()
      let wanted = slot < replayed.slots.count ? replayed.slots[slot] : KeyspaceSlot()
      guard found.stamp == wanted.stamp, found.tally.isInDoubt || found.tally.keyCount == wanted.tally.keyCount,
        found.baseKeyCount == wanted.baseKeyCount, try haveSameChanges(found, wanted, in: version.view.index)
      else {
        let what =
          "the index of keyspace \(slot) disagrees with the log; remove the checkpoint and open the store again"
        return Damage(offset: FileHeader.contentStart, byteCount: version.position.end - FileHeader.contentStart, what)
      }
    }
    return nil
  }

  /// Whether a walk and a search of the layers above the base both give what the replayed tree has. They may also have
  /// deletions of keys that the base never had.
  private static func haveSameChanges(_ found: KeyspaceSlot, _ replayed: KeyspaceSlot, in index: IndexView) throws
    -> Bool
  {
    var changes = MergeCursor(trees: (found.tree, found.frozen), runs: found.runs, base: .empty, showsDeletions: true)
    var buffer = BlockBuffer()
    var lastKey = ByteList()
    var matchCount = 0
    try changes.seek(from: nil, to: nil)
    while let layer = changes.current {
      let (key, location) = (layer.pointee.key, Location(packed: layer.pointee.value))
      let searched =
        try found.tree.find(key)
        ?? found.olderLocation(of: key, hash: KeyHash(key, seed: index.hashSeed), buffer: &buffer)
      let wanted = replayed.tree.find(key)
      guard searched?.bits ?? 0 == location.bits, wanted?.bits ?? 0 == location.bits,
        matchCount == 0 || lastKey.bytes.compare(key) < 0
      else { return false }
      if wanted != nil { matchCount += 1 }
      lastKey.count = 0
      lastKey.append(bytes: key)
      try changes.step()
    }
    return matchCount == replayed.tree.entryCount
  }
}
