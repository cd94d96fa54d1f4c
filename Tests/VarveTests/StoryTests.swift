import Testing
import Varve

private struct Todo: Entity {
  var id = ObjectID<Todo>()
  var name: String
  var finished = false
}

/// Edits stay in its context until it is told to save.
private actor TodoManager {
  private let context: ObjectContext

  init(store: ObjectStore) { context = store.newContext() }

  func create(_ name: String) throws { try context.insert(Todo(name: name)) }
  func fetchAll() throws -> [Todo] { try context.fetch(Todo.all) }
  func remove(_ todo: Todo) throws { try context.delete(todo) }
  func save() async throws { try await context.save() }
}

private struct Employee: Entity {
  var id = ObjectID<Employee>()
  var department: String
  var salary: Int
}

private func highestSalary(in department: String, among employees: [Employee]) -> Int? {
  employees.filter { $0.department == department }.map(\.salary).max()
}

private struct Trial: Entity {
  enum Status: String, Codable { case planned, inProgress, completed }

  let id: Int
  var status: Status
}

private struct Fruit: Entity {
  var id: String
}

private struct FruitListDataSource {
  let store: ObjectStore

  static func addDefaults(to context: ObjectContext) throws {
    for name in ["Apple", "Fig", "Pear"] { try context.insert(Fruit(id: name)) }
  }

  var count: Int {
    get throws { try store.read { try $0.count(Fruit.all) } }
  }
}

struct StoryTests {
  @Test(arguments: Backend.allCases)
  func twoDoublesOfAModelNeedNoStore(backend: Backend) throws {
    let milk = Todo(name: "Milk")
    let eggs = Todo(name: "Eggs", finished: true)
    #expect(milk.id != eggs.id)
    #expect(milk.name != eggs.name && milk.finished != eggs.finished)

    // The same values go into a store as they are.
    let fixture = try backend.open([Todo.self])
    try fixture.store.add(milk, eggs)
    expectEqual(try fixture.store.all(Todo.self).map(\.name), ["Milk", "Eggs"])
  }

  @Test(arguments: Backend.allCases)
  func aTodoManagerSavesOnlyWhenTold(backend: Backend) async throws {
    let fixture = try backend.open([Todo.self]) { context in
      for number in 1...5 { try context.insert(Todo(name: "Stub \(number)")) }
    }
    let store = fixture.store
    let saves = Shared<[SavedChanges]>([])
    let token = store.onSave { changes in saves.change { $0.append(changes) } }
    defer { token.cancel() }
    let manager = TodoManager(store: store)

    let stubs = try await manager.fetchAll()
    expectEqual(stubs.count, 5)
    try await manager.create("Milk")
    try await manager.remove(stubs[0])
    expectEqual(try await manager.fetchAll().last?.name, "Milk")
    expectEqual(try store.all(Todo.self).last?.name, "Stub 5")
    expectEqual(saves.value.count, 0)

    try await Task.detached { try await manager.save() }.value

    expectEqual(try store.all(Todo.self).map(\.name), ["Stub 2", "Stub 3", "Stub 4", "Stub 5", "Milk"])
    expectEqual(saves.value.map { $0.deleted(Todo.self) }, [[stubs[0].id]])
    expectEqual(saves.value.map { $0.inserted(Todo.self).count }, [1])
  }

  @Test(arguments: Backend.allCases)
  func oneFunctionServesPlainAndFetchedValues(backend: Backend) throws {
    let staff = [
      Employee(department: "Sales", salary: 40), Employee(department: "Sales", salary: 55),
      Employee(department: "Legal", salary: 90),
    ]
    expectEqual(highestSalary(in: "Sales", among: staff), 55)

    let fixture = try backend.open([Employee.self]) { try staff.forEach($0.insert) }
    expectEqual(highestSalary(in: "Sales", among: try fixture.store.all(Employee.self)), 55)
  }

  @Test(arguments: Backend.allCases)
  func filtersFindTrialsAndAMissingTypeSaysSo(backend: Backend) throws {
    let statuses: [Trial.Status] = [
      .inProgress, .completed, .inProgress, .planned, .completed, .inProgress, .completed, .inProgress,
    ]
    let fixture = try backend.open([Trial.self]) { context in
      for (id, status) in zip(1..., statuses) { try context.insert(Trial(id: id, status: status)) }
    }
    let context = fixture.store.newContext()
    let running = Trial.where(\.status == .inProgress).sorted(by: \.id, .descending)
    let completed = Trial.where(\.status == .completed).sorted(by: \.id, .descending)
    expectEqual(try context.fetch(running).map(\.id), [8, 6, 3, 1])
    expectEqual(try context.fetch(completed).map(\.id), [7, 5, 2])

    let other = try backend.open([Todo.self])
    expectError(.unknownEntity, "Trial") { try other.store.newContext().fetch(running) }
  }

  @Test(arguments: Backend.allCases)
  func aDataSourceFillsInDefaultsOnFirstLaunchOnly(backend: Backend) throws {
    let fixture = try backend.open([Fruit.self], seed: FruitListDataSource.addDefaults)
    let list = FruitListDataSource(store: fixture.store)
    expectEqual(try list.count, 3)
    try list.store.write { context in
      for fruit in try context.fetch(Fruit.all) { try context.delete(fruit) }
    }
    expectEqual(try list.count, 0)

    guard let path = fixture.scratch?.path else { return }
    try list.store.close()
    let relaunched = try ObjectStore(path: path, entities: [Fruit.self], seed: FruitListDataSource.addDefaults)
    expectEqual(try FruitListDataSource(store: relaunched).count, 0)
  }
}
