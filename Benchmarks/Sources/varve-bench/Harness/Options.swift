import Foundation

struct Options {
  static let usage: String = """
    Usage: varve-bench [NAME...] [options]

    A NAME is a figure or a table (see --list), 'main' for the bytes and objects tables, 'app' for the
    application's two, or 'all'. With none, everything but ten-million is measured.

      --quick           a tenth of the size, one round
      --tiny            just enough to see that everything works
      --scale X         multiply the number of keys and objects by X
      --effort X        multiply the number of timed operations by X, for profiling
      --rounds N        alternating rounds (default 3)
      --engines A,B     from varve, lmdb, sqlite, leveldb, rocksdb, sqlcipher
      --directory DIR   where the stores go (default: the temporary folder)
      --debug-build P   a debug build of this program, for app-import-debug
      --json FILE       write every sample
      --svg FILE        draw the chart of the bytes and objects tables
      --from FILE       measure nothing, and report an earlier run's JSON; repeat it to merge several
      --no-targets      leave the targets out of the report, as the manual does
      --list            name every table and figure

    Markdown goes to standard output. Examples:
      varve-bench get scan --engines varve,lmdb
      varve-bench --json first.json && varve-bench ten-million --json second.json
      varve-bench --from first.json --from second.json --svg chart.svg
    """

  var wanted: Set<String> = []
  var engines: [Engine] = Engine.allCases
  var scale: Double = 1
  var effort: Double = 1
  var rounds: Int = 3
  var directory: String = NSTemporaryDirectory()
  var debugBuildPath: String?
  var jsonPath: String?
  var svgPath: String?
  var earlierPaths: [String] = []
  var showsTargets: Bool = true

  init(_ arguments: [String]) throws {
    var remaining = arguments[...]
    var chosenRounds: Int?
    while let argument = remaining.popFirst() {
      func value<Value>(_ parse: (String) -> Value?) throws -> Value {
        guard let value = remaining.popFirst().flatMap(parse) else {
          throw Failure("\(argument) lacks a valid value; see --help")
        }
        return value
      }
      switch argument {
      case "--quick": (scale, rounds) = (0.1, 1)
      case "--tiny": (scale, rounds) = (0.002, 1)
      case "--scale": scale = try value(Self.factor)
      case "--effort": effort = try value(Self.factor)
      case "--rounds": chosenRounds = try value { Int($0).flatMap { $0 > 0 ? $0 : nil } }
      case "--engines": engines = try value(Self.engines)
      case "--directory": directory = try value { $0 }
      case "--debug-build": debugBuildPath = try value { $0 }
      case "--json": jsonPath = try value { $0 }
      case "--svg": svgPath = try value { $0 }
      case "--from": earlierPaths.append(try value { $0 })
      case "--no-targets": showsTargets = false
      default: wanted.formUnion(try Self.metrics(named: argument))
      }
    }
    rounds = chosenRounds ?? rounds
    if wanted.isEmpty { wanted = Set(Catalog.standard.flatMap(\.metrics).map(\.name)) }
    guard debugBuildPath == nil else { return }
    wanted.subtract(Catalog.workloads.filter(\.needsDebugBuild).flatMap(\.metrics).map(\.name))
    if wanted.isEmpty { throw Failure("that figure needs --debug-build; see 'make bench-debug'") }
  }

  private static func factor(_ text: String) -> Double? { Double(text).flatMap { $0 > 0 && $0 <= 1000 ? $0 : nil } }

  private static func engines(_ list: String) -> [Engine]? {
    let names = Set(list.lowercased().split(separator: ",").map(String.init))
    let engines = Engine.allCases.filter { names.contains($0.rawValue) }
    return engines.count == names.count && !engines.isEmpty ? engines : nil
  }

  private static func metrics(named name: String) throws -> [String] {
    let tables = Catalog.groups[name] ?? Catalog.tables.filter { $0.name == name }
    let metrics = tables.flatMap(\.metrics) + Catalog.metrics.filter { $0.name == name }
    guard !metrics.isEmpty else { throw Failure("'\(name)' is no option, table or figure; see --help and --list") }
    return metrics.map(\.name)
  }
}
