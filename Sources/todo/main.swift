// A to-do list in one file. Each launch opens the store, does one thing and closes it.
import Varve

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

struct Todo: Entity {
  var id: Int
  var name: String
  var finished: Bool = false
}

struct UsageError: Error, CustomStringConvertible {
  let description: String
}

let usage: String = """
  Usage: todo [--file PATH] COMMAND
    add NAME...     add a to-do
    list            show them all, the open ones first
    done NUMBER     mark one as finished
    remove NUMBER   delete one
  The file is todo.varve unless --file names another.
  """

func add(_ name: String, to store: ObjectStore) throws {
  let todo = try store.write { context in
    let last = try context.fetch(Todo.all.sorted(by: \.id, .descending).limit(1)).first
    let todo = Todo(id: (last?.id ?? 0) + 1, name: name)
    try context.insert(todo)
    return todo
  }
  print("Added \(todo.id): \(todo.name)")
}

func list(_ store: ObjectStore) throws {
  let todos = try store.read {
    try $0.fetch(Todo.where(\.finished == false)) + $0.fetch(Todo.where(\.finished == true))
  }
  if todos.isEmpty { print("Nothing to do.") }
  for todo in todos { print(todo.finished ? "[x]" : "[ ]", todo.id, todo.name) }
}

func find(_ number: String, in context: ObjectContext) throws -> Todo {
  guard let id = Int(number), let todo = try context.fetch(Todo.self, id: id) else {
    throw UsageError(description: "There is no to-do number \(number). 'todo list' shows the numbers.")
  }
  return todo
}

func finish(_ number: String, in store: ObjectStore) throws {
  let context = store.newContext()
  let todo = try find(number, in: context)
  try context.update(Todo.self, id: todo.id) { $0.finished = true }
  try context.save()
  print("Finished \(todo.id): \(todo.name)")
}

func remove(_ number: String, from store: ObjectStore) throws {
  let context = store.newContext()
  let todo = try find(number, in: context)
  try context.delete(todo)
  try context.save()
  print("Removed \(todo.id): \(todo.name)")
}

func run(_ arguments: [String]) throws {
  let hasPath = arguments.count >= 2 && arguments[0] == "--file"
  let words = arguments.dropFirst(hasPath ? 2 : 0)
  let operand = words.dropFirst().joined(separator: " ")
  let action: (ObjectStore) throws -> Void
  switch (words.first, operand.isEmpty) {
  case ("add", false): action = { try add(operand, to: $0) }
  case ("list", true): action = list
  case ("done", false): action = { try finish(operand, in: $0) }
  case ("remove", false): action = { try remove(operand, from: $0) }
  case ("--help", true): return print(usage)
  default: throw UsageError(description: usage)
  }
  let store = try ObjectStore(path: hasPath ? arguments[1] : "todo.varve", entities: [Todo.self])
  try action(store)
  try store.close()
}

do {
  try run(Array(CommandLine.arguments.dropFirst()))
} catch {
  let message = "\(error)\n"
  _ = write(STDERR_FILENO, message, message.utf8.count)
  exit(1)
}
