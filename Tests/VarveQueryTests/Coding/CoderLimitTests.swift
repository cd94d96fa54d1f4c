import Foundation
import Testing

@testable import Varve

/// Arrays inside one another, with no record between them.
private struct Nest: Codable, Equatable {
  var inner: [Nest] = []

  init(depth: Int) { inner = depth > 1 ? [Nest(depth: depth - 1)] : [] }
  init(from decoder: any Decoder) throws { inner = try decoder.singleValueContainer().decode([Nest].self) }

  func encode(to encoder: any Encoder) throws {
    var container = encoder.singleValueContainer()
    try container.encode(inner)
  }
}

// Unchecked because each test keeps its own.
private final class Chain: Codable, @unchecked Sendable {
  var next: Chain?
  var length: Int { 1 + (next?.length ?? 0) }

  init(length: Int) { next = length > 1 ? Chain(length: length - 1) : nil }
}

private struct Everything: Entity {
  enum Choice: Codable {
    case none
    case some(Int8, label: String?)
  }

  var id = ObjectID<Everything>(high: 1, low: 2)
  var text = "héllo"
  var numbers: [Int16] = [0, -300, 300]
  var wide = UInt128.max
  var real: Float? = 1.5
  var deep: Int?? = .some(nil)
  var money = Decimal(-12345) / 100
  var wrapped = Wrapper(wrappedValue: Decimal(7))
  var day = Date(timeIntervalSinceReferenceDate: 1)
  var blob = Data([0, 1, 2])
  var uuid = UUID(uuid: (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16))
  var url = URL(string: "https://example.com")
  var choices: [Choice] = [.none, .some(1, label: "a")]
  var points: Set<Point> = [Point(x: 1, y: 2)]
  var table: [String: [Int: Bool]] = ["a": [1: true]]
  var keys = Keys(names: ["k"])
  var range = 1...3
}

@Suite struct CoderLimitTests {
  @Test func aRowHolds128LevelsAndNoMore() throws {
    let arrays = try context(holding: [Cell(value: Nest(depth: 127))])
    same(try arrays.fetch(Cell<Nest>.all).map(\.value), [Nest(depth: 127)])
    refused(as: .tooLarge, saying: "128") { try arrays.insert(Cell(id: 2, value: Nest(depth: 128))) }
    #expect(!arrays.hasChanges)

    let records = try context(holding: [Cell(value: Chain(length: 127))])
    same(try records.fetch(Cell<Chain>.all).map(\.value.length), [127])
    refused(as: .tooLarge, saying: "128") { try records.insert(Cell(id: 2, value: Chain(length: 128))) }
  }

  @Test func whateverDepthIsAcceptedComesBack() throws {
    indirect enum Boxes: Codable, Equatable, Sendable {
      case empty
      case box(Wrapper<Boxes?>?)
    }
    let context = try context(holding: [Cell<Boxes>]())
    var value = Boxes.empty
    for _ in 0..<63 {
      try context.upsert(Cell(value: value))
      same(try context.fetch(Cell<Boxes>.self, id: 1)?.value, value)
      value = .box(Wrapper(wrappedValue: value))
    }
    refused(as: .tooLarge) { try context.upsert(Cell(value: value)) }
  }

  @Test func aCycleIsRefused() throws {
    let ring = Chain(length: 1)
    ring.next = ring
    defer { ring.next = nil }
    refused(as: .tooLarge, saying: "cycle") { try context(holding: [Cell(value: ring)]) }
  }

  @Test func aDecoderThatOutlivesItsRowThrows() throws {
    struct Hoarder: Codable, @unchecked Sendable {
      enum Key: CodingKey { case number }
      var kept: (decoder: any Decoder, fields: KeyedDecodingContainer<Key>)?

      init() {}
      init(from decoder: any Decoder) throws { kept = (decoder, try decoder.container(keyedBy: Key.self)) }

      func encode(to encoder: any Encoder) throws {
        var container = encoder.container(keyedBy: Key.self)
        try container.encode(1, forKey: .number)
      }
    }
    // Holding the decoder keeps other tests from using its nodes meanwhile.
    let codec = RowCodec(scratchFor: "Cell")
    let row = try codec.encode(Cell(value: Hoarder()))
    try codec.withDecoder { decoder in
      let kept = try #require(row.withUnsafeBytes { try decoder.decodeRow(Cell<Hoarder>.self, from: $0) }.value.kept)
      #expect(throws: DecodingError.self) { try kept.fields.decode(Int.self, forKey: .number) }
      #expect(throws: DecodingError.self) { try Int(from: kept.decoder) }
      same(kept.fields.allKeys, [])
    }
  }

  @Test func storesThatNumberTheirShapesDifferentlyShareCoders() throws {
    struct Other: Entity {
      var id = 1
      var size = Size.large
      var point = Point(x: 0, y: 0)
    }
    let stores = try (0..<2).map { _ in try ObjectStore.inMemory(entities: [Cell<Point>.self, Other.self]) }
    try stores[1].write { try $0.insert(Other()) }
    for id in 0..<4 {
      try stores[id % 2].write { try $0.insert(Cell(id: id, value: Point(x: id, y: -id))) }
      let context = stores[id % 2].newContext()
      same(try context.fetch(Cell<Point>.self, id: id)?.value, Point(x: id, y: -id))
      let row = try #require(context.fetchRows(Cell<Point>.where(\.id == id)).first)
      let untyped = try context.database.table(for: Cell<Point>.self).codec.untyped(row)
      same(SchemaText.of(.record(untyped)), #"{"id":\#(id),"value":{"x":\#(id),"y":\#(-id)}}"#)
    }
  }

  @Test func anIDPastItsLimitIsRefused() throws {
    struct Named: Entity { var id: String }
    let context = try context(holding: [Named(id: String(repeating: "x", count: 510))])
    refused(as: .tooLarge, saying: "512") { try context.insert(Named(id: String(repeating: "x", count: 511))) }
  }

  @Test func aStoredRowThatNestsTooDeeplyIsDamage() throws {
    let codec = RowCodec(scratchFor: "Cell")
    let start = try codec.encode(Cell(value: 0)).dropLast()
    var buffer = ByteBuffer()
    let starts = try (0..<5000).map { _ in try buffer.beginContainer(Tag.array) }
    for start in starts.reversed() { try buffer.endContainer(at: start) }
    let row = Array(start) + buffer.array
    refused(as: .corrupt, saying: "128") { try codec.decode(Cell<Nest>.self, from: row) }
    refused(as: .corrupt, saying: "128") { try codec.untyped(row) }
    refused(as: .corrupt, saying: "128") {
      try key(ofRow: row, codec: codec)
    }
  }

  @Test func everyTruncatedRowIsRefused() throws {
    let codec = RowCodec(scratchFor: "Everything")
    let row = try codec.encode(Everything())
    for length in 0..<row.count {
      refused(as: .corrupt, saying: "Everything") { try codec.decode(Everything.self, from: Array(row[..<length])) }
    }
    refused(as: .corrupt) { try codec.decode(Everything.self, from: row + [0]) }
  }

  @Test func damagedRowsGiveAValueOrAVarveError() throws {
    let codec = RowCodec(scratchFor: "Everything")
    let row = try codec.encode(Everything())
    let readers: [([UInt8]) throws -> Any] = [
      { try codec.decode(Everything.self, from: $0) }, { try SchemaText.of(.record(codec.untyped($0))) },
      { try key(ofRow: $0, codec: codec) },
    ]
    var dice = Dice(state: 2)
    var outcomes: [String: Int] = [:]
    for round in 0..<1000 * effort {
      var damaged = row
      for _ in 0...dice.below(2) {
        let position = dice.below(damaged.count)
        let byte = UInt8(dice.below(dice.oneIn(2) ? 0x50 : 0x100))
        switch dice.below(8) {
        case 0: damaged.insert(byte, at: position)
        case 1: damaged.remove(at: position)
        default: damaged[position] = byte
        }
      }
      for read in readers {
        do {
          _ = try read(damaged)
          outcomes["read", default: 0] += 1
        } catch let error as VarveError where error.kind == .corrupt || error.kind == .schemaMismatch {
          outcomes["\(error.kind)", default: 0] += 1
        } catch {
          Issue.record("Round \(round) threw \(error)")
        }
      }
    }
    same(outcomes.count, 3, "\(outcomes)")
    same(try codec.encode(codec.decode(Everything.self, from: row)), row)
  }

  @Test func aQueryThatMeetsADamagedRowSaysSo() throws {
    let store = try ObjectStore.inMemory(entities: [Cell<String>.self])
    try store.write { try $0.insert(Cell(value: "text")) }
    let table = try store.database.table(for: Cell<String>.self)
    try store.storage.write { transaction in
      transaction.allowReservedKeyspaces()
      try transaction.put(KeyEncoding.idKey(2), [0x00, 0x42, 0x90] as [UInt8], in: table.keyspace)
    }
    let (context, all) = (store.newContext(), Cell<String>.all)
    refused(as: .corrupt, saying: "Cell") { try context.fetch(Cell<String>.self, id: 2) as Any }
    refused(as: .corrupt, saying: "Cell") { try context.fetch(all) }
    refused(as: .corrupt, saying: "Cell") { try context.count(all.where(\.value == "text")) }
    refused(as: .corrupt, saying: "Cell") { try context.values(of: \.id, in: all.sorted(by: \.value)) }
    same(try context.fetch(Cell<String>.self, id: 1)?.value, "text")
  }
}

/// The key of the whole row, which holds that of each field.
private func key(ofRow row: [UInt8], codec: RowCodec) throws -> [UInt8] {
  var key = ByteBuffer()
  try row.withUnsafeBytes { try KeyEncoding.append(EncodedValue(row: $0), to: &key, catalog: codec.catalog) }
  return key.array
}
