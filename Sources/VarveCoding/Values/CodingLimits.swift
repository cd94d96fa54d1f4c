package enum CodingLimits {
  /// Records and collections inside one another, the row included.
  @inlinable @_transparent package static var nesting: Int { 128 }
  /// Calls into `Codable` inside one another. Optionals and wrappers add calls but no nesting.
  static var recursion: Int { 4 * nesting }
  /// Up to this depth, nobody asks how much stack is left.
  static var uncheckedDepth: Int { 8 }
  /// The bytes of one row. It is the engine's limit on a value.
  package static var rowBytes: Int { 1 << 30 }
}

/// Whether code that recurses over a value must go on with `onLargeStack` from `level`. Past the limit it throws.
func needsLargeStack(at level: Int, or tooDeep: @autoclosure () -> VarveError) throws -> Bool {
  guard level <= CodingLimits.nesting else { throw tooDeep() }
  return level > CodingLimits.uncheckedDepth && isStackNearlyFull
}

extension VarveError {
  @usableFromInline @inline(never)
  package static func damagedRow(_ cause: String) -> VarveError {
    VarveError(.corrupt, "A stored row is damaged: \(cause). Restore the store from a backup, or salvage it.")
  }

  /// `error`, with the entity's name added if it reports damage.
  @inline(never)
  package static func reading(_ entityName: String, _ error: any Error) -> any Error {
    guard let error = error as? VarveError, error.kind == .corrupt else { return error }
    return VarveError(.corrupt, "Cannot read \(entityName). \(error.description)")
  }

  package static var rowNestedTooDeeply: VarveError {
    damagedRow("it nests more than \(CodingLimits.nesting) levels deep")
  }

  package static var valueNestedTooDeeply: VarveError {
    VarveError(
      .tooLarge, "A value nests more than \(CodingLimits.nesting) levels deep. Flatten it, or break its cycle.")
  }

  static func rowTooLarge(_ name: String, byteCount: Int, limit: Int) -> VarveError {
    VarveError(.tooLarge, "\(name) takes at least \(byteCount) bytes, and the limit is \(limit). Split it up.")
  }

  static var stackNearlyFull: VarveError {
    VarveError(
      .tooLarge,
      "A value nests too deeply for the stack. Flatten it, or break its cycle.")
  }
}
