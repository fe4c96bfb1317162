"""One computation that, with its gradients, runs every op of the library."""

import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.gpu.registry import registered_ops
from tf_sparse_ops.ops.grids.batch_norm import batch_norm
from tf_sparse_ops.ops.grids.rulebook import rulebook_to_target
from tf_sparse_ops.ops.plumbing.geometry import make_window
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import real_of

OPS = registered_ops()


def _weights(*shape):
    return np.sin(np.arange(np.prod(shape))).reshape(shape) / 4


def every_op(points, features, fused=True):
    """From `[B, P, 2]` in [0, 4) and `[B, P, 4]`, a vector of results and its gradient."""
    with tf.GradientTape() as tape:
        tape.watch(features)
        kernel = tf.cast(_weights(3, 3, 4, 4), features.dtype)
        tape.watch(kernel)
        kept = tf.ones_like(points[..., 0], tf.bool)
        grid, site = tso.voxelize(points, features, 0.5, bounds=(0, 4), mask=kept, reduce="max")
        x = tso.submanifold_conv(grid, kernel, bias=_weights(4))
        vectors = [1 + _weights(4)] * 4
        normal = batch_norm(x["features"], *vectors, epsilon=1, negative_slope=0.5, training=True)
        x = tso.permutohedral_conv({**x, "features": normal[0]}, _weights(7, 1, 4))
        if fused:
            sites = x["coords"], x["shape"]
            table = rulebook_to_target(sites, make_window((3, 3), 1, "same", 1), sites)
            x["features"] = raw_ops.sparse_ops_sparse_conv_batch_norm(
                x["features"],
                kernel,
                *table,
                *[tf.cast(vectors[0], real_of(kernel.dtype))] * 4,
                1.0,
                0.5,
                [],
            )
        coarse = tso.add([tso.max_pool(x, 2), tso.conv(x, kernel, strides=2, padding=1)])
        fine = tso.conv_transpose(coarse, kernel, strides=2, padding="same")
        fine = tso.prune(fine, tso.match(fine, x) >= 0)
        fine = tso.from_dense(tso.to_dense(fine), offset=0, shape=fine["shape"])
        both = tso.append([tso.avg_pool(fine, 2), coarse])
        means = tso.global_pool(tso.broadcast(tso.global_pool(both, reduce="max"), both))
        columns = tso.unpack(means, axis=1)
        boxes = tf.stack([columns[0], columns[1], columns[2] + 3, columns[3] + 3], 1)
        parts = [tso.to_points(x, site), tso.bbox_overlaps(boxes, boxes[::-1], "giou")]
        results = tso.concat([tf.reshape(part, [-1]) for part in parts], 0)
        loss = tf.reduce_sum(tf.sin(results))
    return [results, *tape.gradient(loss, [features, kernel])]


def every_op_inputs(dtype=np.float32):
    rng = np.random.default_rng(0)
    return tf.constant(rng.uniform(0, 4, (2, 20, 2))), tf.cast(rng.normal(size=(2, 20, 4)), dtype)
