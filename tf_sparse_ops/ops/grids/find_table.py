"""Chooses how the table of a convolution or a pooling is made."""

from tf_sparse_ops.ops.grids.grid import GridLike, SparseGrid, as_sites
from tf_sparse_ops.ops.grids.random_strides import Starts, require_even, rulebook_from_starts
from tf_sparse_ops.ops.grids.table import (
    Rulebook,
    Sites,
    rulebook_to_new_sites,
    rulebook_to_target,
)
from tf_sparse_ops.ops.plumbing.geometry import Window


def find_table(
    grid: SparseGrid, window: Window, target: GridLike | None, starts: Starts | None = None
) -> tuple[Rulebook, Sites]:
    """The table from `grid`, and the sites of its output."""
    sites = grid["coords"], grid["shape"]
    target_sites = None if target is None else as_sites(target, "target")
    uneven = None if starts is None else rulebook_from_starts(sites, window, target_sites, starts)
    if uneven is not None:
        return uneven
    if target_sites is None:
        return rulebook_to_new_sites(sites, window)
    if window.transposed and starts is None:
        require_even(sites[0])
    return rulebook_to_target(sites, window, target_sites), target_sites
