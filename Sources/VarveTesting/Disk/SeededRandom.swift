/// SplitMix64. Its draws are spelled out here, and not left to the standard library, whose algorithms may change
/// between releases: a seed must replay the same run for good.
package struct SeededRandom: Sendable {
  private var state: UInt64

  package init(seed: UInt64) {
    state = seed
  }

  package mutating func next() -> UInt64 {
    state &+= 0x9E37_79B9_7F4A_7C15
    var mixed: UInt64 = state
    mixed = (mixed ^ (mixed >> 30)) &* 0xBF58_476D_1CE4_E5B9
    mixed = (mixed ^ (mixed >> 27)) &* 0x94D0_49BB_1331_11EB
    return mixed ^ (mixed >> 31)
  }

  /// A number from 0 up to, but not including, a positive `limit`.
  package mutating func below(_ limit: Int) -> Int {
    Int(truncatingIfNeeded: next() >> 1) % limit
  }

  package mutating func oneIn(_ odds: Int) -> Bool {
    below(odds) == 0
  }

  package mutating func byte() -> UInt8 {
    UInt8(truncatingIfNeeded: next())
  }

  /// One element of a non-empty array.
  package mutating func pick<Element>(_ elements: [Element]) -> Element {
    elements[below(elements.count)]
  }

  package mutating func shuffle<Element>(_ elements: inout [Element]) {
    for index in elements.indices.dropFirst() { elements.swapAt(index, below(index + 1)) }
  }
}
