# A thin front on CMake. Every target installs the Debian packages that it is missing.
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
CMAKE_FLAGS ?=

.PHONY: all demo checked sanitized test aarch64 guests test-vm lint fuzz bench install clean \
	test-steps test-kernels test-package deb static

all:
	@scripts/install-packages build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja $(CMAKE_FLAGS) >/dev/null
	@cmake --build build

# Profiles a small program, built as programs ship, and prints its call tree.
demo: all
	@scripts/install-packages demo
	$(CC) -O2 -fomit-frame-pointer -o build/word_count examples/word_count.c
	build/spoor record -o build/demo.spoor -- build/word_count
	@build/spoor export build/demo.spoor -o build/demo.html
	@echo "More: build/spoor report --flat build/demo.spoor, or open build/demo.html"

# The viewer's lints and browser tests. Building spoor needs none of it.
node_modules: package-lock.json
	@npm ci --engine-strict --loglevel=error --ignore-scripts --no-audit --no-fund
	@touch $@

# The same tree with the tests' programs, and warnings as errors.
checked: node_modules
	@scripts/install-packages build test
	@cmake -S . -B build -G Ninja -DSPOOR_TESTS=ON -DSPOOR_WERROR=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build build

sanitized: checked
	@cmake -S . -B build/sanitized -G Ninja -DSPOOR_TESTS=ON -DSPOOR_WERROR=ON \
		-DSPOOR_SANITIZE=address,undefined $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/sanitized --target unit_tests

test: sanitized
	$(PYTHON) -m pytest -n 2 $(TESTS)

# build/aarch64/spoor. Its libraries are unpacked beside the guests' kernels.
aarch64:
	@scripts/install-packages build test vm
	@scripts/unpack-debian build/vm/aarch64 arm64 $$(grep -e '-dev$$' packaging/build-packages.txt) \
		libgcc-12-dev busybox-static linux-perf linux-image-arm64 linux-image-arm64-16k/backports
	@cmake -S . -B build/aarch64 -G Ninja -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake \
		-DSPOOR_WERROR=ON >/dev/null
	@cmake --build build/aarch64

guests: checked aarch64
	@scripts/unpack-debian build/vm/x86_64 amd64 linux-image-amd64 busybox-static

test-vm: guests
	$(PYTHON) -m pytest $(or $(TESTS),tests/vm)

# Single-steps programs in the aarch64 guest, which takes minutes.
test-steps:
	SPOOR_ALL_STEPS=1 $(MAKE) test-vm TESTS=tests/vm/test_unwinding_on_aarch64.py

# The same tests on Linux 5.10, and on 64 KiB pages, for which the first run builds a kernel.
test-kernels: guests
	@scripts/install-packages kernel
	@scripts/unpack-debian build/vm/x86_64-5.10 amd64 linux-image-amd64/bullseye
	@scripts/build-kernel build/vm/aarch64-64k tests/vm/aarch64-64k.config
	SPOOR_KERNELS=other $(PYTHON) -m pytest $(or $(TESTS),tests/vm)

# Apart from `test`, as each of these builds the tree again.
test-package: all
	@scripts/install-packages test ship
	$(PYTHON) -m pytest $(or $(TESTS),tests/package) -o pythonpath=tests/e2e

lint: checked
	@scripts/install-packages lint
	scripts/lint

# FUZZ="NAME SECONDS" explores; the default is a short run from a fixed seed.
FUZZ ?= --runs 20000
fuzz: all
	@scripts/install-packages test
	scripts/fuzz $(FUZZ)

bench: checked
	@scripts/install-packages bench
	$(PYTHON) bench/run.py $(BENCH)

install: all
	cmake --install build --prefix $(PREFIX)
	@if [ -z "$(DESTDIR)" ] && [ -w /etc/ld.so.cache ]; then /sbin/ldconfig; fi

deb:
	@scripts/install-packages build ship
	@cmake -S . -B build/deb -G Ninja -DCMAKE_INSTALL_PREFIX=/usr $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/deb
	scripts/make-deb build/deb

# One file that needs no library on the machine that it is copied to.
static:
	@scripts/install-packages build
	@cmake -S . -B build/static -G Ninja -DSPOOR_STATIC=ON $(CMAKE_FLAGS) >/dev/null
	@cmake --build build/static --target spoor
	@echo "Built build/static/spoor"

clean:
	rm -rf build
