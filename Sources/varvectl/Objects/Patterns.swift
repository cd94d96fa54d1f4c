/// A literal is compiled again each time that it is evaluated, which takes longer than importing a cell.
// Unsafe: only the thread that runs the command matches them.
enum Patterns {
  /// The whole, and then the day, minute, second, fraction, and the zone's sign, hours and minutes.
  typealias DateParts = (Substring, Substring, Substring?, Substring?, Substring?, Substring?, Substring?, Substring?)

  nonisolated(unsafe) static let date: Regex<DateParts> =
    /(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(?:(:\d\d)(?:[.,](\d+))?)? ?(?:Z|UTC|([+-])([01]\d)(?::?([0-5]\d))?)?)?/
    .asciiOnlyDigits()

  nonisolated(unsafe) static let numeral: Regex<Substring> =
    /[+-]?(?:\d+(?:\.\d*|,(?:\d{1,2}|\d{4,}))?|\.\d+|0,\d{3})(?:[eE][+-]?\d+)?/.asciiOnlyDigits()

  nonisolated(unsafe) static let pointBeforeThreeDigits: Regex<Substring> = /[+-]?[1-9]\d{0,2}\.\d{3}/
}
