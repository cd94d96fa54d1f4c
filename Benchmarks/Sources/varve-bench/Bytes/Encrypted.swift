import Foundation
import VarveEncryption

/// The bytes workload on an encrypted store.
func measureEncrypted(_ run: Run) throws {
  var options = KeyValueStore.Options()
  options.encryption = .key([UInt8](repeating: 7, count: 32))
  try measureForEncryption(run.prefixed("encrypted-")) { folder in
    try run.engine == .varve
      ? VarveStore(folder: folder, mode: .buffered, options: options) : run.engine.open(folder, .buffered)
  }
  // A peer that ignored its key would be quick.
  let file = try FileHandle(
    forReadingFrom: URL(
      filePath: run.directory + "/encrypted-store-1000000/store.\(run.engine == .varve ? "varve" : "sqlite")"))
  try check("SQLite's plain header", file.read(upToCount: 6) == Data("SQLite".utf8), equals: false)
}

/// The same steps on a plain store, to divide by.
func measureUnencrypted(_ run: Run) throws {
  try measureForEncryption(run.prefixed("unencrypted-")) { try run.engine.open($0, .buffered) }
}

private func measureForEncryption(_ run: Run, open: (String) throws -> any ByteStore) throws {
  let workload = try ByteWorkload(run: run, keyCount: 1_000_000)
  sync()
  var store = try open(workload.folder)
  try workload.load(store)
  try workload.measureReads(store, get: "get-fresh", scan: "scan-fresh")
  if run.wants("get", "scan", "size", "first-gets") {
    try store.compact()
    try workload.checkContents(store)
    try workload.measureReads(store, get: "get", scan: "scan")
  }
  try store.close()
  run.record("size", try Host.diskBytes(in: workload.folder))
  guard run.wants("first-gets") else { return }
  sync()
  store = try open(workload.folder)
  let numbers = SeededGenerator.indices(run.operations(200_000), in: 0..<workload.model.count, seed: 5)
  try workload.measureGets("first-gets", Client(store, workload.model.records), numbers)
  try store.close()
}
