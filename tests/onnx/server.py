"""Runs ONNX files for the tests, in a process that has only NumPy and ONNX Runtime.

Its argument is our library. It reads pickled requests, and answers each with a list that has the
outputs or the error's text for each set of inputs.
"""

import os
import pickle
import resource
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def results_of(contents, feeds, threads, optimizes):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(sys.argv[1])
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(contents, options)
    except Exception as error:
        return [f"Not loaded: {error}"] * len(feeds)
    names, results = [each.name for each in session.get_inputs()], []
    for arrays in feeds:
        try:
            results.append(session.run(None, dict(zip(names, arrays, strict=True))))
        except Exception as error:
            results.append(str(error) or repr(error))
    return results


def float32_only_ops():
    """The standard ops that it has in float32, and not in float64."""
    kernels = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    types = {}
    for kernel in kernels:
        if not kernel.domain and kernel.version_range[0] <= 18 <= kernel.version_range[1]:
            constraints = kernel.type_constraints
            types.setdefault(kernel.op_name, set()).update(
                constraints.get("T", constraints.get("T1", ()))
            )
    return {
        op for op, own in types.items() if "tensor(float)" in own and "tensor(double)" not in own
    }


def version():
    assert "tensorflow" not in sys.modules
    return onnxruntime.__version__


def cap_memory(spare_bytes):
    if "ASAN_OPTIONS" not in os.environ:
        with open("/proc/self/statm") as sizes:
            limit = int(sizes.read().split()[0]) * resource.getpagesize() + spare_bytes
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


while sys.stdin.buffer.peek():
    function, *arguments = pickle.load(sys.stdin.buffer)
    pickle.dump(globals()[function](*arguments), sys.stdout.buffer)
    sys.stdout.flush()
