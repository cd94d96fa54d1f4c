// swift-tools-version: 6.2
import PackageDescription

let package = Package(
  name: "Varve",
  platforms: [.macOS(.v26)],
  products: [
    .library(name: "Varve", targets: ["Varve"]),
    .library(name: "VarveEngine", targets: ["VarveEngine"]),
    .library(name: "VarveTesting", targets: ["VarveTesting"]),
  ],
  targets: [
    .systemLibrary(name: "CLZ4", pkgConfig: "liblz4", providers: [.apt(["liblz4-dev"]), .brew(["lz4"])]),
    .target(name: "CVarve"),
    .target(name: "VarveEngine", dependencies: ["CLZ4", "CVarve"]),
    .target(name: "Varve", dependencies: ["VarveEngine"]),
    .target(name: "VarveTesting", dependencies: ["Varve", "VarveEngine"]),
    .testTarget(name: "VarveEngineTests", dependencies: ["VarveEngine", "CVarve"]),
    .testTarget(name: "VarveTests", dependencies: ["Varve", "VarveTesting"]),
    .testTarget(name: "VarveCrashTests", dependencies: ["VarveTesting"]),
  ],
  swiftLanguageModes: [.v6]
)
