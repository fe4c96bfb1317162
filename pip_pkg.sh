#!/usr/bin/env bash
# Builds the wheel with Bazel.
#
#   ./pip_pkg.sh [FOLDER [BAZEL_OPTION...]]    # such as: ./pip_pkg.sh dist --config=cuda
set -euo pipefail

if [ -z "${BUILD_WORKING_DIRECTORY:-}" ]; then
  folder=$(realpath -m "${1:-dist}")
  cd "$(dirname "$0")"
  exec bazel run "${@:2}" //:pip_pkg -- "$folder"
fi

# Bazel has started this among its runfiles, where the library lies in the package. pip then takes
# the metadata from pyproject.toml, and compiles nothing.
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -rL README.md build_support pyproject.toml tf_sparse_ops "$stage"
chmod -R u+w "$stage"
python=$(realpath "$PYTHON")
cd "$BUILD_WORKING_DIRECTORY"
"$python" -m pip wheel --no-build-isolation --no-deps --wheel-dir "${1:-dist}" "$stage" \
  --config-settings=wheel.cmake=false --config-settings=wheel.platlib=true
