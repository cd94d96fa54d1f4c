PREFIX ?= /usr/local
SWIFT_FLAGS ?=
# What `make bench` passes on, such as ARGS="get scan --quick". ARGS=--help lists the choices.
ARGS ?=

.PHONY: build test demo install uninstall bench lint format api-baseline golden clean lz4 peers

build: lz4
	swift build $(SWIFT_FLAGS)

test: lz4
	swift test $(SWIFT_FLAGS)

demo: lz4
	swift build $(SWIFT_FLAGS) --product todo
	@set -e; folder=$$(mktemp -d); trap 'rm -r "$$folder"' EXIT; \
	todo="$$(swift build $(SWIFT_FLAGS) --show-bin-path)/todo"; \
	for words in 'add Buy milk' 'add Water the plants' 'add Call Ada' list 'done 1' 'remove 2' list; do \
	  printf '\n$$ todo %s\n' "$$words"; "$$todo" --file "$$folder/todo.varve" $$words; \
	done; \
	printf '\nEach command was a new launch on one file. Try it yourself: swift run todo add Read the manual\n'

# The Swift runtime is linked in, so the tool keeps working when the toolchain moves.
install: lz4
	swift build -c release --static-swift-stdlib --product varvectl $(SWIFT_FLAGS)
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -s "$$(swift build -c release $(SWIFT_FLAGS) --show-bin-path)/varvectl" "$(DESTDIR)$(PREFIX)/bin/varvectl"

uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/varvectl"

# A cached build plan would miss the files that Varve has gained since.
bench: lz4 peers
	@swift build -c release --package-path Benchmarks --disable-build-manifest-caching $(SWIFT_FLAGS) >&2
	@Benchmarks/.build/release/varve-bench $(ARGS)

SWIFT_CODE = Package.swift Sources Tests Benchmarks/Package.swift Benchmarks/Sources .ci/outside

lint:
	swift format lint --strict --parallel --recursive $(SWIFT_CODE)

format:
	swift format --in-place --parallel --recursive $(SWIFT_CODE)

# Accepts the present public API as the one that later changes must not break.
api-baseline: build
	bash .ci/check-api --accept

# Writes a new folder of golden stores. See Tests/VarveToolTests/Golden/README.md.
golden: lz4
	@test -n "$(NAME)" || { echo "Name the new folder: make golden NAME=format-2" >&2; exit 2; }
	VARVE_NEW_GOLDEN="$(NAME)" swift test $(SWIFT_FLAGS) --filter todaysWriterMakesTheSameKeysAndValues

clean:
	rm -rf .build Benchmarks/.build

lz4:
	@pkg-config --exists liblz4 2>/dev/null || test -f /usr/include/lz4.h || bash .ci/install-packages liblz4-dev

peers:
	@bash .ci/install-packages liblmdb-dev libsqlite3-dev libleveldb-dev librocksdb-dev unicode-data

# The long runs, which docs/testing.md describes.
.PHONY: soak fuzz mutate tsan
STATES ?= 5000000
KILLS ?= 1000
SEED ?= 0
FUZZ_SECONDS ?= 600

soak: lz4
	swift build -c release --product varve-soak
	.build/release/varve-soak simulate $(STATES) $(SEED)
	.build/release/varve-soak kill $(KILLS) $(SEED)
	bash Tests/Scripts/fuzz $(FUZZ_SECONDS)

fuzz: lz4
	bash Tests/Scripts/fuzz $(FUZZ_SECONDS) $(ARGS)

mutate: lz4
	bash Tests/Scripts/mutate "$(ARGS)"

tsan: lz4
	swift test --scratch-path .build/tsan --sanitize=thread --filter \
	  'BacklogTests|ConcurrencyTests|GroupCommitTests|TransferTests|AsyncSaveTests|ObservationTests|SharedBetweenThreads|FromManyTasks'
