/// A checkpoint that has been found to belong to a log. Its pages are not read yet.
struct Checkpoint {
  let file: StoreFile
  let isWritable: Bool
  let header: CheckpointHeader
  let manifest: Manifest
  let pages: CheckpointPages
  private let catalog: Catalog

  /// Nil on any doubt, whatever the cause: the log holds everything that a checkpoint does.
  init?(beside log: StoreFile, in place: StorePlace, header logHeader: FileHeader, options: KeyValueStore.Options) {
    let writable = options.isReadOnly ? nil : try? place.checkpoint.open(.write)
    guard let file = writable ?? (try? place.checkpoint.open(.read)), let size = try? file.size(),
      let header = try? CheckpointHeader.read(from: file, size: size), header.logSalt == logHeader.salt,
      let manifest = try? Self.readManifest(header, from: file),
      (try? log.holds(manifest.position, salt: logHeader.salt)) == true,
      let dictionaries = try? Self.readDictionaries(of: manifest, from: log),
      let pages = CheckpointPages(file, header: header, manifest: manifest, log: log, tuning: options.tuning)
    else { return nil }
    self.file = file
    self.header = header
    self.manifest = manifest
    self.pages = pages
    catalog = Catalog(names: manifest.names, dictionaries: dictionaries)
    // Keys are as secret as the store, whose mode may have narrowed since.
    isWritable = writable != nil && (try? file.adoptAccess(of: log)) != nil
  }

  func restore(into index: IndexWriter) {
    manifest.trees.withUnsafeBufferPointer { index.trees.assign($0) }
    index.catalog = catalog
    index.totals = manifest.totals
    index.editor.source = pages.source
  }

  private static func readManifest(_ header: CheckpointHeader, from file: StoreFile) throws -> Manifest? {
    var bytes = ByteList()
    defer { extendLifetime(bytes) }
    try file.read(into: bytes.reserve(header.manifestCount), exactly: header.manifestCount, at: header.manifestOffset)
    bytes.count = header.manifestCount
    return bytes.bytes.crc() == header.manifestCRC ? Manifest.decode(bytes.bytes) : nil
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
      dictionaries.append(Catalog.Dictionary(location: location, bytes: Array(record.value.buffer)))
    }
    return dictionaries
  }
}
