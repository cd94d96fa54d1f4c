// swift-tools-version: 6.2
import PackageDescription

// BYTES_ONLY=1 leaves out the object layer, so that a change to the engine is quick to rebuild and measure.
let hasObjects = Context.environment["BYTES_ONLY"] == nil

// A package of its own, so that the peers never become dependencies of Varve.
let package = Package(
  name: "VarveBenchmarks",
  platforms: [.macOS(.v26)],
  dependencies: [.package(name: "Varve", path: "..")],
  targets: [
    .systemLibrary(
      name: "CPeers", providers: [.apt(["liblmdb-dev", "libsqlite3-dev", "libleveldb-dev", "librocksdb-dev"])]),
    .executableTarget(
      name: "varve-bench",
      dependencies: [
        "CPeers", .product(name: hasObjects ? "Varve" : "VarveEngine", package: "Varve"),
        .product(name: "VarveEncryption", package: "Varve"),
      ],
      exclude: hasObjects ? [] : ["Objects"], swiftSettings: hasObjects ? [.define("OBJECTS")] : []),
  ],
  swiftLanguageModes: [.v6]
)

// A program of its own, so that the others' memory and start-up do not include libcurl's.
if hasObjects {
  package.targets.append(
    .executableTarget(name: "replica-bench", dependencies: [.product(name: "VarveReplication", package: "Varve")]))
}

// `make test-bench` takes no times, so it need not wait for the optimizer.
if Context.environment["VARVE_TESTS"] == "unoptimized" {
  for target in package.targets where target.type == .executable {
    target.swiftSettings = (target.swiftSettings ?? []) + [.unsafeFlags(["-Onone"])]
  }
}
