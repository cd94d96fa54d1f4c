extension TextForm {
  /// Replaces the key that ends `buffer` by the key of the same text in this form. A key that is not a string's stays.
  func rewriteKey(in buffer: inout ByteBuffer, from start: Int) throws {
    guard buffer[start] == KeyEncoding.Mark.string else { return }
    let textStart = start + 1
    try withUnsafeTemporaryAllocation(byteCount: buffer.count - textStart, alignment: 1) { copy in
      // A key's escapes are made of control characters, which no form adds or changes, so they can pass as text.
      copy.copyMemory(from: buffer.bytes(from: textStart))
      buffer.truncate(to: textStart)
      try append(Bytes(copy).slice(0..<copy.count - 1), to: &buffer)
      try buffer.append(KeyEncoding.Mark.end)
    }
  }

  func key(rewriting key: [UInt8]) throws -> [UInt8] {
    var buffer = ByteBuffer()
    try buffer.append(contentsOf: key)
    try rewriteKey(in: &buffer, from: 0)
    return buffer.array
  }
}
