/// A key path that can put its value in raw memory.
protocol ProjectedProperty: AnyProperty {
  func initialize(_ place: UnsafeMutableRawPointer, with reader: FieldReader, at cursor: RowCursor) throws
  func deinitialize(_ place: UnsafeMutableRawPointer)
}

extension TypedProperty: ProjectedProperty {
  func initialize(_ place: UnsafeMutableRawPointer, with reader: FieldReader, at cursor: RowCursor) throws {
    place.assumingMemoryBound(to: Value.self).initialize(to: try reader.value(typedKeyPath, at: cursor))
  }

  func deinitialize(_ place: UnsafeMutableRawPointer) {
    place.assumingMemoryBound(to: Value.self).deinitialize(count: 1)
  }
}

/// Reads several properties of each result of a run. One thread uses it.
///
/// It keeps the key paths untyped and fills tuples in place, because code over a pack of them would look up types for
/// every row.
final class Projection {
  private let properties: [any ProjectedProperty]
  private let readers: [FieldReader]
  private let run: QueryRun
  @exclusivity(unchecked) private var position: Int = 0

  init(_ properties: [any ProjectedProperty], of run: QueryRun) {
    self.properties = properties
    self.run = run
    readers = properties.map { run.source.reader(for: $0 as any AnyProperty) }
  }

  /// The results, as the tuple of the properties' types. Nil if its layout cannot be told: then use `next`.
  func results<Tuple>(as type: Tuple.Type) throws -> [Tuple]? {
    let types: [Any.Type] = properties.map { $0.valueType }
    guard let offsets = TupleLayout.offsets(of: types, size: MemoryLayout<Tuple>.size) else { return nil }
    // Unretained, so that a row counts no references.
    let unretained = readers.map { Unmanaged.passUnretained($0) }
    defer { extendLifetime(self) }
    var results = ObjectBuffer<Tuple>(expecting: run.request.limit)
    try run.forEachResult { _ in try results.appendInPlace { try fill($0, offsets: offsets, readers: unretained) } }
    return results.takeArray()
  }

  /// The next property of the run's current row, which must have this type. The first follows the last.
  func next<Value>(_ type: Value.Type) throws -> Value {
    let current = position
    position = current + 1 == readers.count ? 0 : current + 1
    let place = UnsafeMutablePointer<Value>.allocate(capacity: 1)
    defer { place.deallocate() }
    try properties[current].initialize(place, with: readers[current], at: run.cursor)
    return place.move()
  }

  /// Initializes all of the tuple, or none of it if it throws.
  private func fill(_ tuple: UnsafeMutableRawPointer, offsets: [Int], readers: [Unmanaged<FieldReader>]) throws {
    let row = run.cursor.row
    var done = 0
    do {
      while done < offsets.count {
        let (place, reader) = (tuple + offsets[done], readers[done])
        if try !reader.borrow({ try $0.initialize(place, withScalarIn: row) }) {
          try properties[done].initialize(place, with: reader.takeUnretainedValue(), at: run.cursor)
        }
        done &+= 1
      }
    } catch {
      for number in 0..<done { properties[number].deinitialize(tuple + offsets[number]) }
      throw error
    }
  }
}
