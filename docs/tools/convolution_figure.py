"""Draws docs/sparse_conv.png, the guide's figure: `python -m docs.tools.convolution_figure`.

The package computes every site and every sum in it.
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle

import tf_sparse_ops as tso

FIGURE = Path(__file__).parents[1] / "sparse_conv.png"
EXTENT = 8
MARKED_SITE = (3, 3)
SITE_COLOUR, NEW_SITE_COLOUR, MARK_COLOUR = "#8fbfe6", "#e3e3e3", "#c8480a"

# A bent wall, and a post. The first axis is drawn downwards, so that taps are in reading order.
POINTS = [
    *[(5.7, 1.3), (5.3, 1.6), (4.7, 2.2), (4.5, 2.7), (4.2, 2.4), (3.7, 3.3), (3.3, 3.7)],
    *[(3.4, 4.5), (2.7, 5.3), (2.3, 5.6), (1.7, 5.4), (1.3, 5.7), (6.5, 6.5)],
]


def features_by_site(grid: tso.SparseGrid) -> dict[tuple[int, ...], float]:
    positions = grid["coords"].numpy()[:, 1:].tolist()
    return dict(zip(map(tuple, positions), grid["features"].numpy()[:, 0], strict=True))


def draw_cells(panel: plt.Axes, title: str, caption: str) -> None:
    edges = range(EXTENT + 1)
    panel.set(xlim=(0, EXTENT), ylim=(EXTENT, 0), xticks=edges, yticks=edges, aspect="equal")
    panel.set_title(title, fontsize=12, weight="bold")
    panel.set_xlabel(caption, fontsize=11)
    panel.tick_params(length=0, labelbottom=False, labelleft=False)
    panel.grid(color="#bbbbbb", linewidth=0.6)


def fill(panel: plt.Axes, cell: tuple[int, ...], colour: str) -> None:
    panel.add_patch(Rectangle((cell[1], cell[0]), 1, 1, facecolor=colour))


def write(panel: plt.Axes, cell: tuple[int, ...], text: str, colour: str = "black") -> None:
    panel.text(cell[1] + 0.5, cell[0] + 0.53, text, color=colour, ha="center", va="center", size=11)


def outline(panel: plt.Axes, corner: tuple[int, ...], size: int) -> None:
    style = {"fill": False, "edgecolor": MARK_COLOUR, "linewidth": 2.2, "zorder": 3}
    panel.add_patch(Rectangle((corner[1], corner[0]), size, size, **style))


def draw_points(panel: plt.Axes, sites: list[tuple[int, ...]]) -> None:
    caption = f"{len(POINTS)} points fall in {len(sites)} voxels.\nThose are the sites."
    draw_cells(panel, "Points to sites", caption)
    for site in sites:
        fill(panel, site, SITE_COLOUR)
    down, across = np.transpose(POINTS)
    panel.scatter(across, down, s=12, color="black", zorder=3)


def draw_window(panel: plt.Axes, sites: list[tuple[int, ...]]) -> None:
    corner = (MARKED_SITE[0] - 1, MARKED_SITE[1] - 1)
    cells = [(corner[0] + i, corner[1] + j) for i, j in np.ndindex(3, 3)]
    hits = ", ".join(str(tap) for tap, cell in enumerate(cells) if cell in sites)
    draw_cells(panel, "A 3x3 window", f"It has 9 taps.\nOnly taps {hits} find a site.")
    for site in sites:
        fill(panel, site, SITE_COLOUR)
    for tap, cell in enumerate(cells):
        write(panel, cell, str(tap), MARK_COLOUR)
    outline(panel, corner, 3)


def draw_output(
    panel: plt.Axes, title: str, rule: str, output: tso.SparseGrid, inputs: list[tuple[int, ...]]
) -> None:
    sums = features_by_site(output)
    draw_cells(panel, title, f"{rule}:\n{len(sums)} sites.")
    for site, value in sums.items():
        fill(panel, site, SITE_COLOUR if site in inputs else NEW_SITE_COLOUR)
        write(panel, site, f"{value:.0f}")
    outline(panel, MARKED_SITE, 1)


def main() -> None:
    grid, _ = tso.voxelize(POINTS, None, voxel_size=1, bounds=(0, EXTENT))
    sites = list(features_by_site(grid))
    # With features and weights of 1, each output counts the sites in its window.
    kernel = np.ones((3, 3, 1, 1))
    regular = tso.conv(grid, kernel, padding="same")
    submanifold = tso.submanifold_conv(grid, kernel)

    figure, panels = plt.subplots(1, 4, figsize=(11, 3.5), layout="constrained")
    draw_points(panels[0], sites)
    draw_window(panels[1], sites)
    draw_output(panels[2], "Regular convolution", "Wherever a tap finds a site", regular, sites)
    draw_output(panels[3], "Submanifold convolution", "At the input's sites", submanifold, sites)
    figure.savefig(FIGURE, dpi=110)


if __name__ == "__main__":
    main()
