// Thin wrappers over pthreads. The standard library's Mutex has no condition variable and cannot be held across calls.

#if canImport(Darwin)
  import Darwin
#else
  import Glibc
#endif

// Unchecked: the pointer never changes, and pthreads guards what it points at.
package final class Lock: @unchecked Sendable {
  fileprivate let mutex: UnsafeMutablePointer<pthread_mutex_t> = .allocate(capacity: 1)

  package init() { pthread_mutex_init(mutex, nil) }

  deinit {
    pthread_mutex_destroy(mutex)
    mutex.deallocate()
  }

  package func lock() { pthread_mutex_lock(mutex) }
  package func unlock() { pthread_mutex_unlock(mutex) }
  func tryLock() -> Bool { pthread_mutex_trylock(mutex) == 0 }

  @inline(__always)
  package func withLock<R, Failure>(_ body: () throws(Failure) -> R) throws(Failure) -> R {
    lock()
    defer { unlock() }
    return try body()
  }
}

// Unchecked: as for `Lock`.
package final class Condition: @unchecked Sendable {
  private let condition: UnsafeMutablePointer<pthread_cond_t> = .allocate(capacity: 1)

  package init() { pthread_cond_init(condition, nil) }

  deinit {
    pthread_cond_destroy(condition)
    condition.deallocate()
  }

  package func wait(_ lock: Lock) { pthread_cond_wait(condition, lock.mutex) }
  package func signal() { pthread_cond_signal(condition) }
  package func broadcast() { pthread_cond_broadcast(condition) }

  /// Returns false if the time ran out.
  func wait(_ lock: Lock, seconds: Int) -> Bool {
    var deadline = timespec()
    clock_gettime(CLOCK_REALTIME, &deadline)
    deadline.tv_sec += seconds
    return pthread_cond_timedwait(condition, lock.mutex, &deadline) != ETIMEDOUT
  }
}

/// Never 0.
package func currentThreadID() -> UInt {
  #if canImport(Darwin)
    UInt(bitPattern: pthread_self())
  #else
    UInt(pthread_self())
  #endif
}

func yieldThread() { sched_yield() }

/// A thread. It runs on, detached, if it is released without `join()`.
// Unchecked: only its owner joins or releases it.
package final class Worker: @unchecked Sendable {
  private final class Body {
    let run: @Sendable () -> Void
    init(_ run: @escaping @Sendable () -> Void) { self.run = run }
  }

  private var thread: pthread_t?

  package init(_ body: @escaping @Sendable () -> Void) throws {
    let argument = Unmanaged.passRetained(Body(body))
    #if canImport(Darwin)
      var created: pthread_t?
    #else
      var created = pthread_t()
    #endif
    let status = pthread_create(
      &created, nil,
      { (argument: UnsafeMutableRawPointer?) in
        if let argument { Unmanaged<Body>.fromOpaque(argument).takeRetainedValue().run() }
        return nil
      }, argument.toOpaque())
    guard status == 0 else {
      argument.release()
      throw VarveError(.io, "Cannot start a thread: \(IOFailure(errno: status).text).")
    }
    thread = created
  }

  deinit {
    if let thread { pthread_detach(thread) }
  }

  package func join() {
    if let thread { pthread_join(thread, nil) }
    thread = nil
  }
}
