// swift-tools-version: 6.2
import PackageDescription

// A package of its own, so that the peers never become dependencies of Varve.
let package = Package(
  name: "VarveBenchmarks",
  platforms: [.macOS(.v26)],
  dependencies: [.package(name: "Varve", path: "..")],
  targets: [
    .systemLibrary(
      name: "CPeers", providers: [.apt(["liblmdb-dev", "libsqlite3-dev", "libleveldb-dev", "librocksdb-dev"])]),
    .executableTarget(
      name: "varve-bench", dependencies: ["CPeers", .product(name: "VarveEngine", package: "Varve")]),
  ],
  swiftLanguageModes: [.v6]
)
