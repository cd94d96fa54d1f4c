import Foundation
import Varve

private struct Player: Entity {
  var id: Int
  var name: String
  var points: Int

  static var rules: [Rule<Self>] { [.index(\.points)] }
}

private struct Contact: Entity {
  var id: ObjectID<Contact> = ObjectID()
  var email: String
  var mentions: Int = 1

  static var rules: [Rule<Self>] { [.unique(\.email)] }
}

/// Costs that should not grow with the number of objects.
func measureScaling(_ run: Run) throws {
  for (name, count) in [("top20-10k", 10_000), ("top20-1m", 1_000_000)] where run.wants(name) {
    try measureTopTwenty(run, name, count: run.size(count))
  }
  for (name, count) in [("import-10k", 10_000), ("import-100k", 100_000)] where run.wants(name) {
    let times = try (0..<3).map { try timeImport(in: run.makeFolder("\(name)-\($0)"), count: run.size(count)) }
    run.record(name, times.median / Double(run.size(count)))
  }
}

private func measureTopTwenty(_ run: Run, _ name: String, count: Int) throws {
  let store = try ObjectStore(path: run.makeFolder(name) + "/store.varve", entities: [Player.self])
  let points = (0..<count).map { Int(RandomRecords.rank($0) >> 1) }
  let context = store.newContext()
  for number in points.indices {
    try context.insert(Player(id: number, name: "Player \(number)", points: points[number]))
    if number % 10_000 == 9999 { try context.save() }
  }
  try context.save()
  let best = Array(points.indices.sorted { points[$0] > points[$1] }.prefix(20))
  let queryCount = run.operations(10_000)
  try run.measure(name, per: queryCount) {
    for _ in 0..<queryCount {
      try check(name, context.fetch(Player.all.sorted(by: \.points, .descending).limit(20)).map(\.id), equals: best)
    }
  }
  try store.close()
}

/// Meets each address twice, in scattered order, in one context: creates it the first time, and updates it the second.
private func timeImport(in folder: String, count: Int) throws -> Double {
  let store = try ObjectStore(path: folder + "/store.varve", entities: [Contact.self])
  var generator = SeededGenerator(state: 4)
  let addresses = (0..<2 * count).shuffled(using: &generator).map { "contact\($0 / 2)@example.com" }
  let context = store.newContext()
  let time = try seconds {
    for address in addresses {
      if let known = try context.first(Contact.where(\.email == address)) {
        try context.update(Contact.self, id: known.id) { $0.mentions += 1 }
      } else {
        try context.insert(Contact(email: address))
      }
    }
  }
  try check("Saving the import", context.save().inserted(Contact.self).count, equals: count)
  try check("Counting the contacts met twice", context.count(Contact.where(\.mentions == 2)), equals: count)
  try store.close()
  return time
}
