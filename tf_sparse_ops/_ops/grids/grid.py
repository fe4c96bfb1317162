"""The sparse grid, and the checks that every function applies to one."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.site_rules import SiteSet, check_site_rules, is_trusted, trust
from tf_sparse_ops._ops.plumbing.checks import INT32_MAX, INT32_MIN
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.placement import on_host
from tf_sparse_ops._ops.plumbing.tensors import TensorLike, as_floats, as_integers, require_rank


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
    """A grid on sites that an op has just made, which keep the rules and so need no check."""
    trust(SiteSet(coords, shape))
    return {"features": features, "coords": coords, "shape": shape}


def with_features(grid: GridLike, features: tf.Tensor) -> SparseGrid:
    return {"features": features, "coords": grid["coords"], "shape": grid["shape"]}


def on_sites(site_set: SiteSet, features: tf.Tensor) -> SparseGrid:
    return {"features": features, "coords": site_set.coords, "shape": site_set.shape}


def sites_of(grid: SparseGrid) -> SiteSet:
    return SiteSet(grid["coords"], grid["shape"])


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
    """Requires one dtype, and as far as they are known, equal channels and numbers of axes."""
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
    """Converts a grid's `shape` to int32. `None` in a list stands for -1."""
    if isinstance(shape, tf.Tensor) and shape.dtype == tf.int32:
        return shape
    with on_host():
        return _converted_shape(shape)


def _converted_shape(shape: TensorLike) -> tf.Tensor:
    if isinstance(shape, list | tuple | tf.TensorShape):
        shape = [-1 if size is None else size for size in shape]
    shape = as_integers(shape, "shape", (tf.int64, tf.int32))
    if shape.dtype == tf.int32:
        return shape
    known = tf.get_static_value(shape)
    if known is None:
        # What int32 cannot hold becomes a value that the kernels refuse.
        fits = (shape >= INT32_MIN) & (shape <= INT32_MAX)
        return tf.cast(tf.where(fits, shape, INT32_MIN), tf.int32)
    if np.any(known != known.astype(np.int32)):
        raise ValueError(f"`shape` must be within int32, but is {known.tolist()}.")
    return tf.constant(known, tf.int32)


def as_sites(grid: GridLike, name: str) -> SiteSet:
    """A grid's `coords` and `shape`. Their values are not checked."""
    require_grid(grid, name, ("coords", "shape"))
    coords = as_integers(grid["coords"], "coords")
    require_rank(coords, "coords", [2], "[sites, 1 + axes]")
    return SiteSet(coords, as_shape(grid["shape"]))


def as_grid(grid: GridLike, name: str = "grid", *, check_rules: bool = True) -> SparseGrid:
    """Converts and checks a grid. `check_rules=False` is for callers whose op checks the sites."""
    if isinstance(grid, dict) and _is_ready(*map(grid.get, GRID_KEYS)):
        return with_features(grid, grid["features"])
    return as_grids([grid], name, check_rules=check_rules)[0]


def _is_ready(features: Any, coords: Any, shape: Any) -> bool:
    """Whether `as_grids` would find nothing to do, as is usual between two eager ops."""
    if not all(isinstance(part, tf.Tensor) for part in (features, coords, shape)):
        return False
    if shape.dtype != tf.int32 or not is_trusted(SiteSet(coords, shape)):
        return False
    size, rows = features.shape, coords.shape[0]
    return features.dtype.is_floating and size.rank == 2 and rows is not None and size[0] == rows


def as_grids(
    grids: Sequence[GridLike], name: str, *, check_rules: bool = True, same_sites: bool = True
) -> list[SparseGrid]:
    """Converts and checks grids of one shape. With `same_sites` they come back sharing `coords`.

    A check that must wait for run time lies on the path of `features`, where it cannot be pruned.
    """
    require_list(grids, name)
    features, site_sets = [], []
    for grid in grids:
        require_grid(grid, name)
        site_sets.append(as_sites(grid, name))
        features.append(as_floats(grid["features"], "features"))
        require_rank(features[-1], "features", [2], "[sites, channels]")
    _require_one_dtype(features, name)

    # A pending check of the rules joins the op below as one more grid, which has no channels.
    all_features, all_site_sets = list(features), list(site_sets)
    if check_rules:
        for site_set in site_sets[:1] if same_sites else site_sets:
            pending = check_site_rules(site_set, features[0].dtype)
            if pending is not None:
                all_features.append(pending)
                all_site_sets.append(site_set)
    if len(all_features) > len(features) or not _plainly_agree(features, site_sets):
        features = raw_ops.sparse_ops_check_grids(
            all_features,
            [site_set.coords for site_set in all_site_sets],
            [site_set.shape for site_set in all_site_sets],
            check_rules=False,
            same_sites=same_sites,
        )[: len(features)]

    first = site_sets[0]
    return [
        on_sites(first if same_sites else SiteSet(own.coords, first.shape), part)
        for part, own in zip(features, site_sets, strict=True)
    ]


def _plainly_agree(features: Sequence[tf.Tensor], site_sets: Sequence[SiteSet]) -> bool:
    """Whether the grids share their very tensors of sites, and are known to have a row for each."""
    first = site_sets[0]
    if any(own.coords is not first.coords or own.shape is not first.shape for own in site_sets):
        return False
    rows = first.coords.shape[0]
    return rows is not None and all(part.shape[0] == rows for part in features)


@tf.RegisterGradient("SparseOps>CheckGrids")
def _check_grids_grad(op: tf.Operation, *grads: tf.Tensor) -> list[tf.Tensor | None]:
    to_coords = to_shapes = [None] * len(grads)
    return [*grads, *to_coords, *to_shapes]
