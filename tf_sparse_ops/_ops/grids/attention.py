"""Attention within patches of sites."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import SparseGrid, with_features
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import real_of


def patch_attention(qkv: SparseGrid, codes: tf.Tensor, heads: int, patch_size: int) -> SparseGrid:
    """Sorts each sample's sites by their `codes`, and lets them attend within patches.

    Args:
        qkv: A checked grid with features `[N, 3 * C]`, which split as `[3, heads, C / heads]`.
        codes: From `curve_codes`.

    Returns:
        A grid with the same sites and features `[N, C]`.
    """
    features = qkv["features"]
    output, _ = raw_ops.sparse_ops_patch_attention(
        features,
        qkv["coords"],
        codes,
        U=real_of(features.dtype),
        heads=heads,
        patch_size=patch_size,
    )
    return with_features(qkv, output)


@tf.RegisterGradient("SparseOps>PatchAttention")
def _attention_grad(op: tf.Operation, grad: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    sizes = {name: op.get_attr(name) for name in ("heads", "patch_size")}
    to_qkv = raw_ops.sparse_ops_patch_attention_grad(*op.inputs, *op.outputs, grad, **sizes)
    return [to_qkv, None, None]
