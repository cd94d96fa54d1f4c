/// The elements of an array of one of the commonest types. Generic code would have the runtime look up several types
/// to reach them.
struct CommonElements {
  /// They last as long as the array does, since an array of these types is never bridged.
  let bytes: Bytes
  let stride: Int

  /// `kind` is that of the elements.
  init?(ofArrayAt pointer: UnsafeRawPointer, kind: TypeTraits.Kind) {
    switch kind {
    case .int:
      bytes = pointer.assumingMemoryBound(to: [Int].self).pointee.withUnsafeBytes { Bytes($0) }
      stride = MemoryLayout<Int>.stride
    case .double:
      bytes = pointer.assumingMemoryBound(to: [Double].self).pointee.withUnsafeBytes { Bytes($0) }
      stride = MemoryLayout<Double>.stride
    case .string:
      bytes = pointer.assumingMemoryBound(to: [String].self).pointee.withUnsafeBytes { Bytes($0) }
      stride = MemoryLayout<String>.stride
    default: return nil
    }
  }
}
