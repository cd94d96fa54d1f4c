// swift-tools-version: 6.2
import PackageDescription

// The package manager rebuilds a target only when a module that it names directly has changed. So products and targets
// name every module that they see, or a change to the engine would leave them with stale struct layouts.
let engine: [Target.Dependency] = ["VarveEngine", "VarveBase"]
let objects: [Target.Dependency] = engine + ["VarveCoding", "Varve"]
let testing: [Target.Dependency] = objects + ["VarveTesting"]
let simulation: [Target.Dependency] = testing + ["VarveEncryption", "CrashSimulation"]
let replication: [Target.Dependency] = ["VarveReplication"]

#if canImport(Darwin)
  let isAppleHost: Bool = true
#else
  let isAppleHost: Bool = false
#endif

// Linux uses the system's liblz4. Apple's systems have none, and get CVarveLZ4, which VARVE_LZ4=own chooses anywhere.
// A build that cannot use liblz4 does not even declare it, or Xcode would warn that it is missing.
let hasLiblz4: Bool = !isAppleHost && Context.environment["VARVE_LZ4"] != "own"
let apple: [Platform] = [.iOS, .macOS, .macCatalyst, .tvOS, .visionOS, .watchOS]
let liblz4: [Target.Dependency] = hasLiblz4 ? [.target(name: "CLZ4", condition: .when(platforms: [.linux]))] : []
let codec: [Target.Dependency] =
  liblz4 + [.target(name: "CVarveLZ4", condition: hasLiblz4 ? .when(platforms: apple) : nil)]
let codecSettings: [SwiftSetting] = hasLiblz4 ? [.define("LIBLZ4", .when(platforms: [.linux]))] : []

// Apple's systems have CryptoKit. Only a program that uses VarveEncryption needs libcrypto or its headers.
let libcrypto: [Target.Dependency] =
  isAppleHost ? [] : [.target(name: "CLibcrypto", condition: .when(platforms: [.linux]))]

// A resource makes its target link Foundation, so only Apple's builds, which need the privacy manifest, have one.
let privacyManifest: String = "PrivacyInfo.xcprivacy"

let package = Package(
  name: "Varve",
  platforms: [.iOS(.v18), .macOS(.v15)],
  products: [
    .library(name: "Varve", targets: ["Varve", "VarveCoding", "VarveEngine", "VarveBase"]),
    .library(name: "VarveEngine", targets: ["VarveEngine", "VarveBase"]),
    .library(name: "VarveTesting", targets: ["VarveTesting", "Varve", "VarveCoding", "VarveEngine", "VarveBase"]),
    .library(name: "VarveEncryption", targets: ["VarveEncryption", "VarveEngine", "VarveBase"]),
    .library(
      name: "VarveReplication", targets: ["VarveReplication", "Varve", "VarveCoding", "VarveEngine", "VarveBase"]),
    .executable(name: "varvectl", targets: ["varvectl"]),
  ],
  targets: [
    .target(name: "CVarve"),
    .target(name: "CVarveLZ4"),
    .target(name: "VarveBase", dependencies: ["CVarve"]),
    .target(
      name: "VarveEngine", dependencies: ["CVarve", "VarveBase"] + codec, exclude: isAppleHost ? [] : [privacyManifest],
      resources: isAppleHost ? [.copy(privacyManifest)] : [], swiftSettings: codecSettings),
    .target(name: "VarveEncryption", dependencies: engine + libcrypto),
    .target(name: "VarveCoding", dependencies: ["VarveBase"]),
    .target(name: "Varve", dependencies: engine + ["VarveCoding"]),
    .target(name: "VarveTesting", dependencies: objects),
    .target(name: "CVarveHTTP", linkerSettings: [.linkedLibrary("curl", .when(platforms: [.linux, .macOS]))]),
    .target(name: "VarveReplication", dependencies: objects + ["CVarveHTTP"]),
    .executableTarget(name: "varvectl", dependencies: objects + replication + ["VarveEncryption"]),
    .executableTarget(name: "todo", dependencies: objects),
    .testTarget(
      name: "VarveToolTests", dependencies: objects + replication + ["VarveEncryption", "varvectl", "todo"],
      exclude: ["Golden"]),
    .testTarget(name: "VarveEngineTests", dependencies: engine + ["CVarve"]),
    .testTarget(name: "VarveEncryptionTests", dependencies: engine + ["VarveEncryption"]),
    .testTarget(name: "VarveLZ4Tests", dependencies: ["CVarveLZ4"] + liblz4, swiftSettings: codecSettings),
    .testTarget(name: "VarveCodingTests", dependencies: ["VarveCoding", "VarveBase"]),
    .testTarget(name: "VarveTests", dependencies: testing),
    .testTarget(name: "VarveQueryTests", dependencies: objects),
    .target(name: "CrashSimulation", dependencies: testing + ["VarveEncryption"], path: "Tests/CrashSimulation"),
    .target(name: "Fuzzers", dependencies: simulation + ["CVarve"], path: "Tests/Fuzzers"),
    .executableTarget(name: "varve-soak", dependencies: simulation, path: "Tests/Soak"),
    .testTarget(name: "VarveCrashTests", dependencies: simulation + ["Fuzzers", "varve-soak"]),
    .testTarget(name: "VarveReplicationTests", dependencies: simulation + replication + ["varvectl"]),
  ],
  swiftLanguageModes: [.v6]
)

if !isAppleHost { package.targets.append(.systemLibrary(name: "CLibcrypto")) }

if hasLiblz4 {
  package.targets.append(.systemLibrary(name: "CLZ4", pkgConfig: "liblz4", providers: [.apt(["liblz4-dev"])]))
}

// Tests are slow to optimize, so CI's release build optimizes only what they test.
// The coder's tests are the exception, since much of the coder is inlined into its callers.
if Context.environment["VARVE_TESTS"] == "unoptimized" {
  for target in package.targets where target.isTest && target.name != "VarveCodingTests" {
    target.swiftSettings = (target.swiftSettings ?? []) + [.unsafeFlags(["-Onone"])]
  }
}
