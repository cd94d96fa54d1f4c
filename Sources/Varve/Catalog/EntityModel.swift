import Synchronization

/// What an entity type declares, with the type erased. It is worked out once per process, so opening a store is cheap.
final class EntityModel: Sendable {
  struct Check: Sendable {
    let name: String
    let holds: @Sendable (any Entity) -> Bool
  }

  let type: any Entity.Type
  let name: String
  let indexes: [IndexRule]
  let checks: [Check]
  /// Whether a row can break a check, a unique rule or a reference.
  let hasRowRules: Bool
  /// The object of the `.defaults` rule.
  let sample: (any Entity)?
  /// The defaults of single fields, by their dotted stored names.
  let fieldDefaults: [String: any Encodable & Sendable]
  /// The properties that a `.decoded` rule names.
  let decodedProperties: [any AnyProperty]
  /// The entity's record in a store that has none of its objects yet.
  let stored: StoredEntity
  let storedBytes: [UInt8]
  let keyspaceName: String
  let indexKeyspaceNames: [String]
  let definitionKey: String
  let defaultsKey: String

  /// The address of the likeness, or zero. An `AtomicLazyReference` would run generic code for every object.
  private let likenessAddress: Atomic<UInt> = Atomic(0)

  /// Only writing needs it. Threads that race each make one, and either will do.
  var likeness: Likeness {
    if let kept = UnsafePointer<Likeness>(bitPattern: likenessAddress.load(ordering: .acquiring)) {
      return kept.pointee
    }
    let made = UnsafeMutablePointer<Likeness>.allocate(capacity: 1)
    made.initialize(to: Likeness(of: type))
    likenessAddress.store(UInt(bitPattern: made), ordering: .releasing)
    return made.pointee
  }

  private static let cache: Locked<[ObjectIdentifier: EntityModel]> = Locked([:])

  static func of<E: Entity>(_ type: E.Type) throws -> EntityModel {
    if let model = cache.withLock({ $0[ObjectIdentifier(type)] }) { return model }
    // Built outside the lock, because it runs the user's code.
    let model = try RepeatableIDs.suspended { try EntityModel(type) }
    cache.withLock { $0[ObjectIdentifier(type)] = model }
    return model
  }

  /// The models of a store's entities, checked against each other.
  static func all(_ types: [any Entity.Type], isSubset: Bool) throws -> [EntityModel] {
    var models: [EntityModel] = []
    for type in types {
      let model = try of(type)
      if let other = models.first(where: { $0.name == model.name }) {
        if other.type == type { continue }
        throw VarveError(
          .invalid,
          "\(String(reflecting: other.type)) and \(String(reflecting: type)) would both be stored as \(model.name). "
            + "Give one of them another `static var entityName`.")
      }
      models.append(model)
    }
    for model in models where !isSubset {
      for index in model.indexes {
        guard let target = index.stored.reference?.target, !models.contains(where: { $0.name == target }) else {
          continue
        }
        throw VarveError(
          .unknownEntity, "\(model.name).\(index.stored.name) refers to \(target). Add \(target) to `entities`.")
      }
    }
    return models
  }

  /// The entity and id, for messages.
  func describe(_ key: Bytes) -> String {
    "\(name) \(KeyEncoding.describe(Array(key)))"
  }

  private init<E: Entity>(_ type: E.Type) throws {
    let name = E.entityName
    try SchemaNames.validate(entityName: name)
    var rules = RuleReader<E>(entityName: name)
    try rules.read(E.rules)

    self.type = type
    self.name = name
    indexes = rules.indexes
    checks = rules.checks
    hasRowRules = !checks.isEmpty || indexes.contains { $0.stored.isUnique || $0.stored.reference != nil }
    sample = rules.sample
    fieldDefaults = rules.fieldDefaults
    decodedProperties = rules.decodedProperties
    stored = StoredEntity(name: name, indexes: indexes.map(\.stored), checks: checks.map(\.name), findings: Findings())
    storedBytes = try StoredValue(encoding: stored).selfContainedBytes()
    keyspaceName = stored.keyspaceName
    indexKeyspaceNames = indexes.map { SchemaNames.indexKeyspace(entity: name, signature: $0.stored.signature) }
    definitionKey = SchemaNames.definitionKey(entity: name)
    defaultsKey = SchemaNames.defaultsKey(entity: name)
  }
}
