/// Walks committed log, stepping over damage where replay would stop. It hands on each record whose checksum holds.
final class LogSurvey {
  /// Gets an intact record with its plain value.
  typealias Visit = (Record, Bytes, Location) throws -> Void

  private(set) var damage: [Damage] = []
  private(set) var commitCount: Int = 0
  private(set) var recordCount: Int = 0
  /// The plain value of the compressed record being handed on.
  private var plain: ByteList = ByteList()
  private var decrypted: ByteList = ByteList()
  private var dictionaries: [Int: [UInt8]] = [:]
  /// The keyspaces' names by slot, as far as their records have survived.
  private(set) var names: [Int: String] = [0: ""]
  private let reader: CommitReader
  /// Whether the file's cipher knows the writer of each frame, as it does once the store has been opened.
  private let knowsWriters: Bool
  /// Of an encrypted log: the last frame with an authentic voucher.
  private var vouched: (end: Int, writer: UInt64)

  /// The reader's limit must be the end of a commit, or of a file that was cut.
  init(_ reader: CommitReader, knowsWriters: Bool) {
    self.reader = reader
    self.knowsWriters = knowsWriters
    vouched = (reader.position.end, 0)
  }

  func run(progress: ((Double) throws -> Void)?, _ visit: Visit) throws {
    let limit = reader.window.limit
    var reportedOffset = 0
    while let stretch = try reader.nextStretch() {
      let (offset, start) = (stretch.offset, stretch.offset + FrameHeader.byteCount)
      if let header = stretch.header {
        if !stretch.isInSequence {
          let what = "a frame does not follow from the one before it"
          damage.append(Damage(offset: offset, byteCount: FrameHeader.byteCount, commitNumber: header.commit, what))
        }
        if header.isLast { commitCount += 1 }
        try walk(from: start, to: min(stretch.end, limit), header: header, visit)
      } else {
        let byteCount = min(stretch.end, start) - offset
        damage.append(Damage(offset: offset, byteCount: byteCount, "a frame header fails its checksum"))
        if start < stretch.end { try walk(from: start, to: stretch.end, header: nil, visit) }
      }
      if stretch.end - reportedOffset >= 1 << 20 {
        reportedOffset = stretch.end
        try progress?(min(1, Double(stretch.end) / Double(limit)))
      }
    }
  }

  private func walk(from start: Int, to end: Int, header: FrameHeader?, _ visit: Visit) throws {
    if let cipher = reader.window.file.cipher {
      return try walk(from: start, to: end, header: header, decryptingWith: cipher, visit)
    }
    let count = min(end - start, FrameHeader.payloadLimit)
    guard let payload = try reader.window.bytes(at: start, count: count) else { return }
    let (knownCount, commit) = (damage.count, header?.commit)
    var done = 0
    while done < count, let record = Record(parsing: payload.dropping(done)) {
      let (offset, size) = (start + done, record.bytes.count)
      if !record.isIntact {
        // Its length is believed only if it leads to another record. Searching for one could find a copy in a value.
        guard done + size == count || Record(parsing: payload.dropping(done + size))?.isIntact == true else { break }
        noteDamage(to: record, at: offset, commit: commit, "fails its checksum")
      } else {
        try take(record, at: Location(offset: offset, size: size), commit: commit, visit)
      }
      done += size
    }
    conclude(payload, from: start, to: end, done: done, header: header, knownCount: knownCount)
  }

  /// The same for an encrypted frame. Its records open even if its voucher does not, so long as their writer is known.
  private func walk(
    from start: Int, to end: Int, header: FrameHeader?, decryptingWith cipher: FileCipher, _ visit: Visit
  ) throws {
    let (frameOffset, count) = (start - FrameHeader.byteCount, min(end - start, FrameHeader.payloadLimit))
    guard let frame = try reader.window.bytes(at: frameOffset, count: FrameHeader.byteCount + count) else { return }
    let (payload, knownCount, commit) = (frame.dropping(FrameHeader.byteCount), damage.count, header?.commit)
    guard count >= Voucher.byteCount else {
      return damage.append(Damage(offset: start, byteCount: count, commitNumber: commit, "a frame is cut"))
    }
    var writers = [payload.start.u64(0), vouched.writer]
    var isAuthentic = false
    if let voucher = try Voucher.authentic(in: frame, at: frameOffset, cipher: cipher) {
      isAuthentic =
        knowsWriters
        ? voucher.writer == cipher.writers.writer(at: frameOffset)
        : vouched.end != frameOffset || vouched.writer == voucher.previousWriter
      (writers, vouched) = ([voucher.writer], (end, voucher.writer))
    }
    if header != nil, !isAuthentic {
      damage.append(
        Damage(offset: start, byteCount: Voucher.byteCount, commitNumber: commit, "a frame fails authentication"))
    }
    /// Those of one box, if it holds nothing else. They last until the next call.
    func records(at place: Int) throws -> [Record]? {
      guard let box = RecordBox.first(in: payload.dropping(place)) else { return nil }
      for writer in writers {
        let place = RecordBox.place(at: start + place, by: writer)
        guard var rest = try cipher.decrypt(box.dropping(4), into: decrypted.reserve(box.count), at: place) else {
          continue
        }
        var found: [Record] = []
        while let record = Record(parsing: rest), record.isIntact {
          found.append(record)
          rest = rest.dropping(record.bytes.count)
        }
        let mayShare = box.count - RecordBox.overhead <= RecordBox.sharedBytes
        return rest.count == 0 && (found.count == 1 || found.count > 1 && mayShare) ? found : nil
      }
      return nil
    }
    var done = Voucher.byteCount
    while let size = RecordBox.first(in: payload.dropping(done))?.count {
      if let found = try records(at: done) {
        var skip = 0
        for record in found {
          let location = Location(inBoxAt: start + done, skip: skip, count: record.bytes.count)
          try take(record, at: location, commit: commit, visit)
          skip += record.bytes.count
        }
      } else {
        guard try done + size == count || records(at: done + size) != nil else { break }
        let what = "a box of records fails authentication"
        damage.append(Damage(offset: start + done, byteCount: size, commitNumber: commit, what))
      }
      done += size
    }
    conclude(payload, from: start, to: end, done: done, header: header, knownCount: knownCount)
  }

  private func take(_ record: Record, at location: Location, commit: UInt64?, _ visit: Visit) throws {
    guard let value = plainValue(of: record) else {
      return noteDamage(to: record, at: location.offset, commit: commit, "does not decompress")
    }
    recordCount += 1
    if record.kind == .createKeyspace { names[record.slot] = record.key.text }
    try visit(record, value, location)
  }

  /// Reports what is left of a frame after `done` bytes of its payload, or damage that no record has accounted for.
  private func conclude(
    _ payload: Bytes, from start: Int, to end: Int, done: Int, header: FrameHeader?, knownCount: Int
  ) {
    let (count, commit) = (payload.count, header?.commit)
    if start + done < end {
      damage.append(
        Damage(offset: start + done, byteCount: end - start - done, commitNumber: commit, "records cannot be read"))
    } else if let header, damage.count == knownCount, header.payloadCount != count || header.payloadCRC != payload.crc()
    {
      damage.append(
        Damage(offset: start, byteCount: count, commitNumber: commit, "a frame is cut or fails its checksum"))
    }
  }

  private func noteDamage(to record: Record, at offset: Int, commit: UInt64?, _ what: String) {
    var found = Damage(offset: offset, byteCount: record.bytes.count, commitNumber: commit, "\(name(record)) \(what)")
    if record.kind.isPut || record.kind == .delete {
      found.record = Damage.RecordName(keyspace: names[record.slot], key: Array(record.key.buffer))
    }
    damage.append(found)
  }

  private func plainValue(of record: Record) -> Bytes? {
    if record.isWellFormedDictionary { dictionaries[record.dictionary] = Array(record.value.buffer) }
    guard record.kind.isCompressed else { return record.value }
    guard let dictionary = record.kind == .putWithDictionary ? dictionaries[record.dictionary] : [],
      dictionary.withUnsafeBytes({ record.decompress(dictionary: Bytes($0), into: &plain) })
    else { return nil }
    return plain.bytes
  }

  private func name(_ record: Record) -> String { "the record of " + Damage.name(ofKey: Array(record.key.buffer)) }
}
