import VarveTesting

/// Makes up transactions over a few dozen keys, so that overwrites and deletes are common.
package struct EditMaker {
  /// Parts of its keys and values that are too long to turn up by chance.
  static let markers: [String] = ["sediment", "category", "long tail"]
  private static let keyspaces: [String] = ["", "", "", "a", "a", "b"]

  package var random: SeededRandom
  private var newKeyCount: Int = 0

  package init(seed: UInt64) {
    random = SeededRandom(seed: seed)
  }

  /// It always ends in a put, so it is never empty.
  package mutating func small() -> [Edit] {
    (0..<random.below(3)).map { _ in edit() } + [put()]
  }

  /// With tiny tuning this spills into several frames.
  package mutating func large() -> [Edit] {
    (0..<6 + random.below(14)).map { _ in edit() } + [put()]
  }

  /// Enough values of one kind for a base to make a dictionary of.
  package mutating func similarRecords() -> [Edit] {
    let keyspace: String = random.pick(Self.keyspaces)
    return (0..<24).map { .put(keyspace: keyspace, key: "key\($0)", value: random.prose(60 + random.below(40))) }
  }

  /// Keys that ascend from one call to the next, so that runs are joined and segments copied, and a delete among the
  /// earlier ones.
  package mutating func newKeys() -> [Edit] {
    let numbers: Range<Int> = newKeyCount..<newKeyCount + 8 + random.below(24)
    newKeyCount = numbers.upperBound
    let puts: [Edit] = numbers.map { .put(keyspace: "log", key: "\(1000 + $0)", value: random.noise(random.below(12))) }
    return random.oneIn(2) ? puts : [.delete(keyspace: "log", key: "\(1000 + random.below(newKeyCount))")] + puts
  }

  /// Stores the last bytes of the log in the log, where they must not pass for frames.
  mutating func copy(ofLog log: [UInt8]) -> [Edit] {
    var end: Int = log.count
    while end > 0 && log[end - 1] == 0 { end -= 1 }
    return [.put(keyspace: "", key: key(), value: [UInt8](log[max(0, end - 400)..<end]))]
  }

  private mutating func edit() -> Edit {
    switch random.below(30) {
    case 0: .create(keyspace: random.pick(["a", "b", "c"]))
    case 1: .drop(keyspace: random.pick(["a", "b", "c"]))
    case 2..<10: .delete(keyspace: random.pick(Self.keyspaces), key: key())
    default: put()
    }
  }

  private mutating func put() -> Edit {
    let value: [UInt8] =
      switch random.below(16) {
      case 0: []
      case 1: [UInt8](repeating: 0, count: random.below(200))
      case 2: random.noise(random.below(700))
      case 3: random.prose(random.below(900))
      case 4..<9: random.prose(40 + random.below(60))
      default: random.noise(1 + random.below(24))
      }
    return .put(keyspace: random.pick(Self.keyspaces), key: key(), value: value)
  }

  private mutating func key() -> String {
    random.oneIn(40) ? random.pick(["", "key1 with a long tail that shares its head"]) : "key\(random.below(12))"
  }
}
