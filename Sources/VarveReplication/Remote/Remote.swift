import VarveEngine

/// Where a replica's objects are kept: a prefix in a bucket, or a folder. An object appears whole and never changes.
/// Every method may be called from any thread.
protocol Remote: Sendable {
  /// For messages. It holds no credentials.
  var name: String { get }

  /// Stores an object unless its key is taken. `fill` is asked for the bytes in order, once each.
  ///
  /// False means that the caller must read the object to learn whose it is: an earlier try may have taken effect.
  func create(_ key: String, byteCount: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws -> Bool

  /// Hands over in order as much of a range as the object has. Returns false if there is no such object.
  func read(_ key: String, _ range: Range<Int>, into sink: (Bytes) throws -> Void) throws -> Bool

  /// Visits the objects in the folders of a folder, by ascending name, as `inner/object`, until `visit` returns
  /// false. `expectedCount` only sizes the first page.
  func list(_ folder: String, after name: String?, expectedCount: Int, visit: (String, _ byteCount: Int) -> Bool) throws

  /// A missing object is no error.
  func remove(_ key: String) throws
}

extension Remote {
  func create(_ key: String, text: String) throws -> Bool {
    var rest = Array(text.utf8)[...]
    return try create(key, byteCount: rest.count) { buffer in
      buffer.copyBytes(from: rest.prefix(buffer.count))
      rest = rest.dropFirst(buffer.count)
    }
  }
}

/// Lets one thread end another's requests and pauses.
// Unchecked: `lock` guards the variable.
final class Cancellation: @unchecked Sendable {
  private let lock: Lock = Lock()
  private let changed: Condition = Condition()
  private var isSet: Bool = false

  static var error: VarveError { VarveError(.closed, "Replication has been stopped. Call `replicate` to start again.") }

  var isCancelled: Bool { lock.withLock { isSet } }

  func cancel() {
    lock.withLock {
      isSet = true
      changed.broadcast()
    }
  }

  func check() throws {
    if isCancelled { throw Self.error }
  }

  func pause(milliseconds: Int) throws {
    lock.withLock {
      if !isSet { _ = changed.wait(lock, seconds: milliseconds / 1000, milliseconds: milliseconds % 1000) }
    }
    try check()
  }
}

extension FixedWidthInteger where Self: UnsignedInteger {
  /// With leading zeros, so that names sort as their numbers do.
  var hexDigits: String {
    let digits = String(self, radix: 16)
    return String(repeating: "0", count: Self.bitWidth / 4 - digits.utf8.count) + digits
  }
}
