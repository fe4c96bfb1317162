"""The sparse grid, and the checks that every function applies to one."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf

from tf_sparse_ops.ops.plumbing.cache import memo_of, shape_key
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import TensorLike, as_floats, as_integers, require_rank


class SparseGrid(TypedDict):
    """A batch of sparse D-dimensional arrays, as a plain dict.

    Attributes:
        features: `[N, C]`, a row for each active site.
        coords: int64 `[N, 1 + D]`, the sample index and then the position. Rows are unique and
            sorted.
        shape: int32 `[1 + D]`, the batch size and then each extent. An extent of -1 is unbounded.

    >>> grid, _ = tso.from_coords([[0, 4], [0, 2]], [[1.0], [2.0]])
    >>> grid["coords"].numpy().tolist(), grid["shape"].numpy().tolist()
    ([[0, 2], [0, 4]], [1, -1])
    """

    features: tf.Tensor
    coords: tf.Tensor
    shape: tf.Tensor


GridLike = Mapping[str, Any]
GRID_KEYS = ("features", "coords", "shape")


def new_grid(features: tf.Tensor, coords: tf.Tensor, shape: tf.Tensor) -> SparseGrid:
    """For sites that an op has made or checked, and that need no second check."""
    memo_of(coords)["keeps rules", shape_key(shape)] = True
    return {"features": features, "coords": coords, "shape": shape}


def with_features(grid: GridLike, features: tf.Tensor) -> SparseGrid:
    return {"features": features, "coords": grid["coords"], "shape": grid["shape"]}


def require_grid(value: Any, name: str, keys: Sequence[str] = GRID_KEYS) -> None:
    if not isinstance(value, Mapping) or any(key not in value for key in keys):
        found = f"the keys {list(value)}" if isinstance(value, Mapping) else type(value).__name__
        raise TypeError(
            f"`{name}` must be a grid, a dict of features, coords and shape, but got {found}. "
            "`voxelize` and `from_coords` return a pair: `grid, site`."
        )


def require_list(grids: Any, name: str) -> None:
    if not isinstance(grids, list | tuple) or not grids:
        raise TypeError(f"`{name}` must be a list of at least one grid, but is {grids!r}.")


def require_alike(grids: Sequence[GridLike], name: str) -> None:
    """As far as is known statically, they have the same dtype, channels and number of axes."""
    _require_one_dtype([grid["features"] for grid in grids], name)
    for key, what in (("features", "channel counts"), ("coords", "numbers of `coords` columns")):
        sizes = [grid[key].shape[1] for grid in grids]
        if len(set(sizes) - {None}) > 1:
            raise ValueError(f"`{name}` must have equal {what}, but have {sizes}.")


def _require_one_dtype(features: Sequence[tf.Tensor], name: str) -> None:
    dtypes = [part.dtype.name for part in features]
    if len(set(dtypes)) != 1:
        raise TypeError(f"`{name}` must be grids with one dtype of features, but has {dtypes}.")


def ndim_of(coords: tf.Tensor) -> int:
    columns = coords.shape[1]
    if columns is None or not 2 <= columns <= 7:
        raise ValueError(
            "`coords` must have a statically known number of columns, for the sample and 1 to 6 "
            f"spatial axes, but has shape {coords.shape}."
        )
    return columns - 1


def as_shape(shape: TensorLike) -> tf.Tensor:
    """`None` in a list stands for -1."""
    if isinstance(shape, list | tuple | tf.TensorShape):
        shape = [-1 if size is None else size for size in shape]
    shape = as_integers(shape, "shape", (tf.int64, tf.int32))
    if shape.dtype == tf.int32:
        return shape
    known = tf.get_static_value(shape)
    if known is None:
        # What int32 cannot hold becomes a value that the kernels refuse.
        return tf.cast(tf.where(tf.abs(shape) < 2**31, shape, -(2**31)), tf.int32)
    if np.any(known != known.astype(np.int32)):
        raise ValueError(f"`shape` must be within int32, but is {known.tolist()}.")
    return tf.constant(known, tf.int32)


def as_sites(grid: GridLike, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    """A grid's `coords` and `shape`. Their values are not checked."""
    require_grid(grid, name, ("coords", "shape"))
    coords = as_integers(grid["coords"], "coords")
    require_rank(coords, "coords", [2], "[sites, 1 + axes]")
    return coords, as_shape(grid["shape"])


def as_grid(grid: GridLike, name: str = "grid", *, check_rules: bool = True) -> SparseGrid:
    """Converts and checks a grid. `check_rules=False` is for callers whose op checks the sites."""
    if isinstance(grid, dict) and _is_ready(*map(grid.get, GRID_KEYS)):
        return with_features(grid, grid["features"])
    return as_grids([grid], name, check_rules=check_rules)[0]


def _is_ready(features: Any, coords: Any, shape: Any) -> bool:
    """Whether `as_grids` would find nothing to do, as is usual between two eager ops."""
    if not all(isinstance(part, tf.Tensor) for part in (features, coords, shape)):
        return False
    if shape.dtype != tf.int32 or ("keeps rules", shape_key(shape)) not in memo_of(coords):
        return False
    size, sites = features.shape, coords.shape[0]
    return features.dtype.is_floating and size.rank == 2 and sites is not None and size[0] == sites


def as_grids(
    grids: Sequence[GridLike], name: str, *, check_rules: bool = True, same_sites: bool = True
) -> list[SparseGrid]:
    """Converts and checks grids of one shape. With `same_sites` they come back sharing `coords`.

    A check that must wait for run time lies on the path of `features`, where it cannot be pruned.
    """
    require_list(grids, name)
    features, coords, shapes = [], [], []
    for grid in grids:
        require_grid(grid, name)
        sites, shape = as_sites(grid, name)
        features.append(as_floats(grid["features"], "features"))
        require_rank(features[-1], "features", [2], "[sites, channels]")
        coords.append(sites)
        shapes.append(shape)
    _require_one_dtype(features, name)

    distinct = coords[:1] if same_sites else coords
    rule_key = ("keeps rules", shape_key(shapes[0]))
    check_rules = check_rules and any(rule_key not in memo_of(sites) for sites in distinct)
    rows = {part.shape[0] for part in features + coords}
    shared = all(c is coords[0] and s is shapes[0] for c, s in zip(coords, shapes, strict=True))
    if check_rules or not shared or len(rows) > 1 or None in rows:
        features = raw_ops.sparse_ops_check_grids(
            features, coords, shapes, check_rules=check_rules, same_sites=same_sites
        )
    if check_rules and tf.executing_eagerly():  # In a graph, this one check might be pruned.
        for sites in distinct:
            memo_of(sites)[rule_key] = True
    return [
        {"features": part, "coords": coords[0] if same_sites else own, "shape": shapes[0]}
        for part, own in zip(features, coords, strict=True)
    ]


@tf.RegisterGradient("SparseOps>CheckGrids")
def _check_grids_grad(op: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    return [*grads, *[None] * (2 * len(grads))]
