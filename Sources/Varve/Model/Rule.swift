/// Something that holds for every stored object of an entity. List rules in ``Entity/rules``.
///
/// Rules are judged on the state that a save would leave, whatever the order of the edits.
public struct Rule<Object>: @unchecked Sendable {
  // Unchecked because of key paths, which are immutable, and the sample, which `defaults` requires to be Sendable.
  enum Kind {
    case index([Property<Object>], name: String?)
    case unique([Property<Object>], name: String?)
    case reference(Property<Object>, name: String?, target: any Entity.Type, onDelete: DeleteRule, isRequired: Bool)
    case check(name: String, holds: @Sendable (Object) -> Bool)
    case defaults(Object)
  }

  let kind: Kind
}

/// What happens to an object when the object that it refers to is deleted.
public struct DeleteRule: Hashable, Sendable, CustomStringConvertible {
  /// The rule's name, as it is spelled in code.
  public let description: String

  /// The save throws `.brokenReference`.
  public static let deny: DeleteRule = DeleteRule(description: "deny")
  /// The referring object is deleted too.
  public static let cascade: DeleteRule = DeleteRule(description: "cascade")
  /// The reference becomes nil, or leaves its array or set.
  public static let nullify: DeleteRule = DeleteRule(description: "nullify")
}

extension Rule where Object: Entity {
  /// Keeps an index on one or more properties, to speed up queries. An index never changes a result.
  ///
  /// An index on a computed property needs a name, which must change when the computation does.
  public static func index<each Value>(_ keyPaths: repeat KeyPath<Object, each Value>, named name: String? = nil)
    -> Rule
  {
    var properties: [Property<Object>] = []
    for keyPath in repeat each keyPaths { properties.append(Property(keyPath)) }
    return Rule(kind: .index(properties, name: name))
  }

  /// Refuses a save that would leave two objects equal in all of these properties, and indexes them.
  /// nil never collides.
  public static func unique<each Value>(_ keyPaths: repeat KeyPath<Object, each Value>, named name: String? = nil)
    -> Rule
  {
    var properties: [Property<Object>] = []
    for keyPath in repeat each keyPaths { properties.append(Property(keyPath)) }
    return Rule(kind: .unique(properties, name: name))
  }

  /// Requires the property to hold the id of a stored `Target`, and indexes it.
  public static func reference<Target: Entity>(
    _ keyPath: KeyPath<Object, Target.ID>, to target: Target.Type, onDelete: DeleteRule = .deny,
    named name: String? = nil
  ) -> Rule {
    Rule(kind: .reference(Property(keyPath), name: name, target: target, onDelete: onDelete, isRequired: true))
  }

  /// Requires the property to hold nil or the id of a stored `Target`, and indexes it.
  public static func reference<Target: Entity>(
    _ keyPath: KeyPath<Object, Target.ID?>, to target: Target.Type, onDelete: DeleteRule = .deny,
    named name: String? = nil
  ) -> Rule {
    Rule(kind: .reference(Property(keyPath), name: name, target: target, onDelete: onDelete, isRequired: false))
  }

  /// Requires every element of the array to be the id of a stored `Target`, and indexes them.
  public static func reference<Target: Entity>(
    _ keyPath: KeyPath<Object, [Target.ID]>, to target: Target.Type, onDelete: DeleteRule = .deny,
    named name: String? = nil
  ) -> Rule {
    Rule(kind: .reference(Property(keyPath), name: name, target: target, onDelete: onDelete, isRequired: false))
  }

  /// Requires every element of the set to be the id of a stored `Target`, and indexes them.
  public static func reference<Target: Entity>(
    _ keyPath: KeyPath<Object, Set<Target.ID>>, to target: Target.Type, onDelete: DeleteRule = .deny,
    named name: String? = nil
  ) -> Rule {
    Rule(kind: .reference(Property(keyPath), name: name, target: target, onDelete: onDelete, isRequired: false))
  }

  /// Refuses, with `.invalid`, to save an object for which `holds` returns false.
  ///
  /// Stored objects are tested once, when a check with this name first appears.
  public static func check(_ name: String, _ holds: @escaping @Sendable (Object) -> Bool) -> Rule {
    Rule(kind: .check(name: name, holds: holds))
  }

  /// Supplies the fields that objects saved by an earlier version lack.
  ///
  /// A field's default is frozen in the store when the field first appears, so changing `sample` later does not
  /// change stored objects.
  public static func defaults(_ sample: Object) -> Rule {
    Rule(kind: .defaults(sample))
  }
}
