import Foundation

@main
enum Main {
  static func main() {
    do {
      try perform(Array(CommandLine.arguments.dropFirst()))
    } catch {
      Host.say("varve-bench: \(error)")
      exit(1)
    }
  }

  private static func perform(_ arguments: [String]) throws {
    if arguments.contains("--help") { return print(Options.usage) }
    if arguments.contains("--list") { return list() }
    // The driver starts this program again with one of these.
    if arguments.count == 2, arguments[0] == "--run" {
      let run = try JSONDecoder().decode(Run.self, from: Data(arguments[1].utf8))
      for workload in Catalog.workloads where workload.name == run.workload { try workload.body(run) }
      return
    }
    if arguments.count == 2, arguments[0] == DoomedWriter.option {
      return try JSONDecoder().decode(DoomedWriter.self, from: Data(arguments[1].utf8)).writeAndDie()
    }
    if arguments.count == 2, arguments[0] == TimedOpen.option {
      return print(try JSONDecoder().decode(TimedOpen.self, from: Data(arguments[1].utf8)).timeOfUnchangedKey())
    }
    if arguments.count == 2, arguments[0] == WritingProcess.option {
      return try JSONDecoder().decode(WritingProcess.self, from: Data(arguments[1].utf8)).write()
    }

    let options = try Options(arguments)
    var driver = Driver(options: options)
    let results = try options.earlierPaths.isEmpty ? driver.measure() : Results(merging: options.earlierPaths)
    print(Markdown(results: results, showsTargets: options.showsTargets).text)
    if let path = options.jsonPath { try results.write(to: path) }
    if let path = options.svgPath {
      try Chart(results: results).svg.write(toFile: path, atomically: true, encoding: .utf8)
    }
    if !driver.failures.isEmpty { throw Failure(driver.failures.joined(separator: "\n")) }
  }

  private static func list() {
    for table in Catalog.tables {
      print(table.name)
      for metric in table.metrics {
        print("  " + metric.name.padding(toLength: 24, withPad: " ", startingAt: 0) + metric.title)
      }
    }
  }
}
