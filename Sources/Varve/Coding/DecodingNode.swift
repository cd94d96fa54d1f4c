/// The `Decoder` for one value. Once closed it holds nil, so a container that was kept reads no freed bytes.
final class DecodingNode: Decoder {
  /// A keyed container, ready for the next record of the same shape.
  private struct Cached {
    let keyType: Any.Type
    let shapeNumber: Int
    let plan: FieldPlan
    let holder: AnyObject
  }

  private final class Holder<Key: CodingKey> {
    let container: KeyedDecodingContainer<Key>

    init(_ container: KeyedDecodingContainer<Key>) { self.container = container }
  }

  let decoder: RowDecoder
  @exclusivity(unchecked) private(set) var value: EncodedValue = .null
  @exclusivity(unchecked) private(set) var place: Place = Place(parent: nil, position: 0)
  /// The values of a record, once a keyed container has been asked for.
  @exclusivity(unchecked) private(set) var fields: UnsafeMutablePointer<EncodedValue> = .allocate(capacity: 16)
  @exclusivity(unchecked) private(set) var fieldCount: Int = 0
  @exclusivity(unchecked) private var fieldCapacity: Int = 16
  @exclusivity(unchecked) private var level: Int = 0
  @exclusivity(unchecked) private var plan: FieldPlan?
  @exclusivity(unchecked) private var isKeyed: Bool = false
  /// The fields that were filled from defaults and then decoded through a node. Their positions follow the real ones.
  @exclusivity(unchecked) private var defaultedNames: [String] = []
  @exclusivity(unchecked) private var cache: [Cached] = []
  /// Counts the values that this node has held.
  @exclusivity(unchecked) private(set) var generation: Int = 0

  init(decoder: RowDecoder) { self.decoder = decoder }

  deinit { fields.deallocate() }

  var userInfo: [CodingUserInfoKey: Any] { [:] }
  var codingPath: [any CodingKey] { place.codingPath }

  func container<Key: CodingKey>(keyedBy type: Key.Type) throws -> KeyedDecodingContainer<Key> {
    try checkLevel()
    guard value.tag == Tag.record else { return try dictionaryContainer() }
    var reader = ValueReader(value.payload)
    let shapeNumber = try reader.varint()
    let index = try cachedIndex(type, shapeNumber: shapeNumber)
    if plan !== cache[index].plan { plan = cache[index].plan }
    let count = cache[index].plan.fieldCount
    reserveFields(count)
    let fields = self.fields
    for position in 0..<count { fields[position] = try reader.next() }
    guard reader.isAtEnd else { throw VarveError.damagedRow("a record has more values than names") }
    fieldCount = count
    isKeyed = true
    return unsafeDowncast(cache[index].holder, to: Holder<Key>.self).container
  }

  func unkeyedContainer() throws -> any UnkeyedDecodingContainer {
    try checkLevel()
    // A dictionary that decodes itself expects keys and values in turn, which is how it is stored.
    guard value.isList || value.tag == Tag.dictionary else { throw decoder.mismatch([Any].self, value, at: place) }
    return try ListReader(node: self)
  }

  func singleValueContainer() -> any SingleValueDecodingContainer { SingleValueReader(node: self) }

  @inline(__always)
  func begin(_ value: EncodedValue, at place: Place) {
    self.value = value
    self.place = place
    level = (place.parent?.level ?? 0) + 1
  }

  @inline(__always)
  func close() {
    value = .null
    place = Place(parent: nil, position: 0)
    fieldCount = 0
    isKeyed = false
    generation &+= 1
    if !defaultedNames.isEmpty { defaultedNames = [] }
  }

  func forgetContainers() { cache = [] }

  func checkLevel() throws {
    guard level <= CodingLimits.nesting else { throw VarveError.rowNestedTooDeeply }
  }

  func key(at position: Int) -> PathKey {
    guard isKeyed, let names = plan?.shape.names else { return PathKey(intValue: position) }
    let all = names + defaultedNames
    return all.indices.contains(position) ? PathKey(stringValue: all[position]) : PathKey(intValue: position)
  }

  /// The default for a field that this record lacks.
  func defaultField(named name: String) -> (value: EncodedValue, place: Place)? {
    guard isKeyed, !decoder.defaults.isEmpty else { return nil }
    let path = codingPath.map { $0.intValue == nil ? $0.stringValue : FieldDefault.anyElement }
    guard let value = decoder.defaults[decoder.rootPath + path + [name]] else { return nil }
    return (value, placeOfDefault(value, named: name))
  }

  /// Whether this node is a whole row, whose defaults depend on nothing but the field's name.
  var isRow: Bool { isKeyed && place.parent == nil && decoder.rootPath.isEmpty }

  func placeOfDefault(_ value: EncodedValue, named name: @autoclosure () -> String) -> Place {
    // Only what lies inside the default needs the name, to find defaults of its own.
    guard value.isList || value.tag == Tag.record || value.tag == Tag.dictionary else {
      return Place(parent: self, position: -1)
    }
    defaultedNames.append(name())
    return Place(parent: self, position: fieldCount + defaultedNames.count - 1)
  }

  @inline(__always)
  private func cachedIndex<Key: CodingKey>(_ type: Key.Type, shapeNumber: Int) throws -> Int {
    for index in cache.indices where cache[index].shapeNumber == shapeNumber && cache[index].keyType == type {
      return index
    }
    if cache.count == 64 { cache = [] }
    let plan = FieldPlan(shape: try decoder.shape(numbered: shapeNumber))
    let holder = Holder(KeyedDecodingContainer(RecordReader<Key>(node: self, plan: plan)))
    cache.append(Cached(keyType: type, shapeNumber: shapeNumber, plan: plan, holder: holder))
    return cache.count - 1
  }

  private func dictionaryContainer<Key: CodingKey>() throws -> KeyedDecodingContainer<Key> {
    guard value.tag == Tag.dictionary else { throw decoder.mismatch([String: Any].self, value, at: place) }
    var reader = ValueReader(value.payload)
    reserveFields(try reader.remainingCount() / 2)
    var names: [String] = []
    while !reader.isAtEnd {
      let key = try reader.next()
      guard let name = key.text ?? key.int64.map({ String($0) }) else {
        throw decoder.mismatch(String.self, key, at: place)
      }
      let field = try reader.next()
      fields[names.count] = field
      names.append(name)
    }
    let plan = FieldPlan(shape: Shape(names))
    self.plan = plan
    fieldCount = names.count
    isKeyed = true
    return KeyedDecodingContainer(RecordReader(node: self, plan: plan))
  }

  @inline(__always)
  private func reserveFields(_ count: Int) {
    fieldCount = 0
    guard count > fieldCapacity else { return }
    fields.deallocate()
    fields = .allocate(capacity: count)
    fieldCapacity = count
  }
}

/// Where the keys of one key type lie in one shape, learned as they are asked for.
final class FieldPlan {
  static var unknown: Int32 { -1 }
  static var missing: Int32 { -2 }

  let shape: Shape
  let fieldCount: Int
  /// A position, `unknown` or `missing`, by the key's ordinal.
  let positions: UnsafeMutablePointer<Int32> = .allocate(capacity: 256)
  /// The defaults of a row's missing fields, by the key's ordinal.
  @exclusivity(unchecked) var rowDefaults: [EncodedValue??] = []

  init(shape: Shape) {
    self.shape = shape
    fieldCount = shape.names.count
    positions.initialize(repeating: Self.unknown, count: 256)
  }

  deinit { positions.deallocate() }
}
