# Each target sets up what it needs, in a virtual environment of its own.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
CPP_FILES := $(shell find cc gpu examples tests -name '*.c' -o -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
export PATH := $(BIN):$(PATH)

.PHONY: build demo test test-slow test-bazel lint format bench clean

build: $(VENV)/.built

demo: build
	$(BIN)/python examples/segment.py

test: MARKS = not slow
test-slow: MARKS = slow
test test-slow: build
	$(BIN)/cmake --build build --target tf_sparse_ops_emulated tf_sparse_ops_sanitized
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup --durations 15 -m "$(MARKS)"

test-bazel: $(VENV)/.ready
	bazel test $(BAZEL_OPTIONS) //...
	./pip_pkg.sh out/bazel $(BAZEL_OPTIONS)

lint: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: $(VENV)/.ready
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CPP_FILES)

bench: build $(VENV)/.peers
	$(BIN)/python -m benchmarks $(SUITES)

clean:
	rm -rf build out $(VENV)/.installed

$(VENV)/.ready: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r $<
	touch $@

# An edited kernel goes straight to CMake, since pip would configure it all over again.
$(VENV)/.built: $(VENV)/.installed $(CPP_FILES)
	$(BIN)/cmake --build build
	$(BIN)/cmake --install build --prefix "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')"
	touch $@

$(VENV)/.installed: $(VENV)/.ready pyproject.toml CMakeLists.txt gpu/kernels.cmake build_support/settings.json
	$(BIN)/pip install --verbose --no-build-isolation --no-deps --editable . \
	  --config-settings=build-dir=build --config-settings=cmake.define.TFSO_WERROR=$(or $(WERROR),OFF)
	touch $@

$(VENV)/.peers: $(VENV)/.ready benchmarks/requirements.txt
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	touch $@
