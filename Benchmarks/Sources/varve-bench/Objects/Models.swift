import Foundation
import Varve

/// A type that the object workloads store, with its queries for Varve and its hand-written SQL.
protocol Specimen: Entity, Equatable where ID: SQLiteValue {
  /// The object of this number, among `groupCount` values of the indexed field.
  init(number: Int, groupCount: Int)
  /// Which value of the indexed field it has, and which of the 100 values of the unindexed one.
  static func placement(of number: Int, groupCount: Int) -> (group: Int, bucket: Int)
  /// Touches every field, so that checking a result costs little inside a timed loop.
  var digest: UInt64 { get }

  associatedtype Group: SQLiteValue
  static func group(_ number: Int) -> Group
  static func indexedQuery(_ group: Group) -> ObjectQuery<Self>
  static func unindexedQuery(_ bucket: Int) -> ObjectQuery<Self>

  static var sql: SQLiteSchema { get }
  init(row: OpaquePointer)
  func bind(to statement: OpaquePointer)
}

extension Specimen {
  static func placement(of number: Int, groupCount: Int) -> (group: Int, bucket: Int) {
    let bits = RandomRecords.rank(number)
    return (Int(bits >> 32) % groupCount, Int(bits & 0xFFFF_FFFF) % 100)
  }
}

/// The model of the objects table: eight flat fields, with ascending integer ids.
struct Person: Specimen {
  var id: Int
  var name: String
  var city: String
  var email: String?
  var isActive: Bool
  var score: Int
  var balance: Double
  var joined: Date

  static var rules: [Rule<Self>] { [.index(\.city)] }

  init(number: Int, groupCount: Int) {
    let (group, bucket) = Self.placement(of: number, groupCount: groupCount)
    id = number
    name = "Person \(number)"
    city = Self.group(group)
    email = number % 3 == 0 ? nil : "person\(number)@example.com"
    isActive = number % 2 == 0
    score = bucket
    balance = Double(number) * 1.01
    joined = Date(timeIntervalSinceReferenceDate: 7e8 + Double(number) * 60.001)
  }

  var digest: UInt64 {
    let lengths = name.utf8.count + city.utf8.count + (email?.utf8.count ?? 0)
    return UInt64(id + lengths + score + (isActive ? 1 : 0)) &+ balance.bitPattern
      &+ joined.timeIntervalSinceReferenceDate.bitPattern
  }

  static func group(_ number: Int) -> String { "City \(number)" }
  static func indexedQuery(_ city: String) -> ObjectQuery<Self> { Person.where(\.city == city) }
  static func unindexedQuery(_ score: Int) -> ObjectQuery<Self> { Person.where(\.score == score) }

  static let sql: SQLiteSchema = SQLiteSchema(
    table: """
      (id INTEGER PRIMARY KEY, name TEXT, city TEXT, email TEXT, isActive INTEGER, score INTEGER, balance REAL,
      joined REAL)
      """, columnCount: 8, indexed: "city", unindexed: "score")

  init(row: OpaquePointer) {
    id = Int(row, 0)
    name = String(row, 1)
    city = String(row, 2)
    email = String?(row, 3)
    isActive = Int(row, 4) != 0
    score = Int(row, 5)
    balance = Double(row, 6)
    joined = Date(timeIntervalSinceReferenceDate: Double(row, 7))
  }

  func bind(to statement: OpaquePointer) {
    id.bind(to: statement, at: 1)
    name.bind(to: statement, at: 2)
    city.bind(to: statement, at: 3)
    email.bind(to: statement, at: 4)
    (isActive ? 1 : 0).bind(to: statement, at: 5)
    score.bind(to: statement, at: 6)
    balance.bind(to: statement, at: 7)
    joined.timeIntervalSinceReferenceDate.bind(to: statement, at: 8)
  }
}

/// The second model: random UUIDs as ids, an enum, a nested struct and an array. SQLite gets them flattened.
struct Order: Specimen {
  enum Status: String, Codable, CaseIterable {
    case open, paid, shipped
  }

  struct Address: Codable, Equatable {
    var street: String
    var city: String
    var zone: Int
  }

  var id: UUID
  var customer: Int
  var status: Status
  var address: Address
  var products: [Int]
  var total: Double

  static var rules: [Rule<Self>] { [.index(\.customer)] }

  init(number: Int, groupCount: Int) {
    let (group, bucket) = Self.placement(of: number, groupCount: groupCount)
    let rank = RandomRecords.rank(number)
    id = UUID(uuid: unsafeBitCast((rank, SeededGenerator.mix(rank)), to: uuid_t.self))
    customer = group
    status = Status.allCases[number % 3]
    address = Address(street: "\(number) Long Meadow Lane", city: "Town \(group)", zone: bucket)
    products = (0...number % 5).map { (number + $0 * 7919) % 50_000 }
    total = Double(number % 10_000) * 0.37
  }

  var digest: UInt64 {
    let lengths = address.street.utf8.count + address.city.utf8.count
    return UInt64(Int(id.uuid.0) + customer + lengths + address.zone + products.reduce(0, +))
      &+ (status == .paid ? 1 : 0) &+ total.bitPattern
  }

  static func group(_ number: Int) -> Int { number }
  static func indexedQuery(_ customer: Int) -> ObjectQuery<Self> { Order.where(\.customer == customer) }
  static func unindexedQuery(_ zone: Int) -> ObjectQuery<Self> { Order.where(\.address.zone == zone) }

  static let sql: SQLiteSchema = SQLiteSchema(
    table: """
      (id BLOB PRIMARY KEY, customer INTEGER, status TEXT, street TEXT, city TEXT, zone INTEGER, products BLOB,
      total REAL) WITHOUT ROWID
      """, columnCount: 8, indexed: "customer", unindexed: "zone")

  init(row: OpaquePointer) {
    id = UUID(row, 0)
    customer = Int(row, 1)
    status = Status(rawValue: String(row, 2)) ?? .open
    address = Address(street: String(row, 3), city: String(row, 4), zone: Int(row, 5))
    products = [Int](row, 6)
    total = Double(row, 7)
  }

  func bind(to statement: OpaquePointer) {
    id.bind(to: statement, at: 1)
    customer.bind(to: statement, at: 2)
    status.rawValue.bind(to: statement, at: 3)
    address.street.bind(to: statement, at: 4)
    address.city.bind(to: statement, at: 5)
    address.zone.bind(to: statement, at: 6)
    products.bind(to: statement, at: 7)
    total.bind(to: statement, at: 8)
  }
}
