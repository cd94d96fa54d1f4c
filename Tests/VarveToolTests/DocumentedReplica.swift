import Foundation
import Testing

/// Reads a replica in a folder as FORMAT.md describes it, with none of Varve's code. It must have one writer and no boundary.
struct DocumentedReplica {
  /// For each piece, the store's file up to its end.
  private(set) var pieces: [(isBase: Bool, commit: Int, file: [UInt8])] = []

  init(folder: String) throws {
    var (previousCheck, base) = (0, 0)
    for number in 1... {
      let name = String(~UInt64(number), radix: 16)
      guard let data = FileManager.default.contents(atPath: "\(folder)/log/\(name.prefix(13))/\(name.suffix(3))") else {
        break
      }
      let bytes = [UInt8](data)
      func u32(_ offset: Int) -> Int { Fields(bytes, at: offset).peek(4) }
      func u64(_ offset: Int) -> Int { Fields(bytes, at: offset).peek(8) }
      #expect(bytes[0] == 0x89 && bytes[1..<8].elementsEqual("VarveRp".utf8))
      #expect(u32(8) == 1 && u32(12) == previousCheck)
      #expect(u32(152) == crc(bytes[160...]) && u32(156) == crc(bytes[..<156]))
      previousCheck = u32(156)

      let isBase = u64(104) == 0
      if isBase { base = number }
      let before = isBase ? [] : pieces.last?.file ?? []
      let file = before + bytes[160...]
      let numbers: [Int] = [16, 24, 72, 104, 112].map(u64)
      #expect(numbers == [number, 1, base, before.count, file.count])
      #expect(bytes[48..<72] == file[20..<44])
      let frame = Array(file[u64(136)...])
      #expect(bytes[120..<136] == frame[8..<24] && bytes[144..<152] == frame[32..<36] + frame[44..<48])
      pieces.append((isBase, u64(120), file))
    }
  }
}
