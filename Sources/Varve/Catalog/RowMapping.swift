/// How one entity's objects become rows and index keys in one store, with what has been learned from them.
final class RowMapping: Sendable {
  let model: EntityModel
  let codec: RowCodec
  let fields: FieldMap
  /// One for each of the model's indexes.
  let indexes: [IndexDefinition]
  private let spareIndexedFields: Spare<IndexedFields> = Spare()

  /// `findings` are those that still hold for the stored rows.
  init(model: EntityModel, defaults: [FieldDefault], findings: Findings?, catalog: ShapeCatalog) throws {
    let codec = try RowCodec(entityName: model.name, catalog: catalog, defaults: defaults)
    let fields = FieldMap(model: model, findings: findings, userInfo: codec.userInfo)
    self.model = model
    self.codec = codec
    self.fields = fields
    indexes = model.indexes.map { IndexDefinition($0, of: model.type, codec: codec, fields: fields) }
  }

  /// Lends `body` what one thread needs to make rows. Every new row must come from it.
  @inline(__always)
  func withWriter(_ body: (RowWriter) throws -> Void) rethrows {
    let writer = RowWriter(self, indexedFields: takeIndexedFields())
    defer { writer.giveBack() }
    try body(writer)
  }

  func row<E: Entity>(for object: E) throws -> [UInt8] {
    var row: [UInt8] = []
    try withWriter { row = try Array($0.row(for: object)) }
    return row
  }

  func checkIndexes<E: Entity>(against row: Bytes, decodedAs object: E) throws {
    let indexed = takeIndexedFields()
    defer { giveBack(indexed) }
    try withUnsafePointer(to: object) { try indexed.check(E.self, at: $0, against: row, in: self) }
  }

  @inline(__always)
  func takeIndexedFields() -> IndexedFields {
    if let spare = spareIndexedFields.take(), spare.fieldMapVersion == fields.version { return spare }
    return IndexedFields(of: self)
  }

  @inline(__always)
  func giveBack(_ indexed: IndexedFields) { spareIndexedFields.put(indexed) }

  /// The places at which two encodings of objects that should be alike differ.
  func unsteadyPaths(between first: Bytes, and second: [UInt8]) throws -> PathSet {
    let differences = try second.withUnsafeBytes { try RowComparison(codec: codec).differences(from: first, to: $0) }
    return PathSet(differences.filter { $0.kind == .changed }.map(\.path))
  }

  @inline(never)
  func noteAlterations<E: Entity>(of row: Bytes, decodedAs decoded: E, writing again: Bytes) throws {
    let differences = try RowComparison(codec: codec).differences(from: row, to: again)
    let known = fields.alteredPaths
    if differences.contains(where: { $0.kind == .changed && !known.covers($0.path) }) {
      let byEncoder = try unsteadyPaths(between: again, and: codec.encode(decoded))
      let byEither = try unsteadyPaths(between: again, and: codec.encode(codec.decode(E.self, from: row)))
      if let path = byEither.paths.first(where: { !byEncoder.overlaps($0) }) { throw drift(of: path, in: decoded) }
    }
    fields.note(
      altered: differences.filter { $0.kind != .gainedNil }.map(\.path),
      dropped: differences.filter { $0.kind == .lost }.map(\.path))
  }

  func unreadable(id: any Sendable, because error: any Error) -> VarveError {
    VarveError(.invalid, "\(model.name) \(id) cannot be stored, because its own `init(from:)` refuses it: \(error)")
      .blaming([Culprit(type: model.type, id: id)])
  }

  func drift(of path: [String], in object: some Entity) -> VarveError {
    let (name, types) = (path.last { $0 != FieldDefault.anyElement } ?? "", object.types(along: path.dropLast()))
    let owner = types.last.map { "\($0)" } ?? model.name
    return VarveError(
      .invalid,
      "\(owner) gets a different \(name) each time it is decoded. Codable skips a `let` with an initial value, "
        + "so write `var \(name) = …` instead of `let \(name) = …`, and list `\(name)` in any CodingKeys.")
  }
}

extension Entity {
  /// The types of the values on the way to a stored path, as far as properties have the fields' names.
  func types(along path: ArraySlice<String>) -> [Any.Type] {
    var (value, types): (Any, [Any.Type]) = (self, [])
    for name in path {
      let children = Mirror(reflecting: value).children
      guard let child = children.first(where: { $0.label == name || name == FieldDefault.anyElement }) else { break }
      value = child.value
      while case let mirror = Mirror(reflecting: value),
        mirror.displayStyle == .optional || mirror.displayStyle == .tuple,
        let inner = Array(mirror.children).last
      {
        value = inner.value
      }
      types.append(type(of: value))
    }
    return types
  }
}
