// This file imports Varve alone, which must be enough for the engine's types and members too.
import Varve

struct Author: Entity {
  var id: ObjectID<Author> = ObjectID()
  var name: String
}

struct Book: Entity {
  var id: ObjectID<Book> = ObjectID()
  var author: Author.ID
  var title: String
  var rating: Int

  static var rules: [Rule<Self>] {
    [.reference(\.author, to: Author.self, onDelete: .cascade), .unique(\.author, \.title), .index(\.rating)]
  }
}

let entities: [any Entity.Type] = [Author.self, Book.self]

func addBooks(to store: ObjectStore) throws {
  try store.write { context in
    let author = Author(name: "Ada")
    try context.insert(author)
    for (title, rating) in [("Notes", 5), ("Letters", 3), ("Sketch", 4)] {
      try context.insert(Book(author: author.id, title: title, rating: rating))
    }
  }
}

func useAStoreOnDisk(path: String) async throws {
  let first = try ObjectStore(path: path, entities: entities)
  try addBooks(to: first)
  try first.close()

  let store = try ObjectStore(path: path, entities: entities)
  let context = store.newContext()
  let best = try context.fetch(Book.where(\.rating >= 4).sorted(by: \.rating, .descending))
  precondition(best.map(\.title) == ["Notes", "Sketch"])

  do {
    try context.insert(Book(author: best[0].author, title: "Notes", rating: 1))
    try await context.save()
    preconditionFailure("A second book with one title was saved")
  } catch let error as VarveError where error.kind == .duplicate {
    context.rollback()
  }

  try context.delete(Author.self, id: best[0].author)
  let changes = try await context.save()
  precondition(changes.deleted(Book.self).count == 3)
  let (statistics, report) = (try store.statistics(), try store.verify())
  precondition(statistics.lastBackgroundError == nil && report.isIntact)
  try store.close()

  let bytes = try KeyValueStore.inMemory()
  try bytes.put("a", "1", durability: .buffered)
  let size = try bytes.read { try $0.withValue(for: "a") { $0.byteCount } }
  precondition(size == 1)
}
