"""Attention within patches of sites."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import SparseGrid, with_features
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import real_of


def patch_attention(qkv: SparseGrid, order: tf.Tensor, heads: int, patch_size: int) -> SparseGrid:
    """Cuts each sample's sites into patches along a curve, and lets them attend within those.

    Args:
        qkv: A checked grid with features `[N, 3 * C]`, which split as `[3, heads, C / heads]`.
        order: The rows in order along the curve, as `curve_order` gives them.

    Returns:
        A grid with the same sites and features `[N, C]`.
    """
    features = qkv["features"]
    output, _ = raw_ops.sparse_ops_patch_attention(
        features,
        qkv["coords"],
        order,
        U=real_of(features.dtype),
        heads=heads,
        patch_size=patch_size,
        is_sorted=True,
    )
    return with_features(qkv, output)


@tf.RegisterGradient("SparseOps>PatchAttention")
def _attention_grad(op: tf.Operation, grad: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = {name: op.get_attr(name) for name in ("heads", "patch_size", "is_sorted")}
    to_qkv = raw_ops.sparse_ops_patch_attention_grad(*op.inputs, *op.outputs, grad, **attrs)
    return [to_qkv, None, None]
