#if canImport(FoundationEssentials)
  import FoundationEssentials
#else
  import Foundation
#endif

extension Date {
  /// ISO 8601 in UTC, with the digits that it takes to read back as this very date. Nil outside the years 1 to 9999.
  var exactText: String? {
    guard self >= .distantPast, timeIntervalSince1970 < 253_402_300_799 else { return nil }
    let seconds = timeIntervalSinceReferenceDate.rounded(.down)
    let whole = Date(timeIntervalSinceReferenceDate: seconds)
    let text = whole.formatted(.iso8601)
    guard whole != self else { return text }
    var digits = ""
    // Foundation writes at most milliseconds.
    for scale in [1e6, 1e9, 1e18] {
      let fraction = min(Int(((timeIntervalSinceReferenceDate - seconds) * scale).rounded()), Int(scale) - 1)
      digits = String(String(Int(scale) + fraction).dropFirst())
      if whole.adding(fraction: digits) == self { break }
    }
    return "\(text.dropLast()).\(digits)Z"
  }

  /// Reads ISO 8601. The time may be left out or follow a space, and is in UTC unless it has a zone.
  init?(text: String) {
    guard let (_, day, minute, second, fraction, sign, hours, minutes) = text.wholeMatch(of: Patterns.date)?.output
    else { return nil }
    let plain = "\(day)T\(minute ?? "00:00")\(second ?? ":00")Z"
    // Foundation would take 30 February for a day in March.
    guard let date = try? Date(plain, strategy: .iso8601), date.formatted(.iso8601) == plain else { return nil }
    let offset = 3600 * (Double(hours ?? "0") ?? 0) + 60 * (Double(minutes ?? "0") ?? 0)
    self = (date + (sign == "-" ? offset : -offset)).adding(fraction: String(fraction ?? "0"))
  }

  /// Up to microseconds, the sum is rounded as a Unix time is, since that is where such dates come from.
  private func adding(fraction digits: String) -> Date {
    let fraction = Double("0." + digits) ?? 0
    return digits.utf8.count <= 6 ? Date(timeIntervalSince1970: timeIntervalSince1970 + fraction) : self + fraction
  }
}
