// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "Varve",
  platforms: [.macOS(.v26)],
  products: [
    .library(name: "Varve", targets: ["Varve"]),
    .library(name: "VarveEngine", targets: ["VarveEngine"]),
    .library(name: "VarveTesting", targets: ["VarveTesting"]),
    .executable(name: "varvectl", targets: ["varvectl"]),
  ],
  targets: [
    .systemLibrary(name: "CLZ4", pkgConfig: "liblz4", providers: [.apt(["liblz4-dev"]), .brew(["lz4"])]),
    .target(name: "CVarve"),
    .target(name: "VarveEngine", dependencies: ["CLZ4", "CVarve"]),
    .target(name: "Varve", dependencies: ["VarveEngine"]),
    .target(name: "VarveTesting", dependencies: ["Varve", "VarveEngine"]),
    .executableTarget(name: "varvectl", dependencies: ["Varve", "VarveEngine"]),
    .executableTarget(name: "todo", dependencies: ["Varve"]),
    .testTarget(name: "VarveToolTests", dependencies: ["Varve", "varvectl", "todo"], exclude: ["Golden"]),
    .testTarget(name: "VarveEngineTests", dependencies: ["VarveEngine", "CVarve"]),
    .testTarget(name: "VarveTests", dependencies: ["Varve", "VarveTesting"]),
    .testTarget(name: "VarveQueryTests", dependencies: ["Varve"]),
    .target(name: "CrashSimulation", dependencies: ["VarveTesting"], path: "Tests/CrashSimulation"),
    .target(name: "Fuzzers", dependencies: ["CrashSimulation", "CVarve"], path: "Tests/Fuzzers"),
    .executableTarget(name: "varve-soak", dependencies: ["CrashSimulation"], path: "Tests/Soak"),
    .testTarget(name: "VarveCrashTests", dependencies: ["CrashSimulation", "Fuzzers", "varve-soak"]),
  ],
  swiftLanguageModes: [.v6]
)
