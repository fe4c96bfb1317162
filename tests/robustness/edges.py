"""Runs every CPU kernel at sizes around its tiles and on several threads, for the sanitizers.

The op tests check the values; here they must only be finite.
"""

import itertools

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.every_op import every_op
from tests.helpers import DTYPES, normal, random_grid, with_gradients
from tf_sparse_ops.ops.grids.batch_norm import batch_norm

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
    grid = random_grid(rng, (2 + 2 * int(count**0.5 / 2),) * 2, count, inputs, dtype)
    weights = [normal(rng, (3, 3, *shape), dtype) / 9 for shape in ((inputs, outputs), (1, inputs))]
    output, _ = with_gradients(
        lambda *x, grid=grid: network(grid, *x), [grid["features"], *weights], np.ones
    )
    assert np.isfinite(tf.cast(output["features"], tf.float32)).all()

results = every_op(tf.constant(rng.uniform(0, 4, (300, 300, 2))), normal(rng, (300, 300, 4)))
assert all(np.isfinite(result).all() for result in results)
