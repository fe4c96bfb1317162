"""Builds neighbour tables, each once for the sites that it came from.

Notes on a tensor never refer back to it, directly or through a target, so that dropping a grid
frees its tables at once.
"""

import functools
import weakref
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops.ops.plumbing.cache import memo_of, shape_key
from tf_sparse_ops.ops.plumbing.geometry import Window
from tf_sparse_ops.ops.plumbing.library import raw_ops
from tf_sparse_ops.ops.plumbing.tensors import row_count

Sites = tuple[tf.Tensor, tf.Tensor]  # `coords` and `shape`


class Rulebook(NamedTuple):
    """Both tensors are opaque."""

    table: tf.Tensor
    order: tf.Tensor


def build_rulebook(sites: Sites, window: Window, target: Sites | None) -> tuple[Rulebook, Sites]:
    table, order, coords, shape = raw_ops.sparse_ops_rulebook(
        *sites,
        [target[0]] if target else [],
        [target[1]] if target else [],
        **window._asdict(),
    )
    return Rulebook(table, order), (coords, shape)


def _table_key(window: Window, fine_shape: tf.Tensor) -> Hashable:
    known = shape_key(fine_shape)
    return _fitted_key(window, known) if isinstance(known, bytes) else (window, known)


@functools.lru_cache(1024)
def _fitted_key(window: Window, fine_shape: bytes) -> Hashable:
    """The same for all ways to spell one padding, such as `"same"` and 1."""
    fine = np.frombuffer(fine_shape, np.int32)[1:].astype(np.int64)
    if len(fine) != len(window.size):
        return window, fine_shape
    fit = tuple(tuple(part.tolist()) for part in window.fitted(fine))
    return window._replace(padding="", explicit_padding=()), fit, fine_shape


def _new_sites_key(window: Window, shape: tf.Tensor) -> Hashable:
    return (window, shape_key(shape)) if window.transposed else _table_key(window, shape)


def rulebook_to_new_sites(sites: Sites, window: Window) -> tuple[Rulebook, Sites]:
    """The table onto every site that the window reaches, and those sites."""
    memo = memo_of(sites[0])
    key = _new_sites_key(window, sites[1])
    if key not in memo:
        memo[key] = build_rulebook(sites, window, None)
    return memo[key]


def rulebook_to_target(sites: Sites, window: Window, target: Sites) -> Rulebook:
    """The table onto given sites, which may be the input's own."""
    opposite = window._replace(transposed=not window.transposed, output_padding=())
    way_here = memo_of(target[0]).get(_new_sites_key(opposite, target[1]))
    if way_here and way_here[1][0] is sites[0] and way_here[1][1] is sites[1]:
        return reverse(way_here[0], target[0])

    by_target = memo_of(sites[0]).setdefault("targets", {})
    for key, (target_coords, _) in list(by_target.items()):
        if target_coords() is None:
            by_target.pop(key, None)
    fine, coarse = (target, sites) if window.transposed else (sites, target)
    key = (_table_key(window, fine[1]), shape_key(coarse[1]), id(target[0]))
    if key not in by_target:
        by_target[key] = weakref.ref(target[0]), build_rulebook(sites, window, target)[0]
    return by_target[key][1]


def reverse(rulebook: Rulebook, inputs: tf.Tensor) -> Rulebook:
    """The same pairs from the other side. `inputs` has a row for each of the table's inputs."""
    result = reverse_table(rulebook.table, inputs)
    if memo_of(rulebook.table).get("reverse") is result:
        memo_of(result.table)["origin"] = [weakref.ref(part) for part in rulebook]
    return result


def reverse_table(table: tf.Tensor, inputs: tf.Tensor) -> Rulebook:
    """As `reverse`, for an op that takes no order."""
    memo = memo_of(table)
    origin = [reference() for reference in memo.get("origin", ())]
    if origin and all(part is not None for part in origin):
        return Rulebook(*origin)
    if "reverse" not in memo:
        memo["reverse"] = Rulebook(*raw_ops.sparse_ops_reverse_rulebook(table, row_count(inputs)))
    return memo["reverse"]


tf.no_gradient("SparseOps>Rulebook")
tf.no_gradient("SparseOps>ReverseRulebook")
