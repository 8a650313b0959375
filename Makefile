# The everyday commands. CMake does the building; see docs/development.md.
BUILD ?= build
VENV ?= build/venv
CMAKE_FLAGS ?=
export PROMSEL_BIN = $(abspath $(BUILD))/promsel

.PHONY: promsel programs demo test test-sanitized test-interop lint format bench bench-hbase clean
.NOTPARALLEL:

promsel: configure
	cmake --build $(BUILD) --target promsel

programs: configure
	cmake --build $(BUILD)

demo: promsel
	cmake --build $(BUILD) --target generate
	@scripts/demo.sh $(BUILD) $(ARGS)

test: programs test-tools
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --parallel $$(nproc)
	$(VENV)/bin/pytest $(ARGS)

test-sanitized:
	G_SLICE=always-malloc $(MAKE) test BUILD=$(BUILD)/sanitized \
	  CMAKE_FLAGS='$(CMAKE_FLAGS) -DPROMSEL_SANITIZE=address,undefined'

test-interop: promsel test-tools java-tools
	$(VENV)/bin/pytest tests/interop --tb=short $(ARGS)

lint: programs lint-tools java-tools
	scripts/lint.sh check $(BUILD) $(VENV)

format: lint-tools java-tools
	scripts/lint.sh format $(BUILD) $(VENV)

bench: promsel bench-tools
	cmake --build $(BUILD) --target generate client read-column
	PYTHONPATH=tests/e2e $(VENV)/bin/python tests/bench/bench.py --build $(BUILD) $(ARGS)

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
