import VarveTesting

/// What can befall a checkpoint between two launches. None of it may change an answer.
package enum CheckpointFault: CaseIterable {
  case missing, cut, flipped, overwritten
  /// Replaced by one from earlier or later in the store's life, or from another store.
  case swapped

  static func strike(_ image: inout DiskImage, others: [[UInt8]], using random: inout SeededRandom) {
    random.pick(allCases).strike(&image, others: others, using: &random)
  }

  package func strike(_ image: inout DiskImage, others: [[UInt8]], using random: inout SeededRandom) {
    let path: String = Configuration.checkpointPath
    if self == .swapped, !others.isEmpty {
      image[path] = random.pick(others)
      return
    }
    guard var bytes = image[path], !bytes.isEmpty else { return }
    let offset: Int = random.below(bytes.count)
    switch self {
    case .missing, .swapped:
      image[path] = nil
      return
    case .cut:
      bytes.removeSubrange(offset...)
    case .flipped:
      for _ in 0...random.below(8) { bytes[random.below(bytes.count)] ^= 1 << UInt8(random.below(8)) }
    case .overwritten:
      // With another part of itself, so that valid pages turn up in the wrong place.
      let blockBytes: Int = 128 << random.below(6)
      let source: Int = random.below(bytes.count) / blockBytes * blockBytes
      let target: Int = offset / blockBytes * blockBytes
      let count: Int = min(blockBytes, bytes.count - max(source, target))
      bytes.replaceSubrange(target..<target + count, with: [UInt8](bytes[source..<source + count]))
    }
    image[path] = bytes
  }
}
