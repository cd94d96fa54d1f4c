import VarveTesting

/// What a store may hold if it crashes now. Both bounds are here: nothing acknowledged is missing, and nothing that
/// was refused, or never asked for, is present.
package struct Promise {
  /// A backup that was begun, and whether it has returned.
  struct Backup {
    let path: String
    let contents: Contents
    var isFinished: Bool = false
  }

  /// From the last durable commit to the newest one begun, in order.
  package private(set) var afterPowerCut: [Contents]
  /// Where in that list the last acknowledged commit is.
  private var acknowledged: Int = 0
  var backup: Backup?

  package init(_ contents: Contents = .empty) {
    afterPowerCut = [contents]
  }

  init(afterPowerCut: [Contents], acknowledged: Int, backup: Backup? = nil) {
    self.backup = backup
    self.afterPowerCut = afterPowerCut
    self.acknowledged = acknowledged
  }

  package var afterKill: ArraySlice<Contents> { afterPowerCut[acknowledged...] }

  /// What readers in the writer's process should see.
  package var current: Contents { afterPowerCut[acknowledged] }

  mutating func begin(_ contents: Contents) {
    afterPowerCut.append(contents)
  }

  mutating func refuse(_ contents: Contents) {
    afterPowerCut.removeAll { $0 === contents }
  }

  mutating func acknowledge() {
    acknowledged = afterPowerCut.count - 1
  }

  mutating func makeDurable() {
    self = Promise(afterPowerCut: [current], acknowledged: 0, backup: backup)
  }

  /// Opening for writing decides every doubt for good: a commit that it dropped never comes back, and a durable one
  /// that it shows is safe, acknowledged or not. Buffered commits stay merely buffered.
  mutating func settle(on contents: Contents) {
    while let last = afterPowerCut.last, last !== contents { afterPowerCut.removeLast() }
    afterPowerCut.removeFirst(afterPowerCut.lastIndex(where: \.isDurable) ?? 0)
    acknowledge()
  }

  /// The same promise once the cache is gone.
  func withoutCache() -> Promise {
    var copy: Promise = self
    copy.acknowledged = 0
    return copy
  }
}

/// A finished run: every change that it made to the disk, and what was promised at each.
package struct History {
  package let recording: DiskRecording
  /// One for each position in the recording, and one for its end.
  package let promises: [Promise]
  package let finalImage: DiskImage
}
