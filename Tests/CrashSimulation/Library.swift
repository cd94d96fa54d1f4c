import Varve
import VarveTesting

/// The plain model of a store of objects with indexes, a unique rule and both kinds of delete rule that change rows.
package struct Library: Equatable {
  package struct Author: Entity, Equatable {
    package var id: Int
    var name: String

    package static var rules: [Rule<Self>] { [.unique(\.name)] }
  }

  package struct Book: Entity, Equatable {
    package var id: Int
    var author: Int
    var editor: Int?
    var rating: Int
    var blurb: [UInt8]

    package static var rules: [Rule<Self>] {
      [
        .reference(\.author, to: Author.self, onDelete: .cascade),
        .reference(\.editor, to: Author.self, onDelete: .nullify), .index(\.rating),
      ]
    }
  }

  package static let entities: [any Entity.Type] = [Author.self, Book.self]

  /// In id order.
  private var authors: [Author] = []
  private var books: [Book] = []

  package init() {}

  /// Reads the rows, and checks that every index agrees with them.
  package init(of store: ObjectStore) throws {
    let context: ObjectContext = store.newContext()
    authors = try context.fetch(Author.all)
    books = try context.fetch(Book.all)
    func expect<E: Entity & Equatable>(_ query: ObjectQuery<E>, _ expected: [E]) throws {
      guard try context.explain(query).index != nil else { throw Violation("a query of \(E.self) used no index") }
      guard try context.fetch(query) == expected, try context.count(query) == expected.count else {
        throw Violation("an index of \(E.self) disagrees with its rows")
      }
    }
    try expect(Author.where(\.name >= "").sorted(by: \.name), authors.sorted { $0.name < $1.name })
    try expect(Book.where(\.rating >= 0).sorted(by: \.rating), books.sorted { ($0.rating, $0.id) < ($1.rating, $1.id) })
    try expect(Book.where(\.author >= 0).sorted(by: \.author), books.sorted { ($0.author, $0.id) < ($1.author, $1.id) })
    if let editor = authors.first?.id {
      try expect(Book.where(\.editor == editor), books.filter { $0.editor == editor })
    }
  }

  /// Makes some edits that break no rule, both here and in `context`. Deleting an author comes last, because the store
  /// runs delete rules at the save and this model runs them at once.
  package mutating func edit(in context: ObjectContext, using random: inout SeededRandom) throws {
    for _ in 0...random.below(5) {
      if authors.count < 2 || random.oneIn(4) {
        let id: Int = random.below(5)
        try put(Author(id: id, name: "\(random.below(100)) \(id)"), in: &authors, context)
      } else if !books.isEmpty, random.oneIn(5) {
        try context.delete(books.remove(at: random.below(books.count)))
      } else {
        let book: Book = Book(
          id: random.below(10), author: random.pick(authors).id,
          editor: random.oneIn(3) ? nil : random.pick(authors).id,
          rating: random.below(5), blurb: random.prose(random.below(90)))
        try put(book, in: &books, context)
      }
    }
    guard random.oneIn(4) else { return }
    let gone: Author = authors.remove(at: random.below(authors.count))
    // An author who was never saved leaves no delete for the rules to follow.
    if try context.pendingChanges().inserted(Author.self).contains(gone.id) {
      return try put(gone, in: &authors, context)
    }
    try context.delete(gone)
    books.removeAll { $0.author == gone.id }
    for index in books.indices where books[index].editor == gone.id { books[index].editor = nil }
  }
}

private func put<E: Entity>(_ object: E, in list: inout [E], _ context: ObjectContext) throws where E.ID == Int {
  try context.upsert(object)
  list = list.filter { $0.id < object.id } + [object] + list.filter { $0.id > object.id }
}
