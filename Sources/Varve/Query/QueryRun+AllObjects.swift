import Synchronization

/// Decodes every stored object straight into its place in the array.
///
/// Two threads share a stretch of rows by starting at its ends and reading until they meet. So neither waits for the
/// other, and nobody has to count the rows before the middle.
extension QueryRun {
  private final class Stretch: Sendable {
    let positions: Range<Int>
    private let unclaimedCount: Atomic<Int>

    init(_ positions: Range<Int>) {
      self.positions = positions
      unclaimedCount = Atomic(positions.count)
    }

    /// How many more rows the caller is to decode. Relaxed: only the count is shared.
    func claimRows() -> Int { max(0, min(256, unclaimedCount.subtract(256, ordering: .relaxed).oldValue)) }
  }

  func allObjects<E: Entity>(as type: E.Type) throws -> [E] {
    let (total, threadCount) = (try source.storedRowCount(), try threadCount())
    guard total > 0 else { return [] }
    return try Array(unsafeUninitializedCapacity: total) { elements, initializedCount in
      guard let start = elements.baseAddress else { return }
      if threadCount == 1 {
        _ = try decodeRows(of: Stretch(0..<total), into: start, fromEnd: false)
      } else {
        try decodeRows(count: total, into: start, along: routes(count: (threadCount + 1) / 2))
      }
      initializedCount = total
    }
  }

  /// Initializes exactly `count` objects, or none if it throws.
  private func decodeRows<E: Entity>(count: Int, into start: UnsafeMutablePointer<E>, along routes: [Route]) throws {
    var bounds = [0]
    for route in routes.dropLast() {
      bounds.append(try route.intervals.reduce(bounds[bounds.count - 1]) { try $0 + source.storedRowCount(in: $1) })
    }
    guard bounds[bounds.count - 1] <= count else { throw miscount }
    let stretches = zip(bounds, bounds.dropFirst() + [count]).map { Stretch($0..<$1) }
    let bothWays = routes.flatMap { route in
      var opposite = route
      opposite.isReversed.toggle()
      return [route, opposite]
    }
    // Safe to share: the threads write to places that do not overlap, and end before `inParts` returns.
    nonisolated(unsafe) let start = start
    let outcomes = try inParts(bothWays) { run, part in
      Result { try run.decodeRows(of: stretches[part / 2], into: start, fromEnd: part % 2 == 1) }
    }
    for case .failure(let error) in outcomes {
      for case .success(let done) in outcomes { (start + done.lowerBound).deinitialize(count: done.count) }
      throw error
    }
  }

  /// Returns the positions that it has initialized. If it throws, there are none.
  private func decodeRows<E: Entity>(of stretch: Stretch, into start: UnsafeMutablePointer<E>, fromEnd: Bool) throws
    -> Range<Int>
  {
    let (decoder, positions, step) = (cursor.decoder, stretch.positions, fromEnd ? -1 : 1)
    var (next, claimed) = (fromEnd ? positions.upperBound - 1 : positions.lowerBound, stretch.claimRows())
    var done: Range<Int> { fromEnd ? next + 1..<positions.upperBound : positions.lowerBound..<next }
    do {
      for interval in route.intervals where claimed > 0 {
        try source.scanRows(interval, reversed: route.isReversed) { _, row in
          (start + next).initialize(to: try decoder.decodeRow(E.self, from: row))
          next &+= step
          claimed &-= 1
          if claimed == 0 { claimed = stretch.claimRows() }
          return claimed > 0
        }
      }
      guard claimed == 0 else { throw miscount }
    } catch {
      (start + done.lowerBound).deinitialize(count: done.count)
      throw error
    }
    return done
  }

  private var miscount: VarveError { .damagedRow("the index of \(source.table.name) miscounts its rows") }
}
