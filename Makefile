# The everyday commands. CMake does the building; see docs/development.md.
BUILD ?= build
VENV ?= build/venv
CMAKE_FLAGS ?=
FUZZ_SECONDS ?= 600
# The end-to-end files that would take `make test` past ten minutes. `make test SKIP=` runs them too.
SKIP ?= crashes cluster_nodes cluster_chaos kafka_chaos deploy packaging
export PROMSEL_BIN = $(abspath $(BUILD))/promsel
export PROMSEL_KAFKA = $(abspath $(VENV))/kafka

.PHONY: promsel programs package demo cluster test test-sanitized test-threads test-interop test-image
.PHONY: fuzz soak lint format bench bench-sql bench-panel bench-writes bench-overload bench-cluster bench-hbase clean
.NOTPARALLEL:

promsel: configure
	cmake --build $(BUILD) --target promsel

programs: configure
	cmake --build $(BUILD)

package: promsel package-tools
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

demo: promsel
	cmake --build $(BUILD) --target generate
	@scripts/demo.sh $(BUILD) $(ARGS)

cluster: promsel cluster-tools
	@scripts/cluster.sh $(BUILD)/promsel $(VENV)/kafka $(BUILD)/cluster $(ARGS)

test: programs test-tools
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel 4
	$(VENV)/bin/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder \
	  $(SKIP:%=--ignore=tests/e2e/test_%.py) $(ARGS)

test-sanitized:
	G_SLICE=always-malloc $(MAKE) test BUILD=$(BUILD)/sanitized \
	  CMAKE_FLAGS='$(CMAKE_FLAGS) -DPROMSEL_SANITIZE=address,undefined'

test-interop: promsel test-tools java-tools
	$(VENV)/bin/pytest tests/interop --tb=short $(ARGS)

test-image: test-tools image-tools
	$(VENV)/bin/pytest tests/image --tb=short $(ARGS)

# Warnings are left to GCC's build.
FUZZ_FLAGS = -DCMAKE_C_COMPILER=clang-14 -DPROMSEL_SANITIZE=address,undefined,fuzzer-no-link \
  -DCMAKE_BUILD_TYPE=Fuzz -DCMAKE_C_FLAGS="-O1 -gline-tables-only -w"

fuzz: fuzz-tools
	$(MAKE) configure BUILD=$(BUILD)/fuzz CMAKE_FLAGS='$(CMAKE_FLAGS) $(FUZZ_FLAGS)'
	cmake --build $(BUILD)/fuzz --target fuzzer
	scripts/fuzz.sh $(BUILD)/fuzz/tests/fuzz/fuzzer $(BUILD)/fuzz/runs $(FUZZ_SECONDS) $(ARGS)

THREADS_FLAGS = -DCMAKE_C_COMPILER=clang-14 -DPROMSEL_SANITIZE=thread \
  -DCMAKE_BUILD_TYPE=Threads -DCMAKE_C_FLAGS="-O1 -gline-tables-only -w"

test-threads: fuzz-tools test-tools
	$(MAKE) configure BUILD=$(BUILD)/threads CMAKE_FLAGS='$(CMAKE_FLAGS) $(THREADS_FLAGS)'
	tests/threads/run.sh $(BUILD)/threads $(VENV) $(ARGS)

soak: promsel test-tools
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/soak.py $(ARGS)

lint: programs lint-tools java-tools
	scripts/lint.sh check $(BUILD) $(VENV)

format: lint-tools java-tools
	scripts/lint.sh format $(BUILD) $(VENV)

bench: promsel bench-tools
	cmake --build $(BUILD) --target generate client read-column
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench.py --build $(BUILD) $(ARGS)

bench-sql: promsel bench-tools
	cmake --build $(BUILD) --target generate client
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench_sql.py --build $(BUILD) $(ARGS)

bench-panel: promsel bench-tools
	cmake --build $(BUILD) --target generate clicks
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench_panel.py --build $(BUILD) $(ARGS)

bench-writes: promsel bench-tools
	cmake --build $(BUILD) --target generate client upserts
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench_writes.py --build $(BUILD) $(ARGS)

bench-overload: promsel bench-tools
	cmake --build $(BUILD) --target generate
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench_overload.py --build $(BUILD) $(ARGS)

bench-cluster: promsel bench-tools
	cmake --build $(BUILD) --target generate client
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench_cluster.py --build $(BUILD) $(ARGS)

bench-hbase: promsel test-tools java-tools
	cmake --build $(BUILD) --target replay
	PYTHONPATH=tests/e2e:tests/interop $(VENV)/bin/python tests/bench/bench_hbase.py --build $(BUILD) $(ARGS)

clean:
	rm -rf $(BUILD)

.PHONY: configure
configure:
	@scripts/install.sh build
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(CMAKE_FLAGS)

%-tools:
	@scripts/install.sh $* $(VENV)
