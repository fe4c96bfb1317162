"""Prints a digest of every result and gradient of a network on a scan, once for each run.

Arguments: the thread count, how many runs, and optionally a scan.
"""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tf_sparse_ops._ops.plumbing.library import raw_ops

threads, runs = map(int, sys.argv[1:3])
tf.config.threading.set_intra_op_parallelism_threads(threads)
keras.utils.set_random_seed(0)
rng = np.random.default_rng(0)
points = np.load(sys.argv[3])[:, :3] if sys.argv[3:] else rng.normal(0, [2, 2, 0.1], (60000, 3))
features = tf.constant(rng.standard_normal((len(points), 4), np.float32))
upstream = tf.constant(rng.standard_normal((len(points), 5), np.float32))
network = keras.Sequential(
    [
        tso.models.UNet([12, 20], blocks=1, residual=True),
        tso.layers.SubmanifoldConv(12, 3, groups=12),
        tso.layers.PatchAttention(3, 100, curve="hilbert"),
        tso.layers.SubmanifoldConv(5, 2),
    ]
)
network(tso.layers.GridInput(4, 3))


wide_layers = [tso.layers.Linear(96), tso.layers.SubmanifoldConv(96, 2)]
wide_grid, _ = tso.voxelize(np.arange(9000.0)[:, None], rng.random((9000, 70), np.float32), 1.0)
for layer in wide_layers:
    layer(wide_grid)


def sliced_kernel_gradients():
    """These have so few chunks and taps that threads share the input channels too."""
    with tf.GradientTape() as tape:
        outputs = [tf.square(layer(wide_grid)["features"]) for layer in wide_layers]
    return tape.gradient(outputs, [layer.kernel for layer in wide_layers])


def lovasz_with_gradient(logits):
    labels, weights = np.arange(len(logits)) % 5, np.ones(len(logits), np.float32)
    return raw_ops.sparse_ops_lovasz(logits, labels, weights)


def digest(_):
    with tf.GradientTape() as tape:
        tape.watch(features)
        grid, site = tso.voxelize(points, features, 0.05)
        grid = network(grid, training=True)
        coarse = tso.add([tso.max_pool(grid, 3, strides=2), tso.avg_pool(grid, 2)])
        context = tso.broadcast(tso.global_pool(coarse), grid)
        output = tso.to_points(tso.add([tso.unpool(coarse, grid, 2), grid, context]), site)
        output += tso.interpolate(grid, points, 0.05, normalize=True)
    results = [output, *tape.gradient(output, [features, *network.trainable_weights], upstream)]
    results += [*sliced_kernel_gradients(), *lovasz_with_gradient(output)]
    return hashlib.sha256(b"".join(result.numpy().tobytes() for result in results)).hexdigest()


print(*map(digest, range(runs)))
with ThreadPoolExecutor(8) as pool:
    print(*pool.map(digest, range(8)))
