#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

/// Sorts ids by keys in bounded memory. What does not fit goes to temporary files as sorted runs, which are then merged.
final class IDSorter {
  private struct Entry {
    /// The key and then the id.
    var bytes: [UInt8]
    var idOffset: Int
  }

  /// A file with no name, which goes when it is closed.
  private final class Run {
    private let file: UnsafeMutablePointer<FILE>

    init(_ entries: [Entry]) throws {
      guard let file = tmpfile() else { throw systemFailure("make a temporary file to sort in", errno) }
      self.file = file
      for entry in entries {
        fwrite([entry.bytes.count, entry.idOffset], MemoryLayout<Int>.size, 2, file)
        fwrite(entry.bytes, 1, entry.bytes.count, file)
      }
      guard fflush(file) == 0, ferror(file) == 0 else {
        throw systemFailure("write a temporary file to sort in", errno)
      }
      rewind(file)
    }

    deinit { fclose(file) }

    func next() throws -> Entry? {
      var sizes = [0, 0]
      if fread(&sizes, MemoryLayout<Int>.size, 2, file) == 2 {
        var bytes = [UInt8](repeating: 0, count: sizes[0])
        if fread(&bytes, 1, sizes[0], file) == sizes[0] { return Entry(bytes: bytes, idOffset: sizes[1]) }
      }
      guard ferror(file) == 0 else { throw systemFailure("read a temporary file to sort in", errno) }
      return nil
    }
  }

  /// What an entry takes in memory beside its bytes.
  private static var overheadBytes: Int { 64 }

  private let isDescending: Bool
  private let limit: Int
  private let usesFiles: Bool
  private var memoryBytes: Int
  private var entries: [Entry] = []
  private var heldBytes: Int = 0
  private var runs: [Run] = []

  var runCount: Int { runs.count }

  /// Only the first `limit` ids are sure to be kept. Without `usesFiles`, it takes as much memory as those need.
  init(isDescending: Bool, limit: Int, usesFiles: Bool = true, memoryBytes: Int = 16 << 20) {
    self.isDescending = isDescending
    self.limit = limit
    self.usesFiles = usesFiles
    self.memoryBytes = memoryBytes
  }

  func add(_ id: [UInt8], by key: ArraySlice<UInt8>) throws {
    entries.append(Entry(bytes: key + id, idOffset: key.count))
    heldBytes += key.count + id.count + Self.overheadBytes
    guard heldBytes > memoryBytes else { return }
    entries.sort(by: precedes)
    entries.removeLast(max(0, entries.count - limit))
    heldBytes = entries.reduce(0) { $0 + $1.bytes.count + Self.overheadBytes }
    guard heldBytes > memoryBytes / 2 else { return }
    guard usesFiles else {
      memoryBytes *= 2
      return
    }
    runs.append(try Run(entries))
    (entries, heldBytes) = ([], 0)
  }

  /// Visits the ids in order, until `body` returns false. Call it once.
  func forEachID(_ body: ([UInt8]) throws -> Bool) throws {
    entries.sort { precedes($1, $0) }
    func next(from source: Int) throws -> Entry? { source < runs.count ? try runs[source].next() : entries.popLast() }
    var heads = try (0...runs.count).compactMap { source in try next(from: source).map { (entry: $0, source: source) } }
    while let first = heads.indices.min(by: { precedes(heads[$0].entry, heads[$1].entry) }) {
      let (entry, source) = heads.remove(at: first)
      guard try body(Array(entry.bytes[entry.idOffset...])) else { return }
      if let entry = try next(from: source) { heads.append((entry, source)) }
    }
  }

  private func precedes(_ left: Entry, _ right: Entry) -> Bool {
    isDescending ? right.bytes.lexicographicallyPrecedes(left.bytes) : left.bytes.lexicographicallyPrecedes(right.bytes)
  }
}
