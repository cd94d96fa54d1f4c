/// How processes that cannot talk to each other share a lock that has no queue and no timeout.
///
/// They agree on ticks, which are the whole milliseconds of the system's clock. A waiter tries the lock just after each
/// tick. A process that writes without a pause leaves the lock alone over a tick as soon as that costs it little. So
/// waiters wake seldom, which would slow the holder's syncs, and yet the lock is idle only for a moment between holders.
/// Only the phase is taken from that clock, so setting it does no harm.
struct TurnClock {
  private static var tickMicroseconds: Int { 1000 }
  /// How long after a tick every waiter has had its try.
  private static var marginMicroseconds: Int { 200 }
  /// A pause may cost a stream of writes one part in so many. That ends a streak after 6 to 40 ms.
  private static var pauseShare: Int { 32 }
  /// Most turns are one short write, so a waiter's first tries come sooner than the next tick.
  private static var quickTries: (count: Int, microseconds: Int) { (2, 150) }

  /// From the first to the last of this process's turns between which no waiter had a try.
  private var streak: (start: SuspendingClock.Instant, end: SuspendingClock.Instant)?

  /// Tries `attempt` until it gives something. Nil if the time runs out.
  static func retry<R>(until deadline: SuspendingClock.Instant, _ attempt: () throws -> R?) rethrows -> R? {
    for count in 0... {
      if let result = try attempt() { return result }
      if SuspendingClock.now >= deadline { break }
      sleepThread(microseconds: delay(afterTry: count, at: wallClockMicroseconds()))
    }
    return nil
  }

  /// How long a waiter sleeps. The longer it has waited, the sooner after a tick it tries, so the oldest tends to win.
  static func delay(afterTry count: Int, at microseconds: Int64) -> Int {
    count < quickTries.count
      ? quickTries.microseconds : untilTick(from: microseconds) + max(0, marginMicroseconds / 2 - 3 * count)
  }

  /// How long a writer pauses before a turn, given the length of its streak and how long ago that ended, in
  /// microseconds. Zero if waiters have had their try since, and nil if the streak goes on.
  static func pause(afterStreak length: Int, gap: Int, at microseconds: Int64) -> Int? {
    let pause = max(0, untilTick(from: microseconds - Int64(gap)) + marginMicroseconds - gap)
    return pause * pauseShare <= length + gap ? pause : nil
  }

  /// Lets waiters in if that is due, and then takes the lock with `acquire`.
  mutating func beginTurn<R>(_ acquire: () throws -> R) rethrows -> R {
    var asked = SuspendingClock.now
    var start: SuspendingClock.Instant?
    if let last = streak.take() {
      let (length, gap) = (
        Self.microseconds(from: last.start, to: last.end), Self.microseconds(from: last.end, to: asked)
      )
      switch Self.pause(afterStreak: length, gap: gap, at: wallClockMicroseconds()) {
      case nil: start = last.start
      case 0?: break
      case let pause?:
        sleepThread(microseconds: pause)
        asked = .now
      }
    }
    let result = try acquire()
    let now = SuspendingClock.now
    // A writer that had to wait has let another in.
    if Self.microseconds(from: asked, to: now) >= Self.quickTries.microseconds { start = nil }
    streak = (start ?? now, now)
    return result
  }

  mutating func endTurn() { streak?.end = .now }

  private static func untilTick(from microseconds: Int64) -> Int {
    tickMicroseconds - Int(microseconds.magnitude % UInt64(tickMicroseconds))
  }

  private static func microseconds(from start: SuspendingClock.Instant, to end: SuspendingClock.Instant) -> Int {
    let (seconds, attoseconds) = start.duration(to: end).components
    return Int(seconds) * 1_000_000 + Int(attoseconds / 1_000_000_000_000)
  }
}
