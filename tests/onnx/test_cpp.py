"""What needs ONNX Runtime's headers. TFSO_ONNXRUNTIME names a prefix that has conda-forge's."""

import os
import subprocess

import numpy as np
import pytest

import tf_sparse_ops as tso
from benchmarks.programs import build_onnx_detector, onnxruntime_flags
from tests.helpers import ROOT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("TFSO_ONNXRUNTIME" not in os.environ, reason="TFSO_ONNXRUNTIME is not set"),
]


def test_our_declarations_match_the_real_header():
    source = ROOT / "tests/onnx/api_matches.cc"
    subprocess.run(["c++", "-fsyntax-only", "-I", ROOT, source, *onnxruntime_flags()], check=True)


def test_the_example_goes_from_a_sweep_to_boxes(rng, tmp_path):
    program = build_onnx_detector(tmp_path)
    sizes = {"channels": (4, 4, 4), "map_channels": (4,), "max_boxes": 20, "score_threshold": 0}
    detector, sweep = (
        tso.models.Detector(3, 0.25, (0, 6), **sizes),
        rng.uniform(0, 6, (900, 4)).astype("<f4"),
    )
    inputs = [sweep[None, :, :3], sweep[None, :, 3:]]
    detector(inputs)
    detector.set_weights([w + rng.uniform(-0.1, 0.1, w.shape) for w in detector.weights])
    tso.export_onnx(detector, tmp_path / "detector.onnx")

    def detect(contents):
        (tmp_path / "sweep.bin").write_bytes(contents)
        arguments = (
            tmp_path / "detector.onnx",
            tso.library_path("onnxruntime"),
            tmp_path / "sweep.bin",
        )
        return subprocess.run([program, *arguments], capture_output=True, text=True)

    found = {name: values[0].numpy() for name, values in detector(inputs).items()}
    expected = np.column_stack([found["classes"], found["scores"], found["boxes"]])
    printed = np.float64(detect(sweep.tobytes()).stdout.split()).reshape(-1, 9)
    assert len(printed) > 1
    np.testing.assert_allclose(printed, expected[found["classes"] >= 0], atol=2e-5)
    empty = detect(b"")
    assert (empty.returncode, empty.stdout) == (0, "")
    assert "four float32" in detect(b"12345").stderr
