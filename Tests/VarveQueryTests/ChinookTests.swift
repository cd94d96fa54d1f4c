import Foundation
import Testing
import Varve

private typealias Track = Chinook.Track
private typealias Invoice = Chinook.Invoice
private typealias InvoiceLine = Chinook.InvoiceLine
private typealias Customer = Chinook.Customer

/// An answer as SQLite gave it, with every cell as text.
private struct Answer: Decodable {
  struct Text: Decodable {
    let text: String

    init(from decoder: any Decoder) throws { text = try (try? String(Int(from: decoder))) ?? String(from: decoder) }
  }

  let question: String
  let rows: [[Text]]
}

@Suite(.enabled(if: Chinook.folder != nil, "Set VARVE_CHINOOK to the folder that holds ChinookData.json."))
struct ChinookTests {
  @Test func everyRowComesBackAndEveryAnswerIsRight() throws {
    let source = try #require(Chinook.folder)
    let chinook = try Chinook.load(from: source)
    let folder = try StoreFolder()
    defer { extendLifetime(folder) }
    let first = try folder.open(Chinook.entities)
    for table in chinook.tables {
      let context = first.newContext()
      for object in table { try context.insert(object) }
      try context.save()
    }
    try first.close()

    let store = try folder.open(Chinook.entities)
    func equalRows<E: Entity & Equatable>(like: E, in table: [any Entity & Equatable]) throws -> Int {
      let stored = Dictionary(uniqueKeysWithValues: try store.newContext().fetch(E.all).map { ($0.id, $0) })
      same(stored.count, table.count)
      return table.compactMap { $0 as? E }.count { stored[$0.id] == $0 }
    }
    same(try chinook.tables.reduce(0) { try $0 + equalRows(like: $1[0], in: $1) }, 15_607)

    let answers = try JSONDecoder().decode(
      [Answer].self, from: Data(contentsOf: source.appending(path: "answers.json")))
    let found = try readingAnswers(store.newContext()) + deletingAnswers(store.newContext())
    same([found.count, answers.count], [15, 15])
    for (rows, answer) in zip(found, answers) {
      same(rows.map { $0.map { "\($0)" } }, answer.rows.map { $0.map(\.text) }, answer.question)
    }
  }

  private func readingAnswers(_ context: ObjectContext) throws -> [[[Any]]] {
    func ids<E: Entity>(_ query: ObjectQuery<E>) throws -> [[Any]] { try context.ids(query).map { [$0] } }
    func count<E: Entity>(_ filter: ObjectFilter<E>) throws -> [[Any]] { [[try context.count(E.where(filter))]] }
    func money(_ amount: Decimal) -> String {
      let cents = "\(amount * 100)"
      return cents.dropLast(2) + "." + cents.suffix(2)
    }
    let year = try Date("2023-01-01T00:00:00Z", strategy: .iso8601)..<Date("2024-01-01T00:00:00Z", strategy: .iso8601)
    let countries = try context.sum(of: \.total, in: Invoice.all, groupedBy: \.billingCountry)
    let playlists = try context.values(of: \.playlistId, in: Chinook.PlaylistTrack.where(\.trackId == 1))
    let maiden = try context.fetch(Chinook.Artist.where(\.name == "Iron Maiden"))
    return try [
      ids(Track.all.sorted(by: \.milliseconds, .descending).limit(5)),
      count(\Track.genreId == 1 && \.milliseconds >= 300_000),
      ids(Track.all.sorted(by: \.name).offset(100).limit(5)),
      count(.hasPrefix(\Track.name, "The ")),
      count(.isIn(\Track.genreId, [2, 6, 24]) || \.unitPrice > 1),
      [[money(context.sum(of: \.total, in: Invoice.all))]],
      count(.isWithin(\Invoice.invoiceDate, year)),
      countries.sorted { $0.value > $1.value }.prefix(3).map { [$0.key, money($0.value)] },
      ids(Customer.where(\.country == "Brazil").sorted(by: \.lastName, .descending)),
      ids(Chinook.Employee.where(\.reportsTo == nil)),
      playlists.map { [$0] },
      [[tracks(by: maiden, in: context).count]],
    ]
  }

  private func deletingAnswers(_ context: ObjectContext) throws -> [[[Any]]] {
    // The denied delete comes first, while every invoice line is still there.
    try context.delete(Chinook.Artist.self, id: 1)
    refused(as: .brokenReference, saying: "InvoiceLine") { try context.save() }
    context.rollback()
    let doomed = try tracks(by: context.fetch(Chinook.Artist.self, ids: [1]), in: context)
    let denying = try context.children(of: doomed, by: \InvoiceLine.trackId).values.flatMap { $0 }

    try context.delete(Customer.self, id: 2)
    let cascade = try context.save()
    try context.delete(Chinook.Employee.self, id: 3)
    let nullified = try context.save().updated(Customer.self)
    same(try context.ids(Customer.where(\.supportRepId == nil)), nullified.sorted())

    // Those lines were all that stood in the way.
    for line in denying { try context.delete(line) }
    try context.delete(Chinook.Artist.self, id: 1)
    same(try context.save().deleted(Track.self).sorted(), doomed.map(\.id).sorted())
    return [
      [[cascade.deleted(Invoice.self).count, cascade.deleted(InvoiceLine.self).count]], [[nullified.count]],
      [[denying.count]],
    ]
  }

  private func tracks(by artists: [Chinook.Artist], in context: ObjectContext) throws -> [Track] {
    let albums = try context.children(of: artists, by: \Chinook.Album.artistId).values.joined()
    return try context.children(of: albums, by: \Track.albumId).values.flatMap { $0 }
  }
}
