/// The records of a frame that is to be encrypted. Each has the same place in `output` as in `frame`.
struct PlainRecords {
  @inline(__always) static var start: Int { FrameHeader.byteCount + Voucher.byteCount }

  let frame: Bytes
  let output: UnsafeMutableRawPointer
  /// Of the frame, in its file.
  let offset: Int
  let writer: UInt64
  let cipher: FileCipher

  @inline(__always)
  func record(at place: Int) -> Bytes {
    guard let record = Record(parsing: frame.dropping(place)) else {
      preconditionFailure("a frame under construction holds a malformed record")
    }
    return record.bytes
  }

  /// The range is of whole records.
  func encrypt(_ range: Range<Int>, nonces: inout Nonces) throws {
    var place = range.lowerBound
    while place < range.upperBound {
      let record = record(at: place)
      output.set(u32: UInt32(truncatingIfNeeded: record.count), place)
      try cipher.encrypt(
        record, into: output + place + 4, at: RecordBox.place(at: offset &+ place, by: writer), nonces: &nonces)
      place &+= record.count &+ RecordBox.overhead
    }
  }
}

/// Shares the encryption of one frame between its writer and a helper. The writer waits only for a piece that the helper
/// has taken, so a helper that starts late delays nothing.
// Unchecked: a piece belongs to the thread that took it, and the frame is touched only until `close()` returns.
final class RecordQueue: @unchecked Sendable {
  private static var pieceBytes: Int { 4096 }

  private let records: PlainRecords
  private let state: Locked<(next: Int, failure: (any Error)?)> = Locked((PlainRecords.start, nil))
  private let helping: Lock = Lock()

  init(_ records: PlainRecords) { self.records = records }

  var failure: (any Error)? { state.withLock { $0.failure } }

  func help(with nonces: Nonces) {
    var nonces = nonces
    helping.withLock { drain(with: &nonces) }
  }

  func drain(with nonces: inout Nonces) {
    do {
      while let piece = takePiece() { try records.encrypt(piece, nonces: &nonces) }
    } catch {
      state.withLock { $0 = (.max, error) }
    }
  }

  /// Gives out no more pieces, and waits for the helper's last.
  func close() {
    state.withLock { $0.next = .max }
    helping.withLock {}
  }

  private func takePiece() -> Range<Int>? {
    state.withLock { state -> Range<Int>? in
      let start = state.next
      guard start < records.frame.count else { return nil }
      while state.next < min(records.frame.count, start + Self.pieceBytes) {
        state.next += records.record(at: state.next).count + RecordBox.overhead
      }
      return start..<state.next
    }
  }
}
