/// The figures of history, and of a store that processes share.
extension Catalog {
  static let processes: Table = Table(
    name: "processes", title: "A store that processes share", metrics: writingProcesses + waking)

  static let writingProcesses: [Metric] = [
    Metric(name: "one-process", title: "One writing process, a durable commit", required: 1),
    Metric(name: "four-processes", title: "Four writing processes, a durable commit", required: 1),
    Metric(name: "four-longest", title: "The longest of their commits, with its wait"),
  ].only(.varve, .sqlite)

  static let waking: [Metric] = [
    Metric(name: "wake", title: "From a save to another process's live query, median"),
    Metric(name: "wake-p99", title: "The same, p99"),
    Metric(name: "wake-idle", title: "Processor time of that process, an idle second"),
  ].only(.varve)

  static let history: Table = Table(name: "history", title: "History", metrics: historyWrites + pastReads)

  static let historyWrites: [Metric] = [("never", "Never on"), ("off", "Turned off"), ("on", "On")].flatMap {
    state, title in
    [
      Metric(name: "history-\(state)-buffered", title: "\(title): overwrite one key, buffered"),
      Metric(name: "history-\(state)-durable", title: "\(title): overwrite one key, durable"),
      Metric(name: "history-\(state)-bytes", title: "\(title): what that adds to the log", unit: .bytes),
    ]
  }.only(.varve)

  static let pastReads: [Metric] = [
    Metric(name: "past-small", title: "A get 1,000 changes ago, in 10,000 keys"),
    Metric(name: "past-large", title: "A get 1,000 changes ago, in a million keys"),
    Metric(name: "past-longer", title: "A get 10,000 changes ago, in a million keys"),
  ].only(.varve)
}
