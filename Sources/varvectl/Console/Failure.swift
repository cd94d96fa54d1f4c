import VarveEngine

/// Why a command stopped: a message for standard error, and the exit status.
struct Failure: Error {
  enum Status: Int32, CaseIterable {
    case notFound = 1
    case usage, refused, damaged, locked, system, key

    var meaning: String {
      switch self {
      case .notFound: "no such key, keyspace, entity, field or object; or diff found a difference"
      case .usage: "the command line is wrong"
      case .refused: "the input or the write was refused, and nothing changed"
      case .damaged: "the file is damaged, not a store, or of a newer format"
      case .locked: "another process has the store open for writing"
      case .system: "a file is missing, or could not be read or written"
      case .key: "the key or passphrase is missing or wrong"
      }
    }
  }

  let status: Status
  let message: String

  init(_ status: Status, _ message: String) {
    self.status = status
    self.message = message
  }

  init(_ error: any Error) {
    if let failure = error as? Failure {
      self = failure
      return
    }
    switch (error as? VarveError)?.kind {
    case .corrupt?, .notAStore?, .newerFormat?, .schemaMismatch?: status = .damaged
    case .invalid?, .tooLarge?, .duplicate?, .brokenReference?, .fenced?: status = .refused
    case .locked?: status = .locked
    case .keyRequired?, .wrongKey?: status = .key
    default: status = .system
    }
    message = String(describing: error)
  }
}

func refusal(_ cause: String) -> Failure { Failure(.refused, cause) }
