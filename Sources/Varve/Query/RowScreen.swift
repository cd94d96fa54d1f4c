/// Turns away most of the rows that fail a filter's first test, inside a scan's loop and with no call. It knows only the
/// usual forms of numbers and text, in the shapes that the test's reader met last, and leaves every other row to the
/// `Matcher`, which it must not outlive.
struct RowScreen {
  enum Wanted {
    /// A closed range of ordered bits.
    case integer(least: UInt64, greatest: UInt64)
    case real(least: UInt64, greatest: UInt64)
    /// Text in NFC.
    case text(VarveBase.Bytes)
  }

  private let wanted: Wanted
  private let steps: UnsafeMutablePointer<FieldReader.Step>
  private let stepCount: Int
  private let sizes: UnsafePointer<Int8> = ValueReader.storedSizes

  init?(wanting wanted: Wanted, of reader: FieldReader) {
    guard reader.stepCount > 0, !reader.testsEmptiness else { return nil }
    self.wanted = wanted
    (steps, stepCount) = (reader.steps, reader.stepCount)
  }

  @inline(__always)
  func rejects(_ bytes: Bytes) -> Bool {
    let row = VarveBase.Bytes(bytes)
    guard row.count >= 8, let value = find(in: row) else { return false }
    switch wanted {
    case .integer(let least, let greatest):
      // Without branches, which the integers' varying lengths would mispredict. The load stays within the row.
      let tag = UInt64(value.tag)
      guard (0b1111_0010 as UInt64) &>> (tag &>> 4) & 1 == 1 else { return false }
      let (offset, halfBits) = (value.start - row.start, UInt64(truncatingIfNeeded: 4 &* value.count))
      let loaded = min(offset, row.count &- 8)
      let word = row.start.u64(loaded) &>> UInt64(truncatingIfNeeded: 8 &* (offset &- loaded))
      let bits = word & (((1 &<< halfBits) &<< halfBits) &- 1) | tag & 0x3F & (0 &- tag &>> 6)
      guard bits &>> 63 == 0 else { return false }
      let ordered = bits ^ (value.tag & 0xF8 == Tag.negative ? UInt64.max : 0) ^ 1 << 63
      return ordered &- least > greatest &- least
    case .real(let least, let greatest):
      guard value.tag == Tag.double || value.tag == Tag.date else { return false }
      return KeyEncoding.orderedBits(of: Double(bitPattern: value.start.u64(0))) &- least > greatest &- least
    case .text(let text):
      return value.isString && !value.payload.hasSameBytes(as: text.buffer) && value.payload.isASCII
    }
  }

  @inline(__always)
  private func find(in row: VarveBase.Bytes) -> EncodedValue? {
    var (offset, end, level) = (0, row.count, 0)
    while offset < end, case let step = steps[level], step.lastShape < 0x80, row.start.u8(offset) == step.lastShape,
      step.lastPosition >= 0
    {
      var (tag, count, remaining) = (Tag.null, 1, step.lastPosition)
      while remaining >= 0 {
        offset &+= count
        guard offset < end else { return nil }
        tag = row.start.u8(offset)
        offset &+= 1
        count = Int(sizes[Int(tag)])
        if count < 0 {
          guard tag >= Tag.string, tag <= Tag.record, offset < end, row.start.u8(offset) < 0x80 else { return nil }
          count = Int(row.start.u8(offset))
          offset &+= 1
        }
        remaining &-= 1
      }
      guard count <= end &- offset else { return nil }
      level &+= 1
      if level == stepCount { return EncodedValue(start: row.start + offset, count: count, tag: tag) }
      guard tag == Tag.record else { return nil }
      end = offset &+ count
    }
    return nil
  }
}
