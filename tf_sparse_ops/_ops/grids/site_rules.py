"""The rules of a grid's sites: `coords` is sorted, has no repeats, and lies inside `shape`.

Checking them takes a pass over `coords`, so this module remembers which sites need no check.
"""

from collections.abc import Hashable
from typing import NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.grids.numbering import note_shape
from tf_sparse_ops._ops.plumbing.cache import Cache, shape_key
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import no_channels


class SiteSet(NamedTuple):
    """A grid without its features."""

    coords: tf.Tensor
    shape: tf.Tensor


_TRUSTED: Cache[Hashable, bool] = Cache()
_PENDING_CHECKS: Cache[tuple[Hashable, tf.DType], tf.Tensor] = Cache()


def trust(site_set: SiteSet) -> None:
    """Notes that the sites keep the rules: an op made them, or a check of them has already run.

    Adding a check to a graph is not enough. If nothing reads its result, it is pruned.
    """
    if not is_trusted(site_set):
        _TRUSTED.put(site_set.coords, shape_key(site_set.shape), True)
        note_shape(*site_set)


def is_trusted(site_set: SiteSet) -> bool:
    return _TRUSTED.get(site_set.coords, shape_key(site_set.shape)) is not None


def check_site_rules(site_set: SiteSet, dtype: tf.DType) -> tf.Tensor | None:
    """Checks the rules if that is needed. Eagerly it raises at once.

    Returns:
        `None`, or in a graph the check's result: features `[N, 0]` of `dtype`. The caller must
        pass it to an op as an input. A control dependency would not do, since Grappler replaces an
        op whose result is unread with a no-op.
    """
    if is_trusted(site_set):
        return None
    coords, shape = site_set

    def check() -> tf.Tensor:
        return raw_ops.sparse_ops_check_grids(
            [no_channels(coords, dtype)], [coords], [shape], check_rules=True, same_sites=True
        )[0]

    if not tf.executing_eagerly():
        return _PENDING_CHECKS.get_or_make(coords, (shape_key(shape), dtype), check)
    check()
    trust(site_set)
    return None
