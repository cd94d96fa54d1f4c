import Testing

@testable import Varve

private let decodes = Counter()
private let comparisons = Counter()

/// Counts how often the row around it is decoded.
private struct Witness: Codable {
  init() {}
  init(from decoder: any Decoder) { decodes.add() }
}

private struct Grade: Codable, Comparable {
  var points: Int

  static func < (left: Self, right: Self) -> Bool {
    comparisons.add()
    return left.points < right.points
  }
}

private struct Order: Entity {
  enum State: String, Codable { case open, paid }

  enum CodingKeys: String, CodingKey {
    case id, witness, place, state, tags, grade, note
    case total = "sum"
  }

  let id: Int
  var witness = Witness()
  let total: Int
  var place: Point
  var state: State
  var tags: [String]
  var grade: Grade
  var note: String?

  init(_ id: Int) {
    self.id = id
    total = id * 37 % 1000
    place = Point(x: id % 10, y: id % 7)
    state = id % 100 == 0 ? .paid : .open
    tags = ["t\(id % 250)"]
    grade = Grade(points: total)
    note = id % 500 == 0 ? "Leave at the door" : nil
  }
}

@Suite(.serialized) struct StoredBytesTests {
  @Test func unindexedQueriesDecodeOnlyWhatTheyReturn() throws {
    let context = try context(holding: (0..<1000).map(Order.init))
    func check(_ expected: Int, at location: SourceLocation = #_sourceLocation, _ body: () throws -> Any) throws {
      // The first use of a key path decodes samples, to find its field.
      _ = try body()
      same(try decodes.during(body), expected, at: location)
    }
    try check(5) { try context.fetch(Order.where(\.total < 5)) }
    try check(15) { try context.fetch(Order.where(\.place.x == 0 && \.place.y == 0)) }
    try check(10) { try context.fetch(Order.where(\.state == .paid)) }
    try check(4) { try context.fetch(Order.where(.contains(\.tags, "t7"))) }
    try check(2) { try context.fetch(Order.where(.contains(\.note, "DOOR", ignoringCase: true))) }
    try check(3) { try context.fetch(Order.all.sorted(by: \.total, .descending).offset(10).limit(3)) }
    try check(3) { try context.fetch(Order.all.sorted(by: \.grade).limit(3)) }
    try check(0) { try context.count(Order.where(\.note != nil)) }
    try check(0) { try context.sum(of: \.total, in: Order.all, groupedBy: \.state) }
    try check(0) { try context.max(of: \.place.y, in: Order.all) as Any }
    try check(0) { try context.average(of: \.total, in: Order.all) as Any }
    try check(0) { try context.values(of: \.tags, in: Order.all) }
  }

  @Test func topKDoesNotSortEverything() throws {
    let context = try context(holding: (0..<2000).map(Order.init))
    let query = Order.all.sorted(by: \.grade)
    let all = try comparisons.during { try context.fetch(query) }
    let top = try comparisons.during { try context.fetch(query.limit(5)) }
    #expect(top < all / 4)
    same(try context.ids(query.limit(5)), try Array(context.ids(query).prefix(5)))
  }

  @Test func aStreamDecodesOneObjectAtATime() throws {
    let context = try context(holding: (0..<100).map(Order.init))
    _ = try context.fetch(Order.all.sorted(by: \.total))
    let decoded = decodes.during {
      Result { try context.forEach(Order.all.sorted(by: \.total)) { _ in throw OwnError() } }
    }
    same(decoded, 1)
  }
}
