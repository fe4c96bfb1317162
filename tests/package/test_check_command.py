"""`tso check` passes a sound library, and names the op of each kind of fault."""

import itertools
import os
import re

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import run_forked
from tf_sparse_ops._checks import driver
from tf_sparse_ops._checks.cases import example_cases
from tf_sparse_ops._checks.differences import difference
from tf_sparse_ops._checks.running import CPU, Runner, run_case
from tf_sparse_ops._command import check
from tf_sparse_ops._command.main import main
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.records.index import all_records

# A second CPU device takes the place of a GPU. It can only be made in a new process.
ON_A_SECOND_DEVICE = """
import tensorflow as tf
[cpu] = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)

from tests.package.test_check_command import planted
from tf_sparse_ops._command.check import check_devices

def on_the_first_device(op, *arguments, **attrs):
    with tf.device("/CPU:0"):
        return op(*arguments, **attrs)

def wrong_with_tf32(op, *arguments, **attrs):
    tf32 = tf.config.experimental.tensor_float_32_execution_enabled()
    return op(*arguments, **attrs) * (2 if tf32 else 1)

assert check_devices(["/device:CPU:1"], 40, ["Pool", "BatchNorm", "Concat"])
assert tf.config.experimental.tensor_float_32_execution_enabled()
with planted("sparse_ops_match", on_the_first_device):
    assert not check_devices(["/device:CPU:1"], 40, ["Match"])
with planted("sparse_ops_pool", wrong_with_tf32):
    assert not check_devices(["/device:CPU:1"], 40, ["Pool"])
"""


def planted(raw_name, fault):
    """Calls of this op become `fault(op, *arguments, **attrs)`."""
    library = raw_ops.source()

    class Faulty:
        def __getattr__(self, name):
            op = getattr(library, name)
            if name != raw_name:
                return op
            return lambda *arguments, **attrs: fault(op, *arguments, **attrs)

    return raw_ops.replaced_by(Faulty())


def spoiling(spoil):
    """A fault that passes the op's output through `spoil`, as an array."""

    def fault(op, *arguments, **attrs):
        output = op(*arguments, **attrs)
        return output + tf.cast(spoil(np.zeros(output.shape)), output.dtype)

    return fault


def last_value(value):
    def spoil(zeros):
        zeros.flat[-1] = value
        return zeros

    return spoiling(spoil)


def raising(op, *arguments, **attrs):
    raise tf.errors.InternalError(None, None, "an illegal\nmemory | access")


def drifting():
    """Too little to pass the limit of float32, but different in each call."""
    calls = itertools.count()
    return spoiling(lambda zeros: zeros + next(calls) % 2 * 1e-6)


def has_row(printed, *patterns):
    return re.search(r"^\| " + r" *\| ".join(patterns), printed, re.MULTILINE)


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [])


@pytest.mark.slow
def test_without_a_gpu_every_op_passes():
    printed = run_forked("-m", "tf_sparse_ops", "check", "--points", 40, CUDA_VISIBLE_DEVICES="")
    assert f"tf_sparse_ops {tso.__version__}" in printed
    assert "TensorFlow sees no GPU" in printed
    assert f"All cases passed. Ops checked: {len(all_records())}." in printed
    for dtype in ("float16", "bfloat16", "float32", "float64", "others"):
        assert has_row(printed, "CPU:0", "portable forms", dtype, r"[1-9]\d*", "0 ")
    assert has_row(printed, "CPU:0", "196", r"[\d.]+ ms", r"[\d.]+ ms")


def test_another_device_is_checked_against_the_cpu():
    printed = run_forked("-c", ON_A_SECOND_DEVICE, CUDA_VISIBLE_DEVICES="")
    assert has_row(printed, "CPU:1", "CPU:0", "float32 with TF32", r"[1-9]\d*", "0 ")
    assert has_row(printed, "CPU:1", "Match", "match", "float32", "ran on CPU:0")
    assert has_row(printed, "CPU:1", "Pool, Rulebook", "max_pool", "float32 with TF32", "result")
    assert not has_row(printed, "CPU:1", "Pool, Rulebook", "max_pool", "float32", "result")


@pytest.mark.usefixtures("no_gpu")
@pytest.mark.parametrize(
    ("op", "raw_name", "fault", "dtype", "problem"),
    [
        ("Pool", "pool", last_value(0.5), "bfloat16", r"result 1 is off by \d.* in 1 of"),
        ("Pool", "pool", last_value(np.nan), "float16", "result 1 is NaN or infinite in 1 of"),
        ("Pool", "pool", raising, "float64", r"InternalError: an illegal memory \\\| access"),
        ("Pool", "pool", drifting(), "float32", "result 1 has other bits in a second run"),
        ("PoolGrad", "pool_grad", last_value(1e-3), "float32", "gradient of grid is off by"),
        ("Match", "match", last_value(1), "float32", "result 0 differs in 1 of"),
    ],
    ids=["wrong", "nan", "exception", "unrepeatable", "gradient", "integer"],
)
def test_a_fault_is_a_row_of_the_report(op, raw_name, fault, dtype, problem, capsys):
    with planted(f"sparse_ops_{raw_name}", fault):
        assert main(["check", "--points", "40", "--ops", op, "ToPoints"]) == 1
    printed = capsys.readouterr().out
    assert has_row(printed, "CPU:0", rf"{op}\b[^|]*", r"\w+", dtype, problem), printed
    assert "ToPoints" not in printed, "The cases of other ops must still run, and pass."


@pytest.mark.usefixtures("no_gpu")
def test_an_op_that_no_case_can_check_does_not_pass(capsys, monkeypatch):
    monkeypatch.setattr(check, "example_cases", lambda points: [])
    assert main(["check", "--ops", "Match"]) == 1
    assert "no case could check Match" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("build", "remedy"),
    [
        ({"cuda": None, "gpu_problem": None}, "TFSO_CUDA=ON"),
        ({"cuda": "13.0", "gpu_problem": "Update the driver."}, "Update the driver."),
    ],
)
def test_a_gpu_that_cannot_be_used_is_a_failure(build, remedy, capsys, monkeypatch):
    info = {**tso.build_info(), **build}
    gpu = tf.config.LogicalDevice("/device:GPU:0", "GPU")
    monkeypatch.setattr(tso, "build_info", lambda: info)
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: [gpu])
    assert main(["check", "--points", "40", "--ops", "Match"]) == 1
    printed = capsys.readouterr().out
    assert has_row(printed, "CPU:0", "portable forms", "float32", "1", "0 ")
    assert remedy in printed.splitlines()[-1]


@pytest.fixture
def two_cards(tmp_path, monkeypatch):
    """A stand-in for `nvidia-smi`, which it returns, and a TensorFlow that lists no card."""
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU-aa11, NVIDIA L4'\necho 'GPU-ab22, NVIDIA L4'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    return tool


@pytest.mark.usefixtures("no_gpu", "two_cards")
@pytest.mark.parametrize(("has_cuda", "cause"), [(True, "libraries"), (False, "Uninstall it")])
def test_a_card_that_tensorflow_does_not_list_is_a_failure(has_cuda, cause, capsys, monkeypatch):
    monkeypatch.setattr(tf.test, "is_built_with_cuda", lambda: has_cuda)
    assert main(["check", "--points", "20", "--ops", "Match"]) == 1
    last = capsys.readouterr().out.splitlines()[-1]
    assert re.match(r"FAILED: .* 2 for this process \(NVIDIA L4\), but TensorFlow lists 0", last)
    assert cause in last
    assert f"tensorflow[and-cuda]=={tf.__version__.rsplit('.', 1)[0]}.*" in last


@pytest.mark.usefixtures("two_cards")
@pytest.mark.parametrize(
    ("setting", "visible"),
    [
        ("", 0), ("-1", 0), ("2", 0), ("none", 0), ("GPU-a", 0), ("1", 1), ("0,-1,1", 1),
        ("GPU-ab", 1), ("MIG-cc33,MIG-dd44", 1), ("1,0", 2), ("GPU-aa11,1", 2),
    ],
)  # fmt: skip
def test_hidden_cards_are_not_missed(setting, visible, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", setting)
    for listed in range(3):
        monkeypatch.setattr(tf.config, "list_physical_devices", lambda _, n=listed: [None] * n)
        assert (driver.why_cards_are_missing() is not None) == (listed < visible)


def test_a_driver_that_fails_lists_no_card(two_cards):
    two_cards.write_text("#!/bin/sh\necho 'It failed, with no driver.'\nexit 9\n")
    assert driver.why_cards_are_missing() is None


@pytest.mark.parametrize("arguments", [["--ops", "Nothing"], ["--points", "0"], ["--points", "x"]])
def test_a_bad_option_is_refused(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["check", *arguments])
    assert f"argument {arguments[0]}" in capsys.readouterr().err


def test_nan_does_not_match_nan():
    values = np.float32([1, np.nan])
    assert "NaN" in difference(values, values, 1.0).problem


def test_a_result_that_rounds_across_a_relu_changes_no_gradient():
    [case] = [
        case
        for case in example_cases(2000)
        if case.name == "norm_at_inference" and case.dtype == tf.float32
    ]
    inputs = case.make_inputs()
    shifted = inputs._replace(vectors=inputs.vectors + tf.constant([[0], [0.01], [0], [0]]))
    first = run_case(case, inputs, Runner(CPU))
    second = run_case(case, shifted, Runner(CPU), first.upstream)
    assert ((first.values["result 0"].array > 0) != (second.values["result 0"].array > 0)).any()
    gradients = [run.values["gradient of grid"].array for run in (first, second)]
    assert gradients[0].any()
    np.testing.assert_array_equal(*gradients)


@pytest.mark.slow
def test_importing_the_package_loads_neither_the_command_nor_the_records():
    printed = run_forked("-c", "import sys, tf_sparse_ops; print(*sys.modules)")
    assert "tf_sparse_ops.layers" in printed
    assert "tf_sparse_ops._ops.boxes.nms_record" not in printed
    assert "tf_sparse_ops._command" not in printed
