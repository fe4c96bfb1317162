"""An exported file in ONNX Runtime, in a process without TensorFlow."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

from benchmarks.processes import THREADS


def run(path, library, inputs):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(library)
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(path, options)
    feed = dict(zip((each.name for each in session.get_inputs()), inputs, strict=True))
    return lambda: session.run(None, feed)
