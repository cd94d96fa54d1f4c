import VarveEngine

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension Replica {
  /// What signs the requests to S3. Printing it shows none of it.
  public struct Credentials: Sendable {
    let secrets: S3Credentials

    /// Temporary credentials have a session token too.
    public init(accessKeyID: String, secretAccessKey: String, sessionToken: String? = nil) {
      secrets = S3Credentials(keyID: accessKeyID, secret: secretAccessKey, sessionToken: sessionToken)
    }
  }

  /// Where a replica is kept. Each store needs a location of its own.
  public struct Location: Sendable {
    private enum Kind {
      case s3(String, endpoint: String?, region: String?, credentials: S3Credentials?)
      case folder(String)
    }

    private let kind: Kind

    /// A prefix in a bucket of S3, or of a compatible service that has conditional writes.
    ///
    /// - Parameters:
    ///   - url: As `s3://bucket/prefix`. The bucket must exist.
    ///   - endpoint: As `https://host:port`. By default it is `AWS_ENDPOINT_URL`, or else Amazon's for the region.
    ///   - region: By default it is `AWS_REGION`, or else `us-east-1` if there is an endpoint.
    ///   - credentials: By default they are `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and `AWS_SESSION_TOKEN`.
    /// - Returns: A location, which is checked when it is used.
    public static func s3(
      _ url: String, endpoint: String? = nil, region: String? = nil, credentials: Credentials? = nil
    ) -> Location {
      Location(kind: .s3(url, endpoint: endpoint, region: region, credentials: credentials?.secrets))
    }

    /// A folder, such as one on another disk. It is created if its parent exists.
    public static func folder(_ path: String) -> Location { Location(kind: .folder(path)) }

    /// It makes no request.
    func open(tuning: ReplicationTuning, cancellation: Cancellation = Cancellation()) throws -> ReplicaLog {
      switch kind {
      case .folder(let path):
        return ReplicaLog(remote: try FolderRemote(path: path), tuning: tuning)
      case .s3(let url, let endpoint, let region, let credentials):
        let address = try S3Address(
          url, endpoint: endpoint, region: region, credentials: credentials,
          environment: ProcessInfo.processInfo.environment)
        return ReplicaLog(remote: try S3Remote(address, cancellation: cancellation, tuning: tuning), tuning: tuning)
      }
    }
  }
}
