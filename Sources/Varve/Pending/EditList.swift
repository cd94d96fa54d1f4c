/// What a context has done to one object. Its bytes belong to the arena of its `EditList`.
struct Edit {
  enum State: UInt8 {
    /// There is no edit any longer.
    case none
    /// Inserted and then deleted. It hides nothing, but delete rules still apply to what refers to it.
    case cancelled
    /// It conflicts if the stored row is no longer `base`.
    case checked
    /// An upsert, which replaces whatever is stored.
    case overwriting
  }

  var key: Bytes
  /// The row as it was at the first edit. Nil if there was none.
  var base: Bytes?
  /// The row as it is now. Nil if deleted.
  var row: Bytes?
  var state: State = .none
  /// Differs after every assignment to the edit.
  var version: Int = 0

  /// Whether `row` hides what lies beneath the context.
  @_transparent
  var isActive: Bool {
    switch state {
    case .checked, .overwriting: true
    case .none, .cancelled: false
    }
  }

  @_transparent var isChange: Bool { isActive && !areSame(base, row) }
}

@_transparent
func areSame(_ left: Bytes?, _ right: Bytes?) -> Bool {
  guard let left, let right else { return left == nil && right == nil }
  return left.hasSameBytes(as: right)
}

/// The edits of one entity, found by id key. Positions never change, and a copy is a cheap snapshot.
struct EditList {
  var edits: [Edit] = []
  /// The id of each edit's object, since a key cannot be turned back into one. Usual ids fit without a box.
  private(set) var ids: [any Sendable] = []
  private(set) var arena: Arena = Arena()
  /// An open-addressed table, at most half full, of 32 bits of a hash over a position plus one. It is empty while the
  /// list is short, and while it is in key order and nobody has asked for `hashKeys()`.
  private var slots: [UInt64] = []
  /// The greatest key. Imports and large updates mostly go in key order, and a key above it needs no search.
  private var greatestKey: Bytes?
  private var isInKeyOrder: Bool = true

  private static let shortCount: Int = 8
  private static let hashSeed: UInt64 = UInt64.random(in: .min ... .max)

  /// A copy that can take new bytes on another thread.
  func forked() -> EditList {
    var fork = self
    fork.arena = Arena(keeping: arena)
    return fork
  }

  @_transparent
  func isAboveAll(_ key: Bytes) -> Bool {
    guard let greatestKey else { return true }
    return key.order(comparedTo: greatestKey) > 0
  }

  func position(of key: Bytes) -> Int? {
    if isAboveAll(key) { return nil }
    guard !slots.isEmpty else {
      return isInKeyOrder ? positionInOrder(of: key) : edits.firstIndex { $0.key.hasSameBytes(as: key) }
    }
    let (mark, mask) = (Self.mark(of: key), slots.count &- 1)
    var slot = Self.firstSlot(for: mark) & mask
    while case let entry = slots[slot], entry != 0 {
      let position = Int(truncatingIfNeeded: entry & 0xFFFF_FFFF) &- 1
      if (entry ^ mark) &>> 32 == 0, edits[position].key.hasSameBytes(as: key) { return position }
      slot = (slot &+ 1) & mask
    }
    return nil
  }

  func activeEdit(for key: Bytes) -> Edit? {
    guard let position = position(of: key), edits[position].isActive else { return nil }
    return edits[position]
  }

  /// Adds an empty edit for a key that has none, and returns its position.
  mutating func append(key: Bytes, id: any Sendable) -> Int { append(Edit(key: arena.copy(key)), id: id) }

  /// The same for an edit whose bytes are in the arena.
  mutating func append(_ edit: Edit, id: consuming any Sendable) -> Int {
    let position = edits.count
    if position == 0 {
      edits.reserveCapacity(Self.shortCount)
      ids.reserveCapacity(Self.shortCount)
    }
    if isAboveAll(edit.key) { greatestKey = edit.key } else { isInKeyOrder = false }
    edits.append(edit)
    ids.append(id)
    if slots.isEmpty {
      if !isInKeyOrder { hashKeys() }
    } else {
      if 2 &* position >= slots.count {
        for entry in exchange(&slots, with: [UInt64](repeating: 0, count: 4 * slots.count)) where entry != 0 {
          addSlot(entry)
        }
      }
      addSlot(Self.mark(of: edit.key) | UInt64(truncatingIfNeeded: position &+ 1))
    }
    return position
  }

  /// Makes look-ups take constant time from now on.
  mutating func hashKeys() {
    guard slots.isEmpty, edits.count > Self.shortCount else { return }
    slots = [UInt64](repeating: 0, count: 4 << (Int.bitWidth - edits.count.leadingZeroBitCount))
    for position in edits.indices { addSlot(Self.mark(of: edits[position].key) | UInt64(position + 1)) }
  }

  /// Moves to a new arena if most of this one holds rows that have since been replaced.
  mutating func repackIfSparse() {
    let liveBytes = edits.reduce(0) { $0 + $1.key.count + ($1.base?.count ?? 0) + ($1.row?.count ?? 0) }
    guard 2 * liveBytes < arena.byteCount else { return }
    let packed = Arena()
    for (position, edit) in edits.enumerated() {
      edits[position].key = packed.copy(edit.key)
      edits[position].base = packed.copy(ifPresent: edit.base)
      edits[position].row = packed.copy(ifPresent: edit.row)
    }
    greatestKey = packed.copy(ifPresent: greatestKey)
    arena = packed
  }

  private func positionInOrder(of key: Bytes) -> Int? {
    var (low, high) = (0, edits.count)
    while low < high {
      let middle = (low + high) / 2
      let order = edits[middle].key.order(comparedTo: key)
      if order == 0 { return middle }
      if order < 0 { low = middle + 1 } else { high = middle }
    }
    return nil
  }

  private mutating func addSlot(_ entry: UInt64) {
    let mask = slots.count &- 1
    var slot = Self.firstSlot(for: entry) & mask
    while slots[slot] != 0 { slot = (slot &+ 1) & mask }
    slots[slot] = entry
  }

  @_transparent
  private static func mark(of key: Bytes) -> UInt64 { UInt64(truncatingIfNeeded: hash(key)) &<< 32 }

  @_transparent
  private static func firstSlot(for entry: UInt64) -> Int { Int(truncatingIfNeeded: entry &>> 32) }

  /// Folds the key in by words. `Hasher` would cost more than the rest of a lookup.
  static func hash(_ bytes: Bytes) -> Int {
    let key = VarveBase.Bytes(bytes)
    @_transparent
    func mix(_ word: UInt64) -> UInt64 {
      let product = word.multipliedFullWidth(by: 0x9E37_79B9_7F4A_7C15)
      return product.high ^ product.low
    }
    var state = hashSeed &+ UInt64(truncatingIfNeeded: key.count)
    var offset = 0
    while offset + 8 <= key.count {
      state = mix(state ^ key.start.u64(offset))
      offset += 8
    }
    var tail: UInt64 = 0
    while offset < key.count {
      tail = tail &<< 8 | UInt64(truncatingIfNeeded: key.start.u8(offset))
      offset += 1
    }
    return Int(truncatingIfNeeded: mix(mix(state ^ tail)))
  }
}
