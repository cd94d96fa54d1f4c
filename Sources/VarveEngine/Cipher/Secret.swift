import CVarve

/// Key material. It is never copied, no description shows it, and it is overwritten when it is released.
// Unchecked: the bytes do not change after `init`.
package final class Secret: @unchecked Sendable {
  private let storage: UnsafeMutableRawBufferPointer

  package init(count: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) rethrows {
    storage = .allocate(byteCount: count, alignment: 16)
    try fill(storage)
  }

  deinit {
    varve_erase(storage.baseAddress, storage.count)
    storage.deallocate()
  }

  var count: Int { storage.count }

  package func withBytes<R>(_ body: (Bytes) throws -> R) rethrows -> R {
    defer { extendLifetime(self) }
    return try body(Bytes(UnsafeRawBufferPointer(storage)))
  }
}
