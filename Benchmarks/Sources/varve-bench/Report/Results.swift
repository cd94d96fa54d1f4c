import CPeers
import Foundation

/// Every sample of a run, with the machine that gave them. This is the JSON file's shape.
struct Results: Codable {
  /// The best peer's median over Varve's, and the range of that ratio over the rounds.
  struct Comparison {
    let peer: Engine
    let ratio: Double
    let lowest: Double
    let highest: Double
  }

  let machine: String
  let versions: String
  let scale: Double
  /// Seconds or bytes, one for each round, by metric and then by engine.
  var samples: [String: [String: [Double]]] = [:]

  init(options: Options) {
    let processor = Host.field("model name", in: "/proc/cpuinfo") ?? "an unknown processor"
    let memory = Double(ProcessInfo.processInfo.physicalMemory).asSize
    let kernel = Host.text(at: "/proc/sys/kernel/osrelease").prefix { $0.isNumber || $0 == "." }
    machine =
      "\(ProcessInfo.processInfo.activeProcessorCount) cores of \(processor), \(memory), Linux \(kernel), "
      + Host.fileSystem(of: options.directory)
    // RocksDB's C interface does not give its version, but the name of the loaded file does.
    let rocks = Host.text(at: "/proc/self/maps").firstMatch(of: /librocksdb\.so\.([0-9.]+)/)?.1
    var (major, minor, patch): (Int32, Int32, Int32) = (0, 0, 0)
    mdb_version(&major, &minor, &patch)
    versions =
      "LMDB \(major).\(minor).\(patch), "
      + "SQLite \(String(cString: sqlite3_libversion())), "
      + "LevelDB \(leveldb_major_version()).\(leveldb_minor_version()), "
      + "RocksDB \(rocks ?? "of an unknown version"), "
      + (SQLCipherStore.version ?? "no SQLCipher")
    scale = options.scale
  }

  /// Pools the samples of earlier runs, which must be of one size and from one machine.
  init(merging paths: [String]) throws {
    let runs = try paths.map { path in
      do { return try JSONDecoder().decode(Results.self, from: Data(contentsOf: URL(filePath: path))) } catch {
        throw Failure("\(path) is missing, or was not written by --json")
      }
    }
    self = runs[0]
    for (path, run) in zip(paths, runs).dropFirst() {
      guard (run.machine, run.versions, run.scale) == (machine, versions, scale) else {
        throw Failure("\(path) and \(paths[0]) differ in their machine, peers or scale, so they cannot be merged")
      }
      samples.merge(run.samples) { $0.merging($1, uniquingKeysWith: +) }
    }
  }

  func write(to path: String) throws {
    let encoder = JSONEncoder()
    encoder.outputFormatting = [.prettyPrinted, .sortedKeys, .withoutEscapingSlashes]
    try encoder.encode(self).write(to: URL(filePath: path))
  }

  subscript(metric: String, engine: Engine) -> [Double]? {
    samples[metric]?[engine.rawValue].flatMap { $0.isEmpty ? nil : $0 }
  }

  func roundsText(of metrics: [Metric]) -> String {
    let counts = metrics.flatMap { samples[$0.name, default: [:]].values.map(\.count) }
    let (fewest, most) = (counts.min() ?? 0, counts.max() ?? 0)
    return (fewest < most ? "\(fewest) to " : "") + (most == 1 ? "1 round" : "\(most) rounds")
  }

  func comparison(_ metric: Metric) -> Comparison? {
    let peers = Engine.allCases.filter { $0 != .varve }.compactMap { engine in
      self[metric.name, engine].map { (engine: engine, values: $0) }
    }
    guard let ours = self[metric.name, .varve], let best = peers.min(by: { $0.values.median < $1.values.median })
    else { return nil }
    // Rounds pair up unless the two come from different runs.
    let ratios = best.values.count == ours.count ? zip(best.values, ours).map(/) : ours.map { best.values.median / $0 }
    return Comparison(
      peer: best.engine, ratio: best.values.median / ours.median, lowest: ratios.quantile(0),
      highest: ratios.quantile(1))
  }
}

extension Double {
  /// Three significant digits, or two below 1.
  var short: String {
    if self > 0, self < 0.1 { return String(format: "%.\(1 - Int(log10(self).rounded(.down)))f", self) }
    return String(format: self >= 99.95 ? "%.0f" : self >= 9.995 ? "%.1f" : "%.2f", self)
  }

  var asTime: String { (self * 1e9).scaled(by: 1000, units: ["ns", "µs", "ms", "s"]) }

  var asSize: String { scaled(by: 1024, units: ["B", "KiB", "MiB", "GiB"]) }

  /// A target, with no trailing zeros.
  var asTarget: String { String(format: "%g×", self) }

  private func scaled(by step: Double, units: ArraySlice<String>) -> String {
    guard self >= step, units.count > 1 else { return "\(short) \(units[units.startIndex])" }
    return (self / step).scaled(by: step, units: units.dropFirst())
  }
}
