"""Spoils valid calls of every raw op. Each must return or raise, and this process must live.

The valid calls are those that the records' examples make. A spoiled one has from one to three
arguments changed. At the end the examples must still give the same bits, which shows that no call
damaged memory or other state. It prints the library's path and each op's outcomes, as JSON.

Arguments: a seed, and how many calls for each op. TFSO_FUZZ_VERBOSE=1 prints each call before it.
"""

import collections
import json
import os
import sys

import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import cap_memory
from tests.helpers.recording import recorded_calls
from tests.robustness.spoiling import REFUSALS, Spoiler, run_every_example

seed, rounds = map(int, sys.argv[1:3])
spoiler = Spoiler(seed)
native = tf.load_op_library(tso.library_path())


def attempt(op, arguments, in_graph):
    try:
        if in_graph:  # Only the shape function runs, and sees the values as constants.
            with tf.Graph().as_default():
                op(**tf.nest.map_structure(as_node, arguments))
        else:
            op(**arguments)
    except REFUSALS:
        return "refused"
    return "returned"


def as_node(value):
    """A tensor becomes a constant, or a placeholder of unknown sizes or unknown rank."""
    if not tf.is_tensor(value):
        return value
    if spoiler.rng.random() < 0.7:
        return tf.constant(value.numpy())
    return tf.compat.v1.placeholder(value.dtype, spoiler.pick([None, [None] * value.shape.rank]))


with recorded_calls() as valid_calls:
    expected = run_every_example()
cap_memory(1 << 30)

outcomes = collections.defaultdict(collections.Counter)
for name, calls in valid_calls.items():
    for index in range(rounds):
        arguments = spoiler.spoiled_call(spoiler.pick(calls))
        if os.environ.get("TFSO_FUZZ_VERBOSE"):
            print(name, arguments, file=sys.stderr, flush=True)
        outcome = attempt(getattr(native, name), arguments, in_graph=index % 5 == 0)
        outcomes[name][outcome] += 1

for again, before in zip(run_every_example(), expected, strict=True):
    assert again.numpy().tobytes() == before.numpy().tobytes()
print(json.dumps({"library": tso.library_path(), "outcomes": outcomes}))
