"""Marks and parameters: the slow cases, and those that need the reference data."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from tests.gpu import fake_gpu

_DATA = os.environ.get("TFSO_REFERENCE_DATA")
needs_xla = pytest.mark.skipif(fake_gpu.IS_ACTIVE, reason="XLA cannot compile for a fake GPU")
# For a test that runs long in order to learn, or on real scans. The emulator would take minutes
# over it, and shorter tests run the same layers there.
only_on_the_cpu = pytest.mark.skipif(fake_gpu.IS_ACTIVE, reason="the CPU's run has this long test")
needs_data = pytest.mark.skipif(not _DATA, reason="TFSO_REFERENCE_DATA is not set")


def slow_cases(*cases):
    """Parameters that `make test` leaves to `make test-slow`."""
    return [pytest.param(case, marks=pytest.mark.slow) for case in cases]


def data_path(name):
    return Path(_DATA) / name


def recorded_network(name):
    """A recording's arrays, its settings, and its state dict."""
    arrays = dict(np.load(data_path(f"networks/{name}.npz")))
    state = {key[6:]: values for key, values in arrays.items() if key.startswith("state/")}
    return arrays, json.loads(str(arrays["spec"])), state


def golden_cases(*ops):
    """Parametrizes `case` over the recorded files of these operations."""
    paths = sorted(data_path("golden").glob("*.npz")) if _DATA else []
    cases = [{**np.load(path), "name": path.stem} for path in paths]
    cases = [{**case, **json.loads(str(case["spec"]))} for case in cases]
    params = [pytest.param(case, id=case["name"]) for case in cases if case["op"] in ops]
    assert params or not _DATA, f"no golden file for {ops}"
    return pytest.mark.parametrize("case", params or [pytest.param(None, marks=needs_data)])
