import Testing

@testable import VarveEngine

/// Fairness between processes, by arithmetic alone. Times are in microseconds.
@Suite struct TurnClockTests {
  /// A process writes for two seconds without a pause of its own, in turns of one length.
  @Test(arguments: [3, 170, 999, 1000, 5000, 60_000], [0, 20, 400])
  func aStreamOfWritesSoonLetsEveryWaiterTryAndLosesLittleByIt(turn: Int, gap: Int) {
    let start = 1_700_000_000_000_123
    var (now, streakStart, pausedTime) = (start, start, 0)
    while now < start + 2_000_000 {
      let end = now + turn
      now = end + gap
      guard let pause = TurnClock.pause(afterStreak: end - streakStart, gap: gap, at: Int64(now)) else {
        guard end - streakStart < 40_000 else {
          Issue.record("a streak of \(end - streakStart) goes on")
          return
        }
        continue
      }
      (now, pausedTime) = (now + pause, pausedTime + pause)
      // Each of these waiters failed just before the turn ended.
      let tries = [2, 10, 500].map { end + TurnClock.delay(afterTry: $0, at: Int64(end)) }
      guard tries[0] < now, tries[2] < tries[1], tries[1] < tries[0] else {
        Issue.record("tries at \(tries), in a pause from \(end) to \(now)")
        return
      }
      streakStart = now
    }
    #expect(pausedTime <= (now - start) / 32)
  }

  @Test func aWriterThatHasRestedDoesNotPause() {
    for now: Int64 in [0, 1, 500, 999, 1_700_000_000_000_999] {
      #expect(TurnClock.pause(afterStreak: 50_000, gap: 1200, at: 10_000 + now) == 0)
    }
  }
}
