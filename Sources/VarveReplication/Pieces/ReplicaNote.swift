import VarveEngine

/// A small file beside a store, which records what that copy has had to do with one replica. Its lock admits one
/// replicator or follower at a time.
///
/// A compaction erases the commits by which a copy could show that it descends from the replica's newest. The note
/// shows it instead: the copy wrote that piece, or was restored from it. It is four piece headers in fixed places, and
/// no write touches the one that is relied on, so a torn write loses nothing.
final class ReplicaNote {
  private enum Place: Int, CaseIterable {
    case copied, otherCopied, claiming, claimed

    var offset: Int { 512 * rawValue }
  }

  private let file: PlainFile
  private var headers: [Place: PieceHeader] = [:]

  /// The last pieces that the copy was restored or followed up to.
  var copied: [PieceHeader] { [headers[.copied], headers[.otherCopied]].compactMap { $0 } }
  /// The first piece of a run of the replicator, before it is sent, and once it is known to be in the replica.
  var claiming: PieceHeader? { headers[.claiming] }
  var claimed: PieceHeader? { headers[.claimed] }

  static func path(beside store: String, for replica: String) -> String {
    "\(store).varve-replica-\(Array(replica.utf8).withUnsafeBytes { Bytes($0).crc() }.hexDigits)"
  }

  /// Creates the note if there is none. Throws `.locked` if it is in use.
  init(beside store: String, for replica: String, in fileSystem: any FileSystem) throws {
    let path = Self.path(beside: store, for: replica)
    let file =
      try PlainFile(at: path, .write, in: fileSystem) ?? PlainFile(at: path, .create(isPrivate: false), in: fileSystem)
    guard let file, try file.tryLock() else {
      throw VarveError(.locked, "Something else is already replicating or following between \(store) and \(replica).")
    }
    self.file = file
    try fileSystem.syncName(of: path)
    for place in Place.allCases {
      try file.read(place.offset..<place.offset + PieceHeader.byteCount) { bytes, _ in
        headers[place] = try PieceHeader(bytes, of: path)
      }
    }
  }

  func isOwn(_ header: PieceHeader) -> Bool { header.token == claiming?.token || header.token == claimed?.token }

  /// For a new store under the same name.
  func erase() throws {
    try file.resize(to: 0)
    try file.sync()
    headers = [:]
  }

  func noteCopied(_ header: PieceHeader, keeping kept: PieceHeader?) throws {
    try write(header, to: kept != nil && headers[.copied] == kept ? .otherCopied : .copied)
  }

  func noteClaiming(_ header: PieceHeader) throws { try write(header, to: .claiming) }
  func noteClaimed(_ header: PieceHeader) throws { try write(header, to: .claimed) }

  private func write(_ header: PieceHeader, to place: Place) throws {
    headers[place] = nil
    try header.encoded.withUnsafeBytes { try file.write(Bytes($0), at: place.offset) }
    try file.sync()
    headers[place] = header
  }
}
