/// A stretch of the objects of a large update. Decoding them, and then encoding and reading back what they were changed
/// to, is most of an update's work, so the cores share both. The change itself runs in between, on the caller's thread.
// Unchecked because in each step a thread touches only its own part, and the step ends before the next begins.
final class UpdateBatch<E: Entity>: @unchecked Sendable {
  /// What one thread takes at a time. Its objects lie in raw memory, so that they are changed in place.
  private final class Part {
    let arena: Arena = Arena()
    let objects: UnsafeMutablePointer<E> = .allocate(capacity: partSize)
    /// The objects that are decoded and not yet encoded.
    @exclusivity(unchecked) var live: Range<Int> = 0..<0
    @exclusivity(unchecked) var edits: [Edit] = []
    @exclusivity(unchecked) var ids: [any Sendable] = []

    deinit {
      (objects + live.lowerBound).deinitialize(count: live.count)
      objects.deallocate()
    }
  }

  /// Small, so that a thread that is held up leaves its share to the others.
  private static var partSize: Int { 128 }
  /// For each core: enough to hide the cost of starting a thread, and few enough to stay in its cache.
  static var shareSize: Int { 1024 }

  private let table: Table
  private let parts: [Part]
  /// How many objects have been changed, and how many of those have been handed over as edits.
  @exclusivity(unchecked) private var changedCount: Int = 0
  @exclusivity(unchecked) private var takenCount: Int = 0

  /// Decodes the stored objects that have these keys, whose bytes must outlast the batch.
  init(keys: ArraySlice<Bytes>, in table: Table, view: StoreView) throws {
    nonisolated(unsafe) let keys = keys
    self.table = table
    parts = try Parallel.map(count: (keys.count + Self.partSize - 1) / Self.partSize) { number in
      let (part, decoder, keyspace) = (Part(), RowDecoder(borrowedFor: table.codec), table.keyspace)
      var buffer = ValueBuffer()
      defer { decoder.giveBack() }
      part.edits.reserveCapacity(Self.partSize)
      part.ids.reserveCapacity(Self.partSize)
      for key in keys.dropFirst(number * Self.partSize).prefix(Self.partSize) {
        guard let stored = try view.value(for: key, in: keyspace, buffer: &buffer) else {
          throw VarveError.damagedRow("an index lists \(table.describe(key)), which is not stored")
        }
        let (base, object) = (part.arena.copy(stored), part.objects + part.live.upperBound)
        object.initialize(to: try decoder.decodeRow(E.self, from: base))
        part.live = 0..<part.live.upperBound + 1
        part.edits.append(Edit(key: key, base: base, state: .checked))
        part.ids.append(Self.id(of: &object.pointee))
      }
      return part
    }
  }

  /// The first object that has not been changed yet. Follow with `keep()`, or ask for no other.
  var nextObject: UnsafeMutablePointer<E> { parts[changedCount / Self.partSize].objects + changedCount % Self.partSize }

  // These two take `inout` and change nothing. Read through its pointer, the object would first be copied whole.

  @inline(never)
  static func id(of object: inout E) -> E.ID { object.id }

  @inline(never)
  private static func row(for object: inout E, with writer: RowWriter) throws -> Bytes { try writer.row(for: object) }

  func keep() { changedCount += 1 }

  /// Visits the edits of the objects that have been kept since the last call. Their bytes last as long as the batch.
  func takeEdits(_ body: (Edit, any Sendable) -> Void) throws {
    let taken = takenCount..<changedCount
    takenCount = changedCount
    _ = try Parallel.map(count: parts.count) { [self] number in
      let part = parts[number]
      let end = min(part.live.upperBound, taken.upperBound - number * Self.partSize)
      try table.mapping.withWriter { writer in
        while case let position = part.live.lowerBound, position < end {
          part.edits[position].row = part.arena.copy(try Self.row(for: &part.objects[position], with: writer))
          (part.objects + position).deinitialize(count: 1)
          part.live = position + 1..<part.live.upperBound
        }
      }
    }
    for position in taken {
      let part = parts[position / Self.partSize]
      body(part.edits[position % Self.partSize], part.ids[position % Self.partSize])
    }
  }
}
