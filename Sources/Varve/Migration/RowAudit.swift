/// Judges a model by passing stored rows through it: each must decode, keep its id, and be written again with every
/// value that it had. On the way it freezes the defaults that older rows need. A refusal throws `.schemaMismatch`.
struct RowAudit {
  /// What a row may suffer without the model being refused. Whatever is excused is noted as altered.
  struct Terms {
    /// A store that is only read loses nothing by ignoring a field.
    var excusesLoss: Bool = false
    var excusesChange: Bool = false
    /// For rows that are about to be stored again, under the ids that they now have.
    var excusesNewID: Bool = false
  }

  /// Each depth of a type that holds itself takes a default of its own.
  private static let defaultLimit: Int = 1000
  /// About how many rows are described.
  private static let describedCount: Int = 32

  var terms: Terms
  private(set) var defaults: [FieldDefault]
  /// What the last pass found.
  private(set) var pass: Pass
  private let model: EntityModel
  private let recorded: StoredEntity
  private let catalog: ShapeCatalog
  private let declared: DeclaredDefaults
  private let advice: ModelAdvice
  private let inheritedDefaultCount: Int

  struct Pass {
    let mapping: RowMapping
    /// The new fields that the decoder fills in by itself.
    fileprivate(set) var filledPaths: PathSet = PathSet()
    fileprivate(set) var hasOlderRows: Bool = false
    fileprivate(set) var ignoresFields: Bool = false
    fileprivate(set) var fields: [FieldType.Field] = []
    fileprivate let comparison: RowComparison
    fileprivate var judged: Set<Difference> = []

    fileprivate init(_ mapping: RowMapping) {
      self.mapping = mapping
      comparison = RowComparison(codec: mapping.codec)
    }
  }

  /// The defaults that this audit has frozen.
  var newDefaults: ArraySlice<FieldDefault> { defaults.dropFirst(inheritedDefaultCount) }

  private var codec: RowCodec { pass.mapping.codec }

  init(model: EntityModel, recorded: StoredEntity, defaults: [FieldDefault], terms: Terms, catalog: ShapeCatalog) throws
  {
    self.model = model
    self.recorded = recorded
    self.defaults = defaults
    self.terms = terms
    self.catalog = catalog
    declared = try DeclaredDefaults(of: model, userInfo: catalog.userInfo)
    advice = ModelAdvice(entity: model.name)
    inheritedDefaultCount = defaults.count
    pass = Pass(try RowMapping(model: model, defaults: defaults, findings: nil, catalog: catalog))
  }

  /// A pass over all the rows finds everything anew. One over a few adds to what is recorded. If `trustsRecord`, the
  /// indexes take their fields from the record, since every row has been checked against those.
  mutating func examine(_ rows: RowSelection, trustsRecord: Bool = false, in view: StoreView) throws {
    let stride = rows.endCount == nil ? try view.count(in: rows.keyspace) / Self.describedCount + 1 : 1
    var isSettled = false
    while !isSettled {
      let findings = rows.endCount == nil ? nil : recorded.findings
      pass = Pass(try RowMapping(model: model, defaults: defaults, findings: findings, catalog: catalog))
      for index in pass.mapping.indexes where trustsRecord {
        index.bind(to: recorded.indexes.first { $0.signature == index.signature }?.paths)
      }
      let defaultCount = defaults.count
      func visit<E: Entity>(_ type: E.Type) throws {
        var number = 0
        var idKey = ByteBuffer()
        try rows.forEach(in: view) { key, row in
          let object = try examine(row, key: key, as: type, scratch: &idKey)
          if !trustsRecord, number % stride == 0 { describe(object) }
          number += 1
        }
      }
      try visit(model.type)
      // A new default also applies to the rows that came before the one that needed it.
      isSettled = defaults.count == defaultCount
    }
    if let sample = model.sample, !trustsRecord { describe(sample) }
    if rows.endCount == nil, !terms.excusesLoss {
      try refuse(pass.comparison.lostDefaults.map { advice.onLoss(of: $0, newcomers: newcomers(beside: $0)) })
    }
  }

  private mutating func examine<E: Entity>(_ row: Bytes, key: Bytes, as type: E.Type, scratch: inout ByteBuffer) throws
    -> E
  {
    while true {
      let codec = codec
      let object: E
      do {
        object = try codec.decode(type, from: row)
      } catch  where (error as? VarveError)?.kind != .corrupt {
        try supplyDefault(for: DecodingFailure(of: type, row: row, codec: codec), key: key)
        continue
      }
      // Nearly every row comes back as it was, and needs no copy.
      let mayDiffer = pass.comparison.walksEqualBytes
      let newRow: [UInt8]? = try codec.withEncoder { encoder in
        let newRow = try encoder.encodeForStorage(object)
        return mayDiffer || !newRow.hasSameBytes(as: row) ? Array(newRow) : nil
      }
      if let newRow, try !accept(newRow, for: row, of: object, key: key) { continue }
      if !terms.excusesNewID {
        scratch.removeAll()
        try KeyEncoding.appendID(object.id, to: &scratch, userInfo: codec.userInfo)
        guard scratch.bytes.hasSameBytes(as: key) else {
          throw VarveError(.schemaMismatch, advice.onMovedID(of: model.describe(key)))
        }
      }
      try pass.mapping.checkIndexes(against: row, decodedAs: object)
      return object
    }
  }

  /// Judges how a row is written again. Returns false if that has frozen a default, with which it must be decoded anew.
  private mutating func accept<E: Entity>(_ newRow: [UInt8], for row: Bytes, of object: E, key: Bytes) throws -> Bool {
    let differences = try newRow.withUnsafeBytes { newRow in
      if !newRow.hasSameBytes(as: row) { pass.hasOlderRows = true }
      return try pass.comparison.differences(from: row, to: newRow)
    }
    guard !differences.isEmpty else { return true }
    let news = differences.filter { pass.judged.insert($0).inserted }
    if try news.contains(where: { try freezeDefault(for: $0, of: E.self, row: row, writtenAs: newRow) }) {
      return false
    }
    try judge(news, of: object, key: key, writtenAs: newRow)
    return true
  }

  private mutating func describe(_ object: some Entity) {
    let describer = ObjectDescriber(userInfo: catalog.userInfo)
    pass.fields = pass.fields.merged(with: describer.fields(of: object))
    pass.mapping.fields.note(altered: Array(describer.exportedPaths))
  }

  // MARK: Verdicts

  private mutating func judge(
    _ differences: [Difference], of object: some Entity, key: Bytes, writtenAs newRow: [UInt8]
  )
    throws
  {
    for difference in differences where difference.kind == .gained || difference.kind == .gainedNil {
      pass.filledPaths.insert(difference.path)
    }
    var problems: [String] = []
    for difference in differences {
      let path = difference.path
      switch difference.kind {
      case .gained, .gainedNil:
        break
      case .lost where terms.excusesLoss || PathSet(recorded.findings?.droppedPaths ?? []).covers(path):
        pass.ignoresFields = true
        pass.mapping.fields.note(dropped: [path])
      case .lost:
        problems.append(advice.onLoss(of: path, newcomers: newcomers(beside: path)))
      case .changed where try !excusesChange(at: path, of: object, writtenAs: newRow):
        problems.append(advice.onChange(of: path, object: model.describe(key)))
      case .changed, .restated:
        pass.mapping.fields.note(altered: [path])
      }
    }
    try refuse(problems)
  }

  private func excusesChange(at path: [String], of object: some Entity, writtenAs newRow: [UInt8]) throws -> Bool {
    if terms.excusesChange || pass.mapping.fields.declaredPaths.covers(path) { return true }
    if let findings = recorded.findings {
      if PathSet(findings.alteredPaths).covers(path) { return true }
    } else {
      // The first release did not note what a type alters, so only a field of another kind shows a new model.
      let fields = ObjectDescriber(userInfo: catalog.userInfo).fields(of: object)
      if recorded.fields.type(at: path)?.isOfAnotherKind(than: fields.type(at: path) ?? .unknown) != true {
        return true
      }
    }
    // Foundation's types follow the system, as `Locale.current` does, and the app cannot help that.
    if object.types(along: path[...]).contains(where: { isFoundationRecord($0) }) { return true }
    return try newRow.withUnsafeBytes { try pass.mapping.unsteadyPaths(between: $0, and: codec.encode(object)) }
      .overlaps(path)
  }

  private func isFoundationRecord(_ type: Any.Type) -> Bool {
    TypeTraits.of(type).pointee.kind == .other && String(reflecting: type).hasPrefix("Foundation")
  }

  private func newcomers(beside path: [String]) -> [String] {
    (newDefaults.map(\.path) + pass.filledPaths.paths).filter { $0.dropLast() == path.dropLast() }.map(\.dotted)
  }

  private func refuse(_ problems: [String]) throws {
    if !problems.isEmpty { throw VarveError(.schemaMismatch, problems.prefix(5).joined(separator: " ")) }
  }

  // MARK: Defaults

  private mutating func supplyDefault(for failure: DecodingFailure, key: Bytes) throws {
    guard failure.isMissing, codec.defaults[failure.path] == nil, defaults.count < Self.defaultLimit,
      let value = ([failure.path] + failure.outerPaths).lazy.compactMap(frozenOrDeclaredValue).first
    else { throw VarveError(.schemaMismatch, advice.on(failure, object: model.describe(key))) }
    try freeze(FieldDefault(path: failure.path, value: value))
  }

  private func frozenOrDeclaredValue(at path: [String]) -> StoredValue? {
    defaults.first { $0.path == path }?.value ?? declared.value(at: path)
  }

  /// A new field that the decoder can do without still takes its declared default. Else nil is frozen for it, so that
  /// queries need not decode older rows. Returns whether anything was frozen.
  private mutating func freezeDefault<E: Entity>(
    for difference: Difference, of type: E.Type, row: Bytes, writtenAs newRow: [UInt8]
  ) throws -> Bool {
    let path = difference.path
    guard difference.kind == .gained || difference.kind == .gainedNil, defaults.count < Self.defaultLimit,
      recorded.fields.type(at: path) == nil, !PathSet(recorded.findings?.alteredPaths ?? []).covers(path)
    else { return false }
    let field = FieldDefault(path: path, value: declared.value(at: path) ?? .null)
    if field.value == .null {
      guard difference.kind == .gainedNil, !path.contains(FieldDefault.anyElement) else { return false }
      // A decoder may tell a nil from an absent field.
      let trial = try RowCodec(entityName: model.name, catalog: catalog, defaults: defaults + [field])
      guard (try? trial.encode(trial.decode(type, from: row))) == newRow else { return false }
    }
    try freeze(field)
    return true
  }

  private mutating func freeze(_ field: FieldDefault) throws {
    defaults.append(field)
    pass = Pass(try RowMapping(model: model, defaults: defaults, findings: nil, catalog: catalog))
  }
}

extension FieldType {
  fileprivate func isOfAnotherKind(than other: FieldType) -> Bool {
    switch (bare, other.bare) {
    case (.unknown, _), (_, .unknown), (.integer, .integer), (.array, .array), (.set, .set): false
    case (.record, _), (.choice, _), (.dictionary, _): false
    case (let type, let other): type != other
    }
  }
}
