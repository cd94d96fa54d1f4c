extension EncodedValue {
  /// Whether this is how the value at `pointer` is encoded. It knows only the commonest types and arrays of them, and
  /// is far quicker than encoding. False says nothing.
  package func isEncoding(ofValueAt pointer: UnsafeRawPointer, traits: UnsafePointer<TypeTraits>) -> Bool {
    switch traits.pointee.kind {
    case .int, .int64:
      guard let stored = int64 else { return false }
      return stored == Int64(truncatingIfNeeded: pointer.u64(0))
    case .double: return tag == Tag.double && start.u64(0) == pointer.u64(0)
    case .string:
      if let bytes = StringBytes.at(pointer) { return isString && bytes.buffer.hasSameBytes(as: payload) }
      return isEncoding(of: pointer.assumingMemoryBound(to: String.self).pointee)
    case .objectID:
      let id = pointer.load(as: ObjectID<Never>.self)
      return tag == Tag.objectID && start.u64(0) == id.high.byteSwapped && start.u64(8) == id.low.byteSwapped
    case .array where tag == Tag.array:
      if let element = traits.pointee.element, case let inner = TypeTraits.of(element),
        let elements = CommonElements(ofArrayAt: pointer, kind: inner.pointee.kind)
      {
        return isEncoding(ofElements: elements.bytes, stride: elements.stride, traits: inner)
      }
      return traits.pointee.builtInEncodable?.isEncoded(at: pointer, as: self) ?? false
    default: return false
    }
  }

  /// The same for an array's elements. `stride` must not be zero.
  func isEncoding(ofElements bytes: Bytes, stride: Int, traits: UnsafePointer<TypeTraits>) -> Bool {
    var reader = ValueReader(inside: self)
    var offset = 0
    while offset < bytes.count {
      guard let stored = try? reader.next(), stored.isEncoding(ofValueAt: bytes.start + offset, traits: traits) else {
        return false
      }
      offset &+= stride
    }
    return reader.isAtEnd
  }

  @_transparent
  private func isEncoding(of text: String) -> Bool {
    var text = text
    return isString && text.withUTF8 { RawBytes($0).hasSameBytes(as: payload) }
  }
}
