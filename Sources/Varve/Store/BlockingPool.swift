import Dispatch

/// Runs work that may wait for the disk on threads outside the cooperative pool.
final class BlockingPool: Sendable {
  /// Wide enough for many saves to share one sync.
  static let writes: BlockingPool = BlockingPool(label: "varve.writes", width: 32)
  /// Apart from the writes, so that a read never queues behind a sync.
  static let reads: BlockingPool = BlockingPool(label: "varve.reads", width: 16)

  private typealias Job = @Sendable () -> Void

  private struct State {
    var runnerCount: Int = 0
    var arrivals: [Job] = []
    /// Older jobs, with the oldest last.
    var departures: [Job] = []
  }

  private let label: String
  private let width: Int
  private let state: Locked<State> = Locked(State())

  private init(label: String, width: Int) {
    self.label = label
    self.width = width
  }

  nonisolated(nonsending) func run<R: Sendable>(_ body: @escaping @Sendable () throws -> R) async throws -> R {
    try await withCheckedThrowingContinuation { continuation in
      submit { continuation.resume(with: Result(catching: body)) }
    }
  }

  private func submit(_ job: @escaping Job) {
    let needsRunner = state.withLock { state in
      state.arrivals.append(job)
      guard state.runnerCount < width else { return false }
      state.runnerCount += 1
      return true
    }
    guard needsRunner else { return }
    // A serial queue of its own gets a thread even when the global queues, which Swift tasks share, are all busy.
    DispatchQueue(label: label).async {
      while let job = self.nextJob() { job() }
    }
  }

  private func nextJob() -> Job? {
    state.withLock { state in
      if state.departures.isEmpty {
        state.departures = state.arrivals.reversed()
        state.arrivals = []
      }
      if state.departures.isEmpty { state.runnerCount -= 1 }
      return state.departures.popLast()
    }
  }
}
