import VarveTesting

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

extension [UInt8] {
  /// `==`, but as quick in a debug build as in a release one.
  package func isSame(as other: [UInt8]) -> Bool {
    count == other.count && memcmp(self, other, count) == 0
  }
}

extension SeededRandom {
  /// Bytes that do not compress.
  package mutating func noise(_ count: Int) -> [UInt8] {
    var words: [UInt64] = []
    while words.count * 8 < count { words.append(next()) }
    return words.withUnsafeBytes { [UInt8]($0[..<count]) }
  }

  /// Records that are much alike, so they compress well, and better still with a dictionary.
  package mutating func prose(_ count: Int) -> [UInt8] {
    var text: String = ""
    while text.utf8.count < count {
      text += #"{"category":"lake sediment","season":"\#(pick(["summer", "winter"]))","layer":\#(below(1000))}"#
    }
    return [UInt8](text.utf8.prefix(count))
  }
}
