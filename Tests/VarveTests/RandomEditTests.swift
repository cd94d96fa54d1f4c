import Testing
import Varve

private struct Item: Entity, Equatable {
  var id: Int
  var group: Int
  var tags: Set<Int>

  static var rules: [Rule<Self>] { [.index(\.group), .index(\.tags)] }
}

/// Drives a context and its child with random edits, saves and undos, beside dictionaries that do the same.
struct RandomEditTests {
  @Test(arguments: Backend.allCases, [1, 2, 3] as [UInt64])
  func contextsAgreeWithAPlainModel(backend: Backend, seed: UInt64) throws {
    var random = SeededGenerator(state: seed)
    let fixture = try backend.open([Item.self])
    let root = fixture.store.newContext()
    root.isUndoEnabled = true
    var child: (context: ObjectContext, model: [Int: Item])?
    var (saved, model) = ([Int: Item](), [Int: Item]())
    var (past, future) = ([[Int: Item]](), [[Int: Item]]())
    func advance(to next: [Int: Item]) {
      guard next != model else { return }
      past.append(model)
      (model, future) = (next, [])
    }

    for step in 0..<1500 {
      let (context, before) = child ?? (root, model)
      var after = before
      let id = Int.random(in: 0..<40, using: &random)
      // The step makes every written value new, so that each edit is a step of undo.
      let item = Item(id: id, group: .random(in: 0..<4, using: &random), tags: [step % 3, 100 + step])
      switch Int.random(in: 0..<20, using: &random) {
      case 0..<9:
        try before[id] == nil ? context.insert(item) : context.update(Item.self, id: id) { $0 = item }
        after[id] = item
      case 9..<13:
        expectEqual(try context.delete(Item.self, id: id), after.removeValue(forKey: id) != nil)
      case 13..<17 where child != nil:
        // An insert that the child took back would be a step of undo that changes nothing.
        if before != model, Bool.random(using: &random) {
          try context.save()
          advance(to: before)
        }
        child = nil
        continue
      case 13:
        try root.save()
        (saved, past, future) = (model, [], [])
      case 14:
        child = (root.newChild(), model)
      case 15:
        expectEqual(root.undo(), !past.isEmpty)
        if let previous = past.popLast() { (future, model, after) = (future + [model], previous, previous) }
      case 16:
        expectEqual(root.redo(), !future.isEmpty)
        if let next = future.popLast() { (past, model, after) = (past + [model], next, next) }
      default:
        break
      }
      if child?.context === context { child?.model = after } else { advance(to: after) }

      let expected = after.values.sorted { $0.id < $1.id }
      let agrees =
        try context.fetch(Item.self, id: id) == after[id] && context.count(Item.all) == after.count
        && context.fetch(Item.where(\.group == item.group)) == expected.filter { $0.group == item.group }
        && root.hasChanges == (model != saved)
      try #require(agrees, "seed \(seed), step \(step)")
    }
    expectEqual(try fixture.store.all(Item.self), saved.values.sorted { $0.id < $1.id })
    try fixture.store.expectIndexEntries(3 * saved.count)
  }
}
