#!/usr/bin/env bash
# Installs a wheel in a new environment outside the checkout, and runs the README's model and `tso`.
#
#   tests/wheel/check.sh WHEEL
set -euo pipefail

wheel=$(realpath "$1")
here=$(realpath "$(dirname "$0")")
python=$(command -v "${PYTHON:-python3}")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH

# The new environment borrows this Python's packages, which saves installing TensorFlow again. pip
# has no index, so it fails unless those meet the wheel's requirements.
"$python" -m venv --without-pip venv
find_packages='import sysconfig; print(sysconfig.get_path("platlib"))'
"$python" -c "$find_packages" > "$(venv/bin/python -c "$find_packages")/borrowed.pth"
venv/bin/python -m pip install --quiet --no-index "$wheel"
venv/bin/python "$here/readme_model.py"
venv/bin/tso check --points 100 --ops Prune
