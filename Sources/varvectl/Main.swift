import VarveEngine

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

@main
enum Main {
  static let version: String = "0.1.0"

  static let commands: [Command] =
    [
      .info, .export, .import, .remove, .get, .put, .delete, .scan, .dump, .load, .log, .diff, .verify, .compact,
      .backup, .salvage, .encrypt, .decrypt,
    ].map { (command: Command) in command.takingSecret } + [.replicate, .restore]

  static func main() {
    // A closed pipe then shows as EPIPE, and the command ends in good order.
    signal(SIGPIPE, SIG_IGN)
    // Keys and values need not be UTF-8, so the arguments are taken as bytes.
    let words = (0..<Int(CommandLine.argc)).dropFirst().compactMap { CommandLine.unsafeArgv[$0] }.map {
      Array(UnsafeRawBufferPointer(start: $0, count: strlen($0)))
    }
    let output = Output()
    do {
      try perform(words[...], output: output)
      try output.finish()
    } catch {
      try? output.finish()
      let failure = Failure(error)
      say(failure.message)
      exit(failure.status.rawValue)
    }
  }

  private static func perform(_ words: ArraySlice<[UInt8]>, output: Output) throws {
    let overview = { Help.overview(of: commands) }
    guard let name = words.first?.text else { throw Failure(.usage, "a command is needed\n\n" + overview()) }
    switch name {
    case "--version", "-V", "version":
      output.line("varvectl \(version)")
    case "--help", "-h", "help":
      output.line(try words.dropFirst().first.map { Help.page(for: try command(named: $0.text)) } ?? overview())
    case "completions":
      guard words.count == 2, let shell = words.last?.text else {
        throw Failure(.usage, "name one shell.\nUsage: varvectl completions bash|zsh|fish")
      }
      output.line(try Completions.script(for: shell, commands: commands))
    default:
      let command = try command(named: name)
      guard let arguments = try Arguments(words.dropFirst(), for: command) else {
        return output.line(Help.page(for: command))
      }
      try command.run(arguments, output)
    }
  }

  private static func command(named name: String) throws -> Command {
    if let command = commands.first(where: { $0.name == name }) { return command }
    let hint = suggestion(for: name, among: commands.map(\.name) + ["completions", "--help", "--version"])
    throw Failure(.usage, "'\(name)' is not a command.\(hint) See 'varvectl --help'.")
  }
}
