import Foundation
import Testing

/// Reads the keyspace of history as FORMAT.md describes it, with none of the engine's code.
struct DocumentedHistory {
  let limits: [Int]
  let storeID: [UInt8]
  let horizonToken: String
  private(set) var commits: [(author: String?, changes: [GoldenHistory.Change])] = []

  init(_ entries: [[UInt8]: [UInt8]]) throws {
    var state = try Fields(#require(entries[[]]), at: 0)
    #expect(state.integer(1) == 1)
    (limits, storeID) = ([state.integer(8), state.integer(8)], state.take(16))
    let (lastNumber, horizon, newest) = (state.integer(8), state.take(20), state.take(20))
    let numbers = [storeID[...], horizon[..<8], horizon[8..<16], horizon[16...]]
    horizonToken = numbers.flatMap { $0.reversed() }.map { String(format: "%02x", $0) }.joined()

    var (mark, byteCount) = (horizon, 0)
    let keys = entries.keys.sorted { $0.lexicographicallyPrecedes($1) }
    for key in keys where key.suffix(4) == [0, 0, 0, 0] {
      var header = Fields(entries[key] ?? [], at: 20)
      #expect(header.bytes[..<8].reversed() == Array(key[..<8]) && header.take(8) == Array(mark[..<8]))
      mark = Array(header.bytes[..<20])
      let (length, kind, hasAuthor) = (header.integer(8), header.integer(1), header.integer(1) == 1)
      let author = header.bytes[header.offset...]
      let parts = keys.filter { $0.starts(with: key[..<8]) && $0 != key }.compactMap { entries[$0] }
      #expect(kind == 0 && parts.joined().count == length && parts.dropLast().allSatisfy { $0.count == 65_536 })
      commits.append((hasAuthor ? String(decoding: author, as: UTF8.self) : nil, Self.changes(Array(parts.joined()))))
      byteCount += length + author.count + 64
    }
    #expect(mark == newest && Fields(mark, at: 0).peek(8) == lastNumber)
    let (countedBytes, lastMigration) = (state.integer(8), state.integer(8))
    #expect(countedBytes == byteCount && lastMigration == 0 && state.offset == state.bytes.count)
  }

  private static func changes(_ bytes: [UInt8]) -> [GoldenHistory.Change] {
    var (fields, keyspace, changes) = (Fields(bytes, at: 0), "?", [GoldenHistory.Change]())
    func string() -> String { String(decoding: fields.take(fields.varint()), as: UTF8.self) }
    while fields.offset < bytes.count {
      let (flags, name) = (fields.integer(1), string())
      if flags & 4 != 0 {
        keyspace = name
      } else {
        let (old, new) = (flags & 1 != 0 ? string() : nil, flags & 2 != 0 ? string() : nil)
        changes.append(.init(keyspace: keyspace, key: name, old: old, new: new))
      }
    }
    return changes
  }
}

/// Reads the keyspace of a search index in the same way.
struct DocumentedSearch {
  let documentCount: Int
  private(set) var pageCount = 0
  /// By the key of each row's id.
  private(set) var wordCounts: [[UInt8]: Int] = [:]
  private var postings: [[UInt8]: [[UInt8]: [Int]]] = [:]

  init(_ entries: [[UInt8]: [UInt8]], propertyCount: Int) throws {
    func bigEndian(_ number: Int) -> [UInt8] { (0..<4).map { UInt8(truncatingIfNeeded: number >> (24 - 8 * $0)) } }
    var totals = try Fields(#require(entries[[0]]), at: 0)
    let nextDocument = totals.varint()
    documentCount = totals.varint()
    var ids: [Int: [UInt8]] = [:]
    for block in 0...nextDocument / 32 {
      var (fields, id) = (Fields(entries[[2] + bigEndian(block)] ?? [], at: 0), [UInt8]())
      for document in (block * 32)... {
        guard fields.offset < fields.bytes.count else { break }
        id = fields.sharedString(after: id)
        guard !id.isEmpty else { continue }
        ids[document] = id
        wordCounts[id] = Fields(entries[[1] + bigEndian(document / 128)] ?? [], at: document % 128 * 4).peek(4)
      }
    }
    #expect(ids.count == documentCount && wordCounts.values.reduce(0, +) == totals.varint())

    for (key, page) in entries where key.first == 3 {
      var (fields, term, document) = (Fields(page, at: 0), [UInt8](), 0)
      while fields.offset < page.count {
        (term, document) = (fields.sharedString(after: term), 0)
        var run = Fields(fields.take(fields.varint()), at: 0)
        while run.offset < run.bytes.count {
          document += run.varint()
          var (counts, code) = ([Int](repeating: 0, count: propertyCount), 1)
          while code % 2 == 1 {
            code = run.varint()
            counts[code / 2 % propertyCount] = code / 2 / propertyCount + 1
          }
          try postings[term, default: [:]][#require(ids[document])] = counts
        }
      }
      #expect(key == [3] + term + [0] + bigEndian(document))
      pageCount += 1
    }
    #expect(ids.values.allSatisfy { postings[[1] + $0]?.keys.elementsEqual([$0]) == true })
  }

  /// How often the term occurs in each property, by the key of each row's id.
  func counts(of term: String) -> [[UInt8]: [Int]] { postings[Array(term.utf8)] ?? [:] }
}

extension Fields {
  fileprivate mutating func sharedString(after previous: [UInt8]) -> [UInt8] {
    let (sharedCount, restCount) = (varint(), varint())
    return previous.prefix(sharedCount) + take(restCount)
  }
}
