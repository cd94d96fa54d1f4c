import CVarveHTTP
import VarveEngine

/// Sends signed requests, once each. Threads that ask at the same time get a connection each.
// Unchecked: `lock` guards the variable.
final class HTTPClient: @unchecked Sendable {
  struct Request {
    var method: String
    var url: String
    var headers: [String]
    var body: Bytes?
    var stallSeconds: Int
  }

  enum Outcome {
    case answered(status: Int, etag: String?)
    /// The request may have taken effect all the same.
    case failed(String)
  }

  private struct Receiver {
    let cancellation: Cancellation
    let sink: (Int, Bytes) throws -> Void
    var failure: (any Error)?
  }

  private let address: S3Address
  private let cancellation: Cancellation
  private let lock: Lock = Lock()
  private var idle: [OpaquePointer]

  init(_ address: S3Address, cancellation: Cancellation) throws {
    self.address = address
    self.cancellation = cancellation
    idle = [try Self.connect()]
  }

  deinit {
    for client in idle { varve_http_destroy(client) }
  }

  /// `sink` gets the status with each chunk of the body. What it throws ends the request and is passed on.
  func send(_ request: Request, sink: (_ status: Int, Bytes) throws -> Void) throws -> Outcome {
    try cancellation.check()
    let client = try lock.withLock { idle.popLast() } ?? Self.connect()
    defer { lock.withLock { idle.append(client) } }
    let credentials = address.credentials
    let texts = [request.method, request.url, "aws:amz:\(address.region):s3", credentials.keyID, credentials.secret]
    let (outcome, failure) = withoutActuallyEscaping(sink) { sink in
      var receiver = Receiver(cancellation: cancellation, sink: sink)
      let outcome: Outcome = withUnsafeMutablePointer(to: &receiver) { receiver in
        Self.withCStrings(texts + request.headers) { strings in
          var call = varve_http_request(
            method: strings[0], url: strings[1], headers: strings + texts.count, signing: strings[2],
            key_id: strings[3], secret: strings[4], body: request.body?.start, body_count: request.body?.count ?? 0,
            stall_seconds: request.stallSeconds, context: receiver,
            receive: { context, status, start, count in
              guard let receiver = context?.assumingMemoryBound(to: Receiver.self) else { return false }
              do { try receiver.pointee.sink(status, Bytes(UnsafeRawBufferPointer(start: start, count: count))) } catch
              {
                receiver.pointee.failure = error
              }
              return receiver.pointee.failure == nil
            },
            is_cancelled: { $0?.assumingMemoryBound(to: Receiver.self).pointee.cancellation.isCancelled ?? true })
          let response = varve_http_send(client, &call)
          if let failure = response.failure { return .failed(String(cString: failure)) }
          return .answered(status: response.status, etag: response.etag.map { String(cString: $0) })
        }
      }
      return (outcome, receiver.failure)
    }
    if let failure { throw failure }
    return outcome
  }

  private static func connect() throws -> OpaquePointer {
    guard let client = varve_http_create() else {
      throw VarveError(.invalid, "Cannot start libcurl, which S3 needs. Of Apple's systems, only macOS has it.")
    }
    return client
  }

  /// Lends the texts as C strings, in an array that ends with nil.
  private static func withCStrings<R>(_ texts: [String], _ body: (UnsafePointer<UnsafePointer<CChar>?>) -> R) -> R {
    let characters = texts.flatMap(\.utf8CString)
    return characters.withUnsafeBufferPointer { characters in
      var (starts, offset): ([UnsafePointer<CChar>?], Int) = ([], 0)
      for text in texts {
        starts.append(characters.baseAddress?.advanced(by: offset))
        offset += text.utf8.count + 1
      }
      return body(starts + [nil])
    }
  }
}
