/// Lists the stored properties of a struct, with their declared types and their places, which `Mirror` does not give.
///
/// The guess is that the runtime's calls beneath `Mirror` say so. The fallback is to know no struct's properties.
package enum StoredProperties {
  package typealias Property = (offset: Int, type: Any.Type)

  private struct Known {
    var flag: Bool
    var text: String?
    var anything: Any
  }

  private final class Reference {}

  package static let isGuessTrusted: Bool = RuntimeGuess.holds {
    guard isStruct(Known.self), !isStruct(Reference.self), !isStruct(Int?.self), let found = list(Known.self) else {
      return false
    }
    let places: [PartialKeyPath<Known>] = [\.flag, \.text, \.anything]
    let types: [Any.Type] = [Bool.self, String?.self, Any.self]
    return found.map(\.offset) == places.compactMap(MemoryLayout.offset)
      && found.map(\.type).elementsEqual(types, by: ==)
  }

  /// The properties that take any room, in order. Nil unless they, and the padding that aligns them, are all of `type`.
  package static func of(_ type: Any.Type) -> [Property]? { isGuessTrusted && isStruct(type) ? list(type) : nil }

  package static func layout(of type: Any.Type) -> (size: Int, stride: Int, alignment: Int) {
    func open<T>(_ type: T.Type) -> (Int, Int, Int) {
      (MemoryLayout<T>.size, MemoryLayout<T>.stride, MemoryLayout<T>.alignment)
    }
    return open(type)
  }

  private static func isStruct(_ type: Any.Type) -> Bool {
    unsafeBitCast(type, to: UnsafePointer<UInt>.self).pointee == 0x200
  }

  private static func list(_ type: Any.Type) -> [Property]? {
    var (properties, end): ([Property], Int) = ([], 0)
    for index in 0..<childCount(type) {
      var details = ChildDetails()
      let child = childType(type, index, &details)
      details.freeName?(details.name)
      let (size, _, alignment) = layout(of: child)
      // A weak or unowned reference is not laid out as its type.
      guard details.isStrong else { return nil }
      guard size > 0 else { continue }
      let offset = childOffset(type, index)
      guard offset == (end + alignment - 1) / alignment * alignment else { return nil }
      properties.append((offset, child))
      end = offset + size
    }
    return end == layout(of: type).size ? properties : nil
  }
}

private struct ChildDetails {
  var name: UnsafePointer<CChar>?
  var freeName: (@convention(c) (UnsafePointer<CChar>?) -> Void)?
  var isStrong: Bool = false
  var isVariable: Bool = false
}

@_silgen_name("swift_reflectionMirror_recursiveCount")
func childCount(_ type: Any.Type) -> Int

@_silgen_name("swift_reflectionMirror_recursiveChildMetadata")
func childType(_ type: Any.Type, _ index: Int, _ details: UnsafeMutableRawPointer) -> Any.Type

@_silgen_name("swift_reflectionMirror_recursiveChildOffset")
func childOffset(_ type: Any.Type, _ index: Int) -> Int
