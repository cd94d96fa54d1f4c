// Each test measures or caps a process of its own, through calls that only Linux has.
#if os(Linux)
  import Foundation
  import Testing
  import VarveCoding

  /// The bytes that the process has allocated and not freed.
  private func heapBytes() -> Int {
    // Glibc's module leaves out <malloc.h>.
    typealias Report = @convention(c) (Int32, UnsafeMutablePointer<FILE>?) -> Int32
    var text = [CChar](repeating: 0, count: 1 << 16)
    text.withUnsafeMutableBytes { room in
      let file = fmemopen(room.baseAddress, room.count - 1, "w")
      _ = unsafeBitCast(dlsym(nil, "malloc_info"), to: Report.self)(0, file)
      fclose(file)
    }
    let lines = text.withUnsafeBufferPointer { String(cString: $0.baseAddress!) }.split(separator: "\n")
    // The sums over all arenas come last, and each line ends with its size.
    func size(_ type: String) -> Int { Int(lines.last { $0.contains(type) }!.split(separator: "\"").dropLast().last!)! }
    return size("current") + size("mmap") - size("fast") - size("rest")
  }

  /// Lets the process map only this many bytes more.
  private func capMemory(atAdditional bytes: Int) throws {
    let pages = try String(contentsOfFile: "/proc/self/statm", encoding: .utf8).prefix { $0 != " " }
    let cap = rlim_t(Int(pages)! * Int(getpagesize()) + bytes)
    var limit = rlimit(rlim_cur: cap, rlim_max: cap)
    try #require(setrlimit(__rlimit_resource_t(RLIMIT_AS.rawValue), &limit) == 0)
  }

  /// Opens a container by hand for each of its points, and notes the heap's size once they have all been opened.
  private struct Track: Codable {
    enum Key: CodingKey { case x, tags }

    // Unsafe, but one thread of one process uses it.
    nonisolated(unsafe) static var peakBytes = 0
    var count: Int

    init(count: Int) { self.count = count }

    init(from decoder: any Decoder) throws {
      var list = try decoder.unkeyedContainer()
      count = 0
      while !list.isAtEnd {
        let point = try list.nestedContainer(keyedBy: Key.self)
        var tags = try point.nestedUnkeyedContainer(forKey: .tags)
        if try point.decode(Int.self, forKey: .x) == count, try tags.decode(Bool.self) { count += 1 }
      }
      Self.peakBytes = max(Self.peakBytes, heapBytes())
    }

    func encode(to encoder: any Encoder) throws {
      var list = encoder.unkeyedContainer()
      for x in 0..<count {
        var point = list.nestedContainer(keyedBy: Key.self)
        var tags = point.nestedUnkeyedContainer(forKey: .tags)
        try tags.encode(true)
        try point.encode(x, forKey: .x)
      }
      Self.peakBytes = max(Self.peakBytes, heapBytes())
    }
  }

  /// Has a nested container under each of many keys.
  private struct Wide: Codable {
    var count: Int

    init(count: Int) { self.count = count }

    init(from decoder: any Decoder) throws {
      let container = try decoder.container(keyedBy: AnyKey.self)
      count = try container.allKeys.map { try container.nestedUnkeyedContainer(forKey: $0) }.count
    }

    func encode(to encoder: any Encoder) {
      var container = encoder.container(keyedBy: AnyKey.self)
      for number in 0..<count { _ = container.nestedUnkeyedContainer(forKey: AnyKey("\(number)")) }
    }
  }

  @Suite struct MemoryTests {
    @Test func containersOpenedByHandCostMemoryInProportion() async {
      await #expect(processExitsWith: .success) {
        _ = try stored(Track(count: 200))
        let before = heapBytes()
        same(try stored(Track(count: 50_000)).count, 50_000)
        #expect(Track.peakBytes - before < 50_000 * 100)
      }
    }

    @Test func memoryThatOneLargeObjectNeededIsGivenBack() async {
      await #expect(processExitsWith: .success) {
        func storeAll(count: Int) throws {
          same(try stored(Track(count: count)).count, count)
          same(try stored(Wide(count: count)).count, count)
          same(try stored(Data(count: count * 1000)).count, count * 1000)
        }
        try storeAll(count: 200)
        let before = heapBytes()
        try storeAll(count: 30_000)
        #expect(heapBytes() - before < 200_000)
      }
    }

    @Test func anOversizedRowIsRefusedUnderAMemoryCap() async {
      await #expect(processExitsWith: .success) {
        // Never touched, so it takes address space but no memory.
        let huge = Data(bytesNoCopy: calloc(3 << 30, 1), count: 3 << 30, deallocator: .free)
        let shared = Array(repeating: Data(count: 1 << 20), count: 3000)
        try capMemory(atAdditional: 100 << 20)
        #expect(refusal(.tooLarge) { try stored(huge) }.contains("the limit is 1073741824"))
        refusal(.tooLarge) { try RowCodec(scratchFor: "Box").encode(untyped: ["value": .data(huge)]) }
        #expect(refusal(.tooLarge) { try stored(shared) }.contains("memory ran out"))
        same(try stored("small"), "small")
      }
    }

    @Test func aKeyOrACopyForWhichThereIsNoMemoryIsRefused() async {
      await #expect(processExitsWith: .success) {
        let huge = RawBytes(start: calloc(1 << 29, 1), count: 1 << 29)
        let text = String(repeating: "a", count: 96 << 20)
        try capMemory(atAdditional: 20 << 20)
        var buffer = ByteBuffer()
        try buffer.append(7)
        let copying = refusal(.tooLarge) { try buffer.append(huge) }
        same(buffer.array, [7])
        let keying = refusal(.tooLarge) { try KeyEncoding.append(typed: text, to: &buffer) }
        #expect(copying.contains("memory ran out") && keying.contains("memory ran out"))
      }
    }
  }
#endif
