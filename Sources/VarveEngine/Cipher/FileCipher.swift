/// A box is what encryption makes of some bytes: a nonce, as many bytes of ciphertext, and a tag.
enum Box {
  @inline(__always) static var nonceBytes: Int { 12 }
  @inline(__always) static var overhead: Int { nonceBytes + 16 }
}

/// Where a box belongs. Its tag covers this, so a box that is moved, repeated or taken from elsewhere does not open.
struct BoxPlace {
  enum Purpose: UInt64 {
    case fileHeader = 1
    case frame, record, block, longValue, dictionary, signposts, buckets, spare, manifest
  }

  let purpose: Purpose
  /// In the file or, for the parts of a segment, in that.
  let offset: Int
  /// An offset is used again after a repair, and in a copy of the file. This tells those uses apart: it is the random
  /// number of a frame's writer, or of a segment.
  var owner: UInt64 = 0
  /// Plain bytes that the tag covers too. At most 80.
  var plain: Bytes = .empty

  @inline(__always)
  fileprivate func withContext<R>(_ body: (Bytes) throws -> R) rethrows -> R {
    assert(plain.count <= 80)
    return try withUnsafeTemporaryAllocation(of: UInt64.self, capacity: 12) { room in
      let at = UnsafeMutableRawPointer(room.baseAddress.unsafelyUnwrapped)
      at.set(u64: purpose.rawValue &<< 56 | UInt64(truncatingIfNeeded: offset), 0)
      at.set(u64: owner, 8)
      if plain.count > 0 { (at + 16).copyMemory(from: plain.start, byteCount: plain.count) }
      return try body(Bytes(start: at, count: 16 &+ plain.count))
    }
  }
}

/// Eight random bytes and a counter that starts at random. Nothing in the file goes into a nonce, so no repair, restore
/// or copy can bring one back. The random bytes are drawn again for each frame and segment, so that not even a process
/// whose memory has been cloned repeats the next ones.
struct Nonces {
  private var prefix: UInt64
  private var counter: UInt32

  init(from cipher: FileCipher) { (prefix, counter) = (cipher.entropy(), UInt32(truncatingIfNeeded: cipher.entropy())) }

  mutating func renew(from cipher: FileCipher) { prefix = cipher.entropy() }

  @inline(__always)
  fileprivate mutating func writeNext(to nonce: UnsafeMutableRawPointer) {
    nonce.set(u64: prefix, 0)
    nonce.set(u32: counter, 8)
    counter &+= 1
  }
}

/// The key of one log and its checkpoint. Any thread may use it.
final class FileCipher: Sendable {
  let keyBlock: KeyBlock
  let entropy: Entropy
  let writers: WriterTable = WriterTable()
  private let cipher: any Cipher

  init(_ cipher: any Cipher, keyBlock: KeyBlock, entropy: @escaping Entropy) {
    self.cipher = cipher
    self.keyBlock = keyBlock
    self.entropy = entropy
  }

  /// Writes a box, which takes `Box.overhead` more than `plain`.
  @inline(__always)
  func encrypt(_ plain: Bytes, into box: UnsafeMutableRawPointer, at place: BoxPlace, nonces: inout Nonces) throws {
    nonces.writeNext(to: box)
    let text = box + Box.nonceBytes
    try place.withContext { try cipher.encrypt(plain, into: text, context: $0, nonce: box, tag: text + plain.count) }
  }

  /// Returns nil unless the box was made for this place. `output` may be where the ciphertext lies.
  @inline(__always)
  func decrypt(_ box: Bytes, into output: UnsafeMutableRawPointer, at place: BoxPlace) throws -> Bytes? {
    guard box.count >= Box.overhead else { return nil }
    let text = box.slice(Box.nonceBytes, count: box.count &- Box.overhead)
    let holds = try place.withContext {
      try cipher.decrypt(text, into: output, context: $0, nonce: box.start, tag: text.start + text.count)
    }
    return holds ? Bytes(start: output, count: text.count) : nil
  }

  /// The box must lie in the caller's own memory.
  @inline(__always)
  func decryptInPlace(_ box: Bytes, at place: BoxPlace) throws -> Bytes? {
    try decrypt(box, into: UnsafeMutableRawPointer(mutating: box.start + Box.nonceBytes), at: place)
  }

  /// For a box that is made once in a while.
  func appendBox(of plain: Bytes, at place: BoxPlace, to output: inout ByteList) throws {
    var nonces = Nonces(from: self)
    try encrypt(plain, into: output.reserve(plain.count + Box.overhead), at: place, nonces: &nonces)
    output.count += plain.count + Box.overhead
  }

  // MARK: Bytes that must keep their length. Their nonce and tag lie elsewhere, side by side.

  func encryptInPlace(_ text: Bytes, at place: BoxPlace, nonceAndTag: UnsafeMutableRawPointer, nonces: inout Nonces)
    throws
  {
    nonces.writeNext(to: nonceAndTag)
    try place.withContext {
      try cipher.encrypt(
        text, into: UnsafeMutableRawPointer(mutating: text.start), context: $0, nonce: nonceAndTag,
        tag: nonceAndTag + Box.nonceBytes)
    }
  }

  func decryptInPlace(_ text: Bytes, at place: BoxPlace, nonceAndTag: UnsafeRawPointer) throws -> Bool {
    try place.withContext {
      try cipher.decrypt(
        text, into: UnsafeMutableRawPointer(mutating: text.start), context: $0, nonce: nonceAndTag,
        tag: nonceAndTag + Box.nonceBytes)
    }
  }
}
