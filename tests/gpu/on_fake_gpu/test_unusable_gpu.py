"""Where our kernels cannot run on the GPU, the ops run on the CPU after one warning."""

import os
import re

import pytest

from tests.helpers import ROOT, run_forked, run_python

ON_A_BAD_CARD = """
import os, sys
os.dup2(1, 2)  # The warning comes from C++.
import numpy as np, tensorflow as tf
import tf_sparse_ops as tso
from tests.gpu.fake_gpu.journal import card, recording
from tests.helpers import assert_close, assert_equal
from tf_sparse_ops._ops.records.index import all_records, examples, examples_in_one_dtype
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

with card(architecture=int(sys.argv[1]), load_error=int(sys.argv[2])), recording() as journal:
    for example, dtype in examples_in_one_dtype(tf.float32).items():
        with tf.device("/CPU:0"):
            expected = run_example(example, make_inputs(dtype))
        for actual, wanted in zip(run_example(example, make_inputs(dtype)), expected, strict=True):
            (assert_close if actual.dtype.is_floating else assert_equal)(actual, wanted)
    grid = make_inputs(tf.float32).grid
    unet = tso.models.UNet([4, 4], blocks=1)
    assert_close(tf.function(unet)(grid)["features"], unet(grid)["features"])
    try:
        tso.max_pool({**grid, "coords": grid["coords"][::-1]}, 2)
    except tf.errors.InvalidArgumentError as error:
        print("Refused:", error.message)
assert not journal.of("launch")
assert tso.build_info()["gpu_problem"]
"""


@pytest.mark.parametrize(
    ("architecture", "cuda_error", "remedy"),
    [
        (70, 209, "TFSO_CUDA_ARCHITECTURES=70 and nvcc 12"),
        pytest.param(80, 35, "Update the driver", marks=pytest.mark.slow),
    ],
    ids=["an old card", "an old driver"],
)
def test_every_op_falls_back_to_the_cpu(architecture, cuda_error, remedy):
    printed = run_forked("-c", ON_A_BAD_CARD, architecture, cuda_error)
    [warning] = re.findall("WARNING: tf_sparse_ops.*", printed)
    assert "will run on the CPU" in warning
    assert remedy in warning
    assert re.search("Refused: .*sorted", printed)


WITHOUT_GPU_KERNELS = """
import warnings
import numpy as np, tensorflow as tf
import tf_sparse_ops as tso

assert tso.build_info()["cuda"] is None and tf.config.list_physical_devices("GPU")
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    grid, _ = tso.from_coords([[0, 1], [0, 2]], [[1.0], [2.0]])
    convolve = tf.function(lambda grid: tso.submanifold_conv(grid, np.ones((3, 1, 1))))
    assert convolve(grid)["features"].numpy().tolist() == [[3], [3]]
print(*(warning.message for warning in caught), sep="\\n")
"""


@pytest.mark.slow
def test_a_build_without_gpu_kernels_warns_once():
    path = f"{ROOT / 'build/cpu_only'}{os.pathsep}{ROOT}"
    printed = run_python("-c", WITHOUT_GPU_KERNELS, PYTHONPATH=path)
    assert printed.count("built without GPU kernels") == 1
    assert "TFSO_CUDA=ON" in printed
