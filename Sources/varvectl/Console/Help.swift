enum Help {
  static func overview(of commands: [Command]) -> String {
    let statuses = [["0", "success"]] + Failure.Status.allCases.map { [String($0.rawValue), $0.meaning] }
    return """
      varvectl looks inside a Varve store and maintains it, without the app's Swift types.

      Usage: varvectl COMMAND STORE [options]

      Commands:
      \(columns(commands.map { [$0.synopsis, $0.summary] }))

      Only import, remove, put, delete, load, compact, encrypt and decrypt write to the store. The rest work beside
      a running app.
      'varvectl COMMAND --help' explains one command, and 'varvectl --version' gives the version.
      'varvectl completions SHELL' prints completions for bash, zsh or fish.

      Examples:
        varvectl info app.varve
        varvectl export app.varve Todo | jq .name
        varvectl export app.varve Todo --where finished=false --table
        varvectl dump app.varve | varvectl load copy.varve -

      Exit status:
      \(columns(statuses))
      """
  }

  static func page(for command: Command) -> String {
    let options = (command.options + [Option(name: "--help", shortName: "-h", help: "print this page")]).map { option in
      let names = (option.shortName.map { $0 + ", " } ?? "    ") + option.name
      return [names + (option.valueName.map { " " + $0 } ?? ""), option.help]
    }
    return """
      Usage: varvectl \(command.synopsis) [options]

      \(command.details)

      Options:
      \(columns(options))

      Examples:
      \(columns(command.examples.map { [$0] }))
      """
  }
}
