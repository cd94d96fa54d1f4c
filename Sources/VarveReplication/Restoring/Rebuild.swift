import VarveEngine

/// Which state of a store is wanted.
enum RestoreTarget: Hashable, Sendable {
  case latest
  case commit(UInt64)
  /// Every commit before the first that began later than this.
  case microseconds(Int64)

  func includes(commit: UInt64, microseconds: Int64) -> Bool {
    switch self {
    case .latest: true
    case .commit(let number): commit <= number
    case .microseconds(let time): microseconds <= time
    }
  }
}

/// A store that has been put together from a replica and checked, in a file that has no name yet.
struct Rebuild {
  let copy: LogCopy
  /// Its last commit.
  private(set) var last: LogPoint
  /// The last piece that it used, which may go on past `last`.
  private(set) var piece: PieceHeader

  /// What one base and the pieces after it came to.
  private struct Attempt {
    var rebuild: Rebuild?
    var flaw: Flaw?
  }

  /// `progress` gets fractions that rise to 1, and start again if the rebuild has to.
  static func make(
    _ target: RestoreTarget, from log: ReplicaLog, at path: String, in fileSystem: any FileSystem,
    progress: (Double) -> Void
  ) throws -> Rebuild {
    var boundary = try log.boundary()
    for _ in 0..<16 {
      guard let newest = try log.newestNumber() else {
        throw VarveError(.notFound, "There is no replica at \(log.name). Check the location.")
      }
      let result = Result {
        try make(
          target, from: log, among: boundary...max(boundary, newest), at: path, in: fileSystem, progress: progress)
      }
      if case .failure(let error) = result, (error as? VarveError)?.kind != .corrupt { throw error }
      // Retention may have taken the pieces meanwhile, and a stalled writer may have put its own in their place.
      let before = exchange(&boundary, with: try log.boundary())
      if boundary == before { return try result.get() }
      if case .success(let rebuild) = result, rebuild.piece.base.number >= boundary { return rebuild }
    }
    throw VarveError(.io, "\(log.name) loses its objects faster than they can be read. Raise its retention.")
  }

  private static func make(
    _ target: RestoreTarget, from log: ReplicaLog, among numbers: ClosedRange<Int>, at path: String,
    in fileSystem: any FileSystem, progress: (Double) -> Void
  ) throws -> Rebuild {
    var top = try lastUsefulNumber(for: target, in: log, among: numbers)
    var firstFlaw: Flaw?
    // If a base is of no use, the one before it shows how far the replica can still be restored.
    while let header = try log.newestHeader(from: numbers.lowerBound, to: top) {
      let copy = try LogCopy(staging: path, in: fileSystem)
      let attempt = try fill(copy, from: log, header.base.number...top, for: target) {
        progress(min(1, Double($0) / Double(header.last.end)))
      }
      firstFlaw = firstFlaw ?? attempt.flaw
      top = header.base.number - 1
      guard let rebuild = attempt.rebuild else { continue }
      let reached = rebuild.last.commit
      if target == .commit(reached) { return rebuild }
      if let firstFlaw {
        throw VarveError(
          .corrupt, "\(firstFlaw.description). The last commit that can be reached is \(reached); restore that one.")
      }
      guard case .commit(let wanted) = target else { return rebuild }
      throw VarveError(
        .notFound,
        "\(log.name) lacks commit \(wanted), because the store was compacted before that was shipped. "
          + "The nearest earlier commit is \(reached).")
    }
    if firstFlaw == nil {
      do { _ = try log.header(top) } catch let flaw as Flaw { firstFlaw = flaw }
    }
    throw VarveError(.corrupt, "\(firstFlaw?.description ?? "\(log.name) is damaged"). No commit can be reached.")
  }

  /// The last piece of the last base that begins no later than the target.
  private static func lastUsefulNumber(for target: RestoreTarget, in log: ReplicaLog, among numbers: ClosedRange<Int>)
    throws -> Int
  {
    if target == .latest { return numbers.upperBound }
    if case .commit(let wanted) = target,
      let newest = try log.newestHeader(from: numbers.upperBound, to: numbers.upperBound), wanted > newest.last.commit
    {
      throw VarveError(.notFound, "\(log.name) lacks commit \(wanted). Its last commit is \(newest.last.commit).")
    }
    var oldest: UInt64 = .max
    let number = try log.lastNumber(in: numbers) { header in
      oldest = min(oldest, header.base.firstCommit)
      return target.includes(commit: header.base.firstCommit, microseconds: header.base.firstMicroseconds)
    }
    guard let number else {
      throw VarveError(.notFound, "\(log.name) does not reach back that far. Its oldest commit is \(oldest).")
    }
    return number
  }

  private static func fill(
    _ copy: LogCopy, from log: ReplicaLog, _ numbers: ClosedRange<Int>, for target: RestoreTarget,
    progress: (Int) -> Void
  ) throws -> Attempt {
    var attempt = Attempt()
    do {
      try log.forEachPiece(in: numbers, after: nil) { piece in
        let previous = attempt.rebuild?.last
        // Only a header that could not be read a moment ago puts a base here.
        guard previous == nil || !piece.header.isBase else { throw piece.flaw("changed while it was read") }
        try piece.readBody { bytes, offset in
          try copy.write(bytes, at: offset)
          progress(offset + bytes.count)
        }
        let last = try copy.check(piece, after: previous, for: target)
        attempt.rebuild = Rebuild(copy: copy, last: last, piece: piece.header)
        return last == piece.header.last && target != .commit(last.commit)
      }
    } catch let flaw as Flaw {
      attempt.flaw = flaw
    }
    return attempt
  }

  /// Gives the copy its name, which must be free. The note goes first, so that no store is ever beside another's.
  func publishAsNew(at path: String, from log: ReplicaLog, in fileSystem: any FileSystem) throws -> ReplicaNote {
    try Self.requireFree(path, in: fileSystem)
    let note = try ReplicaNote(beside: path, for: log.name, in: fileSystem)
    try note.erase()
    if last == piece.last { try note.noteCopied(piece, keeping: nil) }
    guard try copy.publish(endingAt: last, replacing: nil) else { throw Self.taken(path) }
    return note
  }

  static func requireFree(_ path: String, in fileSystem: any FileSystem) throws {
    if try fileSystem.hasFile(at: path) { throw taken(path) }
  }

  private static func taken(_ path: String) -> VarveError {
    VarveError(
      .duplicate, "\(path) exists already, and a restore replaces nothing. Move it away, or choose another name.")
  }
}

extension LogCopy {
  /// Checks the frames of a piece that has been written, as far as the target, and returns the last commit up to that.
  func check(_ piece: Piece, after previous: LogPoint?, for target: RestoreTarget) throws -> LogPoint {
    let header = piece.header
    var isPastTarget = false
    do {
      let last = try checkCommits(after: previous, limit: header.last.end) {
        isPastTarget = !target.includes(commit: $0.commit, microseconds: $0.microseconds)
        return !isPastTarget
      }
      if isPastTarget || last == header.last, try !header.isBase || identity == header.log { return last }
    } catch let error as VarveError where error.kind == .corrupt || error.kind == .notAStore {}
    throw piece.flaw("is damaged: it does not hold the commits that its header names")
  }
}
