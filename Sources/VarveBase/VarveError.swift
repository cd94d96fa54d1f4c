/// The one error that Varve throws. Errors from your own closures pass through unchanged.
///
///     do { try store.put("a", "1") } catch let error as VarveError where error.kind == .diskFull { … }
public struct VarveError: Error, Sendable, CustomStringConvertible {
  /// What went wrong, for code to act on. Later versions may add kinds.
  public struct Kind: Hashable, Sendable, CustomStringConvertible {
    /// The kind's name, as it is spelled in code.
    public let description: String

    private init(_ name: String) { description = name }

    /// The operating system refused or failed an operation. Nothing was stored.
    public static let io: Kind = Kind("io")
    /// The disk, a quota or a file size limit is full. Nothing was stored, and the store stays usable.
    public static let diskFull: Kind = Kind("diskFull")
    /// Data protection has locked the file, as it does while an Apple device is locked. Nothing was stored, and the same
    /// call works once the device is unlocked.
    public static let unavailable: Kind = Kind("unavailable")
    /// A sync failed, so the last commits may or may not be stored. Reopen the store to find out and to write again.
    public static let outcomeUnknown: Kind = Kind("outcomeUnknown")
    /// Stored bytes are damaged.
    public static let corrupt: Kind = Kind("corrupt")
    /// The path names something other than a Varve store.
    public static let notAStore: Kind = Kind("notAStore")
    /// The store needs a later version of Varve.
    public static let newerFormat: Kind = Kind("newerFormat")
    /// The store is already open for writing, in this process or another. For a shared store: another process has
    /// kept its turn for longer than `lockTimeout`.
    public static let locked: Kind = Kind("locked")
    /// The store has been suspended, and writes nothing until it is resumed.
    public static let suspended: Kind = Kind("suspended")
    /// A write was asked of something that can only read.
    public static let readOnly: Kind = Kind("readOnly")
    /// The store was closed, or a lent context was used after its closure returned.
    public static let closed: Kind = Kind("closed")
    /// A key, value, nesting depth or sum is past its limit.
    public static let tooLarge: Kind = Kind("tooLarge")
    /// The entity type was not listed when the store was opened.
    public static let unknownEntity: Kind = Kind("unknownEntity")
    /// The store, keyspace or object does not exist.
    public static let notFound: Kind = Kind("notFound")
    /// An id, a unique value or a file name is already taken.
    public static let duplicate: Kind = Kind("duplicate")
    /// A reference would point at nothing, or a delete rule denies the delete.
    public static let brokenReference: Kind = Kind("brokenReference")
    /// An argument, a value or a call is not allowed.
    public static let invalid: Kind = Kind("invalid")
    /// Another context changed the same object first.
    public static let conflict: Kind = Kind("conflict")
    /// The model does not fit what is stored.
    public static let schemaMismatch: Kind = Kind("schemaMismatch")
    /// History no longer reaches back to the token or the time.
    public static let historyExpired: Kind = Kind("historyExpired")
    /// The token is from another store, or from commits that this one has lost to a restore or a crash.
    public static let historyDiverged: Kind = Kind("historyDiverged")
    /// The store is encrypted, and no key or passphrase was given. Nothing was changed.
    public static let keyRequired: Kind = Kind("keyRequired")
    /// The key or passphrase is not the store's, or the store is not encrypted. Nothing was changed.
    public static let wrongKey: Kind = Kind("wrongKey")
    /// Another copy of the store has taken the replica over, or this copy lacks commits that the replica has.
    public static let fenced: Kind = Kind("fenced")
  }

  /// What went wrong.
  public let kind: Kind
  /// The cause, with the path, entity, field, id or offset concerned, and what to do next.
  public let description: String
  /// What the object layer knows of the objects concerned.
  package var details: (any Sendable)?

  package init(_ kind: Kind, _ description: String) {
    self.kind = kind
    self.description = description
  }
}
