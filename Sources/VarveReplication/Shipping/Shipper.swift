// Keeps one replica up to date with one store. The backlog is the store's own file, so it takes no memory.
//
// Pieces are numbered and only ever created, so of two writers that want the same number, one loses. Whenever a create
// is lost or a request fails, the shipper forgets the replica's newest piece and joins again: it reads that piece, and
// decides afresh whether this copy may follow it. That one path serves a restart, a timeout that took effect, and a
// takeover by another copy.

import VarveEngine

/// One thread at a time.
final class Shipper {
  /// Another piece has the number that was wanted, or retention has passed that number.
  private struct Overtaken: Error {}

  private static var markerKey: String { "varve-replica" }

  /// The replica's newest piece, which this copy wrote.
  private(set) var tip: PieceHeader?

  private let log: ReplicaLog
  private let path: String
  private let fileSystem: any FileSystem
  private let writer: KeyValueStore?
  private let retentionMicroseconds: Int64
  private let cancellation: Cancellation
  /// The file that was last shipped from.
  private var source: LogTail?
  private var note: ReplicaNote?
  private var token: UInt64 = 0
  private var isJoined: Bool = false
  private var hasCheckedService: Bool = false

  /// It makes no request, and throws if there is no store at the path.
  init(
    _ log: ReplicaLog, path: String, in fileSystem: any FileSystem, writer: KeyValueStore?,
    retentionMicroseconds: Int64, cancellation: Cancellation
  ) throws {
    (self.log, self.path, self.fileSystem, self.writer) = (log, path, fileSystem, writer)
    (self.retentionMicroseconds, self.cancellation) = (retentionMicroseconds, cancellation)
    source = try LogTail(path: path, in: fileSystem, writer: writer)
  }

  /// Returns once every commit that was made before the call is in the replica. With nothing new it makes no request.
  func ship() throws {
    do {
      let note = try note ?? lockNote()
      for _ in 0..<8 {
        do { return try catchUp(note) } catch is Overtaken { isJoined = false }
      }
      throw VarveError(.io, "Cannot add to \(log.name): the service keeps refusing its next object.")
    } catch {
      isJoined = false
      // An outage must not keep a replaced file on the disk. The new file has its commits, though not one by one.
      if (try? source?.isCurrent) != true { source = nil }
      throw (error as? Flaw).map { VarveError(.corrupt, "\($0.description). Replicate to a new location.") } ?? error
    }
  }

  /// Lets go of the store's file and of the note's lock.
  func leave() { (source, note, isJoined) = (nil, nil, false) }

  private func catchUp(_ note: ReplicaNote) throws {
    let current =
      try source.flatMap { try $0.isCurrent ? $0 : nil } ?? LogTail(path: path, in: fileSystem, writer: writer)
    if !isJoined { try join(current, note) }
    // The last commits of a replaced file become restore points too.
    if let old = source, old !== current, try continues(old) { try append(from: old, note) }
    source = current
    guard try continues(current) else {
      if let tip { try requireDescent(of: current, from: tip, isVouchedFor: true) }
      let last = try current.durableCommits(after: current.start, strideBytes: .max).last ?? current.start
      return try rebase(on: current, upTo: last, note)
    }
    guard try append(from: current, note), let tip, isBaseDue(after: tip) else { return }
    try current.checkFrames(upTo: tip.last)
    try rebase(on: current, upTo: tip.last, note)
  }

  // MARK: Joining

  private func lockNote() throws -> ReplicaNote {
    var waitedMilliseconds = 0
    while true {
      do {
        let note = try ReplicaNote(beside: path, for: log.name, in: fileSystem)
        // An earlier run's first piece may still be on its way, and must be known for ours if it arrives.
        let pending = note.claiming?.token == note.claimed?.token ? nil : note.claiming?.token
        (self.note, token) = (note, pending ?? fileSystem.random())
        return note
      } catch let error as VarveError
        where error.kind == .locked && waitedMilliseconds < log.tuning.handoverMilliseconds
      {
        try cancellation.pause(milliseconds: 20)
        waitedMilliseconds += 20
      }
    }
  }

  private func join(_ current: LogTail, _ note: ReplicaNote) throws {
    if !hasCheckedService { try checkService() }
    guard let newest = try log.newestNumber().map(log.header) else {
      (tip, isJoined) = (nil, true)
      return
    }
    if note.isOwn(newest) {
      if newest.token != note.claimed?.token { try note.noteClaimed(newest) }
      try requireDescent(of: current, from: newest, isVouchedFor: true)
      tip = newest
    } else {
      if note.claimed != nil, newest.log.storeID == current.identity.storeID {
        throw fenced("another copy of the store has taken it over, and has shipped up to commit \(newest.last.commit)")
      }
      let wasRestored = note.copied.contains { $0.last.isSameCommit(as: newest.last) }
      try requireDescent(of: current, from: newest, isVouchedFor: wasRestored)
      // An empty piece takes the number that the old writer wants next.
      try create(after: newest, base: newest.base, of: newest.log, upTo: newest.last, from: nil, note)
    }
    isJoined = true
  }

  /// All fencing rests on the service's refusing a second create, and some ignore the condition.
  private func checkService() throws {
    let text = "This is the replica of a Varve store. `varvectl restore` reads it.\n"
    guard try !log.remote.create(Self.markerKey, text: text) || !log.remote.create(Self.markerKey, text: text) else {
      throw VarveError(
        .invalid,
        "The service behind \(log.name) overwrites an object in spite of If-None-Match, so it cannot keep two writers "
          + "apart. Use one that has conditional writes.")
    }
    hasCheckedService = true
  }

  /// Throws unless a file has the replica's newest commit, or was compacted past it and is vouched for.
  private func requireDescent(of file: LogTail, from newest: PieceHeader, isVouchedFor: Bool) throws {
    guard file.identity.storeID == newest.log.storeID else { throw fenced("it is the replica of another store") }
    let wanted = newest.last
    if file.identity == newest.log {
      if try file.holds(wanted) { return }
    } else if wanted.commit == 0 {
      return
    } else if let first = try file.firstCommit(), first.commit > wanted.commit {
      if isVouchedFor { return }
      throw fenced("nothing shows that this copy had its commit \(wanted.commit), so the two may have diverged")
    } else if try file.firstCommit(from: wanted.commit)?.isSameCommit(as: wanted) == true {
      return
    }
    throw fenced("this copy lacks its commit \(wanted.commit), so it is behind or has diverged")
  }

  private func fenced(_ cause: String) -> VarveError {
    VarveError(
      .fenced,
      "\(path) is fenced off from \(log.name): \(cause). Restore the replica and use that copy, or replicate this one "
        + "to a new location.")
  }

  // MARK: Shipping

  private func continues(_ file: LogTail) throws -> Bool {
    try tip.map { try $0.log == file.identity && file.holds($0.last) } ?? false
  }

  /// Returns whether there was anything to ship.
  @discardableResult
  private func append(from file: LogTail, _ note: ReplicaNote) throws -> Bool {
    guard let start = tip else { return false }
    let cuts = try file.durableCommits(after: start.last, strideBytes: log.tuning.pieceBytes)
    for cut in cuts { try create(after: tip, base: start.base, of: file.identity, upTo: cut, from: file, note) }
    return !cuts.isEmpty
  }

  /// Retention can drop only what lies before a base, so an old base is due too.
  private func isBaseDue(after tip: PieceHeader) -> Bool {
    let tuning = log.tuning
    return tip.number - tip.base.number >= max(tuning.rebasePieceCount, tip.last.end / tuning.rebaseBytesPerPiece)
      || tip.shippedAt &- tip.base.shippedAt >= max(retentionMicroseconds, tuning.rebaseFloorMicroseconds)
  }

  private func rebase(on file: LogTail, upTo last: LogPoint, _ note: ReplicaNote) throws {
    let (now, first) = (fileSystem.now(), last.commit == 0 ? nil : try file.firstCommit())
    var base = PieceHeader.Base(
      number: (tip?.number ?? 0) + 1, shippedAt: now, firstCommit: first?.commit ?? 0,
      firstMicroseconds: first?.microseconds ?? now)
    // A restore searches the bases by their first commits, so those never fall.
    if let earlier = tip?.base, earlier.firstCommit >= base.firstCommit {
      (base.firstCommit, base.firstMicroseconds) = (earlier.firstCommit, earlier.firstMicroseconds)
    }
    try create(after: tip, base: base, of: file.identity, upTo: last, from: file, note)
  }

  private func create(
    after previous: PieceHeader?, base: PieceHeader.Base, of identity: LogIdentity, upTo last: LogPoint,
    from file: LogTail?, _ note: ReplicaNote
  ) throws {
    let number = (previous?.number ?? 0) + 1
    var header = PieceHeader(
      number: number, previousCRC: previous?.crc ?? 0,
      epoch: (previous?.epoch ?? 0) &+ (previous?.token == token ? 0 : 1), token: token, shippedAt: fileSystem.now(),
      log: identity, base: base, start: base.number == number ? 0 : previous?.last.end ?? 0, last: last, bodyCRC: 0)
    header.bodyCRC = try file.map { try checksum(of: header.body, in: $0) } ?? 0
    if note.claiming?.token != token { try note.noteClaiming(header) }
    if try !upload(header, from: file) {
      do { guard try log.header(number) == header else { throw Overtaken() } } catch is Flaw { throw Overtaken() }
    }
    // A writer that stalled for long enough finds its next number free again, because retention has deleted it.
    guard try log.boundary() <= number else { throw Overtaken() }
    if note.claimed?.token != token { try note.noteClaimed(header) }
    tip = header
  }

  private func checksum(of range: Range<Int>, in file: LogTail) throws -> UInt32 {
    let chunk = UnsafeMutableRawBufferPointer.allocate(byteCount: min(range.count, 256 << 10), alignment: 16)
    defer { chunk.deallocate() }
    var crc: UInt32 = 0
    for offset in stride(from: range.lowerBound, to: range.upperBound, by: max(1, chunk.count)) {
      let part = UnsafeMutableRawBufferPointer(rebasing: chunk.prefix(range.upperBound - offset))
      try cancellation.check()
      try file.read(into: part, at: offset)
      crc = Bytes(UnsafeRawBufferPointer(part)).crc(seed: crc)
    }
    return crc
  }

  private func upload(_ header: PieceHeader, from file: LogTail?) throws -> Bool {
    var (unsent, offset, crc): (ArraySlice<UInt8>, Int, UInt32) = (header.encoded[...], header.start, 0)
    return try log.remote.create(ReplicaLog.key(header.number), byteCount: unsent.count + header.body.count) { buffer in
      try cancellation.check()
      let body = UnsafeMutableRawBufferPointer(rebasing: buffer.dropFirst(unsent.count))
      buffer.copyBytes(from: unsent.prefix(buffer.count))
      unsent = unsent.dropFirst(buffer.count)
      try file?.read(into: body, at: offset)
      (offset, crc) = (offset + body.count, Bytes(UnsafeRawBufferPointer(body)).crc(seed: crc))
      guard offset < header.last.end || crc == header.bodyCRC else {
        throw VarveError(.io, "Cannot ship \(path): its synced bytes changed while they were read.")
      }
    }
  }
}
