import Synchronization

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Shares one call's work between the cores, on threads that last only as long as the call.
enum Parallel {
  static let coreCount: Int = min(8, ProcessInfo.processInfo.activeProcessorCount)

  /// Runs `body` for each number below `count`. This thread takes the first, and each thread then takes the next that is
  /// left, so one that is held up, or cannot start, leaves its share to the others. The first error in order is thrown.
  static func map<Output>(count: Int, _ body: @escaping @Sendable (Int) throws -> Output) throws -> [Output] {
    let parts = (0..<count).map { number in Part { try body(number) } }
    let takenCount = Atomic(1)
    @Sendable func performRest() {
      // Relaxed: the number only has to be unique. Starting and joining the threads orders the parts' memory.
      while case let number = takenCount.add(1, ordering: .relaxed).oldValue, number < count { parts[number].perform() }
    }
    let workers = (0..<min(count, coreCount)).dropFirst().map { _ in try? Worker(performRest) }
    parts.first?.perform()
    performRest()
    for worker in workers { worker?.join() }
    return try parts.compactMap { try $0.result.take()?.get() }
  }
}

/// Unchecked because one thread uses a part at a time: its worker, and after the join the thread that made it.
private final class Part<Output>: @unchecked Sendable {
  private let body: () throws -> Output
  var result: Result<Output, any Error>?

  init(_ body: @escaping () throws -> Output) { self.body = body }

  func perform() { result = Result(catching: body) }
}
