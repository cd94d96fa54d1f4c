/// Tells from their memory that two values of one type hold the same things, and so would encode alike. It runs none of
/// the type's code, and takes a small part of the time that encoding does.
///
/// It looks into structs, optionals, arrays and strings. Anything else is alike only if its bits are, so "not alike"
/// says nothing.
// Unchecked: the steps never change.
package struct Likeness: @unchecked Sendable {
  private enum Kind {
    case bits, string, optionalString
    /// An optional or an array, which `Step.holder` opens.
    case holder
  }

  private struct Step {
    let kind: Kind
    let offset: Int
    var size: Int
    var holder: (any LikenessHolder.Type)?
    var inner: Likeness?
  }

  /// A type that holds itself is followed only this far.
  private static var depthLimit: Int { 6 }
  private static var stepLimit: Int { 2000 }

  private let steps: UnsafePointer<Step>
  private let stepCount: Int

  /// Its memory is never freed, so make one for a type only once.
  package init(of type: Any.Type) {
    var budget = Self.stepLimit
    self.init(of: type, depth: 0, budget: &budget)
  }

  private init(of type: Any.Type, depth: Int, budget: inout Int) {
    var list: [Step] = []
    func add(_ type: Any.Type, at offset: Int) {
      let size = StoredProperties.layout(of: type).size
      let traits = TypeTraits.of(type).pointee
      budget -= 1
      if type == String.self || type == String?.self {
        list.append(Step(kind: type == String.self ? .string : .optionalString, offset: offset, size: size))
      } else if let holder = type as? any LikenessHolder.Type, let element = traits.element, depth < Self.depthLimit,
        budget > 0
      {
        let inner = Likeness(of: element, depth: depth + 1, budget: &budget)
        list.append(Step(kind: .holder, offset: offset, size: size, holder: holder, inner: inner))
      } else if traits.kind == .other, let properties = StoredProperties.of(type) {
        for property in properties { add(property.type, at: offset + property.offset) }
      } else if let last = list.last, last.kind == .bits, last.offset + last.size == offset {
        list[list.count - 1].size += size
      } else {
        list.append(Step(kind: .bits, offset: offset, size: size))
      }
    }
    add(type, at: 0)
    let memory = UnsafeMutablePointer<Step>.allocate(capacity: list.count)
    memory.initialize(from: list, count: list.count)
    (steps, stepCount) = (UnsafePointer(memory), list.count)
  }

  package func areAlike(_ left: UnsafeRawPointer, _ right: UnsafeRawPointer) -> Bool {
    var (step, remaining) = (steps, stepCount)
    while remaining > 0 {
      let (mine, theirs) = (left + step.pointee.offset, right + step.pointee.offset)
      if mine.compare(theirs, count: step.pointee.size) != 0, !Self.holdTheSame(mine, theirs, by: step) { return false }
      step += 1
      remaining &-= 1
    }
    return true
  }

  /// For the elements of two arrays.
  fileprivate func areAllAlike(_ left: Bytes, _ right: Bytes, stride: Int) -> Bool {
    guard left.count == right.count else { return false }
    var offset = 0
    while offset < left.count {
      guard areAlike(left.start + offset, right.start + offset) else { return false }
      offset &+= stride
    }
    return true
  }

  /// For two values whose bits differ.
  @_transparent
  private static func holdTheSame(_ left: UnsafeRawPointer, _ right: UnsafeRawPointer, by step: UnsafePointer<Step>)
    -> Bool
  {
    switch step.pointee.kind {
    case .bits: return false
    case .string:
      if let mine = StringBytes.at(left), let theirs = StringBytes.at(right) { return mine.compare(theirs) == 0 }
      return hasSameBytes(
        left.assumingMemoryBound(to: String.self).pointee, right.assumingMemoryBound(to: String.self).pointee)
    case .optionalString:
      if let mine = StringBytes.at(left), let theirs = StringBytes.at(right) { return mine.compare(theirs) == 0 }
      let theirs = right.assumingMemoryBound(to: String?.self).pointee
      guard let mine = left.assumingMemoryBound(to: String?.self).pointee else { return theirs == nil }
      guard let theirs else { return false }
      return hasSameBytes(mine, theirs)
    case .holder:
      guard let holder = step.pointee.holder, let inner = step.pointee.inner else { return false }
      return holder.areAlike(left, right, inside: inner)
    }
  }

  /// Stricter than `==`, which calls composed and decomposed text equal.
  @_transparent
  private static func hasSameBytes(_ left: consuming String, _ right: consuming String) -> Bool {
    left.withUTF8 { mine in right.withUTF8 { RawBytes($0).hasSameBytes(as: RawBytes(mine)) } }
  }
}

private protocol LikenessHolder {
  static func areAlike(_ left: UnsafeRawPointer, _ right: UnsafeRawPointer, inside: Likeness) -> Bool
}

extension Optional: LikenessHolder {
  fileprivate static func areAlike(_ left: UnsafeRawPointer, _ right: UnsafeRawPointer, inside: Likeness) -> Bool {
    // What an optional holds lies at its start.
    switch (left.assumingMemoryBound(to: Self.self).pointee, right.assumingMemoryBound(to: Self.self).pointee) {
    case (.none, .none): true
    case (.some, .some): inside.areAlike(left, right)
    default: false
    }
  }
}

extension Array: LikenessHolder {
  fileprivate static func areAlike(_ left: UnsafeRawPointer, _ right: UnsafeRawPointer, inside: Likeness) -> Bool {
    let kind = TypeTraits.of(Element.self).pointee.kind
    if let mine = CommonElements(ofArrayAt: left, kind: kind), let theirs = CommonElements(ofArrayAt: right, kind: kind)
    {
      return inside.areAllAlike(mine.bytes, theirs.bytes, stride: mine.stride)
    }
    let (mine, theirs) = (
      left.assumingMemoryBound(to: Self.self).pointee, right.assumingMemoryBound(to: Self.self).pointee
    )
    return mine.withUnsafeBytes { mine in
      theirs.withUnsafeBytes { inside.areAllAlike(Bytes(mine), Bytes($0), stride: MemoryLayout<Element>.stride) }
    }
  }
}
