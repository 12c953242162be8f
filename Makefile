export CGO_ENABLED := 0
# One flag for every command, so that programs, tests and linters share compiled packages.
export GOFLAGS := -trimpath $(GOFLAGS)

# What the rungs need from the system, as command:package.
WASM_NEEDS := npm:npm
LINUX_NEEDS := gcc:gcc pip3:python3-pip mmdebstrap:mmdebstrap mkfs.erofs:erofs-utils newuidmap:uidmap \
	/usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring qemu-system-x86_64:qemu-system-x86
TEST_NEEDS := node:nodejs python3:python3 curl:curl /usr/include/stdio.h:libc6-dev redis-server:redis-server chromium:chromium

.PHONY: run build dist test test-cpython test-firecracker lint bench soak

run: build
	@scripts/need $(WASM_NEEDS)
	@scripts/need $(LINUX_NEEDS) || echo "Going on: Wasm needs none of them, and 'bin/rung doctor' says which rungs do."
	@bin/rung serve

build:
	go build -o bin/ ./cmd/rung
	@# With no commit stamped in it, an unchanged agent keeps its snapshots.
	go build -buildvcs=false -o bin/ ./cmd/rung-guest

# GOOS and GOARCH choose the target. DIST holds flags, which `make dist DIST=-h` lists.
dist:
	@scripts/need $(WASM_NEEDS) $(filter-out qemu-% pip3:% mkfs.%,$(LINUX_NEEDS)) dpkg-deb:dpkg git:git
	GOOS= GOARCH= go run ./deploy/dist -os "$(GOOS)" -arch "$(GOARCH)" $(DIST)

test: build
	@scripts/need $(WASM_NEEDS) $(LINUX_NEEDS) $(TEST_NEEDS) || [ -z "$$CI" ]
	RUNG_VMM=qemu RUNG_ALLOW_EMULATED_VM=true bin/rung setup
	go test -count=1 -timeout 75m ./microvm ./... # the slowest starts first

# CPython's own tests, on Wasm beside gVisor. ARGS are flags for the test, such as -run /test_json.
test-cpython: build
	@scripts/need $(WASM_NEEDS) $(LINUX_NEEDS)
	RUNG_TIERS=wasm,gvisor RUNG_PYTHON_ENGINE=tuned bin/rung setup
	cd tiers/conformance && go test -timeout 0 -run TestCPython -cpython $(ARGS)

# FIRECRACKER and JAILER name the two programs, if they aren't on PATH. ARGS are flags for the tests.
test-firecracker:
	@scripts/need $(LINUX_NEEDS)
	RUNG_FIRECRACKER="$(or $(FIRECRACKER),$(RUNG_FIRECRACKER))" RUNG_JAILER="$(or $(JAILER),$(RUNG_JAILER))" scripts/test-firecracker $(ARGS)

lint:
	@scripts/lint

bench: build
	@scripts/need $(WASM_NEEDS) $(LINUX_NEEDS) $(TEST_NEEDS) bwrap:bubblewrap /usr/share/doc/python3-venv:python3-venv
	bin/rung setup
	go run ./bench $(BENCH)

# SOAK are further flags, such as -soak 3m or -seed 7.
soak: build
	@scripts/need $(WASM_NEEDS) $(LINUX_NEEDS) redis-server:redis-server
	RUNG_VMM=$(or $(RUNG_VMM),auto) RUNG_ALLOW_EMULATED_VM=true bin/rung setup
	CI=true RUNG_VMM=$(or $(RUNG_VMM),auto) go test ./soak -count=1 -v -timeout 2h -run TestSoak -artifacts -outputdir $(CURDIR)/bin -soak 20m $(SOAK)
