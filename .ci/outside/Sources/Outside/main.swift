import Varve
import VarveTesting

try await useAStoreOnDisk(path: CommandLine.arguments[1])

try forEveryCrash(entities: entities, seed: []) { store in
  try addBooks(to: store)
} check: { store in
  let count = try store.read { try $0.count(Book.all) }
  precondition(count == 0 || count == 3)
}
print("The outside package works.")
