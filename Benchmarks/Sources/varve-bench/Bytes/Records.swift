import Foundation

/// Numbered keys and values. Buffers have room for eight bytes more than the stated maximum.
protocol Records: Sendable {
  var maximumKeyBytes: Int { get }
  var maximumValueBytes: Int { get }
  /// Each returns the number of bytes written.
  func writeKey(_ number: Int, to buffer: UnsafeMutableRawPointer) -> Int
  func writeValue(_ number: Int, version: Int, to buffer: UnsafeMutableRawPointer) -> Int
}

/// Sixteen random key bytes after an optional prefix. A compressible value is random bytes, twice over.
struct RandomRecords: Records {
  var keyPrefix: [UInt8] = []
  var maximumValueBytes: Int = 100
  var isCompressible: Bool = true

  var maximumKeyBytes: Int { keyPrefix.count + 16 }

  /// Keys sort as their ranks do.
  static func rank(_ number: Int) -> UInt64 { SeededGenerator.mix(UInt64(number) &+ 1) }

  func writeKey(_ number: Int, to buffer: UnsafeMutableRawPointer) -> Int {
    if !keyPrefix.isEmpty { buffer.copyMemory(from: keyPrefix, byteCount: keyPrefix.count) }
    let rank = Self.rank(number)
    buffer.storeBytes(of: rank.bigEndian, toByteOffset: keyPrefix.count, as: UInt64.self)
    buffer.storeBytes(of: SeededGenerator.mix(rank), toByteOffset: keyPrefix.count + 8, as: UInt64.self)
    return maximumKeyBytes
  }

  func writeValue(_ number: Int, version: Int, to buffer: UnsafeMutableRawPointer) -> Int {
    var generator = SeededGenerator(state: Self.rank(number) &+ UInt64(version))
    let randomBytes = isCompressible ? maximumValueBytes / 2 : maximumValueBytes
    for offset in stride(from: 0, to: randomBytes, by: 8) {
      buffer.storeBytes(of: generator.next(), toByteOffset: offset, as: UInt64.self)
    }
    (buffer + randomBytes).copyMemory(from: buffer, byteCount: maximumValueBytes - randomBytes)
    return maximumValueBytes
  }
}

/// Counters as keys, written in their order, with the usual values.
struct AscendingRecords: Records {
  private let values: RandomRecords = RandomRecords()

  var maximumKeyBytes: Int { 8 }
  var maximumValueBytes: Int { values.maximumValueBytes }

  func writeKey(_ number: Int, to buffer: UnsafeMutableRawPointer) -> Int {
    buffer.storeBytes(of: UInt64(number).bigEndian, as: UInt64.self)
    return maximumKeyBytes
  }

  func writeValue(_ number: Int, version: Int, to buffer: UnsafeMutableRawPointer) -> Int {
    values.writeValue(number, version: version, to: buffer)
  }
}

/// The Unicode character database: a code point as the key, and the line's filled fields as JSON.
struct UnicodeRecords: Records {
  private static let path: String = "/usr/share/unicode/UnicodeData.txt"
  private static let fieldNames: [String] = [
    "code", "name", "category", "combining", "bidi", "decomposition", "decimal", "digit", "numeric", "mirrored",
    "oldName", "comment", "upper", "lower", "title",
  ]

  private let lines: [(key: [UInt8], value: [UInt8])]
  let maximumKeyBytes: Int
  let maximumValueBytes: Int

  var count: Int { lines.count }

  init() throws {
    lines = Host.text(at: Self.path).utf8.split(separator: UInt8(ascii: "\n")).map { line in
      let fields = line.split(separator: UInt8(ascii: ";"), omittingEmptySubsequences: false)
      let members = zip(Self.fieldNames, fields).filter { !$1.isEmpty }.map { #""\#($0)":"\#(Substring($1))""# }
      return (Array(fields[0]), Array("{\(members.joined(separator: ","))}".utf8))
    }
    guard !lines.isEmpty else { throw Failure("\(Self.path) is missing; install the unicode-data package") }
    maximumKeyBytes = lines.reduce(0) { max($0, $1.key.count) }
    maximumValueBytes = lines.reduce(0) { max($0, $1.value.count) }
  }

  func writeKey(_ number: Int, to buffer: UnsafeMutableRawPointer) -> Int { copy(lines[number].key, to: buffer) }

  func writeValue(_ number: Int, version: Int, to buffer: UnsafeMutableRawPointer) -> Int {
    copy(lines[number].value, to: buffer)
  }

  private func copy(_ bytes: [UInt8], to buffer: UnsafeMutableRawPointer) -> Int {
    buffer.copyMemory(from: bytes, byteCount: bytes.count)
    return bytes.count
  }
}

/// The records of one commit, in memory that is reused, so that the harness allocates nothing while it is timed.
final class Batch: RandomAccessCollection {
  typealias Element = (key: UnsafeRawBufferPointer, value: UnsafeRawBufferPointer)

  static let capacity: Int = 1000

  private let records: any Records
  private let keyStride: Int
  private let stride: Int
  private let memory: UnsafeMutableRawPointer
  private let elements: UnsafeMutablePointer<Element> = .allocate(capacity: Batch.capacity)
  let startIndex: Int = 0
  private(set) var endIndex: Int = 0

  init(_ records: any Records) {
    self.records = records
    keyStride = records.maximumKeyBytes + 8
    stride = keyStride + records.maximumValueBytes + 8
    memory = .allocate(byteCount: stride * Self.capacity, alignment: 16)
  }

  deinit {
    memory.deallocate()
    elements.deallocate()
  }

  subscript(position: Int) -> Element { elements[position] }

  /// Replaces the contents with the numbered records.
  func fill(_ numbers: some Collection<Int>, version: Int = 0) {
    precondition(numbers.count <= Self.capacity)
    for (position, number) in numbers.enumerated() {
      let key = memory + position * stride
      let value = key + keyStride
      elements[position] = (
        UnsafeRawBufferPointer(start: key, count: records.writeKey(number, to: key)),
        UnsafeRawBufferPointer(start: value, count: records.writeValue(number, version: version, to: value))
      )
    }
    endIndex = numbers.count
  }

  /// One key, valid until the batch is next used.
  func key(_ number: Int) -> UnsafeRawBufferPointer {
    UnsafeRawBufferPointer(start: memory, count: records.writeKey(number, to: memory))
  }
}
