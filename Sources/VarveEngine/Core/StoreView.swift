/// Everything a read needs, without a reference count. It is good only while its snapshot is pinned, or until the
/// next write to its transaction. Any number of threads may use it.
// Unchecked: nothing that it points at changes while it is good.
@usableFromInline
package struct StoreView: @unchecked Sendable {
  var index: IndexView
  var generation: Unmanaged<Generation>
  /// The file's bytes as far as they are mapped, and never past `writtenEnd`.
  /// It has only its start in an encrypted file, where no record may be lent as it lies.
  var mapped: Bytes
  /// How far the file is mapped, whether it is encrypted or not.
  var mappedEnd: Int
  var writtenEnd: Int
  /// What lies at `writtenEnd`, or will: a backlog, or a transaction's frame that is not written yet.
  var unwritten: Bytes = .empty
  package var commitNumber: UInt64

  var file: StoreFile { generation.takeUnretainedValue().file }

  // MARK: Keyspaces

  package func count(in keyspace: Keyspace) throws -> Int {
    let tally = try slot(of: keyspace).pointee.tally
    return tally.isInDoubt ? try count(.all, in: keyspace) : tally.keyCount
  }

  package func keyspace(named name: String) -> Keyspace? { index.keyspace(named: name) }

  package func keyspaces() -> [Keyspace] { index.keyspaces() }

  @inline(__always)
  func slot(of keyspace: Keyspace) throws -> UnsafePointer<KeyspaceSlot> {
    guard let number = index.slot(of: keyspace) else { throw keyspace.missing(from: file.path) }
    return index.slots.baseAddress.unsafelyUnwrapped + number
  }

  // MARK: One key

  /// The bytes last until the buffer's next use.
  @usableFromInline
  package func value(
    for key: UnsafeRawBufferPointer, in keyspace: Keyspace, buffer: inout ValueBuffer
  ) throws -> UnsafeRawBufferPointer? {
    let (key, slot) = (Bytes(key), try slot(of: keyspace))
    if slot.pointee.isFlat {
      guard let location = slot.pointee.tree.find(key) else { return nil }
      prefetch(location)
      return try value(of: key, at: location, in: slot, buffer: &buffer).buffer
    }
    let hash = KeyHash(key, seed: index.hashSeed)
    // The buckets arrive while the trees are searched.
    let segment = slot.pointee.base.segment(spanning: key)
    segment?.pointee.prefetchBucket(for: hash)
    for run in slot.pointee.runs { run.view.segment(spanning: key)?.pointee.prefetchBucket(for: hash) }
    if let location = try slot.pointee.tree.find(key)
      ?? slot.pointee.olderLocation(of: key, hash: hash, buffer: &buffer.blocks)
    {
      if location.isDeletion { return nil }
      prefetch(location)
      return try value(of: key, at: location, in: slot, buffer: &buffer).buffer
    }
    return try segment?.pointee.value(for: key, hash: hash, buffer: &buffer.blocks)?.buffer
  }

  @usableFromInline
  func copyValue(for key: UnsafeRawBufferPointer, in keyspace: Keyspace) throws -> [UInt8]? {
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }
    return try value(for: key, in: keyspace, buffer: &buffer).map { Array($0) }
  }

  @usableFromInline
  package func contains(_ key: UnsafeRawBufferPointer, in keyspace: Keyspace) throws -> Bool {
    let (key, slot) = (Bytes(key), try slot(of: keyspace))
    if let location = slot.pointee.tree.find(key) { return !location.isDeletion }
    if slot.pointee.isFlat { return false }
    let hash = KeyHash(key, seed: index.hashSeed)
    var buffer = BlockBuffer()
    if let location = try slot.pointee.olderLocation(of: key, hash: hash, buffer: &buffer) {
      return !location.isDeletion
    }
    return try slot.pointee.base.segment(spanning: key)?.pointee.find(key, hash: hash, buffer: &buffer) != nil
  }
}
