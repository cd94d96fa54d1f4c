import VarveEngine

/// An object that is missing, cut or damaged. Unlike a failed request, it will be the same next time.
struct Flaw: Error {
  var description: String
}

/// A replica as a sequence of numbered pieces, from its boundary to its newest.
struct ReplicaLog: Sendable {
  static var pieceFolder: String { "log" }
  static var boundaryFolder: String { "boundary" }

  let remote: any Remote
  let tuning: ReplicationTuning

  var name: String { remote.name }

  /// S3 lists only in ascending order, so names count down, and a listing begins with the newest.
  static func key(_ number: Int, in folder: String = pieceFolder) -> String { "\(folder)/\(label(number))" }

  /// A week can bring a million pieces. They lie in folders of 4,096, so that a file system lists the newest quickly.
  private static func label(_ number: Int) -> String {
    let digits = (~UInt64(number)).hexDigits
    return "\(digits.prefix(13))/\(digits.suffix(3))"
  }

  func flaw(in number: Int, _ what: String) -> Flaw { Flaw(description: "\(name)/\(Self.key(number)) \(what)") }

  // MARK: Listing

  /// Visits the numbers up to `top`, downwards, until `visit` returns false. Other names are not ours.
  func list(
    _ folder: String = pieceFolder, from top: Int? = nil, expectedCount: Int, visit: (Int, _ byteCount: Int) -> Bool
  ) throws {
    try remote.list(folder, after: top.map { Self.label($0 + 1) }, expectedCount: expectedCount) { name, byteCount in
      guard let number = UInt64(name.filter { $0 != "/" }, radix: 16).flatMap({ Int(exactly: ~$0) }),
        (1..<PieceHeader.numberLimit).contains(number), name == Self.label(number)
      else { return true }
      return visit(number, byteCount)
    }
  }

  func newestNumber(in folder: String = pieceFolder, upTo top: Int? = nil) throws -> Int? {
    var newest: Int?
    try list(folder, from: top, expectedCount: 1) { number, _ in
      newest = number
      return false
    }
    return newest
  }

  /// Pieces below it are no part of the replica, whether or not they are there.
  func boundary() throws -> Int { try newestNumber(in: Self.boundaryFolder) ?? 1 }

  // MARK: Headers

  func header(_ number: Int) throws -> PieceHeader {
    var bytes: [UInt8] = []
    guard try remote.read(Self.key(number), 0..<PieceHeader.byteCount, into: { bytes += $0.buffer }) else {
      throw flaw(in: number, "is missing")
    }
    return try bytes.withUnsafeBytes { try header(number, in: Bytes($0)) }
  }

  func header(_ number: Int, in bytes: Bytes) throws -> PieceHeader {
    guard bytes.count >= PieceHeader.byteCount else { throw flaw(in: number, "is cut short, inside its header") }
    guard let header = try PieceHeader(bytes, of: "\(name)/\(Self.key(number))") else {
      throw flaw(in: number, "is damaged: its header fails its checksum")
    }
    guard header.number == number else {
      throw flaw(in: number, "is damaged: it holds what belongs in \(Self.key(header.number))")
    }
    return header
  }

  /// The highest piece among some numbers whose header can be read.
  func newestHeader(from lowest: Int, to highest: Int) throws -> PieceHeader? {
    var next: Int? = highest
    while let number = next, number >= lowest {
      do { return try header(number) } catch is Flaw { next = try newestNumber(upTo: number - 1) }
    }
    return nil
  }

  /// The highest number whose header meets a condition that holds up to some piece and no further. A piece that cannot
  /// be read goes with the one before it.
  func lastNumber(in numbers: ClosedRange<Int>, where condition: (PieceHeader) -> Bool) throws -> Int? {
    var (low, high, middle) = (numbers.lowerBound - 1, numbers.upperBound, numbers.upperBound)
    while low < high {
      if try newestHeader(from: numbers.lowerBound, to: middle).map(condition) ?? true {
        low = middle
      } else {
        high = middle - 1
      }
      middle = high - (high - low) / 2
    }
    return numbers.contains(low) ? low : nil
  }
}
