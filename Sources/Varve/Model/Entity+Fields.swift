// Edits that go by an object's stored fields, since Swift offers no way to copy a property that is not named.

extension RowCodec {
  /// The fields that the object is stored as.
  func fields(of object: some Entity) throws -> StoredRow {
    try untyped(encode(object))
  }

  func object<E: Entity>(_ type: E.Type, from fields: StoredRow) throws -> E {
    try decode(type, from: encode(untyped: fields))
  }
}

extension Entity {
  /// This object, with every top-level field in which `edited` differs from `original` taken from `edited`.
  func applyingChanges(from original: Self, to edited: Self, codec: RowCodec) throws -> Self {
    let (original, edited) = (try codec.fields(of: original), try codec.fields(of: edited))
    var result = try codec.fields(of: self)
    for name in Set(edited.fieldNames + original.fieldNames).sorted() where edited[name] != original[name] {
      result[name] = edited[name]
    }
    return try codec.object(Self.self, from: result)
  }

  /// A copy with the other object's id. `id` may be a constant or stored under another name, so this tries the fields.
  func takingID(of other: Self, codec: RowCodec) throws -> Self {
    guard id != other.id else { return self }
    let (mine, theirs) = (try codec.fields(of: self), try codec.fields(of: other))
    for name in ["id"] + theirs.fieldNames where mine[name] != theirs[name] {
      var candidate = mine
      candidate[name] = theirs[name]
      if let copy = try? codec.object(Self.self, from: candidate), copy.id == other.id { return copy }
    }
    throw VarveError(
      .invalid, "\(Self.entityName) \(id) cannot take the id \(other.id), because its id is not one stored field.")
  }
}
