"""Taking sites away, joining grids, and comparing them."""

import functools
import operator
from collections.abc import Sequence

import tensorflow as tf

from tf_sparse_ops._ops.arrays.concat import concat
from tf_sparse_ops._ops.grids.grid import (
    GridLike,
    SparseGrid,
    as_grid,
    as_grids,
    as_sites,
    new_grid,
    on_sites,
    require_alike,
    require_list,
    sites_of,
    with_features,
)
from tf_sparse_ops._ops.grids.numbering import noted_as_rows
from tf_sparse_ops._ops.grids.rows import scatter_rows
from tf_sparse_ops._ops.grids.site_rules import SiteSet, is_trusted, trust
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import host_argument
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_tensor, real_of, row_count


def prune(grid: GridLike, keep: TensorLike) -> SparseGrid:
    """Keeps the sites where `keep`, bool `[N]` or `[N, 1]`, is true. `shape` is unchanged.

    >>> grid, _ = tso.from_coords([[0, 0], [0, 7]], [[-1.0], [2.0]])
    >>> tso.prune(grid, grid["features"][:, 0] > 0)["coords"].numpy().tolist()
    [[0, 7]]
    """
    grid, keep = as_grid(grid), as_tensor(keep, "keep")
    if keep.dtype != tf.bool and keep.shape.num_elements() != 0:
        raise TypeError(f"`keep` must be bool, such as `scores > 0`, but is {keep.dtype.name}.")
    keep = keep if keep.dtype == tf.bool else tf.cast(keep, tf.bool)
    features, coords, _ = raw_ops.sparse_ops_prune(**grid, keep=keep)
    return new_grid(features, coords, grid["shape"])


def match(a: GridLike, b: GridLike) -> tf.Tensor:
    """For each of the N sites of `a`, its row in `b` or -1, as int64 `[N]`.

    `to_points(b, match(a, b))` reads `b` at the sites of `a`. Bounded extents must be equal.

    >>> a, _ = tso.from_coords([[0, 1], [0, 4]], None)
    >>> b, _ = tso.from_coords([[0, 2], [0, 3], [0, 4]], None)
    >>> tso.match(a, b).numpy().tolist()
    [-1, 2]
    """
    wanted, searched = as_sites(a, "a"), as_sites(b, "b")
    return noted_as_rows(raw_ops.sparse_ops_match(*wanted, *searched), searched.coords)


def append(grids: Sequence[GridLike]) -> SparseGrid:
    """Joins grids along the batch: each grid's samples follow the previous grid's.

    The grids must have equal extents and channels. Rows stay in their order, so the features are
    `[N1 + N2 + ..., C]`.

    >>> grid, _ = tso.from_coords([[0, 3]], None, shape=[2, 9])
    >>> both = tso.append([grid, grid])
    >>> both["coords"].numpy().tolist(), both["shape"].numpy().tolist()
    ([[0, 3], [2, 3]], [4, 9])
    """
    require_list(grids, "grids")
    checked = [as_grid(grid, "grids") for grid in grids]
    require_alike(checked, "grids")
    coords, shape = raw_ops.sparse_ops_append_sites(
        [grid["coords"] for grid in checked], [grid["shape"] for grid in checked]
    )
    joined = SiteSet(coords, shape)
    # The op only copies sites, so they keep the rules only if its inputs do.
    if all(is_trusted(sites_of(grid)) for grid in checked):
        trust(joined)
    return on_sites(joined, concat([grid["features"] for grid in checked], 0))


def add(grids: Sequence[GridLike]) -> SparseGrid:
    """Adds grids of one shape over the union of their sites. A missing site counts as zero.

    Each grid has features `[Ni, C]`, and the result has `[M, C]`.

    >>> a, _ = tso.from_coords([[0, 0], [0, 1]], [[1.0], [2.0]])
    >>> b, _ = tso.from_coords([[0, 0], [0, 2]], [[10.0], [20.0]])
    >>> tso.add([a, b])["features"].numpy().tolist()
    [[11.0], [2.0], [20.0]]
    """
    checked = as_grids(grids, "grids", same_sites=False)
    require_alike(checked, "grids")
    first, terms = checked[0], [grid["features"] for grid in checked]
    dtype = terms[0].dtype
    if len(terms) > 2 and dtype != real_of(dtype):  # Half types are rounded only once.
        total = add(
            [with_features(grid, tf.cast(grid["features"], tf.float32)) for grid in checked]
        )
        return with_features(total, tf.cast(total["features"], dtype))
    if all(grid["coords"] is first["coords"] for grid in checked):
        # tf.add_n picks its order by which buffer is free, and so its bits can vary.
        return with_features(first, functools.reduce(operator.add, terms))

    listed = concat([grid["coords"] for grid in checked], 0)
    coords, _, site = raw_ops.sparse_ops_from_coords(listed, [first["shape"]], [], unique=False)
    sizes = host_argument([row_count(term) for term in terms], tf.int64)
    rows = raw_ops.sparse_ops_split(site, sizes, 0, N=len(terms))  # A GPU has no int64 tf.split.
    sums = raw_ops.sparse_ops_scatter_rows(terms, rows, row_count(coords))
    if tf.executing_eagerly() and coords.shape[0] == first["coords"].shape[0]:
        return with_features(first, sums)  # No site is new, so the first grid's tables still serve.
    return new_grid(sums, coords, first["shape"])


@tf.RegisterGradient("SparseOps>Prune")
def _prune_grad(op: tf.Operation, grad: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor | None]:
    return [scatter_rows(grad, op.outputs[2], op.inputs[0]), None, None, None]


tf.no_gradient("SparseOps>AppendSites")
tf.no_gradient("SparseOps>Match")
