import VarveEngine

/// What signs requests. Printing or dumping it shows none of it.
struct S3Credentials: Sendable, CustomStringConvertible, CustomReflectable {
  var keyID: String
  var secret: String
  var sessionToken: String?

  var description: String { "(credentials)" }
  var customMirror: Mirror { Mirror(self, children: [:]) }

  /// A service may quote a request in its reply.
  func redacting(_ text: String) -> String {
    [sessionToken ?? "", secret, keyID].filter { !$0.isEmpty }.reduce(text) { $0.replacing($1, with: "(hidden)") }
  }
}

/// Where requests for a prefix go, and how they are signed: from arguments, or else from five variables.
struct S3Address: Sendable {
  /// As `s3://bucket/prefix`.
  let name: String
  /// Empty, or it ends in a slash.
  let prefix: String
  /// With no slash at its end.
  let bucketURL: String
  let region: String
  let credentials: S3Credentials

  init(
    _ url: String, endpoint: String?, region: String?, credentials: S3Credentials?, environment: [String: String]
  ) throws {
    let variable = { (name: String) in environment[name].flatMap { $0.isEmpty ? nil : $0 } }
    let (bucket, folders) = try Self.split(url)
    name = (["s3://" + bucket] + folders).joined(separator: "/")
    prefix = folders.map { $0 + "/" }.joined()

    let (endpoint, region) = (endpoint ?? variable("AWS_ENDPOINT_URL"), region ?? variable("AWS_REGION"))
    guard endpoint != nil || region != nil else {
      throw VarveError(
        .invalid, "Cannot tell where \(name) is. Set AWS_REGION, or AWS_ENDPOINT_URL for another service.")
    }
    self.region = region ?? "us-east-1"
    guard Self.isName(self.region) else {
      throw VarveError(.invalid, "The region \(self.region.debugDescription) is not a name such as eu-west-1.")
    }
    if let endpoint {
      bucketURL = "\(try Self.origin(of: endpoint))/\(bucket)"
    } else {
      let host = "s3.\(self.region).amazonaws.com" + (self.region.hasPrefix("cn-") ? ".cn" : "")
      // Amazon's certificate does not cover a bucket's name that has a dot.
      bucketURL = bucket.contains(".") ? "https://\(host)/\(bucket)" : "https://\(bucket).\(host)"
    }

    if let credentials {
      self.credentials = credentials
    } else if let keyID = variable("AWS_ACCESS_KEY_ID"), let secret = variable("AWS_SECRET_ACCESS_KEY") {
      self.credentials = S3Credentials(keyID: keyID, secret: secret, sessionToken: variable("AWS_SESSION_TOKEN"))
    } else {
      throw VarveError(
        .invalid, "There are no credentials for \(name). Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    }
    let parts = [
      ("access key id", self.credentials.keyID), ("secret access key", self.credentials.secret),
      ("session token", self.credentials.sessionToken),
    ]
    for case (let what, let text?) in parts where text.isEmpty || text.utf8.contains(where: { $0 <= 32 || $0 == 127 }) {
      throw VarveError(.invalid, "The \(what) for \(name) is empty, or holds a space or a line break. Remove that.")
    }
  }

  /// libcurl 7.88 signs a URL as it is given, so this gives it in S3's canonical form: every reserved character is
  /// encoded, and the query is sorted, with `=` after each name.
  func url(of key: String?, query: [String: String]) -> String {
    let path = key.map { Self.encoded(prefix + $0, keeping: "/") } ?? ""
    let pairs = query.sorted { $0.key < $1.key }.map { "\($0.key)=\(Self.encoded($0.value))" }
    return "\(bucketURL)/\(path)" + (pairs.isEmpty ? "" : "?" + pairs.joined(separator: "&"))
  }

  private static func split(_ url: String) throws -> (bucket: String, folders: [String]) {
    let parts = url.utf8.dropFirst(5).split(separator: UInt8(ascii: "/")).map { String(decoding: $0, as: UTF8.self) }
    // The text is not quoted, since a mistaken one may hold credentials.
    guard url.utf8.starts(with: "s3://".utf8), !url.utf8.starts(with: "s3:///".utf8), let bucket = parts.first,
      isName(bucket)
    else {
      throw VarveError(
        .invalid, "A location in S3 is written s3://bucket/prefix, with only letters, digits and . - _ in the bucket.")
    }
    guard url.utf8.count <= 900, !url.utf8.contains(where: { $0 < 32 }), !parts.contains("."), !parts.contains("..")
    else {
      throw VarveError(
        .invalid, "The prefix in s3://\(bucket) is over 900 bytes long, or has a control character, '.' or '..' in it.")
    }
    return (bucket, Array(parts.dropFirst()))
  }

  private static func origin(of endpoint: String) throws -> String {
    let bytes = Array(endpoint.utf8.reversed().drop { $0 == UInt8(ascii: "/") }.reversed())
    let scheme = ["http://", "https://"].first { bytes.starts(with: $0.utf8) }
    guard let scheme, bytes.dropFirst(scheme.utf8.count).allSatisfy({ isUnreserved($0) || ":[]/".utf8.contains($0) })
    else {
      throw VarveError(
        .invalid, "An endpoint is written https://host or http://host:port, with no credentials, query or space in it.")
    }
    return String(decoding: bytes, as: UTF8.self)
  }

  private static func isName(_ text: String) -> Bool { !text.isEmpty && text.utf8.allSatisfy(isUnreserved) }

  private static func isUnreserved(_ byte: UInt8) -> Bool {
    switch Unicode.Scalar(byte) {
    case "a"..."z", "A"..."Z", "0"..."9", "-", ".", "_", "~": true
    default: false
    }
  }

  private static func encoded(_ text: String, keeping kept: String = "") -> String {
    text.utf8.map {
      isUnreserved($0) || kept.utf8.contains($0) ? "\(Unicode.Scalar($0))" : "%" + $0.hexDigits.uppercased()
    }
    .joined()
  }
}
