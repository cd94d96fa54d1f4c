import CVarve

/// Where a record lies in the log: 44 bits of offset and 20 of size. Sizes from 512 KiB round up to 4 KiB.
///
/// In an encrypted log the offset is that of the record's box. A short record's 20 bits then start with three ones, as
/// no size does, and hold how far into the box it lies as well as its size.
struct Location: BitwiseCopyable, Sendable {
  static var offsetLimit: Int { 1 << 44 }

  let bits: UInt64

  @inline(__always) init(bits: UInt64) { self.bits = bits }

  @inline(__always)
  init(offset: Int, size: Int) {
    let code = size < 1 << 19 ? size : 1 << 19 | (size &+ 4095) &>> 12
    bits = UInt64(truncatingIfNeeded: offset &<< 20 | code)
  }

  /// For a record of `count` bytes, with `skip` bytes of others before it in its box.
  ///
  /// Any two neighbouring boxes that a rewrite makes hold more than one may share. So the eighth that is added here, up
  /// to the overhead of two boxes, covers whatever those take, and live bytes stay a bound on the room for a copy.
  @inline(__always)
  init(inBoxAt offset: Int, skip: Int, count: Int) {
    guard count <= RecordBox.sharedBytes else {
      self.init(offset: offset, size: count &+ 2 &* RecordBox.overhead)
      return
    }
    let code: Int = 7 << 17 | skip &<< 8 | (9 &* count &+ 31) &>> 5
    self.init(bits: UInt64(truncatingIfNeeded: offset &<< 20 | code))
  }

  /// Stands in an index for a key that was deleted, and that an older part of the index still has.
  @inline(__always) static var deletion: Location { Location(bits: 0) }
  @inline(__always) var isDeletion: Bool { bits == 0 }

  @inline(__always) var offset: Int { Int(truncatingIfNeeded: bits &>> 20) }

  /// What the record counts for in the file, which is at least its length.
  @inline(__always)
  var size: Int { bits & 1 << 19 == 0 ? code : mayShareBox ? (code & 0xFF) &<< 2 : code &<< 12 }

  /// So many bytes from the offset hold all that a read needs.
  @inline(__always)
  var extent: Int {
    bits & 1 << 19 == 0 ? code : mayShareBox ? RecordBox.sharedBytes &+ RecordBox.overhead : code &<< 12
  }

  /// The bytes of records that come before this one in its box.
  @inline(__always) var skip: Int { mayShareBox ? code &>> 8 & 0x1FF : 0 }

  /// Prefetches do not fault, so an address past the mapping does no harm.
  @inline(__always)
  func prefetch(in log: UnsafeRawPointer) {
    let (start, extent) = (log + offset, extent)
    start.prefetch(bytes: extent < 512 ? extent : 512)
    varve_prefetch(start + (extent &- 1))
  }

  @inline(__always) private var code: Int { Int(truncatingIfNeeded: bits & 0x7FFFF) }
  @inline(__always) private var mayShareBox: Bool { bits &>> 17 & 7 == 7 }
}
