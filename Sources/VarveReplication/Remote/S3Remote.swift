import VarveEngine

#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

/// Objects in S3, or in a service that speaks its protocol. Every request is safe to repeat, and is, after a pause.
struct S3Remote: Remote {
  private struct Reply {
    var status: Int
    var etag: String?
    var xml: XMLReply?

    /// S3's name for what went wrong. The completion of an upload can report that under status 200.
    var code: String? { xml?.root == "Error" ? xml?.fields["Code"] : nil }
    var isSuccess: Bool { (200..<300).contains(status) && code == nil }
    var isMissingKey: Bool { status == 404 && code != "NoSuchBucket" }

    var isTransient: Bool {
      let codes = [
        "InternalError", "SlowDown", "RequestTimeout", "IncompleteBody", "BadDigest", "XAmzContentChecksumMismatch",
      ]
      return [408, 409, 429].contains(status) || (status >= 500 && status != 501) || codes.contains(code ?? "")
    }
  }

  private static var partLimit: Int { 10_000 }
  private static var replyLimit: Int { 16 << 20 }

  private let address: S3Address
  private let client: HTTPClient
  private let cancellation: Cancellation
  private let tuning: ReplicationTuning

  init(_ address: S3Address, cancellation: Cancellation, tuning: ReplicationTuning) throws {
    self.address = address
    self.cancellation = cancellation
    self.tuning = tuning
    client = try HTTPClient(address, cancellation: cancellation)
  }

  var name: String { address.name }

  // MARK: Writing

  func create(_ key: String, byteCount: Int, fill: (UnsafeMutableRawBufferPointer) throws -> Void) throws -> Bool {
    let partBytes = min(byteCount, max(tuning.partBytes, byteCount / Self.partLimit + 1))
    let buffer = UnsafeMutableRawBufferPointer.allocate(byteCount: partBytes, alignment: 16)
    defer { buffer.deallocate() }
    guard byteCount == partBytes else { return try upload(key, byteCount: byteCount, through: buffer, fill: fill) }
    try fill(buffer)
    let body = Bytes(UnsafeRawBufferPointer(buffer))
    let headers = ["If-None-Match: *", "x-amz-checksum-crc32c: \(Self.checksum(of: body))"]
    return try send("PUT", key, headers: headers, body: body) { $0.status == 412 }.isSuccess
  }

  private func upload(
    _ key: String, byteCount: Int, through buffer: UnsafeMutableRawBufferPointer,
    fill: (UnsafeMutableRawBufferPointer) throws -> Void
  ) throws -> Bool {
    let begun = try send(
      "POST", key, query: ["uploads": ""], headers: ["x-amz-checksum-algorithm: CRC32C"], body: .empty,
      expecting: "InitiateMultipartUploadResult")
    guard let uploadID = begun.xml?.fields["UploadId"] else { throw unreadable(key) }
    var isCreated = false
    // The service charges for the parts of an upload until it is aborted.
    defer { if !isCreated { _ = try? send("DELETE", key, query: ["uploadId": uploadID]) { $0.isMissingKey } } }
    var parts = ""
    for (index, offset) in stride(from: 0, to: byteCount, by: buffer.count).enumerated() {
      let part = UnsafeMutableRawBufferPointer(rebasing: buffer.prefix(byteCount - offset))
      try fill(part)
      let body = Bytes(UnsafeRawBufferPointer(part))
      let checksum = Self.checksum(of: body)
      let reply = try send(
        "PUT", key, query: ["partNumber": "\(index + 1)", "uploadId": uploadID],
        headers: ["x-amz-checksum-crc32c: \(checksum)"], body: body
      ) { $0.code == "NoSuchUpload" }
      guard reply.isSuccess else { return false }
      guard let etag = reply.etag?.replacing("&", with: "&amp;").replacing("<", with: "&lt;") else {
        throw unreadable(key)
      }
      parts += "<Part><PartNumber>\(index + 1)</PartNumber><ETag>\(etag)</ETag>"
      parts += "<ChecksumCRC32C>\(checksum)</ChecksumCRC32C></Part>"
    }
    let root = "CompleteMultipartUpload"
    isCreated = try Array("<\(root) xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">\(parts)</\(root)>".utf8)
      .withUnsafeBytes { list in
        // Joining the parts can take minutes. After a conflict, S3 wants the whole upload made again.
        try send(
          "POST", key, query: ["uploadId": uploadID], headers: ["If-None-Match: *"], body: Bytes(list),
          expecting: root + "Result", stallSeconds: 20 * tuning.stallSeconds
        ) {
          [409, 412].contains($0.status)
            || ["NoSuchUpload", "PreconditionFailed", "ConditionalRequestConflict"].contains($0.code ?? "")
        }.isSuccess
      }
    return isCreated
  }

  func remove(_ key: String) throws { _ = try send("DELETE", key) { $0.isMissingKey } }

  /// The service refuses a body that does not match it.
  private static func checksum(of body: Bytes) -> String {
    withUnsafeBytes(of: body.crc().bigEndian) { Data($0).base64EncodedString() }
  }

  // MARK: Reading

  func read(_ key: String, _ range: Range<Int>, into sink: (Bytes) throws -> Void) throws -> Bool {
    var offset = range.lowerBound
    var failureCount = 0
    while offset < range.upperBound {
      // A download that is cut goes on from where it was, and has its tries anew.
      let start = offset
      let result = try attempt(
        "GET", address.url(of: key, query: [:]), headers: ["Range: bytes=\(start)-\(range.upperBound - 1)"], body: nil,
        stallSeconds: tuning.stallSeconds
      ) { status, bytes in
        guard status == 206 || start == 0 else { throw unreadable(key) }
        let count = min(bytes.count, range.upperBound - offset)
        try sink(bytes.slice(0, count: count))
        offset += count
      }
      // Status 416 says that the object ends before the range begins.
      if let reply = result.reply, reply.isSuccess || reply.status == 416 { return true }
      if result.reply?.isMissingKey == true { return false }
      failureCount = offset > start ? 1 : failureCount + 1
      try pauseOrThrow(after: result, failureCount: failureCount, "GET", key)
    }
    return true
  }

  func list(_ folder: String, after start: String?, expectedCount: Int, visit: (String, Int) -> Bool) throws {
    let prefix = "\(address.prefix)\(folder)/"
    var query = ["list-type": "2", "prefix": prefix]
    query["start-after"] = start.map { prefix + $0 }
    query["max-keys"] = "\(max(1, min(expectedCount, tuning.pageCount)))"
    while let page = try send("GET", nil, query: query, expecting: "ListBucketResult").xml {
      for entry in page.contents {
        guard let key = entry["Key"]?.utf8, key.starts(with: prefix.utf8),
          let size = entry["Size"].flatMap({ Int($0) }),
          size >= 0
        else { throw unreadable(folder) }
        guard visit(String(decoding: key.dropFirst(prefix.utf8.count), as: UTF8.self), size) else { return }
      }
      // A page may be short, or empty, and still not be the last.
      guard page.fields["IsTruncated"] == "true" else { return }
      guard let token = page.fields["NextContinuationToken"], token != query["continuation-token"] else {
        throw unreadable(folder)
      }
      (query["continuation-token"], query["max-keys"]) = (token, "\(tuning.pageCount)")
    }
  }

  // MARK: Requests

  /// Tries until there is a success, or a reply that `accepts` takes as an answer.
  private func send(
    _ method: String, _ key: String?, query: [String: String] = [:], headers: [String] = [], body: Bytes? = nil,
    expecting root: String? = nil, stallSeconds: Int? = nil, accepts: (Reply) -> Bool = { _ in false }
  ) throws -> Reply {
    var failureCount = 0
    while true {
      var result = try attempt(
        method, address.url(of: key, query: query), headers: headers, body: body,
        stallSeconds: stallSeconds ?? tuning.stallSeconds)
      if let reply = result.reply {
        if reply.isSuccess ? root == nil || reply.xml?.root == root : accepts(reply) { return reply }
        if reply.isSuccess { result = (nil, "the reply is not S3's; check the endpoint") }
      }
      failureCount += 1
      try pauseOrThrow(after: result, failureCount: failureCount, method, key)
    }
  }

  private typealias Attempt = (reply: Reply?, failure: String)

  private func attempt(_ method: String, _ url: String, headers: [String], body: Bytes?, stallSeconds: Int) throws
    -> Attempt
  {
    var document: [UInt8] = []
    var result = try attempt(method, url, headers: headers, body: body, stallSeconds: stallSeconds) { _, bytes in
      if document.count < Self.replyLimit { document += bytes.buffer }
    }
    if !document.isEmpty { result.reply?.xml = XMLReply(document) }
    return result
  }

  /// `sink` gets the body of a success.
  private func attempt(
    _ method: String, _ url: String, headers: [String], body: Bytes?, stallSeconds: Int,
    sink: (Int, Bytes) throws -> Void
  ) throws -> Attempt {
    // The signature covers the header with the body's CRC, which spares hashing the body a second time.
    var headers = headers + ["x-amz-content-sha256: UNSIGNED-PAYLOAD"]
    if let token = address.credentials.sessionToken { headers.append("x-amz-security-token: \(token)") }
    if body != nil { headers.append("Content-Type: application/octet-stream") }
    var complaint: [UInt8] = []
    let request = HTTPClient.Request(method: method, url: url, headers: headers, body: body, stallSeconds: stallSeconds)
    let outcome = try client.send(request) { status, bytes in
      if (200..<300).contains(status) { return try sink(status, bytes) }
      if complaint.count < Self.replyLimit { complaint += bytes.buffer }
    }
    switch outcome {
    case .failed(let cause): return (nil, cause)
    case .answered(let status, let etag): return (Reply(status: status, etag: etag, xml: XMLReply(complaint)), "")
    }
  }

  private func pauseOrThrow(after result: Attempt, failureCount: Int, _ method: String, _ key: String?) throws {
    try cancellation.check()
    let isTransient = result.reply?.isTransient ?? true
    if isTransient, failureCount < tuning.attemptCount {
      // Chance keeps many clients from coming back at one moment.
      let longest = tuning.firstPauseMilliseconds << min(failureCount - 1, 6)
      return try cancellation.pause(milliseconds: Int.random(in: longest / 2...longest))
    }
    var cause = result.failure
    if let reply = result.reply {
      let message = reply.xml?.fields["Message"].map { ": " + $0 } ?? ""
      cause = "the service answered \(reply.status)\(reply.code.map { " " + $0 } ?? "")\(message)"
    }
    cause = String(address.credentials.redacting(cause).prefix(400)).filter {
      $0 >= " " && !("\u{7F}"..."\u{9F}" ~= $0)
    }
    if cause.hasSuffix(".") { cause.removeLast() }
    let action = key == nil ? "list" : method == "GET" ? "read" : method == "DELETE" ? "delete" : "write"
    let advice =
      isTransient
      ? "It was tried \(failureCount) times." : "Check the bucket, the region, the credentials and their permissions."
    throw VarveError(isTransient ? .io : .invalid, "Cannot \(action) \(name)/\(key ?? ""): \(cause). \(advice)")
  }

  private func unreadable(_ key: String) -> VarveError {
    VarveError(.io, "The reply about \(name)/\(key) is not what S3 would give. Check the endpoint.")
  }
}
