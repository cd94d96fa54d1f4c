/// Room for a value that cannot be lent from the mapping. It allocates only when that happens.
@usableFromInline
package struct ValueBuffer: ~Copyable {
  var blocks: BlockBuffer = BlockBuffer()
  var box: OpenedBox = OpenedBox()

  @usableFromInline
  package init() {}

  /// Spares a short value the allocation. The room must outlast the buffer.
  @usableFromInline
  package init(room: UnsafeMutableRawBufferPointer) { blocks.room = room }
}

// From a location to checked bytes.
extension StoreView {
  @inline(__always)
  func prefetch(_ location: Location) { location.prefetch(in: mapped.start) }

  /// The record at a location, with its checksum checked.
  @inline(__always)
  func record(at location: Location, buffer: inout ValueBuffer) throws -> Record {
    let (offset, size) = (location.offset, location.size)
    if offset &+ size <= mapped.count, let record = Record(parsing: mapped.slice(offset, count: size)), record.isIntact
    {
      return record
    }
    return try unmappedRecord(at: location, buffer: &buffer)
  }

  @inline(__always)
  func value(of record: Record, at location: Location, buffer: inout ValueBuffer) throws -> Bytes {
    record.kind == .put ? record.value : try decompress(record, at: location, into: &buffer.blocks.plainValue)
  }

  /// The record at the place that the index gives for a key.
  @inline(__always)
  func record(of key: Bytes, at location: Location, in slot: UnsafePointer<KeyspaceSlot>, buffer: inout ValueBuffer)
    throws
    -> Record
  {
    let record = try record(at: location, buffer: &buffer)
    guard record.kind.isPut, record.slot == slot - index.slots.baseAddress.unsafelyUnwrapped,
      record.key.count == key.count, record.key.sharedPrefix(with: key) == key.count
    else {
      throw damaged(location, "holds another key")
    }
    return record
  }

  @inline(__always)
  func value(of key: Bytes, at location: Location, in slot: UnsafePointer<KeyspaceSlot>, buffer: inout ValueBuffer)
    throws
    -> Bytes
  {
    try value(of: record(of: key, at: location, in: slot, buffer: &buffer), at: location, buffer: &buffer)
  }

  /// The value of the entry that a layer is on.
  @inline(__always)
  func value(on layer: MergeCursor.Layer, in slot: UnsafePointer<KeyspaceSlot>, buffer: inout ValueBuffer) throws
    -> Bytes
  {
    try value(
      of: layer.pointee.key, packed: layer.pointee.value, base: layer.pointee.baseBlock, in: slot, buffer: &buffer)
  }

  @_transparent
  func value(
    of key: Bytes, packed: PackedValue, base: BaseBlock?, in slot: UnsafePointer<KeyspaceSlot>,
    buffer: inout ValueBuffer
  ) throws -> Bytes {
    guard let (segment, block) = base else {
      return try value(of: key, at: Location(packed: packed), in: slot, buffer: &buffer)
    }
    return try segment.pointee.unpack(packed, of: block, buffer: &buffer.blocks)
  }

  @inline(never)
  private func unmappedRecord(at location: Location, buffer: inout ValueBuffer) throws -> Record {
    let offset = location.offset
    var available = Bytes.empty
    if offset >= writtenEnd {
      if offset - writtenEnd < unwritten.count { available = unwritten.dropping(offset - writtenEnd) }
    } else if generation.borrow({ $0.header.isEncrypted }) {
      available = try generation.borrow { try buffer.box.records(at: location, in: self, of: $0.file) }
    } else {
      let count = min(location.size, writtenEnd - offset)
      buffer.blocks.stored.count = 0
      try file.read(into: buffer.blocks.stored.reserve(count), exactly: count, at: offset)
      available = Bytes(start: buffer.blocks.stored.start, count: count)
    }
    guard location.skip <= available.count, let record = Record(parsing: available.dropping(location.skip)),
      record.isIntact
    else { throw damaged(location, "fails its checksum") }
    return record
  }

  @inline(never)
  private func decompress(_ record: Record, at location: Location, into output: inout ByteList) throws -> Bytes {
    let isDecoded = index.catalog.borrow { catalog in
      guard record.kind == .putWithDictionary else { return record.decompress(dictionary: .empty, into: &output) }
      guard record.dictionary < catalog.dictionaries.count else { return false }
      return catalog.dictionaries[record.dictionary].bytes.withUnsafeBytes {
        record.decompress(dictionary: Bytes($0), into: &output)
      }
    }
    guard isDecoded else { throw damaged(location, "does not decompress") }
    return output.bytes
  }

  @inline(never)
  func damaged(_ location: Location, _ what: String) -> VarveError {
    file.corrupt("the record at offset \(location.offset) \(what)")
  }
}
