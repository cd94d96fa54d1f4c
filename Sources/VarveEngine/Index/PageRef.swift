import Synchronization

/// A link to a page: its address, or, with the low bit set, its place in the checkpoint file.
///
/// The second form holds the size class (bits 1 to 3), the page number (4 to 35) and the low 28 bits of the page's
/// checksum. So a parent vouches for its children, and a page left by another write cannot pass for the right one.
struct PageRef: BitwiseCopyable, Equatable {
  let bits: UInt64

  @inline(__always) static var none: PageRef { PageRef(bits: 0) }

  @inline(__always) init(bits: UInt64) { self.bits = bits }
  @inline(__always) init(_ page: Page) { bits = UInt64(UInt(bitPattern: page.start)) }

  init(number: Int, sizeClass: Int, crc: UInt32) {
    bits = UInt64(crc) << 36 | UInt64(number) << 4 | UInt64(sizeClass) << 1 | 1
  }

  @inline(__always) var isNone: Bool { bits == 0 }
  @inline(__always) var isInFile: Bool { bits & 1 == 1 }
  @inline(__always) var number: Int { Int(truncatingIfNeeded: bits &>> 4 & 0xFFFF_FFFF) }
  var sizeClass: Int { Int(bits >> 1 & 7) }
}

/// Turns links into pages, from any thread. It is trivial so that a read pays for no reference count; the generation
/// keeps the loader alive.
struct PageSource {
  /// By page number: the address of the loaded page, or 0.
  var loaded: UnsafePointer<Atomic<UInt>>?
  var loader: Unmanaged<CheckpointPages>?

  /// Nil if the page is still in the checkpoint file.
  @inline(__always)
  func resident(_ ref: PageRef) -> Page? {
    var address = UInt(truncatingIfNeeded: ref.bits)
    if ref.isInFile { address = loaded.unsafelyUnwrapped[ref.number].load(ordering: .acquiring) }
    guard let start = UnsafeMutableRawPointer(bitPattern: address) else { return nil }
    return Page(start: start)
  }

  @inline(__always)
  func page(_ ref: PageRef) throws -> Page {
    if let page = resident(ref) { return page }
    return try load(ref)
  }

  /// The location of a key's record.
  @inline(__always)
  func find(_ key: Bytes, under root: PageRef) throws -> Location? {
    if root.isNone { return nil }
    var page = try page(root)
    while !page.isLeaf {
      page = try self.page(page.child(page.childIndex(for: key)))
      page.prefetch()
    }
    let (index, isFound) = page.search(key)
    return isFound ? page.location(index) : nil
  }

  @inline(never)
  private func load(_ ref: PageRef) throws -> Page {
    guard let loader else { preconditionFailure("a link to a checkpoint that this index never had") }
    return try loader.takeUnretainedValue().load(ref)
  }
}

extension Page {
  /// Asks for a whole page of the usual size at once, so that a search in it waits for memory once, not per step.
  @inline(__always) func prefetch() { UnsafeRawPointer(start).prefetch(bytes: 1024) }
}
