PREFIX ?= /usr/local
SWIFT_FLAGS ?=
# What a target passes on to its program, as in `make bench ARGS="get scan --quick"`. ARGS=--help lists the choices.
ARGS ?=
# A prefix with other builds of the benchmarks' peers, in its include and lib folders. By default they are the system's.
PEERS ?=

IS_LINUX := $(filter Linux,$(shell uname))

.PHONY: build test test-release test-own-lz4 test-bench demo install uninstall bench bench-debug bench-lz4 lint format
.PHONY: api-baseline docs golden clean lz4 libraries test-tools linux peers

build: libraries
	swift build $(SWIFT_FLAGS)

test: libraries test-tools
	swift test $(SWIFT_FLAGS) $(ARGS)

test-release: libraries test-tools
	swift test -c release -Xswiftc -enable-testing $(SWIFT_FLAGS) $(ARGS)

# The same on the LZ4 codec that Apple's platforms use. Testing is enabled by our flag alone, so that 'swift build' with
# OWN_LZ4 runs the very same commands, and can reuse their products.
OWN_LZ4 = -Xswiftc -enable-testing --scratch-path .build/own-lz4
test-own-lz4: libraries test-tools
	VARVE_LZ4=own swift test -c release --disable-testable-imports $(SWIFT_FLAGS) $(OWN_LZ4) $(ARGS)

# Shows that the benchmarks build and run, on the libraries that test-own-lz4 has built. Its times mean nothing.
test-bench: libraries peers
	VARVE_LZ4=own VARVE_TESTS=unoptimized $(BUILD_BENCHMARKS) -c release $(OWN_LZ4)
	.build/own-lz4/release/varve-bench all --tiny --json .build/tiny.json --svg .build/tiny.svg
	$(WITH_S3) .build/own-lz4/release/replica-bench --tiny

demo: lz4
	swift build $(SWIFT_FLAGS) --product todo
	@set -e; folder=$$(mktemp -d); trap 'rm -r "$$folder"' EXIT; \
	todo="$$(swift build $(SWIFT_FLAGS) --show-bin-path)/todo"; \
	for words in 'add Buy milk' 'add Water the plants' 'add Call Ada' list 'done 1' 'remove 2' list; do \
	  printf '\n$$ todo %s\n' "$$words"; "$$todo" --file "$$folder/todo.varve" $$words; \
	done; \
	printf '\nEach command was a new launch on one file. Try it yourself: swift run todo add Read the manual\n'

# On Linux the Swift runtime is linked in, so the tool keeps working when the toolchain moves. macOS has its own.
install: libraries
	swift build -c release $(if $(IS_LINUX),--static-swift-stdlib) --product varvectl $(SWIFT_FLAGS)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -s "$$(swift build -c release $(SWIFT_FLAGS) --show-bin-path)/varvectl" "$(DESTDIR)$(PREFIX)/bin/varvectl"

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/varvectl"

# The prefix's C++ runtime is named outright, or Swift's runtime would load the system's older one first.
PEER_ROOT = $(abspath $(PEERS))
PEER_FLAGS = -Xcc -I$(PEER_ROOT)/include -Xswiftc -L$(PEER_ROOT)/lib -Xlinker -rpath -Xlinker $(PEER_ROOT)/lib \
  $(addprefix -Xlinker ,$(wildcard $(PEER_ROOT)/lib/libstdc++.so.6 $(PEER_ROOT)/lib/libgcc_s.so.1))
# A cached build plan would miss the files that Varve has gained since. The flags of the system's liblz4 would put the
# system's libraries ahead of the prefix's.
BUILD_BENCHMARKS = $(if $(PEERS),PKG_CONFIG_PATH=$(PEER_ROOT)/lib/pkgconfig) \
  swift build --package-path Benchmarks --disable-build-manifest-caching $(SWIFT_FLAGS) $(if $(PEERS),$(PEER_FLAGS))

bench: libraries peers
	@$(BUILD_BENCHMARKS) -c release >&2
	@Benchmarks/.build/release/varve-bench $(ARGS)

# An import in a debug build, against the same in a release build.
bench-debug: libraries peers
	@$(BUILD_BENCHMARKS) -c release >&2
	@$(BUILD_BENCHMARKS) >&2
	@Benchmarks/.build/release/varve-bench app-import app-import-debug --engines varve \
	  --debug-build Benchmarks/.build/debug/varve-bench $(ARGS)

# Our LZ4 codec against liblz4. The package manager compiles C with -O2, Xcode with -Os, and debug builds with -O0.
OPTIMIZE ?= -O2
bench-lz4: linux
	@bash .ci/install-packages liblz4-dev unicode-data
	@mkdir -p .build
	@clang $(OPTIMIZE) -Wall -Werror -I Sources/CVarveLZ4/include Benchmarks/LZ4/lz4-bench.c Sources/CVarveLZ4/*.c \
	  -llz4 -o .build/lz4-bench
	@.build/lz4-bench $(ARGS)

SWIFT_CODE = Package.swift Sources Tests Benchmarks/Package.swift Benchmarks/Sources .ci/outside

lint:
	swift format lint --strict --parallel --recursive $(SWIFT_CODE)

format:
	swift format --in-place --parallel --recursive $(SWIFT_CODE)

# Records the present public API as one that later changes must not break.
api-baseline: build
	@test -n "$(NAME)" || { echo "Name the new baseline: make api-baseline NAME=release-3" >&2; exit 2; }
	bash .ci/check-api --accept "$(NAME)"

docs: linux build
	@bash .ci/install-packages jq
	bash .ci/build-docs

# Writes a new folder of golden stores. See Tests/VarveToolTests/Golden/README.md.
golden: libraries
	@test -n "$(NAME)" || { echo "Name the new folder: make golden NAME=format-3" >&2; exit 2; }
	VARVE_NEW_GOLDEN="$(NAME)" swift test $(SWIFT_FLAGS) --filter todaysWriterMakesTheSameKeysAndValues

clean:
	rm -rf .build Benchmarks/.build

# Only Linux uses liblz4.
lz4:
	@test -z "$(IS_LINUX)" || pkg-config --exists liblz4 2>/dev/null || test -f /usr/include/lz4.h || \
	  bash .ci/install-packages liblz4-dev

# What encryption and replication need besides, and so the tool and the tests. Apple's systems have their own.
libraries:
	@test -z "$(IS_LINUX)" || bash .ci/install-packages liblz4-dev libssl-dev libcurl4-openssl-dev libxml2-dev

# Python drives a terminal and a proxy. SQLite and Unicode's data are the search tests' oracles.
test-tools:
	@test -z "$(IS_LINUX)" || bash .ci/install-packages python3 sqlite3 unicode-data

linux:
	@test -n "$(IS_LINUX)" || { echo "That target needs Linux. On a Mac, try: make test" >&2; exit 2; }

peers: linux
	@test -z "$(PEERS)" || test -f "$(PEERS)/include/rocksdb/c.h" || \
	  { echo "$(PEERS) has no include/rocksdb/c.h. Benchmarks/README.md says how to fill a prefix." >&2; exit 2; }
	@bash .ci/install-packages liblmdb-dev libsqlite3-dev libleveldb-dev librocksdb-dev libsqlcipher0 unicode-data curl

# These start an S3 server on the loopback, which micromamba installs from conda-forge.
.PHONY: test-s3 soak-replication bench-replication
WITH_S3 = bash Tests/Scripts/with-minio
SEEDS ?= 200

test-s3:
	$(WITH_S3) $(MAKE) test ARGS="--filter VarveReplicationTests $(ARGS)"

soak-replication:
	VARVE_SEEDS=$(SEEDS) $(WITH_S3) $(MAKE) test-release ARGS="--filter VarveReplicationTests $(ARGS)"

bench-replication: libraries peers
	@$(BUILD_BENCHMARKS) -c release --product replica-bench >&2
	@$(WITH_S3) Benchmarks/.build/release/replica-bench $(ARGS)

# What stands in for an Apple machine. docs/apple.md says what each shows.
.PHONY: check-apple test-arm64 arm64-tools

check-apple: linux libraries
	@bash .ci/install-packages python3 python3-pip
	python3 .ci/check-apple

test-arm64: arm64-tools
	bash Tests/Scripts/arm64

arm64-tools: linux
	@bash .ci/install-packages qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross

# The long runs, which docs/contributing.md describes.
.PHONY: soak fuzz fuzz-lz4 mutate tsan
STATES ?= 5000000
KILLS ?= 1000
SEED ?= 0
FUZZ_SECONDS ?= 600

soak: linux libraries
	swift build -c release --product varve-soak
	.build/release/varve-soak simulate $(STATES) $(SEED)
	.build/release/varve-soak kill $(KILLS) $(SEED)
	.build/release/varve-soak share $(KILLS) $(SEED)
	bash Tests/Scripts/fuzz $(FUZZ_SECONDS)
	bash Tests/Scripts/fuzz-lz4 $(FUZZ_SECONDS)

fuzz: linux libraries
	bash Tests/Scripts/fuzz $(FUZZ_SECONDS) $(ARGS)

fuzz-lz4: linux lz4
	bash Tests/Scripts/fuzz-lz4 $(FUZZ_SECONDS)

mutate: linux libraries
	bash Tests/Scripts/mutate "$(ARGS)"

tsan: libraries
	bash Tests/Scripts/tsan $(SWIFT_FLAGS)
