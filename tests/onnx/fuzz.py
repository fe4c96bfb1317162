"""Spoils valid calls of every op, as tests/robustness/fuzz.py does, and runs them in ONNX Runtime.

The runtime must live, and must refuse what TensorFlow refuses. Every other call then has its node
damaged too, in ways that only a file can be: its types, its attributes or its count of outputs.

Arguments: a seed, how many calls for each op, and perhaps a sanitized library to use.
"""

import collections
import sys

import numpy as np
import tensorflow as tf

from tests.helpers import cap_memory, sanitizer_environment
from tests.helpers.recording import recorded_calls
from tests.onnx.nodes import Node, native_op, with_tensors
from tests.onnx.runtimes import OLDEST, Runtime, runtimes
from tests.robustness.spoiling import REFUSALS, Spoiler, run_every_example
from tf_sparse_ops._ops.records.index import all_records

TYPES = [
    *map(np.dtype, ("bool", "int8", "int32", "uint32", "int64", "float16", "float32", "float64"))
]
MEMORY_WORDS = ("allocate", "Out of memory", "bad_alloc", "overflow")

seed, rounds = map(int, sys.argv[1:3])
spoiler = Spoiler(seed)
pick = spoiler.pick
if sys.argv[3:]:
    # The newest runtime allocates with `new`, and the sanitizer ends a process where that fails.
    chosen = [Runtime(sys.argv[3], PYTHONPATH=str(OLDEST), **sanitizer_environment())]
else:
    chosen = [*runtimes().values()]


def native_outputs(name, arguments):
    """`None` if TensorFlow refuses the call, and `MemoryError` if it is too large."""
    try:
        return tf.nest.flatten(native_op(name)(**with_tensors(name, arguments)))
    except tf.errors.ResourceExhaustedError:
        return MemoryError
    except (*REFUSALS, OverflowError):
        return None


def damage(node):
    place, key = pick(range(len(node.inputs) or 1)), pick(list(node.attributes))
    match pick(
        ["input type"] * 3 + ["output type", "attribute", "no attribute", "outputs", "names"]
    ):
        case "input type" if node.inputs and node.inputs[place].size:
            with np.errstate(all="ignore"):
                node.inputs[place] = node.inputs[place].astype(pick(TYPES))
        case "output type":
            node.output_types[pick(range(len(node.output_types)))] = pick(TYPES)
        case "attribute":
            node.attributes[key] = pick([-1, 2**62, 0.5, "text", [], [3, -3]])
        case "no attribute":
            del node.attributes[key]
        case "outputs":
            node.output_types = pick([node.output_types[1:], node.output_types * 2])
        case "names":
            node.attributes["inputs"] = " ".join(
                spoiler.rng.permutation(node.attributes["inputs"].split())
            )


def is_complex(arguments):
    return any(tf.is_tensor(x) and x.dtype.is_complex for x in tf.nest.flatten(arguments))


with recorded_calls() as valid_calls:
    run_every_example()
for runtime in chosen:
    runtime.ask("cap_memory", 1 << 30)
cap_memory(2 << 30)

for record in all_records():
    [calls] = [calls for name, calls in valid_calls.items() if record.is_named_in([name])]
    calls, outcomes = [call for call in calls if not is_complex(call)], collections.Counter()
    for index in range(rounds):
        valid = pick(calls)
        arguments = spoiler.spoiled_call(valid)
        outputs = native_outputs(record.name, arguments)
        declared = outputs if isinstance(outputs, list) else native_outputs(record.name, valid)
        try:
            node = Node.of(record.name, arguments, declared)
            if index % 2 and node.output_types:
                damage(node)
            contents = node.file(only_sizes=True)
        except (*REFUSALS, OverflowError):  # No file can hold this call.
            continue
        # A node has no attributes for its outputs' number or types, so it lacks such damage.
        is_in_the_file = all(arguments.get(key) == valid.get(key) for key in ("N", "num", "U"))
        for runtime in chosen:
            [result] = runtime.run(contents, [[]], optimizes=False)
            is_refused = isinstance(result, str)
            outcomes[is_refused] += 1
            is_too_large = outputs is MemoryError or (
                is_refused and any(w in result for w in MEMORY_WORDS)
            )
            if index % 2 == 0 and is_in_the_file and not is_too_large:
                inputs = [(x.dtype.name, x.shape) for x in node.inputs]
                assert is_refused == (outputs is None), (
                    record.name,
                    node.attributes,
                    inputs,
                    result,
                )
    assert outcomes[True] and outcomes[False], record.name
