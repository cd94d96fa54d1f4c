extension QueryRun {
  /// Offers the sorter the stored rows that can be among the first, for a request that sorts through a reference.
  ///
  /// The reference's rule promises that a stored referrer has a stored target or nil. So every row is met with nil,
  /// with a target in the index, or with a target that the context has edited.
  func addStoredMatches(walking walk: TargetWalk, index: TableIndex, reference: Reference, to sorter: Sorter) throws {
    let targets = try source.source(of: reference.target)
    let references = ReferenceReader(reference, in: source)
    let (needed, isDescending, startValue) = (request.neededCount, request.sortKeys[0].isDescending, sorter.startValue)
    let (cursor, program) = (cursor, storedMatcher?.program ?? .everything)
    let hasOtherUseForRows = storedMatcher != nil || request.sortKeys.dropFirst().contains { !$0.isIDKey }
    var buffer = ValueBuffer()
    defer { extendLifetime(buffer) }

    /// `value` is the key of the target's sort value, if that is known. Returns how many rows follow the bookmark.
    func addReferrers(of target: Bytes, value: Bytes?) throws -> Int {
      var ids = KeyInterval.all
      if let idsDescend = walk.idsDescend, let value, let start = request.start,
        startValue?.elementsEqual(value) == true
      {
        ids = KeyInterval(onwardFrom: start.idKey, reversed: idsDescend)
      }
      // Otherwise the two indexes hold all that the order needs, and only the results' rows are read.
      let readsRows = value == nil || hasOtherUseForRows
      var found = 0
      cursor.move(to: Bytes(start: nil, count: 0))
      try references.forEachStoredReferrer(
        of: target, in: index, ids: ids, reversed: walk.idsDescend == true, includesRows: false
      ) { idKey in
        if readsRows {
          cursor.move(to: try source.listedRow(for: idKey, buffer: &buffer))
          guard try program.matches(idKey, at: cursor) else { return true }
        }
        if try sorter.add(idKey, at: cursor, firstValue: value) { found += 1 }
        return found < needed || walk.idsDescend == nil
      }
      return found
    }

    func addReferrersOfNil() throws -> Int {
      try withUnsafeBytes(of: KeyEncoding.Mark.null) { try addReferrers(of: $0, value: $0) }
    }

    try targets.pending?.forEachShadowedKey { _ = try addReferrers(of: $0, value: nil) }
    var found = 0
    var lastValue = ByteBuffer()
    if !isDescending && (startValue == nil || startValue == [KeyEncoding.Mark.null]) {
      found = try addReferrersOfNil()
      try lastValue.append(KeyEncoding.Mark.null)
    }
    var isDone = false
    let interval = startValue.map { KeyInterval(onwardFrom: $0, reversed: isDescending).cut } ?? .all
    try targets.scanKeys(interval, of: walk.targetIndex, reversed: isDescending, includesRows: false) { entry in
      let value = entry.slice(0..<IndexDefinition.end(ofParts: 1, inEntry: entry))
      // The referrers of targets with equal values are ties, so all of those targets must be read.
      if !value.hasSameBytes(as: lastValue.bytes) {
        isDone = found >= needed
        guard !isDone else { return false }
        lastValue.removeAll()
        try lastValue.append(value)
      }
      let target = entry.slice(walk.targetIndex.definition.idOffset(inEntry: entry)..<entry.count)
      guard targets.pending?.shadows(target) != true else { return true }
      found += try addReferrers(of: target, value: value.count < IndexDefinition.cutLength ? value : nil)
      return true
    }
    if isDescending && !isDone { _ = try addReferrersOfNil() }
  }
}
