// varve-soak: the long runs behind `make soak`, and the child processes of the tests on the real system.

import CrashSimulation

#if canImport(Glibc)
  import Glibc
#else
  import Darwin
#endif

let usage: String = """
  usage: varve-soak simulate STATES [FIRST-SEED]   check at least so many simulated crash states
         varve-soak kill KILLS [SEED]              kill a real writer so many times
         varve-soak share KILLS [SEED]             kill one of four writers of a shared store so many times
  """

let arguments: [String] = CommandLine.arguments
let count: Int? = arguments.count > 2 ? Int(arguments[2]) : nil
let seed: UInt64? = arguments.count > 3 ? UInt64(arguments[3]) : 0

do {
  switch (arguments.dropFirst().first, count, seed) {
  case ("simulate", let count?, let seed?):
    try Soak.simulate(states: count, firstSeed: seed)
  case ("kill", let count?, let seed?):
    try Soak.split(kills: count) { try Soak.kill(times: $0, program: arguments[0], seed: seed, isEncrypted: $1) }
  case ("share", let count?, let seed?):
    try Soak.split(kills: count) { try Soak.share(kills: $0, program: arguments[0], seed: seed, isEncrypted: $1) }
  case (TransferTrial.role, _, let teller?) where arguments.count == 5:
    try TransferTrial.work(path: arguments[2], teller: Int(teller), seed: UInt64(arguments[4]) ?? 0)
  case ("write-until-killed", _, let seed?) where arguments.count == 4:
    try KillTrial.writeUntilKilled(path: arguments[2], seed: seed)
  default:
    guard arguments.count == 3, let role = ChildRole(rawValue: arguments[1]) else {
      say(usage)
      exit(2)
    }
    try role.play(path: arguments[2])
  }
} catch {
  say("FAILED: \(error)")
  exit(1)
}
