# Each target sets up what it needs, in a virtual environment of its own. docs/building.md describes
# the targets and these options.
PYTHON ?= python3
VENV ?= .venv
WERROR ?= OFF
JOBS ?= $(shell nproc)
RESULTS ?= out/bench

BIN := $(abspath $(VENV))/bin
SITE_PACKAGES = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
CPP_FILES = $(shell find benchmarks cc gpu examples tests -name '*.c' -o -name '*.cc' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
export PATH := $(BIN):$(PATH)
# pip spends half its time compiling modules that are never imported, so `venv` leaves that to the
# first import. Python must then be allowed to keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: build build-tests demo test test-slow test-bazel test-dist dist docs tables lint format bench venv clean

# CMake and Ninja know what is out of date, and take under a second to find that nothing is. The
# library goes into the environment, and the .pth file lets it import the Python sources from here.
# `tso` stands in for the command that pip would install.
build: venv
	$(BIN)/cmake -S . -B build -G Ninja -DPython_EXECUTABLE=$(BIN)/python -DTFSO_WERROR=$(WERROR) \
	  -DTFSO_CUDA=$(or $(TFSO_CUDA),NATIVE) -DTFSO_CUDA_ARCHITECTURES=$(TFSO_CUDA_ARCHITECTURES)
	$(BIN)/cmake --build build --parallel $(JOBS)
	$(BIN)/cmake --install build --prefix $(SITE_PACKAGES)
	echo $(CURDIR) > $(SITE_PACKAGES)/tf_sparse_ops.pth
	printf '#!/bin/sh\nexec "$(BIN)/python" -m tf_sparse_ops "$$@"\n' > $(BIN)/tso
	chmod +x $(BIN)/tso

build-tests: build
	$(BIN)/cmake --build build --parallel $(JOBS) --target tf_sparse_ops_fake_gpu \
	  tf_sparse_ops_sanitized tf_sparse_ops_simulated

demo: build
	rm -rf out/demo
	$(BIN)/python examples/scenes.py out/demo
	$(BIN)/tso train out/demo/train --test out/demo/test --out out/demo/model.keras --steps 300
	$(BIN)/tso evaluate out/demo/model.keras out/demo/test --json out/demo/scores.json
	$(BIN)/tso predict out/demo/model.keras out/demo/test --out out/demo/classified --confidence

PYTEST = -m pytest --numprocesses 2 --dist loadgroup --durations 15 -m "$(MARKS)"
# Every op, and of whole models what the device can change: placement, fitting and export.
ON_FAKE_GPU = \
  $(addprefix tests/layers/test_contract.py::test_, fit_evaluate_predict exported_models_run_in_a_new_process) \
  $(addprefix tests/layers/test_, detector.py attention_placement.py) \
  $(addprefix tests/loops/test_, default_compile.py padding.py) \
  'tests/deploy/test_portable_export.py::test_it_runs_in_a_process_without_the_package[pooling]' \
  tests/gpu/on_fake_gpu tests/ops
test: MARKS = not slow
test-slow: MARKS = slow
test test-slow: build-tests
	$(BIN)/python $(PYTEST)
	$(BIN)/python -m tests.gpu.fake_gpu $(PYTEST) $(ON_FAKE_GPU)

test-bazel: venv
	bazel test $(BAZEL_OPTIONS) //...
	bazel build --nobuild --config=cuda //:library
	rm -rf out/bazel
	./pip_pkg.sh out/bazel $(BAZEL_OPTIONS)
	tests/wheel/check.sh out/bazel/*.whl

test-dist: dist
	tests/wheel/check.sh dist/tf_sparse_ops-*.whl

# `python -m build` makes the sdist, and the wheel from that. With the build folder where `make build`
# has it, and the compiler under the name that CMake gives it there, ccache already holds the
# objects. TensorFlow's libraries come from TensorFlow's own wheel.
dist: venv
	rm -rf out/dist dist/tf_sparse_ops-*
	CXX="$${CXX:-c++}" $(BIN)/python -m build --no-isolation --outdir out/dist \
	  --config-setting=build-dir=build --config-setting=cmake.define.TFSO_WERROR=$(WERROR)
	$(BIN)/auditwheel repair --exclude 'libtensorflow*' --wheel-dir dist out/dist/*.whl
	cp out/dist/*.tar.gz dist

# The pages keep their places relative to each other, so that one link works here and in the site.
docs: venv
	rm -rf out/manual
	mkdir -p out/manual
	cp --parents *.md docs/*.md docs/*.png out/manual
	$(BIN)/zensical build --clean --strict

tables: build
	$(BIN)/python -m docs.tools.tables
	$(BIN)/python -m docs.tools.unet_chart

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)

format: venv
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CPP_FILES)

bench: build $(VENV)/.peers
	$(BIN)/cmake --build build --parallel $(JOBS) --target tf_sparse_ops_simulated
	$(BIN)/python -m benchmarks --out $(RESULTS) $(SUITES)

venv: $(VENV)/.ready

clean:
	rm -rf build build-gpu-check build-gpu-check-emulated out

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.ready: requirements-dev.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile -r $<
	$(BIN)/pip install --quiet --no-compile --no-deps --upgrade --target $(VENV)/onnxruntime-oldest \
	  'onnxruntime==1.20.*'
	touch $@

$(VENV)/.peers: $(VENV)/.ready benchmarks/requirements.txt
	$(BIN)/pip install --quiet -r benchmarks/requirements.txt
	touch $@
