/// A checkpoint that has been found to belong to a log. Its runs are not read yet.
struct Checkpoint {
  let segments: SegmentFile
  let isWritable: Bool
  /// The end of the commit that it has the index of.
  let position: LogPosition
  let syncedEnd: Int
  let manifestCRC: UInt32
  let index: IndexWriter

  /// Nil on any doubt, whatever the cause: the log holds everything that a checkpoint does.
  init?(beside log: LogSource, base: SegmentFile?, in place: StorePlace, settings: Settings) {
    let writable = settings.isReadOnly ? nil : try? place.checkpoint.open(.write)
    guard var file = writable ?? (try? place.checkpoint.open(.read)),
      let header = try? CheckpointHeader.read(from: file), header.logSalt == log.header.salt,
      let manifest = try? Self.readManifest(header, from: file, with: log.file.cipher),
      manifest.syncedEnd >= log.header.logStart,
      let position = try? log.file.find(manifest.position, header: log.header),
      let dictionaries = try? Self.readDictionaries(of: manifest, from: log.file),
      (try? log.file.vouches(for: position)) == true
    else { return nil }
    file.cipher = log.file.cipher
    let end = header.manifestOffset
    let hasRuns = manifest.slots.contains { $0?.runs.isEmpty == false }
    segments = SegmentFile(file, end: end, mapping: settings.mapsFile && hasRuns ? file.handle.map(atLeast: end) : nil)
    var slots = manifest.slots.map { $0.map { KeyspaceSlot(named: $0.name) } ?? KeyspaceSlot() }
    var stacks = RunStacks()
    for case (let slot, let entry?) in manifest.slots.enumerated() {
      slots[slot].tally = entry.tally
      if entry.runs.isEmpty, entry.base.isEmpty { continue }
      guard let stack = RunStack(entry, slot: slot, runsIn: segments, baseIn: base, log: log) else { return nil }
      stacks[slot] = stack
      slots[slot].link(stack)
    }
    for dictionary in dictionaries where dictionary.slot < slots.count {
      slots[dictionary.slot].dictionaryBytes = Int32(dictionary.location.size)
    }
    let catalog = Catalog(names: manifest.slots.map { $0?.name ?? "" }, dictionaries: dictionaries, stacks: stacks)
    index = slots.withUnsafeBufferPointer { slots in
      let view = IndexView(slots: slots, hashSeed: log.header.hashSeed, catalog: .passUnretained(catalog))
      return IndexWriter(
        resuming: IndexState(view: view, totals: manifest.totals, position: position),
        pageBytes: settings.tuning.pageBytes)
    }
    extendLifetime(catalog)
    self.position = position
    (syncedEnd, manifestCRC) = (manifest.syncedEnd, header.manifestCRC)
    // Keys are as secret as the store, whose mode may have narrowed since.
    isWritable = writable != nil && (try? file.adoptAccess(of: log.file)) != nil
  }

  private static func readManifest(_ header: CheckpointHeader, from file: StoreFile, with cipher: FileCipher?) throws
    -> Manifest?
  {
    var bytes = ByteList()
    defer { extendLifetime(bytes) }
    try file.read(into: bytes.reserve(header.manifestCount), exactly: header.manifestCount, at: header.manifestOffset)
    bytes.count = header.manifestCount
    guard bytes.bytes.crc() == header.manifestCRC else { return nil }
    guard let cipher else { return Manifest.decode(bytes.bytes) }
    return try Manifest.decrypt(bytes.bytes, at: header.manifestOffset, with: cipher)
  }

  private static func readDictionaries(of manifest: Manifest, from log: StoreFile) throws -> [Catalog.Dictionary]? {
    var dictionaries: [Catalog.Dictionary] = []
    var bytes = ByteList()
    defer { extendLifetime(bytes) }
    for location in manifest.dictionaries {
      guard location.size <= LZ4.dictionaryLimit + Record.headerLimit else { return nil }
      try log.read(into: bytes.reserve(location.size), exactly: location.size, at: location.offset)
      guard let record = Record(parsing: Bytes(start: bytes.start, count: location.size)), record.isIntact,
        record.isWellFormedDictionary, record.dictionary == dictionaries.count
      else { return nil }
      dictionaries.append(Catalog.Dictionary(record, at: location))
    }
    return dictionaries
  }
}

extension RunStack {
  /// Nil if a description is malformed.
  convenience init?(
    _ entry: Manifest.Entry, slot: Int, runsIn file: SegmentFile, baseIn baseFile: SegmentFile?, log: LogSource
  ) {
    let runs = entry.runs.compactMap { logEnd, description in
      Run(description, in: file).map { CheckpointRun($0, slot: slot, logEnd: logEnd, log: log) }
    }
    let base = baseFile.flatMap { Run(entry.base, in: $0) }
    guard runs.count == entry.runs.count, (base == nil) == entry.base.isEmpty else { return nil }
    self.init(runs: runs, base: base)
  }
}
