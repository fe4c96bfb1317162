"""Says what is installed, and which devices there are."""

import os
import platform
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso

NO_GPU = (
    "TensorFlow sees no GPU. If this machine has one, check its driver with `nvidia-smi`, and that "
    "CUDA_VISIBLE_DEVICES does not hide it."
)


def describe() -> str:
    """A Markdown list."""
    build = tso.build_info()
    tensorflow_cuda = "with" if tf.test.is_built_with_cuda() else "without"
    lines = [
        f"tf_sparse_ops {tso.__version__}, built for TensorFlow {build['tensorflow']}",
        f"TensorFlow {tf.__version__} {tensorflow_cuda} CUDA, Keras {keras.__version__}, "
        f"NumPy {np.__version__}",
        f"Python {platform.python_version()} on {platform.platform()}",
    ]
    if build["cuda"]:
        lines.append(f"GPU kernels: CUDA {build['cuda']}, for {build['cuda_architectures']}")
    else:
        lines.append("GPU kernels: none")
    lines.append(f"CPU: {len(os.sched_getaffinity(0))} cores, using {build['cpu_isa']}")
    lines += map(_describe_gpu, tf.config.get_visible_devices("GPU"))
    return "\n".join(f"- {line}" for line in lines)


def _describe_gpu(gpu: tf.config.PhysicalDevice) -> str:
    details = tf.config.experimental.get_device_details(gpu)
    model = details.get("device_name", "unknown model")
    capability = ".".join(map(str, details.get("compute_capability", ["unknown"])))
    return f"{gpu.name.removeprefix('/physical_device:')}: {model}, compute capability {capability}"


def why_gpus_are_unusable(gpus: Sequence[str]) -> str | None:
    """The cause and its remedy, or `None` if the library has kernels that they all can run."""
    if tso.build_info()["cuda"] is None:
        return (
            "This build has no GPU kernels. With nvcc on the PATH, run "
            "`TFSO_CUDA=ON pip install --force-reinstall --no-deps .` in the source folder."
        )
    for gpu in gpus:
        with tf.device(gpu):  # The library asks about a GPU when an op first runs there.
            tso.unpack(tf.zeros([1, 2]), axis=1)
    return tso.build_info()["gpu_problem"]
