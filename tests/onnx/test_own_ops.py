"""Our ops in ONNX Runtime, against the same ops in TensorFlow."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import ROOT, run_forked
from tests.helpers.recording import recorded_calls
from tests.onnx.nodes import Node
from tests.onnx.runtimes import check_file, check_refused, file_of, runtimes
from tf_sparse_ops._deploy.onnx.builder import FORMAT
from tf_sparse_ops._ops.records.index import all_records, examples_in_one_dtype
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

EXAMPLES = examples_in_one_dtype(
    tf.float32, [record for record in all_records() if not record.only_for_training]
)


def test_the_two_runtimes_are_the_oldest_and_a_later_one():
    oldest, newest = (runtime.ask("version") for runtime in runtimes().values())
    assert oldest.startswith("1.20.")
    assert int(newest.split(".")[1]) > 20


def test_the_library_needs_neither_tensorflow_nor_python():
    linked = subprocess.check_output(["ldd", tso.library_path("onnxruntime")], text=True)
    names = [line.split()[0] for line in linked.splitlines()]
    assert "libc.so.6" in names
    assert not [
        name
        for name in names
        if any(word in name for word in ("tensorflow", "python", "onnx", "cuda"))
    ]


@pytest.mark.parametrize("record", all_records(), ids=lambda record: record.name)
def test_every_call_of_an_op_gives_the_native_bits(record):
    """One node at a time, since stock ops between two of ours may round otherwise."""
    dtypes = [dtype for dtype in record.example_dtypes if not dtype.is_complex]
    with recorded_calls() as calls:
        for dtype in dtypes:
            for example in record.examples:
                # The second size is enough for threads to share the work.
                for sizes in [(), (8, 500, 32)][
                    : 2 if dtype == dtypes[min(2, len(dtypes) - 1)] else 1
                ]:
                    run_example(example, make_inputs(dtype, *sizes))
    [own_calls] = [each for name, each in calls.items() if record.is_named_in([name])]
    for arguments in own_calls:
        node = Node.of(record.name, arguments)
        expected = [
            tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x for x in node.native_outputs
        ]
        check_file(node.file(), [[]], [expected], exact=True)


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.__name__)
def test_each_example_on_small_and_empty_inputs(example):
    cases = [make_inputs(EXAMPLES[example], *sizes) for sizes in ((), (1, 0))]

    def function(*flat):
        return example(tf.nest.pack_sequence_as(cases[0], flat))

    contents = file_of(function, tf.nest.flatten(cases[0].signature()))
    check_file(contents, [tf.nest.flatten(x) for x in cases], [example(x) for x in cases])


def test_subnormal_numbers_are_flushed_as_in_tensorflow():
    def convolve(features):
        grid, _ = tso.from_coords([[0, 0], [0, 1]], features)
        return tso.submanifold_conv(grid, np.full((1, 1, 1), 1e-20, np.float32))["features"]

    features = np.float32([[1e-20], [1]])
    assert convolve(features)[0, 0] == 0
    check_file(
        file_of(convolve, [tf.TensorSpec([2, 1])]), [[features]], [convolve(features)], exact=True
    )


def test_the_thread_count_changes_no_bit(rng):
    def network(points):
        grid, site = tso.voxelize(points, None, 0.05, offsets=True)
        return tso.to_points(tso.submanifold_conv(grid, kernel), site)

    points, kernel = rng.random((30_000, 3)), rng.standard_normal((3, 3, 3, 4, 16))
    kernel = kernel[..., : tso.voxelize(points, None, 1, offsets=True)[0]["features"].shape[1], :]
    contents = file_of(network, [tf.TensorSpec([None, 3], tf.float64)])
    for threads in (1, 5):
        [[result]] = runtimes()["newest"].run(contents, [[points]], threads)
        assert result.tobytes() == network(points).numpy().tobytes()


def with_a_misspelt_input(node):
    node.inputs.append(node.inputs[0])
    node.attributes["inputs"] += " bais"


def pooling():
    grid, _ = tso.from_coords([[0, 0], [0, 1]], np.float32([[1], [2]]))
    with recorded_calls() as calls:
        tso.global_pool(grid)
    return Node.of("GlobalPool", calls["sparse_ops_global_pool"][0])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda node: node.attributes.update(format=FORMAT + 1), "A later version"),
        (lambda node: node.attributes.update(reduce="mode"), "`reduce` must be one of"),
        (lambda node: node.attributes.update(reduce=1), "attribute `reduce`, as a string"),
        (lambda node: node.attributes.update(inputs="features coords other"), "`shape` is missing"),
        (with_a_misspelt_input, "no use for the input `bais`"),
        (lambda node: node.inputs.pop(), "has 2 inputs, but its attribute `inputs` names 3"),
        (
            lambda node: node.inputs.__setitem__(1, np.int32(node.inputs[1])),
            "must be int64, but is int32",
        ),
        (
            lambda node: node.inputs.__setitem__(0, np.array([["a"], ["b"]], object)),
            "No op takes the type",
        ),
        (lambda node: node.output_types.__setitem__(0, np.dtype("int8")), "is declared as int8"),
        (lambda node: node.output_types.pop(), "lacks output 2"),
        (lambda node: node.output_types.append(np.dtype("int8")), "has no output 3"),
    ],
)
def test_a_damaged_node_is_refused_with_the_cause(spoil, message):
    node = pooling()
    spoil(node)
    check_refused(node.file(), [], message)


@pytest.mark.slow
def test_spoiled_calls_are_refused_when_tensorflow_refuses_them():
    run_forked("-m", "tests.onnx.fuzz", 0, 100)


@pytest.mark.slow
def test_spoiled_calls_under_the_sanitizers():
    library = ROOT / "build/libtf_sparse_ops_onnxruntime_sanitized.so"
    if not library.exists():
        pytest.skip("`make test` builds the sanitized library")
    run_forked("-m", "tests.onnx.fuzz", 1, 200, library)
