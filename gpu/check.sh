#!/usr/bin/env bash
# Builds the GPU kernels without TensorFlow, checks them, runs the sanitizers and times them.
# It needs nvcc, CMake, Ninja, and in Python: NumPy, ml_dtypes, pybind11, pytest and PyTorch.
#
#   gpu/check.sh [--emulated] [build] [test] [sanitize] [bench]
#
# Without steps it takes all four. --emulated rehearses on the host, under AddressSanitizer.
# TFSO_CUDA, TFSO_CUDA_ARCHITECTURES, WERROR and RESULTS mean what they do to `make`, so
# TFSO_CUDA=ON lets the build step run on a machine with no GPU.
set -euo pipefail
cd "$(dirname "$0")/.."

python=$(command -v "${PYTHON:-python3}")
emulated=OFF build=$PWD/build-gpu-check run=("$python")
if [ "${1:-}" = --emulated ]; then
  shift
  emulated=ON build+=-emulated
  # The sanitizer must load first, and needs the C++ runtime beside it to follow exceptions.
  preload="$(c++ -print-file-name=libasan.so) $(c++ -print-file-name=libstdc++.so)"
  run=(env LD_PRELOAD="$preload" ASAN_OPTIONS=detect_leaks=0 "$python")
fi
export PYTHONPATH=$build:$PWD PYTHONUNBUFFERED=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
tests=(-m pytest -q --capture=sys -p no:cacheprovider gpu/check/test_*.py)
small=(-k "not large")

for step in ${*:-build test sanitize bench}; do
  echo "== $step, at $SECONDS s"
  case $step/$emulated in
    build/*)
      cmake -S gpu/check -B "$build" -G Ninja -DEMULATED=$emulated -DPython_EXECUTABLE="$python" \
        -DTFSO_CUDA="${TFSO_CUDA:-NATIVE}" -DTFSO_CUDA_ARCHITECTURES="${TFSO_CUDA_ARCHITECTURES:-}" \
        -DTFSO_WERROR="${WERROR:-OFF}" --no-warn-unused-cli
      cmake --build "$build" ;;
    test/OFF) "${run[@]}" "${tests[@]}" ;;
    test/ON) "${run[@]}" "${tests[@]}" "${small[@]}" ;;
    sanitize/OFF)
      for tool in memcheck racecheck synccheck; do
        compute-sanitizer --tool $tool --error-exitcode 1 "${run[@]}" "${tests[@]}" "${small[@]}"
      done ;;
    sanitize/ON) echo "The tests already ran under AddressSanitizer." ;;
    bench/*) PYTHONPATH+=:$PWD/gpu/check "${run[@]}" -m bench --out "${RESULTS:-out/bench}" ;;
    *) echo "Unknown step: $step" >&2; exit 2 ;;
  esac
done
echo "== done, at $SECONDS s"
