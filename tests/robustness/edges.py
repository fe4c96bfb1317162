"""Runs every CPU kernel at sizes around its tiles and on several threads, for the sanitizers.

The op tests check the values; here they must only be finite. It prints the library's path.
"""

import functools
import itertools

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import DTYPES, normal, random_grid, with_gradients
from tf_sparse_ops._ops.grids.batch_norm import batch_norm
from tf_sparse_ops._ops.records.index import examples_in_one_dtype
from tf_sparse_ops._ops.records.inputs import make_inputs
from tf_sparse_ops._ops.records.running import run_example

tf.config.threading.set_intra_op_parallelism_threads(3)
rng = np.random.default_rng(0)


def network(grid, features, kernel, depthwise):
    x = tso.submanifold_conv({**grid, "features": features}, depthwise)
    x = tso.conv(x, kernel, strides=2, padding="same", bias=kernel[0, 0, 0])
    ones = [np.ones(kernel.shape[-1])] * 4
    y, *_ = batch_norm(x["features"], *ones, epsilon=1, negative_slope=0, training=True)
    x = tso.conv_transpose({**x, "features": y}, kernel, strides=2, padding="same", target=grid)
    x = tso.add([tso.avg_pool(x, 3, strides=2, padding="same"), tso.max_pool(x, 2)])
    x = tso.from_dense(tso.to_dense(tso.prune(x, x["coords"][:, 1] > 0)))
    return tso.broadcast(tso.global_pool(x, reduce="max") + tso.global_pool(x), x)


widths = itertools.cycle([1, 3, 7, 8, 9, 15, 16, 17, 24, 25, 33, 65, 81])
for dtype, count in itertools.product(DTYPES, [0, 1, 5, 7, 25, 49, 130, 700, 30000]):
    inputs, outputs = next(widths), next(widths)
    side = 2 + 2 * int(count**0.5 / 2)  # Even, so that both poolings give the same extent.
    grid = random_grid(rng, (side, side), count, inputs, dtype)
    kernel = normal(rng, (3, 3, inputs, outputs), dtype) / 9
    depthwise = normal(rng, (3, 3, 1, inputs), dtype) / 9
    output, _ = with_gradients(
        functools.partial(network, grid), [grid["features"], kernel, depthwise], np.ones
    )
    assert np.isfinite(tf.cast(output["features"], tf.float32)).all()

# These inputs are large enough for the kernels to divide their work between threads.
large_inputs = functools.cache(lambda dtype: make_inputs(dtype, samples=300, points=300))
for example, dtype in examples_in_one_dtype(tf.float32).items():
    results = run_example(example, large_inputs(dtype))
    assert all(np.isfinite(result).all() for result in results), example.__name__

print(tso.library_path())
