"""Two fake GPUs, which TensorFlow takes for real ones. docs/gpu.md says what they can show.

`plugin/` is the device: memory that the host cannot touch, streams that defer all work, and stock
ops. `library/` joins the emulated GPU kernels to it, in an op library of its own.
`python -m tests.gpu.fake_gpu ARGUMENTS` runs `python ARGUMENTS` with both, after
`make build-tests`.
"""

import os
from pathlib import Path

_ROOT = Path(__file__).parents[3]
PLUGIN = _ROOT / "build/fake_gpu/libfake_gpu.so"
IS_ACTIVE = "TFSO_STOCK_KERNELS" in os.environ


def environment():
    """The variables that give a new process the fake GPUs, in place of any real ones."""
    return {
        "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": str(PLUGIN),
        "TFSO_STOCK_KERNELS": str(Path(__file__).with_name("stock_kernels.txt")),
        # The package takes its library from the first folder on this path that has one.
        "PYTHONPATH": f"{PLUGIN.parent}{os.pathsep}{_ROOT}",
        "CUDA_VISIBLE_DEVICES": "",
        # oneDNN's kernels replace stock ones in a CPU's graph, and do not work on another device.
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }
