"""Between grids, dense tensors and `tf.SparseTensor`."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_grid, as_shape, ndim_of, new_grid
from tf_sparse_ops._ops.plumbing.checks import Sizes, checked_sizes, per_axis
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import (
    TensorLike,
    as_floats,
    as_integers,
    guarded,
    require_rank,
    row_count,
    shape_on_host,
)


def to_dense(grid: GridLike, *, extent: Sizes | None = None) -> tf.Tensor:
    """A grid as `[B, *extent, C]`, with zeros away from its sites.

    Args:
        grid: A grid with features `[N, C]`.
        extent: An int or one for each axis, in place of the grid's own extent. An unbounded grid
            needs an `extent`. Passing one also makes the result's shape static. A site outside the
            extent is an error.

    >>> grid, _ = tso.from_coords([[0, 1]], [[5.0]])
    >>> tso.to_dense(grid, extent=3).numpy().tolist()
    [[[0.0], [5.0], [0.0]]]
    """
    grid = as_grid(grid)
    shape, static = _dense_shape(grid, extent)
    dense, _ = raw_ops.sparse_ops_to_dense(grid["features"], grid["coords"], shape)
    return tf.ensure_shape(dense, static.concatenate(grid["features"].shape[1:]))


def from_dense(
    dense: TensorLike,
    *,
    threshold: TensorLike = 0.0,
    offset: TensorLike | None = None,
    shape: TensorLike | None = None,
) -> SparseGrid:
    """Makes a site of each cell in which some channel's magnitude is above `threshold`.

    Args:
        dense: `[B, *extent, C]`.
        threshold: Rounded to the dtype of `dense`. NaN is never above it.
        offset: An int or one for each axis, added to every position.
        shape: As in `from_coords`. Cells that land outside it are dropped. By default the grid has
            the shape of `dense`, or is unbounded if there is an `offset`.

    Returns:
        A grid with features `[N, C]`.

    >>> tso.from_dense([[[0.0], [5.0], [0.1]]], threshold=0.5, offset=-3)["coords"].numpy().tolist()
    [[0, -2]]
    """
    dense = as_floats(dense, "dense")
    require_rank(dense, "dense", range(3, 9), "[batch, *extent, channels] with 1 to 6 extents")
    with on_host():
        threshold = as_floats(threshold, "threshold", dense.dtype)
        offsets = [] if offset is None else [as_integers(offset, "offset")]
    features, coords, _, shape = raw_ops.sparse_ops_from_dense(
        dense, threshold, offsets, [] if shape is None else [as_shape(shape)]
    )
    return new_grid(features, coords, shape)


def to_sparse_tensor(grid: GridLike, *, extent: Sizes | None = None) -> tf.SparseTensor:
    """As `to_dense`, but a `tf.SparseTensor` `[B, *extent, C]` that lists all `N * C` features.

    >>> grid, _ = tso.from_coords([[0, 1]], [[5.0, 0.0]], shape=[1, 3])
    >>> tso.to_sparse_tensor(grid).indices.numpy().tolist()
    [[0, 1, 0], [0, 1, 1]]
    """
    grid = as_grid(grid)
    features, coords = grid["features"], grid["coords"]
    shape, static = _dense_shape(grid, extent)
    size = shape_on_host(features)
    with on_host():
        shape = tf.cast(shape, tf.int64)
        channels, elements = size[1], tf.reduce_prod(size)
        first_entry, step = tf.constant(0, tf.int64), tf.constant(1, tf.int64)
    inside = tf.reduce_all(shape >= 0) & tf.reduce_all((coords >= 0) & (coords < shape))
    message = "A SparseTensor needs a bounded grid, or an `extent` that holds every site. It is:"
    coords = guarded(coords, inside, message, shape[1:])
    entries = tf.range(first_entry, elements, step)
    indices = tf.concat([tf.gather(coords, entries // channels), (entries % channels)[:, None]], 1)
    known = static.concatenate(features.shape[1:]).as_list()
    with on_host():
        sizes = [*tf.unstack(shape, len(known) - 1), channels]
        # As constants, the known sizes become the result's static shape.
        sizes = [own if fixed is None else fixed for own, fixed in zip(sizes, known, strict=True)]
        dense_shape = tf.stack([tf.convert_to_tensor(own, tf.int64) for own in sizes])
    return tf.SparseTensor(indices, tf.reshape(features, [-1]), dense_shape)


def from_sparse_tensor(sparse: tf.SparseTensor) -> SparseGrid:
    """Makes a site of each cell of `[B, *extent, C]` that has an entry, even a zero.

    Entries may come in any order. Repeated entries are added, and missing channels are zero.

    >>> sparse = tf.SparseTensor([[0, 2, 1]], [5.0], [1, 3, 2])
    >>> tso.from_sparse_tensor(sparse)["features"].numpy().tolist()
    [[0.0, 5.0]]
    """
    if not isinstance(sparse, tf.SparseTensor):
        raise TypeError(f"`sparse` must be a tf.SparseTensor, but is a {type(sparse).__name__}.")
    require_rank(sparse, "sparse", range(3, 9), "[batch, *extent, channels] with 1 to 6 extents")
    with on_host():
        shape, channels = as_shape(sparse.dense_shape[:-1]), sparse.dense_shape[-1]
    channel = sparse.indices[:, -1]
    inside = tf.reduce_all((channel >= 0) & (channel < channels))
    channel = guarded(channel, inside, "`sparse` has an entry past its channel count:", channels)
    coords, shape, site = raw_ops.sparse_ops_from_coords(
        sparse.indices[:, :-1], [shape], [], unique=False
    )
    rows = row_count(coords)
    with on_host():
        elements, size = rows * channels, tf.stack([rows, channels])
    values = as_floats(sparse.values, "sparse")[:, None]
    flat = raw_ops.sparse_ops_reduce_points(
        values, site * channels + channel, elements, reduce="sum"
    )
    features = tf.ensure_shape(tf.reshape(flat, size), [None, sparse.shape[-1]])
    return new_grid(features, coords, shape)


def _dense_shape(grid: SparseGrid, extent: Sizes | None) -> tuple[tf.Tensor, tf.TensorShape]:
    """The batch size and the extents, and as much of them as is known statically."""
    ndim, shape = ndim_of(grid["coords"]), grid["shape"]
    if extent is None or any(map(tf.is_symbolic_tensor, tf.nest.flatten(extent))):
        static = tf.TensorShape([None] * (1 + ndim))
    else:
        extent = per_axis(checked_sizes(extent, "extent", 0), "extent", ndim)
        static = tf.TensorShape([None, *extent])
    if extent is not None:
        with on_host():
            shape = tf.concat([shape[:1], tf.broadcast_to(as_shape(extent), [ndim])], 0)
    return shape, static


def _as_matrix(dense: tf.Tensor) -> tf.Tensor:
    dense = tf.convert_to_tensor(dense)
    shape = shape_on_host(dense)
    with on_host():
        cells_by_channels = tf.stack([tf.reduce_prod(shape[:-1]), shape[-1]])
    return tf.reshape(dense, cells_by_channels)


@tf.RegisterGradient("SparseOps>ToDense")
def _to_dense_grad(op: tf.Operation, grad: tf.Tensor, _: tf.Tensor) -> list[tf.Tensor | None]:
    return [raw_ops.sparse_ops_gather_rows(_as_matrix(grad), op.outputs[1]), None, None]


@tf.RegisterGradient("SparseOps>FromDense")
def _from_dense_grad(op: tf.Operation, grad: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    shape = shape_on_host(op.inputs[0])
    with on_host():
        cells = tf.reduce_prod(shape[:-1])
    flat = raw_ops.sparse_ops_scatter_rows([grad], [op.outputs[2]], cells)
    return [tf.reshape(flat, shape), *[None for _ in op.inputs[1:]]]
