import Foundation
import Testing
import Varve

private struct Mixed: Entity {
  var id: Int
  var flag: Bool
  var small: Int16
  var count: Int?
  var note: String?
  var list: [String]
  var wide: Int128

  var title: String { "Row \(id)" }

  static func checkSelect() throws {
    let objects: [Mixed] = (0..<200).map { (id: Int) -> Mixed in
      let text = String(repeating: "é", count: id)
      let count: Int? = id % 3 == 0 ? nil : id
      let note: String? = id % 4 == 0 ? nil : text
      return Mixed(
        id: id, flag: id % 2 == 0, small: Int16(-id), count: count, note: note, list: [text], wide: Int128(id))
    }
    let rows = try context(holding: objects).select(
      \.flag, \.count, \.small, \.note, \.flag, \.wide, \.list, \.title, \.small, from: Mixed.all)
    same(rows.count, objects.count)
    for (row, object) in zip(rows, objects) {
      same([row.0, row.4], [object.flag, object.flag])
      same([row.2, row.8], [object.small, object.small])
      same(row.1, object.count)
      same(row.3, object.note)
      same(row.5, object.wide)
      same(row.6, object.list)
      same(row.7, object.title)
    }
  }
}

@Suite struct ResultTests {
  @Test func severalSortKeysInEitherDirectionWithTiesByID() throws {
    let context = try context(holding: Person.team)
    same(try context.ids(Person.all.sorted(by: \.age)), [2, 1, 4, 3])
    same(try context.ids(Person.all.sorted(by: \.age, .descending)), [3, 1, 4, 2])
    same(try context.ids(Person.all.sorted(by: \.age).sorted(by: \.height, .descending)), [2, 4, 1, 3])
    same(try context.ids(Person.all.sorted(by: \.name)), [1, 2, 3, 4])
    same(try context.ids(Person.all.sorted(by: \.isActive)), [2, 1, 3, 4])
    same(try context.ids(Person.all.sorted(by: \.rank, .descending).sorted(by: \.id, .descending)), [1, 3, 4, 2])
  }

  @Test func nilSortsFirstAndNaNLast() throws {
    let values: [Double?] = [.nan, .infinity, nil, -1, -.nan]
    let context = try context(holding: values.enumerated().map { Cell(id: $0, value: $1) })
    same(try context.ids(Cell<Double?>.all.sorted(by: \.value)), [2, 3, 1, 0, 4])
    same(try context.ids(Cell<Double?>.all.sorted(by: \.value, .descending)), [0, 4, 1, 3, 2])
  }

  @Test func nanSortsLastAndFailsComparisonsInEveryTypeThatHoldsOne() throws {
    func check<Value: Codable & Comparable & Sendable>(_ make: (Double) -> Value) throws {
      let context = try context(holding: [5, .nan, 3, 4].enumerated().map { Cell(id: $0, value: make($1)) })
      same(try context.ids(Cell<Value>.all.sorted(by: \.value)), [2, 3, 0, 1], "\(Value.self)")
      same(try context.ids(Cell<Value>.where(\.value <= make(4))), [2, 3], "\(Value.self)")
      same(try context.ids(Cell<Value>.where(\.value >= make(.nan))), [], "\(Value.self)")
      same(try context.min(of: \.value, in: Cell<Value>.all.offset(1)), make(3))
    }
    try check { CGFloat($0) }
    try check { Length(meters: $0) }
    try check { Measurement(value: $0, unit: UnitLength.meters) }
    try check(Date.init(timeIntervalSinceReferenceDate:))
    // Intel Macs have no Float16.
    #if !(os(macOS) && arch(x86_64))
      try check { Float16($0) }
    #endif
  }

  @Test func naturalOrderIgnoresCaseAndAccentsAndReadsNumbers() throws {
    let names = ["Zoe", "file10", "Ádám", "file2", "abel", nil, "ABEL"]
    let context = try context(holding: names.enumerated().map { Cell(id: $0, value: $1) })
    same(try context.ids(Cell<String?>.all.sorted(by: \.value, collation: .natural)), [5, 4, 6, 2, 3, 1, 0])
    same(try context.ids(Cell<String?>.all.sorted(by: \.value, collation: .natural, .descending).limit(3)), [0, 1, 3])
  }

  @Test func selectDecodesOnlyItsFields() throws {
    struct Costly: Codable {
      static let decodes = Counter()

      init() {}
      init(from decoder: any Decoder) { Self.decodes.add() }
    }
    struct Box: Entity {
      var id: Int
      var name: String?
      var contents = Costly()
    }
    let context = try context(holding: [Box(id: 1, name: "a"), Box(id: 2)])
    let query = Box.all.sorted(by: \.id, .descending)
    let rows = try context.select(\.id, \.name, from: query)
    same(rows.map(\.0), [2, 1])
    same(rows.map(\.1), [nil, "a"])
    same(try context.select(\.id, from: query), [2, 1])
    same(try Costly.decodes.during { try context.select(\.id, \.name, from: query) }, 0)
  }

  @Test func selectGivesFieldsOfEverySizeAndAlignment() throws { try Mixed.checkSelect() }

  #if os(Linux) || os(macOS)
    @Test func selectNeedsNoGuessAboutTuples() async {
      await #expect(processExitsWith: .success) {
        RuntimeGuess.distrustAll()
        try Mixed.checkSelect()
      }
    }
  #endif

  @Test func selectReleasesTheFieldsOfARowThatFails() throws {
    final class Counted: Codable, Sendable {
      static let births = Counter()
      static let releases = Counter()

      init() { Self.births.add() }
      init(from decoder: any Decoder) { Self.births.add() }
      deinit { Self.releases.add() }
    }
    struct Fragile: Codable {
      nonisolated(unsafe) static var fails = false

      init() {}
      init(from decoder: any Decoder) throws { if Self.fails { throw OwnError() } }
    }
    struct Box: Entity {
      var id = 1
      var fragile = Fragile()
      var counted = Counted()
    }
    let context = try context(holding: [Box()])
    same(try context.select(\.counted, \.fragile, from: Box.all).count, 1)
    Fragile.fails = true
    func fail() {
      do {
        let rows: [(Counted, Fragile)] = try context.select(\Box.counted, \Box.fragile, from: Box.all)
        Issue.record("\(rows.count) rows were read")
      } catch {
        same(error is OwnError, true)
      }
    }
    let births: Int = Counted.births.during(fail)
    let releases: Int = Counted.releases.during(fail)
    same(releases, births)
    same(births > 0, true)
  }

  @Test func sectionsComeInTheOrderOfTheirFirstObjects() throws {
    let sections = try context(holding: Person.team).sections(Person.all.sorted(by: \.age), by: \.home.city)
    same(sections.map(\.key), ["Bern", "Oslo"])
    same(sections.map { $0.objects.map(\.id) }, [[2, 4], [1, 3]])
  }

  @Test func groupingByElementsCountsEachObjectOnce() throws {
    same(try context(holding: Person.team).count(Person.all, groupedByEach: \.tags), ["maths": 2, "poetry": 1])
    let lists = try context(holding: [[1, 1, 2], nil, [2], []].enumerated().map { Cell(id: $0, value: $1) })
    same(try lists.count(Cell<[Int]?>.all, groupedByEach: \.value), [1: 1, 2: 2])
  }

  @Test func queriesAreEqualIfTheyAskTheSame() {
    func queries() -> [ObjectQuery<Person>] {
      let all = Person.all
      let filters: [ObjectFilter<Person>] = [
        \.age == 1, \.age == 2, \.id == 1, \.age != 1, \.age < 1, \.age <= 1, \.height == .nan, .isIn(\.age, [1, 2]),
        \.age == 1 && \.isActive, \.age == 1 || \.isActive, .isNil(\.work), .contains(\.tags, "a"),
        .contains(\.name, "a"), .hasPrefix(\.name, "a"), .hasPrefix(\.name, "a", folding: .case),
        .related(\.age, all), .related(\.age, all.limit(1)), .referenced(by: \Person.age, all),
      ]
      return filters.map(Person.where) + [
        all, all.limit(1), all.offset(1), all.after(Person.team[0]), all.after(Person.team[1]), all.sorted(by: \.name),
        all.sorted(by: \.name, .descending), all.sorted(by: \.name, collation: .natural), all.sorted(by: \.rank),
        all.sorted(by: \Person.name, through: \.age),
      ]
    }
    let again = queries()
    for (position, query) in queries().enumerated() { same(again.indices.filter { again[$0] == query }, [position]) }
    same(Person.where(\.age == 1).where(\.isActive), Person.where(\.age == 1 && \.isActive))
    let closure = ObjectFilter<Person>.matching { $0.age > 1 }
    same([closure, .matching { $0.age > 1 }].map { Person.where($0) == Person.where(closure) }, [true, false])
  }

  @Test func limitOffsetFirstAndExists() throws {
    let context = try context(holding: Person.team)
    same(try context.ids(Person.all.offset(1).limit(2)), [2, 3])
    same(try context.ids(Person.all.offset(.max).limit(.max)), [])
    same(try context.count(Person.all.offset(3).limit(5)), 1)
    same(try context.first(Person.all.sorted(by: \.age))?.id, 2)
    same(try context.first(Person.all.limit(0)), nil)
    same(try [36, 37].map { try context.exists(Person.where(\.age == $0)) }, [true, false])
    refused(as: .invalid, saying: "negative") { try context.fetch(Person.all.limit(-1)) }
    refused(as: .invalid, saying: "negative") { try context.count(Person.all.offset(-1)) }
  }

  @Test func pagingGoesOnAfterAnObjectThatIsGone() throws {
    let context = try context(holding: Person.team)
    let query = Person.all.sorted(by: \.age).limit(2)
    let page = try context.fetch(query.after(nil))
    for person in page { try context.delete(person) }
    same(try page.map(\.id) + context.ids(query.after(page.last)), [2, 1, 4, 3])
  }

  @Test func manyByIDAndOneField() throws {
    let context = try context(holding: Person.team)
    same(try context.fetch(Person.self, ids: [4, 9, 1, 4]).map(\.id), [4, 1, 4])
    same(try context.values(of: \.nickname, in: Person.all), ["Countess", nil, "", nil])
    same(try context.values(of: \.initial, in: Person.all.limit(2)), ["A", "a"])
  }

  @Test func aggregates() throws {
    let (context, none) = (try context(holding: Person.team), Person.where(\.age < 0))
    same(try context.sum(of: \.age, in: Person.all), 181)
    same(try context.sum(of: \.home.floor, in: Person.all), 9)
    same(try context.min(of: \.home.floor, in: Person.all), 2)
    same(try context.max(of: \.rank, in: Person.all), .chief)
    same(try context.max(of: \.age, in: Person.all.limit(2)), 36)
    same(try context.average(of: \.age, in: Person.all), 45.25)
    same(try context.average(of: \.home.floor, in: Person.all), 4.5)
    same(try context.average(of: \.height, in: Person.all), (1.7 + 1.2 + 1.7 + 1.9) / 4)
    same(try context.count(Person.all, groupedBy: \.rank), [.junior: 2, .senior: 1, .chief: 1])
    same(try context.sum(of: \.age, in: Person.all, groupedBy: \.home.city), ["Oslo": 136, "Bern": 45])
    same(try context.sum(of: \.age, in: none), 0)
    same(try context.min(of: \.age, in: none), nil)
    same(try context.average(of: \.age, in: none), nil)
  }

  @Test func aSumThatOverflowsThrows() throws {
    func sum<Value: AdditiveArithmetic & Codable & Sendable>(_ values: [Value]) throws -> Value {
      try context(holding: values.enumerated().map { Cell(id: $0, value: $1) }).sum(of: \.value, in: Cell<Value>.all)
    }
    refused(as: .tooLarge, saying: "Int") { try sum([Int.max, 1]) }
    refused(as: .tooLarge) { try sum([Int8.min, -1]) }
    refused(as: .tooLarge) { try sum([UInt128.max, 1]) }
    refused(as: .tooLarge) { try sum([Double.greatestFiniteMagnitude, .greatestFiniteMagnitude]) }
    refused(as: .tooLarge) { try sum([Decimal.greatestFiniteMagnitude, .greatestFiniteMagnitude]) }
    refused(as: .tooLarge) { try sum([Duration(attoseconds: .max), .seconds(1)]) }
    same(try sum([Int.max, 1, -2]), .max - 1)
    same(try sum([1, Double.infinity]), .infinity)
    same(try sum([Duration.seconds(1), .seconds(2)]), .seconds(3))
    let grouped = try context(holding: [Cell(id: 1, value: Int.max), Cell(id: 2, value: .max)])
    refused(as: .tooLarge) { try grouped.sum(of: \.value, in: Cell<Int>.all, groupedBy: \.value) }
  }

  @Test func updateAndDeleteByQueryAreAllOrNothing() throws {
    let context = try context(holding: Person.team)
    #expect(throws: OwnError.self) {
      try context.update(Person.all) { person in
        person.age = 0
        if person.id == 3 { throw OwnError() }
      }
    }
    #expect(!context.hasChanges)
    same(try context.update(Person.where(\.age == 36)) { $0.age += 1 }, 2)
    same(try context.delete(Person.all.sorted(by: \.age).limit(1)), 1)
    let changes = try context.save()
    same([changes.updated(Person.self).sorted(), changes.deleted(Person.self)], [[1, 4], [2]])
    same(try context.values(of: \.age, in: Person.all), [37, 100, 37])
  }

  @Test func aSaveDuringAnUpdateByQueryIsAConflict() throws {
    let store = try ObjectStore.inMemory(entities: [Person.self]) { try Person.team.forEach($0.insert) }
    let context = store.newContext()
    try context.update(Person.where(\.age == 36)) { person in
      person.isActive = false
      try store.write { try $0.update(Person.self, id: 4) { $0.age = 50 } }
    }
    refused(as: .conflict, saying: "Person 4") { try context.save() }
  }

  @Test func aStreamShowsOneMomentWhateverItsBodyDoes() throws {
    let context = try context(holding: Person.team)
    var seen: [Int] = []
    try context.forEach(Person.all) { person in
      seen.append(person.age)
      try context.update(Person.all) { $0.age += 1 }
      try context.save()
    }
    same(seen, [36, 9, 100, 36])
  }

  @Test func aQueryOfAnUnlistedTypeThrows() throws {
    refused(as: .unknownEntity, saying: "Cell") { try context(holding: Person.team).count(Cell<Int>.all) }
  }
}
