import Foundation
import Testing
import Varve

struct ContextTests {
  let store: ObjectStore
  let context: ObjectContext

  init() throws {
    store = try .inMemory(entities: [Note.self, Account.self])
    try store.add(Note(id: 1, text: "one"), Note(id: 2, text: "two"))
    context = store.newContext()
  }

  @Test func aSaveListsWhatItChangedInIDOrder() throws {
    for id in [30, -4, 7] { try context.insert(Note(id: id)) }
    try context.update(Note.self, id: 1) { $0.stars = 5 }
    try context.delete(Note.self, id: 2)
    let pending = try context.pendingChanges()
    for changes in [pending, try context.save()] {
      expectEqual(changes.inserted(Note.self), [-4, 7, 30])
      expectEqual(changes.updated(Note.self), [1])
      expectEqual(changes.deleted(Note.self), [2])
      expectEqual(changes.inserted(Account.self), [])
      expectEqual(changes.description, "Note: 3 inserted, 1 updated, 1 deleted")
    }
    expectEqual(context.hasChanges, false)
    expectEqual(try store.all(Note.self).map(\.id), [-4, 1, 7, 30])
  }

  @Test func mistakenEditsAreRefusedAndChangeNothing() throws {
    expectError(.duplicate, "Note", "1", "upsert") { try context.insert(Note(id: 1)) }
    expectError(.notFound, "Note", "9") { try context.update(Note.self, id: 9) { _ in } }
    expectError(.invalid, "id") { try context.update(Note.self, id: 1) { $0.id = 3 } }
    expectError(.invalid, "id") { try context.update(from: Note(id: 1), to: Note(id: 2)) }
    #expect(throws: UserError.self) {
      try context.update(Note.self, id: 1) {
        $0.stars = 1
        throw UserError()
      }
    }
    expectEqual(try context.delete(Note.self, id: 9), false)
    expectEqual(context.hasChanges, false)
  }

  @Test func editsThatCancelOutWriteNothing() throws {
    let commit = try store.statistics().lastCommit
    try context.insert(Note(id: 3))
    try context.delete(Note.self, id: 3)
    try context.update(Note.self, id: 1) { $0.stars = 1 }
    try context.update(Note.self, id: 1) { $0.stars = 0 }
    try context.upsert(Note(id: 2, text: "two"))
    expectEqual(context.hasChanges, false)
    expectEqual(try context.save().isEmpty, true)
    expectEqual(try store.statistics().lastCommit, commit)
  }

  @Test func changeIsJudgedOnBytesAndNotOnEquality() throws {
    try store.add(Note(id: 3, text: "\u{E9}"))
    try context.update(Note.self, id: 3) { $0.text = "e\u{301}" }
    expectEqual(try context.save().updated(Note.self), [3])
  }

  @Test func aReadSeesTheLatestSavePlusOwnEdits() throws {
    try context.insert(Note(id: 3))
    expectEqual(try context.fetch(Note.self, id: 1)?.stars, 0)
    try store.write { try $0.update(Note.self, id: 1) { $0.stars = 4 } }
    expectEqual(try context.fetch(Note.all).map(\.stars), [4, 0, 0])
    try context.save()
    try context.delete(Note.self, id: 1)
    context.rollback()
    expectEqual(try context.count(Note.all), 3)
  }

  @Test func anEditScreenAppliesOnlyTheFieldsThatDiffer() throws {
    let shown = try #require(try context.fetch(Note.self, id: 1))
    try store.write { try $0.update(Note.self, id: 1) { $0.stars = 4 } }
    try context.update(from: shown, to: Note(id: 1, text: "edited"))
    try context.save()
    expectEqual(try store.one(Note.self, 1), Note(id: 1, text: "edited", stars: 4))
  }

  @Test func anUpdateClosureMayUseTheContext() throws {
    try context.update(Note.self, id: 1) { note in
      try context.insert(Note(id: 3))
      note.stars = try context.count(Note.all)
    }
    expectEqual(try context.fetch(Note.all).map(\.stars), [3, 0, 0])
  }

  @Test func manyEditsOfFewObjectsSurviveRepacking() throws {
    let filler = String(repeating: "x", count: 20_000)
    for round in 1...400 { try context.update(Note.self, id: 1 + round % 2) { ($0.text, $0.stars) = (filler, round) } }
    try context.save()
    expectEqual(try store.all(Note.self).map(\.stars), [400, 399])
  }

  @Test func readSeesOneMoment() throws {
    try store.read { reader in
      try store.add(Note(id: 3))
      expectEqual(try reader.count(Note.all), 2)
    }
  }

  @Test func writeDiscardsOnThrow() throws {
    #expect(throws: UserError.self) {
      try store.write {
        try $0.insert(Note(id: 3))
        throw UserError()
      }
    }
    expectEqual(try store.one(Note.self, 3), nil)
  }

  @Test func lentContextsCannotSaveOrBeKept() throws {
    let reader = try store.read { reader in
      expectError(.readOnly) { try reader.save() }
      expectError(.readOnly) { try reader.insert(Note(id: 3)) }
      return reader
    }
    let (writer, child) = try store.write { writer in
      expectError(.invalid, "store.write") { try writer.save() }
      return (writer, writer.newChild())
    }
    for kept in [reader, writer, child] {
      expectError(.closed) { try kept.fetch(Note.all) }
      expectError(.closed) { try kept.insert(Note(id: 3)) }
      expectError(.closed) { try kept.save() }
    }
  }

  @Test func aContextKeepsItsStoreAlive() throws {
    let context = try ObjectStore.inMemory(entities: [Note.self]).newContext()
    try context.insert(Note(id: 1))
    try context.save()
    expectEqual(try context.count(Note.all), 1)
  }

  @Test func anIDThatDoesNotRoundTripIsRefusedWithTheFix() throws {
    struct Forgetful: Entity {
      let id = UUID()
      var name = ""

      enum CodingKeys: CodingKey { case name }
    }
    let store = try ObjectStore.inMemory(entities: [Forgetful.self])
    for _ in 1...2 { expectError(.invalid, "Forgetful", "var id") { try store.add(Forgetful()) } }
  }

  @Test func objectIDsAscendAndRoundTripAsText() throws {
    let ids = (0..<1000).map { _ in ObjectID<Note>() }
    #expect(zip(ids, ids.dropFirst()).allSatisfy { $0 < $1 && $0.description < $1.description })
    expectEqual(try JSONDecoder().decode([ObjectID<Note>].self, from: JSONEncoder().encode(ids)), ids)
    for text in ["", "12", "+" + String(repeating: "0", count: 31)] { expectEqual(ObjectID<Note>(text), nil) }
  }

  @Test func aChildSavesIntoItsParentOnly() throws {
    try context.update(Note.self, id: 1) { $0.stars = 1 }
    let child = context.newChild()
    try child.update(Note.self, id: 1) { $0.stars += 1 }
    try child.delete(Note.self, id: 2)
    try child.insert(Note(id: 3))
    expectEqual(try child.fetch(Note.all).map(\.stars), [2, 0])
    expectEqual(try context.fetch(Note.all).map(\.id), [1, 2])

    expectEqual(try child.save().inserted(Note.self), [3])
    expectEqual(child.hasChanges, false)
    expectEqual(try context.fetch(Note.all).map(\.id), [1, 3])
    expectEqual(try store.all(Note.self).map(\.id), [1, 2])
    try context.save()
    expectEqual(try store.all(Note.self).map(\.stars), [2, 0])
  }

  @Test func aDiscardedChildLeavesNoTrace() throws {
    try context.newChild().delete(Note.self, id: 1)
    expectEqual(context.hasChanges, false)
    expectEqual(try context.count(Note.all), 2)
  }

  @Test func aChildConflictsWithItsParent() throws {
    let child = context.newChild()
    try child.update(Note.self, id: 1) { $0.stars = 2 }
    try context.update(Note.self, id: 1) { $0.text = "parent" }
    expectError(.conflict, "Note 1") { try child.save() }
    child.conflictPolicy = .mergeFields
    try child.save()
    expectEqual(try context.fetch(Note.self, id: 1), Note(id: 1, text: "parent", stars: 2))
  }

  @Test func undoIsOffUnlessAskedFor() throws {
    try context.insert(Note(id: 3))
    expectEqual(context.undo(), false)
    expectEqual(context.hasChanges, true)
  }

  @Test func undoAndRedoGoByGroups() throws {
    context.isUndoEnabled = true
    func ids() throws -> [Int] { try context.fetch(Note.all).map(\.id) }
    try context.insert(Note(id: 3))
    try context.undoGroup {
      try context.delete(Note.self, id: 1)
      try context.undoGroup { try context.insert(Note(id: 4)) }
    }
    context.undo()
    expectEqual(try ids(), [1, 2, 3])
    context.undo()
    expectEqual([context.hasChanges, context.canUndo, context.canRedo], [false, false, true])
    context.redo()
    context.redo()
    expectEqual(try ids(), [2, 3, 4])
    context.undo()
    try context.insert(Note(id: 5))
    expectEqual(context.canRedo, false)
    try context.save()
    expectEqual(context.canUndo, false)
    expectEqual(try ids(), [1, 2, 3, 5])
  }

  @Test func aGroupThatThrowsIsTakenBack() throws {
    try context.insert(Note(id: 3))
    expectError(.duplicate) {
      try context.undoGroup {
        try context.delete(Note.self, id: 3)
        try context.insert(Note(id: 1))
      }
    }
    expectEqual(try context.pendingChanges().inserted(Note.self), [3])
  }
}
