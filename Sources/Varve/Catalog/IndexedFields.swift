/// Reads the stored fields that an entity's indexes take their keys from. One thread uses it at a time.
final class IndexedFields {
  @exclusivity(unchecked) private(set) var fieldMapVersion: Int = 0
  /// Whether some index has seen no object yet, and so does not know its fields.
  @exclusivity(unchecked) private var isPending: Bool = false
  /// Whether every indexed property has a field.
  @exclusivity(unchecked) private var isComplete: Bool = false
  @exclusivity(unchecked) private var readers: RawList<Unmanaged<FieldReader>> = RawList()
  /// Owns `readers`.
  private var owned: [FieldReader] = []

  init(of mapping: RowMapping) { load(from: mapping) }

  /// Must see each row, with the object that it decodes to, before the row's keys are made. The first one shows which
  /// fields hold the properties. One that disagrees marks the field as altered, so even a wrong guess is safe.
  @inline(__always)
  func check<E: Entity>(_ type: E.Type, at object: UnsafeRawPointer, against row: Bytes, in mapping: RowMapping) throws
  {
    if isPending { bind(to: type, at: object, in: mapping) }
    try check(objectAt: object, against: row, in: mapping)
  }

  /// Whether the bytes alone show that two rows have the same keys in every index. False says nothing.
  func areSame(in row: Bytes, and other: Bytes) throws -> Bool {
    guard isComplete else { return false }
    var position = 0
    while position < readers.count {
      guard try readers[position].borrow({ try $0.hasSameValue(in: row, and: other) }) else { return false }
      position &+= 1
    }
    return true
  }

  private func check(objectAt object: UnsafeRawPointer, against row: Bytes, in mapping: RowMapping) throws {
    var position = 0
    while position < readers.count {
      let reader = readers[position].takeUnretainedValue()
      if try !reader.agrees(withObjectAt: object, row: row) { mapping.fields.note(altered: [reader.path]) }
      position &+= 1
    }
  }

  @inline(never)
  private func bind<E: Entity>(to type: E.Type, at object: UnsafeRawPointer, in mapping: RowMapping) {
    let box = ObjectBox(object.assumingMemoryBound(to: E.self).pointee)
    for index in mapping.indexes where index.isPending {
      index.bind(to: index.rule.properties.compactMap { $0.probe(in: [box], userInfo: mapping.codec.userInfo).path })
    }
    load(from: mapping)
  }

  private func load(from mapping: RowMapping) {
    fieldMapVersion = mapping.fields.version
    isPending = mapping.indexes.contains(where: \.isPending)
    let parts = mapping.indexes.flatMap(\.parts)
    owned = parts.filter { $0.field != nil }.map {
      FieldReader(property: $0.property, field: $0.field, codec: mapping.codec)
    }
    isComplete = owned.count == parts.count
    readers.count = 0
    for reader in owned { readers.append(.passUnretained(reader)) }
  }
}
