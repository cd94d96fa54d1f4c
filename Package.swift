// swift-tools-version: 6.2
import PackageDescription

// The package manager rebuilds a target only when a module that it names directly has changed. So products and targets
// name every module that they see, or a change to the engine would leave them with stale struct layouts.
let objects: [Target.Dependency] = ["Varve", "VarveEngine"]
let testing: [Target.Dependency] = objects + ["VarveTesting"]
let simulation: [Target.Dependency] = testing + ["CrashSimulation"]

let package = Package(
  name: "Varve",
  platforms: [.macOS(.v26)],
  products: [
    .library(name: "Varve", targets: ["Varve", "VarveEngine"]),
    .library(name: "VarveEngine", targets: ["VarveEngine"]),
    .library(name: "VarveTesting", targets: ["VarveTesting", "Varve", "VarveEngine"]),
    .executable(name: "varvectl", targets: ["varvectl"]),
  ],
  targets: [
    .systemLibrary(name: "CLZ4", pkgConfig: "liblz4", providers: [.apt(["liblz4-dev"]), .brew(["lz4"])]),
    .target(name: "CVarve"),
    .target(name: "VarveEngine", dependencies: ["CLZ4", "CVarve"]),
    .target(name: "Varve", dependencies: ["VarveEngine"]),
    .target(name: "VarveTesting", dependencies: objects),
    .executableTarget(name: "varvectl", dependencies: objects),
    .executableTarget(name: "todo", dependencies: objects),
    .testTarget(name: "VarveToolTests", dependencies: objects + ["varvectl", "todo"], exclude: ["Golden"]),
    .testTarget(name: "VarveEngineTests", dependencies: ["VarveEngine", "CVarve"]),
    .testTarget(name: "VarveTests", dependencies: testing),
    .testTarget(name: "VarveQueryTests", dependencies: objects),
    .target(name: "CrashSimulation", dependencies: testing, path: "Tests/CrashSimulation"),
    .target(name: "Fuzzers", dependencies: simulation + ["CVarve"], path: "Tests/Fuzzers"),
    .executableTarget(name: "varve-soak", dependencies: simulation, path: "Tests/Soak"),
    .testTarget(name: "VarveCrashTests", dependencies: simulation + ["Fuzzers", "varve-soak"]),
  ],
  swiftLanguageModes: [.v6]
)
