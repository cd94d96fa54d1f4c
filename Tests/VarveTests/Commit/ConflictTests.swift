import Testing
import Varve

struct ConflictTests {
  let store: ObjectStore
  let context: ObjectContext

  /// The context has changed note 1's text and inserted note 2. Since then, another has given note 1 stars.
  init() throws {
    store = try .inMemory(entities: [Note.self, Account.self])
    try store.add(Note(id: 1, text: "base"))
    context = store.newContext()
    try context.update(Note.self, id: 1) { $0.text = "mine" }
    try context.insert(Note(id: 2))
    try store.write { try $0.update(Note.self, id: 1) { $0.stars = 5 } }
  }

  @Test func aConflictNamesTheObjectAndKeepsTheEdits() throws {
    expectError(.conflict, "Note 1 was changed") { try context.save() }
    expectEqual(try context.fetch(Note.self, id: 1)?.text, "mine")
    expectEqual(try store.one(Note.self, 2), nil)
    try context.revert(Note.self, id: 1)
    expectEqual(try context.save().inserted(Note.self), [2])
  }

  @Test func eachPolicyGivesItsResult() throws {
    let custom = ConflictPolicy.resolve(Note.self) { base, mine, stored in
      Note(id: 1, text: "\(base?.text ?? "") \(mine?.text ?? "") \(stored?.stars ?? 0)")
    }
    let cases: [(ConflictPolicy, Note?)] = [
      (.mineWins, Note(id: 1, text: "mine")), (.storedWins, Note(id: 1, text: "base", stars: 5)),
      (.mergeFields, Note(id: 1, text: "mine", stars: 5)), (custom, Note(id: 1, text: "base mine 5")),
      (.resolve(Note.self) { _, _, _ in nil }, nil),
      (.resolve(Account.self, otherwise: .mineWins) { _, _, _ in nil }, Note(id: 1, text: "mine")),
    ]
    for (policy, expected) in cases {
      let test = try ConflictTests()
      test.context.conflictPolicy = policy
      expectEqual(try test.context.save().inserted(Note.self), [2])
      expectEqual(try test.store.one(Note.self, 1), expected)
    }
  }

  @Test func aDeleteConflictsWithAChange() throws {
    try store.write { try $0.delete(Note.self, id: 1) }
    for policy in [ConflictPolicy.fail, .mergeFields] {
      context.conflictPolicy = policy
      expectError(.conflict, "Note 1 was deleted") { try context.save() }
    }
    context.conflictPolicy = .mineWins
    expectEqual(try context.save().inserted(Note.self), [1, 2])
  }

  @Test func equalEditsStillConflict() throws {
    try store.write { try $0.upsert(Note(id: 1, text: "mine")) }
    expectError(.conflict) { try context.save() }
  }

  @Test func twoInsertsOfOneIDAreADuplicate() throws {
    try store.add(Note(id: 2, text: "theirs"))
    try context.revert(Note.self, id: 1)
    expectError(.duplicate, "Note 2") { try context.save() }
    try context.delete(Note.self, id: 2)
    try context.save()
    expectEqual(try store.one(Note.self, 2)?.text, "theirs")
  }

  @Test func upsertLetsTheLastWriterWin() throws {
    let late = store.newContext()
    try late.upsert(Note(id: 1, text: "base", stars: 5))
    expectEqual(late.hasChanges, false)
    try store.write { try $0.delete(Note.self, id: 1) }
    expectEqual(late.hasChanges, true)
    try late.save()
    expectEqual(try store.one(Note.self, 1)?.stars, 5)
  }

  @Test func aSaveInsideAnUpdateClosureIsNotLost() throws {
    let other = store.newContext()
    try other.update(Note.self, id: 1) { note in
      try store.write { try $0.update(Note.self, id: 1) { $0.stars += 1 } }
      note.stars += 1
    }
    expectError(.conflict) { try other.save() }
  }

  @Test func rulesAreCheckedAfterMerging() throws {
    try store.add(Account(id: 1, balance: 10))
    let spender = store.newContext()
    spender.conflictPolicy = .addingDifferences
    try spender.update(Account.self, id: 1) { $0.balance -= 8 }
    try store.write { try $0.update(Account.self, id: 1) { $0.balance -= 8 } }
    expectError(.invalid, "balance is not negative") { try spender.save() }
    expectEqual(try spender.fetch(Account.self, id: 1)?.balance, 2)
  }

  @Test func aPolicyMayNotChangeTheID() throws {
    context.conflictPolicy = .resolve(Note.self) { _, _, _ in Note(id: 7) }
    expectError(.invalid, "Note 1") { try context.save() }
  }
}
