import Foundation
import Testing

@testable import VarveEngine

@Suite struct BadInputTests {
  let folder: Folder

  init() throws { folder = try Folder() }

  @Test func pathsThatCannotHoldAStoreAreNamed() throws {
    expectError(.io, mentioning: "does not exist") { try KeyValueStore(path: folder.file("missing/store")) }
    expectError(.io, mentioning: "shell") { try KeyValueStore(path: "~/store") }
    expectError(.notAStore, mentioning: "directory") { try KeyValueStore(path: folder.path) }
    expectError(.notAStore) { try KeyValueStore(path: folder.path, options: .init(isReadOnly: true)) }
    expectError(.invalid) { try KeyValueStore(path: "") }
    expectError(.invalid) { try KeyValueStore(path: folder.store + "\0x") }
    expectError(.notFound) { try folder.open(.init(isReadOnly: true)) }
    expectError(.notFound) { try folder.open(.init(createsIfMissing: false)) }
    #expect(try folder.names == [])
    #expect(mkfifo(folder.store, 0o600) == 0)
    expectError(.notAStore, mentioning: "regular") { try folder.open(.init(isReadOnly: true)) }
  }

  @Test(arguments: [("SQLite format 3\0" + String(repeating: "\0", count: 4080), "SQLite"), ("hi", "not a Varve")])
  func someoneElsesFileIsRefusedUntouched(contents: String, cause: String) throws {
    try Data(contents.utf8).write(to: URL(filePath: folder.store))
    expectError(.notAStore, mentioning: cause) { try folder.open() }
    #expect(try bytes(of: folder.store) == Array(contents.utf8))
    #expect(try folder.names == ["store"])
  }

  @Test(arguments: [(8, 3, "format 3"), (12, 2, "expiry"), (13, 2, "feature 9")])
  func aNewerFormatIsRefusedByName(offset: Int, byte: UInt8, name: String) throws {
    try storeWithHeader(byte, at: offset)
    let before = try bytes(of: folder.store)
    expectError(.newerFormat, mentioning: name) { try folder.open() }
    #expect(try bytes(of: folder.store) == before)
  }

  @Test func anUnknownOptionalFeatureIsIgnored() throws {
    try storeWithHeader(0x80, at: 16)
    #expect(try folder.open().text("a") == "1")
  }

  @Test func anEmptyFileBecomesAStoreAndKeepsItsMode() throws {
    #expect(FileManager.default.createFile(atPath: folder.store, contents: nil, attributes: [.posixPermissions: 0o640]))
    try folder.open().put("a", "1")
    #expect(try folder.open().text("a") == "1")
    #expect(try permissions(of: folder.store) == 0o640)
  }

  @Test func missingPermissionIsNamedAndReadingStillWorks() throws {
    try folder.open().put("a", "1")
    let before = try bytes(of: folder.store)
    chmod(folder.store, 0o444)
    chmod(folder.path, 0o555)
    defer { chmod(folder.path, 0o755) }
    let (refusals, read) = (Shared<[VarveError]>([]), Shared<String?>(nil))
    try together(1) { _ in
      giveUpRootOnThisThread()
      for path in [folder.store, folder.file("new")] {
        do { _ = try KeyValueStore(path: path) } catch let error as VarveError { refusals.update { $0.append(error) } }
      }
      let text = try folder.open(.init(isReadOnly: true)).text("a")
      read.update { $0 = text }
    }
    #expect(refusals.value.map(\.kind) == [.io, .io])
    #expect(refusals.value.allSatisfy { $0.description.contains("Permission denied") })
    #expect(read.value == "1")
    #expect(try bytes(of: folder.store) == before)
  }

  @Test func aStagingNameLeftAsALinkToTheStoreDoesNotBlockCompaction() throws {
    try folder.open().put("a", "1")
    #expect(link(folder.store, folder.store + Sidecar.stagingSuffix) == 0)
    let store = try folder.open()
    try store.compact()
    #expect(try store.text("a") == "1")
    #expect(try folder.names == ["store"])
  }

  @Test(arguments: [Sidecar.stagingSuffix, Sidecar.checkpointSuffix])
  func noStoreIsCreatedUnderASidecarsName(suffix: String) throws {
    let store = try folder.open()
    expectError(.invalid, mentioning: suffix) { try KeyValueStore(path: folder.store + suffix) }
    expectError(.invalid, mentioning: suffix) { try store.backup(to: folder.store + suffix) }
    expectError(.invalid, mentioning: suffix) { try KeyValueStore.salvage(folder.store, to: folder.store + suffix) }
    #expect(try folder.names == ["store"])
  }

  @Test func theKeyspaceLimitIsExact() throws {
    let store = try KeyValueStore.inMemory()
    try store.write { transaction in
      for index in 1..<4096 { try transaction.createKeyspace("k\(index)") }
    }
    expectError(.tooLarge, mentioning: "4096 keyspaces") { try store.keyspace("one more") }
  }

  @Test func aDanglingSymlinkIsCreatedWhereItPoints() throws {
    try FileManager.default.createSymbolicLink(atPath: folder.file("link"), withDestinationPath: "store")
    try KeyValueStore(path: folder.file("link")).put("a", "1")
    #expect(try folder.open().text("a") == "1")
  }

  @Test func aSecondWriterIsRefusedUntilTheFirstCloses() throws {
    let first = try folder.open()
    expectError(.locked, mentioning: folder.store) { try folder.open() }
    try first.put("a", "1")
    try first.compact()
    expectError(.locked) { try folder.open() }
    try first.close()
    #expect(try folder.open().text("a") == "1")
  }

  @Test(arguments: Backend.allCases)
  func everyCallAfterCloseThrows(backend: Backend) throws {
    let store = try backend.open(in: folder)
    try store.close()
    try store.close()
    let calls: [() throws -> Any] = [
      { try store.get("a") as Any }, { try store.put("a", "1") }, { try store.keyspace("k") }, store.sync,
      { try store.compact() }, { try store.backup(to: folder.file("copy")) }, { try store.verify() }, store.statistics,
      store.refresh,
    ]
    for call in calls { expectError(.closed, call) }
  }

  @Test(arguments: Backend.allCases)
  func callsThatWouldDeadlockThrow(backend: Backend) throws {
    let store = try backend.open(in: folder)
    try store.write { transaction in
      expectError(.invalid, mentioning: "under way") { try store.put("inner", "") }
      expectError(.invalid) { try store.compact() }
      expectError(.invalid) { try store.close() }
      try transaction.put("outer", "")
    }
    try store.compact { _ in
      expectError(.invalid) { try store.compact() }
      expectError(.invalid) { try store.close() }
    }
    #expect(try store.keys() == ["outer"])
  }

  @Test(arguments: Backend.allCases)
  func limitsAreExact(backend: Backend) throws {
    let store = try backend.open(in: folder)
    let longest = String(repeating: "k", count: 1024)
    try store.put(longest, "fits")
    expectError(.tooLarge, mentioning: "1025") { try store.put(longest + "k", "") }
    expectError(.tooLarge) { try store.keyspace(longest + "k") }
    // Never touched, so it costs no memory.
    let huge = UnsafeMutableRawBufferPointer.allocate(byteCount: 1 << 30 + 1, alignment: 1)
    defer { huge.deallocate() }
    expectError(.tooLarge, mentioning: "value") { try store.put("v", UnsafeRawBufferPointer(huge)) }
    #expect(try store.get(longest + "k") == nil)
    #expect(try store.keys() == [longest])
  }

  @Test func reservedAndDefaultKeyspacesAreProtected() throws {
    let store = try KeyValueStore.inMemory()
    expectError(.invalid, mentioning: "reserved") { try store.keyspace("varve.x") }
    let reserved = try store.write { transaction in
      transaction.allowReservedKeyspaces()
      return try transaction.createKeyspace("varve.x")
    }
    expectError(.invalid, mentioning: "reserved") { try store.put("a", "1", in: reserved) }
    expectError(.invalid, mentioning: "reserved") { try store.write { try $0.dropKeyspace(reserved) } }
    expectError(.invalid, mentioning: "default") { try store.write { try $0.dropKeyspace(.default) } }
  }

  /// Root passes every permission check, but on Linux one thread can take another user's view of files.
  private func giveUpRootOnThisThread() {
    guard geteuid() == 0, let call = dlsym(dlopen(nil, RTLD_NOW), "setfsuid") else { return }
    _ = unsafeBitCast(call, to: (@convention(c) (uid_t) -> Int32).self)(65534)
  }

  private func storeWithHeader(_ byte: UInt8, at offset: Int) throws {
    try folder.open().put("a", "1")
    try edit(folder.store) { file in
      file[offset] = byte
      file.withUnsafeMutableBytes { header in
        header.storeBytes(
          of: Bytes(UnsafeRawBufferPointer(rebasing: header[..<44])).crc(), toByteOffset: 44, as: UInt32.self)
      }
    }
  }
}
