/// The parts of an index that seldom change. It is replaced, never changed, so snapshots share it.
final class Catalog: Sendable {
  struct Dictionary: Sendable {
    /// Its record, and the slot that this names.
    var location: Location
    var slot: Int
    var bytes: [UInt8]

    init(_ record: Record, at location: Location) {
      (self.location, slot, bytes) = (location, record.slot, Array(record.value.buffer))
    }
  }

  static let initial: Catalog = Catalog(names: [""], dictionaries: [])

  /// By slot. A vacant slot's name means nothing.
  let names: [String]
  /// By number.
  let dictionaries: [Dictionary]
  /// By slot.
  let stacks: RunStacks

  init(names: [String], dictionaries: [Dictionary], stacks: RunStacks = RunStacks()) {
    self.names = names
    self.dictionaries = dictionaries
    self.stacks = stacks
  }

  func replacing(names: [String]? = nil, dictionaries: [Dictionary]? = nil, stacks: RunStacks? = nil)
    -> Catalog
  {
    Catalog(
      names: names ?? self.names, dictionaries: dictionaries ?? self.dictionaries,
      stacks: stacks ?? self.stacks)
  }
}
