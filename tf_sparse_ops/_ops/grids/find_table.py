"""Chooses how the table of a convolution or a pooling is made."""

import tensorflow as tf

from tf_sparse_ops._ops.grids.draws import note_way_down, starts_for_way_up
from tf_sparse_ops._ops.grids.grid import GridLike, SparseGrid, as_sites, sites_of
from tf_sparse_ops._ops.grids.random_strides import Starts, table_from_starts
from tf_sparse_ops._ops.grids.site_rules import SiteSet, trust
from tf_sparse_ops._ops.grids.table import Table, table_to_new_sites, table_to_target
from tf_sparse_ops._ops.plumbing.geometry import Window


def find_table(
    grid: SparseGrid, window: Window, target: GridLike | None, starts: Starts | None = None
) -> tuple[Table, SiteSet]:
    """The table from `grid`, and the sites of its output."""
    source, target_sites = sites_of(grid), None if target is None else as_sites(target, "target")
    if window.transposed and starts is None:
        starts = starts_for_way_up(source, window, target_sites)
    uneven = None if starts is None else table_from_starts(source, window, target_sites, starts)
    table, output = uneven or _regular_table(source, window, target_sites)
    if not window.transposed and target is None:
        note_way_down(source, output, window.strides, None if uneven is None else starts)
    # The table's op checks a target, but in a graph that op may yet be pruned.
    if target is None or tf.executing_eagerly():
        trust(output)
    return table, output


def _regular_table(
    source: SiteSet, window: Window, target: SiteSet | None
) -> tuple[Table, SiteSet]:
    if target is None:
        return table_to_new_sites(source, window)
    return table_to_target(source, window, target), target
