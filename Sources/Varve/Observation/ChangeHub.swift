/// Tells handlers, feeds and live queries about saves. None of the user's code runs under its lock.
final class ChangeHub: Sendable {
  typealias Handler = @Sendable (SavedChanges) -> Void

  private struct State {
    var nextID: Int = 0
    var isClosed: Bool = false
    var handlers: [(id: Int, handler: Handler)] = []
    /// By thread: how many calls of the handlers are under way, each inside a save that the one before made.
    var handlerDepths: [UInt: Int] = [:]
    var feeds: [Int: AsyncStream<SavedChanges>.Continuation] = [:]
    var observers: [ObjectIdentifier: [Int: AsyncStream<Void>.Continuation]] = [:]
    /// Tickets are taken in commit order. Feeds have had everything before `nextDueTicket`.
    var nextTicket: Int = 0
    var nextDueTicket: Int = 0
    /// Commits that returned ahead of their turn, with nil for one that failed.
    var early: [Int: SavedChanges?] = [:]

    mutating func makeID() -> Int {
      nextID += 1
      return nextID
    }

    /// Feeds outlast a close until every commit that got in before it has reached them.
    mutating func takeFeedsToFinish() -> [AsyncStream<SavedChanges>.Continuation] {
      guard isClosed, nextDueTicket == nextTicket, !feeds.isEmpty else { return [] }
      defer { feeds = [:] }
      return Array(feeds.values)
    }
  }

  /// Low enough for the small stacks of background threads.
  private static let handlerDepthLimit: Int = 16

  private let state: Locked<State> = Locked(State())

  func addHandler(_ handler: @escaping Handler) -> Int {
    state.withLock { state in
      let id = state.makeID()
      state.handlers.append((id, handler))
      return id
    }
  }

  func removeHandler(_ id: Int) {
    // Returned, so that what the handler captured is released outside the lock.
    _ = state.withLock { state in state.handlers.firstIndex { $0.id == id }.map { state.handlers.remove(at: $0) } }
  }

  func callHandlers(with changes: SavedChanges) {
    guard !changes.isEmpty else { return }
    let thread = currentThreadID()
    let handlers = state.withLock { state in
      if !state.handlers.isEmpty { state.handlerDepths[thread, default: 0] += 1 }
      return state.handlers
    }
    guard !handlers.isEmpty else { return }
    for (_, handler) in handlers { handler(changes) }
    state.withLock { $0.handlerDepths[thread] = $0.handlerDepths[thread].flatMap { $0 > 1 ? $0 - 1 : nil } }
  }

  func makeFeed() -> AsyncStream<SavedChanges> {
    let (stream, continuation) = AsyncStream<SavedChanges>.makeStream()
    let id: Int? = state.withLock { state in
      guard !state.isClosed else { return nil }
      let id = state.makeID()
      state.feeds[id] = continuation
      return id
    }
    guard let id else {
      continuation.finish()
      return stream
    }
    continuation.onTermination = { [weak self] _ in
      // A cancelled task calls this while holding a lock that `yield` takes, and `publish` yields under ours.
      Task { self?.state.withLock { _ = $0.feeds.removeValue(forKey: id) } }
    }
    return stream
  }

  /// A stream that has an element at first, and again whenever objects of the type have changed since the last one.
  func makeSignal(for type: ObjectIdentifier) -> AsyncStream<Void> {
    let (stream, continuation) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
    continuation.yield()
    let id: Int? = state.withLock { state in
      guard !state.isClosed else { return nil }
      let id = state.makeID()
      state.observers[type, default: [:]][id] = continuation
      return id
    }
    guard let id else {
      continuation.finish()
      return stream
    }
    continuation.onTermination = { [weak self] _ in
      _ = self?.state.withLock { $0.observers[type]?.removeValue(forKey: id) }
    }
    return stream
  }

  /// Call under the store's write lock, and follow with `publish` whether or not the commit succeeds.
  func takeTicket() throws -> Int {
    try state.withLock { state in
      guard state.handlerDepths.isEmpty || state.handlerDepths[currentThreadID()] ?? 0 < Self.handlerDepthLimit else {
        throw VarveError(
          .invalid,
          "`onSave` handlers have answered their own saves \(Self.handlerDepthLimit) times over. "
            + "Let a handler write only for the changes that call for it.")
      }
      state.nextTicket += 1
      return state.nextTicket - 1
    }
  }

  func publish(_ changes: SavedChanges?, ticket: Int) {
    var signals: [AsyncStream<Void>.Continuation] = []
    let finished = state.withLock { state in
      if let changes, !state.observers.isEmpty {
        for type in changes.changedTypes { signals += state.observers[type, default: [:]].values }
      }
      var due: SavedChanges?? = .some(changes)
      if ticket != state.nextDueTicket { (state.early[ticket], due) = (due, .none) }
      while let next = due {
        if let next { for feed in state.feeds.values { feed.yield(next) } }
        state.nextDueTicket += 1
        due = state.early.isEmpty ? .none : state.early.removeValue(forKey: state.nextDueTicket)
      }
      return state.takeFeedsToFinish()
    }
    for signal in signals { signal.yield() }
    for feed in finished { feed.finish() }
  }

  func wakeAllObservers() {
    for signal in state.withLock({ $0.observers.values.flatMap(\.values) }) { signal.yield() }
  }

  func close() {
    let (signals, feeds) = state.withLock { state in
      state.isClosed = true
      return (state.observers.values.flatMap(\.values), state.takeFeedsToFinish())
    }
    for signal in signals { signal.finish() }
    for feed in feeds { feed.finish() }
  }
}
