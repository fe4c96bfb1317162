"""Lets the inverse of randomized strides find their draw, when it is not given `starts`.

The notes lie on the `coords` tensors of both levels. Unlike the table cache's entries, they decide
results, and so are never dropped.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from tf_sparse_ops._ops.grids.random_strides import Starts
from tf_sparse_ops._ops.grids.site_rules import SiteSet
from tf_sparse_ops._ops.plumbing.geometry import Window

_MADE_BY = "_tf_sparse_ops_made_by"  # On the coarse level.
_LAST_WAS_RANDOM = "_tf_sparse_ops_last_was_random"  # On the fine one.


class _Way(NamedTuple):
    strides: tuple[int, ...]
    starts: Starts | None  # None for regular strides.


def note_way_down(
    fine: SiteSet, coarse: SiteSet, strides: tuple[int, ...], starts: Starts | None
) -> None:
    """For strides that have made new sites."""
    if max(strides) == 1:  # It is the same level, with other sites.
        setattr(coarse.coords, _MADE_BY, _way_to(fine.coords))
    else:
        setattr(coarse.coords, _MADE_BY, _Way(strides, starts))
        setattr(fine.coords, _LAST_WAS_RANDOM, starts is not None)


def starts_for_way_up(coarse: SiteSet, window: Window, fine: SiteSet | None) -> Starts | None:
    """The draw that made `coarse`, or `None` for regular strides."""
    if max(window.strides) == 1:
        return None
    way = _way_to(coarse.coords)
    is_drawn = way is not None and way.starts is not None
    if way is not None and way.strides == window.strides and (fine is not None or not is_drawn):
        return way.starts
    if is_drawn or (fine is not None and getattr(fine.coords, _LAST_WAS_RANDOM, False)):
        raise ValueError(
            "This undoes randomized strides, and cannot tell where their windows were. Give it "
            "the same strides, a `target`, and their `starts`, which a layer returns with "
            "`return_starts=True`."
        )
    return None


def is_beside_a_draw(coords: Any) -> bool:
    """Whether a tensor is the `coords` of either level of randomized strides."""
    way = _way_to(coords)
    return getattr(coords, _LAST_WAS_RANDOM, False) or (way is not None and way.starts is not None)


def _way_to(coords: tf.Tensor) -> _Way | None:
    return getattr(coords, _MADE_BY, None)
