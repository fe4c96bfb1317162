"""Builds neighbour tables, each once for the sites that it came from.

A table says which input row each tap of each output row reads. Convolutions and poolings read
nothing else about the sites.
"""

import functools
import weakref
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.grids.site_rules import SiteSet, is_trusted
from tf_sparse_ops._ops.plumbing.cache import Cache, shape_key
from tf_sparse_ops._ops.plumbing.geometry import Window
from tf_sparse_ops._ops.plumbing.library import raw_ops
from tf_sparse_ops._ops.plumbing.tensors import row_count


class Table(NamedTuple):
    """Only the library's ops may read these tensors. Their layout is not fixed."""

    entries: tf.Tensor
    order: tf.Tensor  # The same, in a form that is quick to compute with. Empty on the CPU.


class _WindowKey(NamedTuple):
    """A window on a grid of some `shape`."""

    window: Window
    shape: Hashable
    fit: Hashable = None  # The padding and the coarse extents, if the window's own was taken out.


# The owner of these two is the input's `coords`. The second's key has the coarse side's `shape`.
_TO_NEW_SITES: Cache[_WindowKey, tuple[Table, SiteSet]] = Cache()
_TO_TARGET: Cache[tuple[_WindowKey, Hashable], Table] = Cache()
# The owner of these two is a table's `entries`. The way back is weak, or it would close a cycle.
_REVERSED: Cache[None, Table] = Cache()
_REVERSED_FROM: Cache[None, tuple[weakref.ref[tf.Tensor], weakref.ref[tf.Tensor]]] = Cache()


def build_table(source: SiteSet, window: Window, target: SiteSet | None) -> tuple[Table, SiteSet]:
    """Runs the op, which also checks any sites that are not trusted. Nothing is remembered."""
    are_checked = target is not None and is_trusted(source) and is_trusted(target)
    entries, order, coords, shape = raw_ops.sparse_ops_rulebook(
        *source,
        [] if target is None else [target.coords],
        [] if target is None else [target.shape],
        sites_are_checked=are_checked,
        **window._asdict(),
    )
    return Table(entries, order), SiteSet(coords, shape)


def table_to_new_sites(source: SiteSet, window: Window) -> tuple[Table, SiteSet]:
    """The table onto every site that the window reaches, and those sites."""
    key = _new_sites_key(window, source.shape)
    return _TO_NEW_SITES.get_or_make(source.coords, key, lambda: build_table(source, window, None))


def table_to_target(source: SiteSet, window: Window, target: SiteSet) -> Table:
    """The table onto given sites, which may be the input's own."""
    # On the way up a U-Net, reversing the table that led down is quicker than a search.
    opposite = window._replace(transposed=not window.transposed, output_padding=())
    from_target = _TO_NEW_SITES.get(target.coords, _new_sites_key(opposite, target.shape))
    if from_target is not None:
        table, reached = from_target
        if reached.coords is source.coords and reached.shape is source.shape:
            return reverse(table, target.coords)

    fine, coarse = (target, source) if window.transposed else (source, target)
    key = _fine_side_key(window, fine.shape), shape_key(coarse.shape)
    return _TO_TARGET.get_or_make(
        source.coords, key, lambda: build_table(source, window, target)[0], partner=target.coords
    )


def reverse(table: Table, inputs: tf.Tensor) -> Table:
    """The same pairs from the other side. `inputs` has a row for each of the table's inputs."""
    result = reverse_entries(table.entries, inputs)
    _REVERSED_FROM.put(result.entries, None, (weakref.ref(table.entries), weakref.ref(table.order)))
    return result


def reverse_entries(entries: tf.Tensor, inputs: tf.Tensor) -> Table:
    """As `reverse`, for the gradient of an op that was not given the table's `order`."""
    references = _REVERSED_FROM.get(entries, None)
    if references is not None:
        original_entries, original_order = (reference() for reference in references)
        if original_entries is not None and original_order is not None:
            return Table(original_entries, original_order)

    def build() -> Table:
        return Table(*raw_ops.sparse_ops_reverse_rulebook(entries, row_count(inputs)))

    return _REVERSED.get_or_make(entries, None, build)


def _new_sites_key(window: Window, input_shape: tf.Tensor) -> _WindowKey:
    if window.transposed:
        return _WindowKey(window, shape_key(input_shape))
    return _fine_side_key(window, input_shape)


def _fine_side_key(window: Window, fine_shape: tf.Tensor) -> _WindowKey:
    shape = shape_key(fine_shape)
    return _fitted_key(window, shape) if isinstance(shape, bytes) else _WindowKey(window, shape)


@functools.lru_cache(1024)
def _fitted_key(window: Window, fine_shape: bytes) -> _WindowKey:
    """One key for all ways to spell the same padding, such as `"same"` and 1."""
    fine = np.frombuffer(fine_shape, np.int32)[1:].astype(np.int64)
    if len(fine) != len(window.size):  # The op will refuse it.
        return _WindowKey(window, fine_shape)
    before, coarse = window.fitted(fine)
    fit = tuple(before.tolist()), tuple(coarse.tolist())
    return _WindowKey(window._replace(padding="", explicit_padding=()), fine_shape, fit)


tf.no_gradient("SparseOps>Rulebook")
tf.no_gradient("SparseOps>ReverseRulebook")
