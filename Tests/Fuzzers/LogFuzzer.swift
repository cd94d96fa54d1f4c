import CrashSimulation
import VarveEngine
import VarveTesting

/// The file header, seals, base, frames and records, as opening, reading, `verify`, compaction and `salvage` parse them.
///
/// An input is a byte of flags and then a store's file, without the padding around its seals and key blocks.
struct LogFuzzer: Fuzzer {
  private struct Flags: OptionSet {
    static let signsHeader: Flags = Flags(rawValue: 1)
    static let signsFrames: Flags = Flags(rawValue: 2)
    static let signsRecords: Flags = Flags(rawValue: 4)
    static let clipsFrames: Flags = Flags(rawValue: 8)
    static let isReadOnly: Flags = Flags(rawValue: 16)
    static let isUnmapped: Flags = Flags(rawValue: 32)
    static let salvages: Flags = Flags(rawValue: 64)

    let rawValue: UInt8
  }

  let seeds: [[UInt8]]
  private let encryption: Encryption?
  private let fields: [Range<Int>]

  init(encryption: Encryption?) throws {
    let keyBlocks: [Range<Int>] = encryption == nil ? [] : Forgery.keyBlockOffsets.map { $0..<$0 + 120 }
    let fields: [Range<Int>] = [0..<68] + Forgery.sealOffsets.map { $0..<$0 + 12 } + keyBlocks
    (self.encryption, self.fields) = (encryption, fields)
    var configuration: Configuration = Configuration(seed: 12)
    configuration.options.encryption = encryption
    configuration.options.tuning.growthStepBytes = 0
    // Segments are large enough for a dictionary to pay, and a copy is kept whatever its size.
    (configuration.options.tuning.segmentKeys, configuration.options.tuning.mergeFloorKeys) = (32, 1)
    var seeds: [[UInt8]] = []
    for seed in UInt64(0)..<6 {
      var maker: EditMaker = EditMaker(seed: seed)
      let disk: SimulatedDisk = SimulatedDisk(seed: seed)
      let store: KeyValueStore = try configuration.open(on: disk)
      let long: Edit = .put(keyspace: "log", key: "long", value: maker.random.noise(1030))
      let first: [Edit] =
        switch seed % 3 {
        case 0: maker.similarRecords()
        case 1: maker.newKeys() + maker.newKeys() + [long]
        default: maker.small()
        }
      for (index, edits) in [first, maker.large(), maker.small()].enumerated() {
        try store.write { for edit in edits { try edit.apply(to: &$0) } }
        if index == 0, seed % 3 < 2 { try store.compact() }
      }
      if seed % 2 == 0 { try store.close() }
      let file: [UInt8] = disk.image[Configuration.storePath] ?? []
      let body: [UInt8] = fields.flatMap { file[$0] } + file[Forgery.logStart...]
      seeds += ([0, 15, 7 | 16 | 32, 15 | 64] as [UInt8]).map { [$0] + body }
    }
    self.seeds = seeds
  }

  func run(_ input: [UInt8]) throws -> Bool {
    let flags: Flags = Flags(rawValue: input.first ?? 0)
    var image: DiskImage = DiskImage()
    image[Configuration.storePath] = file(from: input.dropFirst(), flags: flags)
    let disk: SimulatedDisk = SimulatedDisk(image: image, seed: 0)
    var configuration: Configuration = Configuration(seed: flags.contains(.isUnmapped) ? 14 : 12)
    configuration.options.encryption = encryption
    configuration.options.isReadOnly = flags.contains(.isReadOnly)
    if flags.contains(.salvages) { try salvage(on: disk, configuration.readOnly) }

    disk.startRecording()
    guard let store = try unlessRefused({ try configuration.open(on: disk) }) else {
      try requireNoChange(to: image[Configuration.storePath] ?? [], by: disk.finishRecording().changes)
      return false
    }
    defer { withExtendedLifetime(store) { disk.killProcesses() } }
    let isIntact: Bool = try store.verify().isIntact
    // A forged base can hold keys out of order, and a forged header another seed for its hashes. Only `verify` looks.
    let isTrue: Bool = isIntact || flags.isDisjoint(with: [.signsRecords, .signsHeader])
    let before: Observation? = try unlessRefused { try Observation(of: store, expectingAgreement: isTrue) }
    try unlessRefused { try store.walkBackwards() }
    try unlessRefused { try store.forEachCommit { _ in true } }
    _ = try store.statistics()
    guard before != nil || !isIntact else { throw Violation("verify passed a store that cannot be read") }
    if configuration.options.isReadOnly { return isIntact }
    try unlessRefused {
      try store.compact()
      guard try !isTrue || before?.listing.isSame(as: Observation(of: store).listing) != false else {
        throw Violation("a compaction changed the contents")
      }
      try store.applyEdits()
    }
    return isIntact
  }

  /// An early repair may have written bytes again, as they were, before a record was refused.
  private func requireNoChange(to file: [UInt8], by changes: [DiskChange]) throws {
    for change in changes {
      switch change {
      case .sync: continue
      case .write(_, let offset, let bytes) where file.dropFirst(offset).starts(with: bytes): continue
      default: throw Violation("a refused file was changed")
      }
    }
  }

  private func salvage(on disk: SimulatedDisk, _ configuration: Configuration) throws {
    let report: SalvageReport? = try unlessRefused {
      try KeyValueStore.salvage(
        Configuration.storePath, to: "/saved", encryption: encryption, fileSystem: SimulatedProcess(on: disk))
    }
    guard try report == nil || configuration.open(on: disk, path: "/saved").verify().isIntact else {
      throw Violation("salvage wrote a damaged store")
    }
  }

  private func file(from body: ArraySlice<UInt8>, flags: Flags) -> [UInt8] {
    guard body.count >= fields.joined().count else { return [UInt8](body) }
    var forgery: Forgery = Forgery(bytes: [UInt8](repeating: 0, count: Forgery.logStart))
    var rest: ArraySlice<UInt8> = body
    for field in fields {
      forgery.bytes.replaceSubrange(field, with: rest.prefix(field.count))
      rest = rest.dropFirst(field.count)
    }
    forgery.bytes += rest
    if flags.contains(.signsHeader) { forgery.signFileHeader() }
    if flags.contains(.signsFrames) {
      forgery.signFrames(records: flags.contains(.signsRecords), clipping: flags.contains(.clipsFrames))
    }
    return forgery.bytes
  }
}
