import Varve
import VarveEngine

extension KeyValueStore {
  /// Starts shipping the store's commits to S3 or a folder, and returns at once.
  ///
  /// It throws only for a mistake in its arguments. What the service does shows in ``Replica/status``, and goes to the
  /// store's `onBackgroundError`.
  @discardableResult
  public func replicate(to location: Replica.Location, options: Replica.Options = Replica.Options()) throws -> Replica {
    try Replica(of: self, at: location, options: options)
  }
}

extension ObjectStore {
  /// Starts shipping the store's saves to S3 or a folder, and returns at once.
  ///
  /// It throws only for a mistake in its arguments. What the service does shows in ``Replica/status``, and goes to the
  /// store's `onBackgroundError`.
  @discardableResult
  public func replicate(to location: Replica.Location, options: Replica.Options = Replica.Options()) throws -> Replica {
    try storage.replicate(to: location, options: options)
  }
}
