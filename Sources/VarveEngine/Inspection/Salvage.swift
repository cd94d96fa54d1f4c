/// Copies what is intact of a damaged store's base and log into a new store, as one commit. Everything before the furthest claim
/// of a sync was committed, so there each record stands alone. Past it only whole commits count, as in recovery.
struct Salvage {
  private let builder: CommitBuilder

  static func run(_ source: StorePlace, to destination: StorePlace, keyring: Keyring, progress: ((Double) -> Void)?)
    throws
    -> SalvageReport
  {
    try keyring.validate(forFormat: Limits.newestFormat)
    guard var file = try source.open(.read) else {
      throw VarveError(.notFound, "There is no store at \(source.path). Check the path.")
    }
    var losses: [Damage] = []
    let layout = try layout(of: file, losses: &losses)
    file.cipher = try keyring.unlock(keyBlock(of: file, layout: layout, losses: &losses), of: file.path) {
      source.fileSystem.random()
    }
    let whole = LogWindow(file, limit: try file.size())
    let end = try committedEnd(of: file, layout: layout, size: whole.limit)
    let start = LogPosition(startingAt: layout.logStart)
    let survey = LogSurvey(
      CommitReader(file, salt: layout.salt, after: start, limit: min(end, whole.limit)), knowsWriters: false)
    var base = BaseSurvey(file, end: layout.baseEnd, hashSeed: nil)

    let keyCount = try destination.createStore(accessOf: file) { staged in
      var settings = Settings()
      (settings.format, settings.keyring) = (file.cipher == nil ? layout.format : Limits.newestFormat, keyring)
      let output = try StagedLog(staged, in: destination, settings: settings)
      let salvage = Salvage(builder: output.builder)
      output.builder.beginNext(at: destination.fileSystem.now(), indexedLiveBytes: 0)
      // The records that describe the base stand twice, and the first intact one of each counts.
      var (spareNames, filled): ([Int: String], Set<Int>) = ([:], [])
      func keep(_ record: Record, value: Bytes, offset: Int) throws {
        if record.kind == .createKeyspace, let name = spareNames.removeValue(forKey: record.slot),
          name == record.key.text
        {
          return
        }
        if record.kind == .dropKeyspace { spareNames[record.slot] = nil }
        if record.kind == .base, filled.contains(record.slot) { return }
        var isUsable = try salvage.keep(record, value: value)
        if isUsable, record.kind == .base {
          let name = output.builder.index.catalog.names[record.slot]
          isUsable = try base.run(value, keyspace: name, progress: { progress?(Double($0) / Double(max($0, end))) }) {
            try output.builder.put($0, $1, slot: record.slot)
          }
          filled.insert(record.slot)
        }
        if !isUsable { losses.append(Damage(offset: offset, byteCount: record.bytes.count, "a record is malformed")) }
      }
      for (record, offset) in try spareRecords(in: whole, layout: layout) {
        try keep(record, value: record.value, offset: offset)
        if record.kind == .createKeyspace { spareNames[record.slot] = record.key.text }
      }
      try survey.run(progress: progress) { try keep($0, value: $1, offset: $2.offset) }
      try output.builder.writeFrame(isLast: true)
      try output.syncAndSeal()
      return output.builder.index.view.size.keyCount
    }
    losses += base.damage + survey.damage
    if end > whole.limit {
      losses.append(Damage(offset: whole.limit, byteCount: end - whole.limit, "the file has been cut"))
    } else if case let contentEnd = try whole.endOfContent(from: end), contentEnd > end {
      losses.append(Damage(offset: end, byteCount: contentEnd - end, "the last commits are unfinished or damaged"))
    }
    progress?(1)
    return SalvageReport(keyCount: keyCount, losses: losses.sorted { $0.offset < $1.offset })
  }

  /// What a salvage needs of the header.
  private struct Layout {
    var salt: UInt64
    var format: Int
    var spareStart: Int = FileHeader.contentStart
    var logStart: Int = FileHeader.contentStart
    var baseEnd: Int
    /// Nil if the header is damaged.
    var isEncrypted: Bool?
  }

  /// Either copy will do. Nil for a plain file.
  private static func keyBlock(of file: StoreFile, layout: Layout, losses: inout [Damage]) throws -> KeyBlock? {
    if layout.isEncrypted == false { return nil }
    let blocks = try FileHeader.keyBlockOffsets.map { (offset: $0, block: try FileHeader.keyBlock(at: $0, of: file)) }
    guard let block = blocks.compactMap(\.block).first else {
      if layout.isEncrypted == nil { return nil }
      throw VarveError(
        .corrupt,
        "Both copies of the key block of \(file.path) are damaged, so nothing can be decrypted. Restore a backup.")
    }
    for (offset, copy) in blocks where copy == nil {
      losses.append(Damage(offset: offset, byteCount: KeyBlock.byteCount, "a copy of the key block is damaged"))
    }
    return block
  }

  /// A damaged header still gives its salt if a seal bears it out, as it stands or with one byte changed. If it no
  /// longer says where the log starts, the first frame does.
  private static func layout(of file: StoreFile, losses: inout [Damage]) throws -> Layout {
    do {
      let header = try FileHeader(reading: file)
      return Layout(
        salt: header.salt, format: header.format, spareStart: header.spareStart, logStart: header.logStart,
        baseEnd: header.spareStart, isEncrypted: header.isEncrypted)
    } catch let error as VarveError where error.kind == .corrupt || error.kind == .notAStore {
      let window = LogWindow(file, limit: try file.size())
      guard let start = try window.bytes(at: 0, count: FileHeader.contentStart)?.start, let salt = salt(sealedIn: start)
      else { throw error }
      losses.append(Damage(offset: 0, byteCount: FileHeader.byteCount, "the file header is damaged"))
      var layout = Layout(salt: salt, format: start.u32(8) == 1 ? 1 : Limits.newestFormat, baseEnd: window.limit)
      if let extent = FileHeader.baseExtent(inHeader: start, salt: salt) {
        (layout.spareStart, layout.logStart) = extent
      } else if layout.format > 1 {
        let reader = CommitReader(file, salt: salt, after: LogPosition(), limit: window.limit)
        if let first = try reader.nextStretch(), first.header == nil {
          (layout.spareStart, layout.logStart) = (first.end, first.end)
        }
      }
      return layout
    }
  }

  private static func salt(sealedIn header: UnsafeRawPointer) -> UInt64? {
    for change in 0..<8 * 256 {
      let salt = header.u64(FileHeader.saltOffset) ^ UInt64(change % 256) << (change / 256 * 8)
      if Seals.offsets.contains(where: { Seals.decode(header + $0, salt: salt, offset: $0) != nil }) { return salt }
    }
    return nil
  }

  /// Those before the first that is damaged. They last until the window's next use.
  private static func spareRecords(in window: LogWindow, layout: Layout) throws -> [(Record, offset: Int)] {
    let count = min(layout.logStart, window.limit) - layout.spareStart
    guard count > 0, count <= FrameHeader.payloadLimit,
      let stored = try window.bytes(at: layout.spareStart, count: count)
    else { return [] }
    let bytes = try Spare.records(in: stored, of: window.file, at: layout.spareStart)
    var (records, done): ([(Record, offset: Int)], Int) = ([], 0)
    while let record = Record(parsing: bytes.dropping(done)), record.isIntact {
      records.append((record, layout.spareStart + done))
      done += record.bytes.count
    }
    return records
  }

  private static func committedEnd(of file: StoreFile, layout: Layout, size: Int) throws -> Int {
    let salt = layout.salt
    var end = max(layout.logStart, try Seals(reading: file, salt: salt).end)
    let whole = CommitReader(file, salt: salt, after: LogPosition(startingAt: layout.logStart), limit: size)
    while let stretch = try whole.nextStretch() {
      if let claim = stretch.header?.durableEnd, claim <= stretch.offset { end = max(end, claim) }
    }
    let tail = CommitReader(file, salt: salt, atOffset: end, limit: size)
    while let frame = try tail.nextChained() {
      if frame.header.isLast { end = tail.position.end }
    }
    return end
  }

  /// Returns false for a record that cannot be used. Where a keyspace's creation or drop was lost, it is inferred.
  private func keep(_ record: Record, value: Bytes) throws -> Bool {
    let slot = record.slot
    guard slot < Limits.keyspaceCount else { return false }
    let isOccupied = builder.index.view.isOccupied(slot)
    switch record.kind {
    case .put, .putCompressed, .putWithDictionary:
      if !isOccupied { try create("salvaged-\(slot)", slot: slot) }
      try builder.put(record.key, value, slot: slot)
    case .delete:
      if isOccupied { try builder.delete(record.key, slot: slot) }
    case .createKeyspace:
      guard slot > 0, let name = record.key.text, !name.isEmpty else {
        return false
      }
      if isOccupied { try builder.dropKeyspace(slot: slot) }
      if let older = holder(of: name) { try builder.dropKeyspace(slot: older) }
      try create(name, slot: slot)
    case .dropKeyspace:
      if isOccupied, slot > 0 { try builder.dropKeyspace(slot: slot) }
    case .dictionary:
      break
    case .base:
      if !isOccupied { try create("salvaged-\(slot)", slot: slot) }
    }
    return true
  }

  private func create(_ name: String, slot: Int) throws {
    var free = name
    while holder(of: free) != nil { free += "+" }
    try builder.createKeyspace(free, slot: slot)
  }

  private func holder(of name: String) -> Int? { builder.index.view.keyspace(named: name)?.slot }
}
