/// Bloom filters over the keys of the trees and of the frozen trees. While a checkpoint is saved, they spare most new
/// keys a descent of a frozen tree. There are none before the first checkpoint, so a small store pays nothing.
struct TreeSieves: ~Copyable {
  /// Each is empty, or a power of two long.
  private var current: RawList<UInt64> = RawList()
  private var frozen: RawList<UInt64> = RawList()

  /// Call for every key that enters a tree. Returns false only if no frozen tree has it.
  @inline(__always)
  mutating func enter(_ key: Bytes, seed: UInt64) -> Bool {
    guard current.count > 0 else { return true }
    let hash = KeyHash(key, seed: seed).bits
    let (place, bits) = (Int(truncatingIfNeeded: hash &>> 32), UInt64(1) &<< hash | UInt64(1) &<< (hash &>> 6))
    current[place & (current.count &- 1)] |= bits
    return frozen.count == 0 || frozen[place & (frozen.count &- 1)] & bits == bits
  }

  /// Call as the trees are set aside. The next are taken to grow as large, which gives a key about ten bits.
  mutating func freeze(treeBytes: Int) {
    swap(&current, &frozen)
    let count = 1 << min(15, Int.bitWidth - (treeBytes / 256).leadingZeroBitCount)
    current.count = 0
    current.reserve(count).update(repeating: 0, count: count)
    current.count = count
  }
}
