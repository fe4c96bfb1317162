"""Draws docs/unet.png from the U-Net table in docs/performance.md: `python -m benchmarks.chart`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
SERIES = {"ours, ms": ("tf_sparse_ops", "#1f6fb2"), "spconv, ms": ("spconv", "#a9a9a9")}


def read_table() -> list[dict[str, str]]:
    section = (DOCS / "performance.md").read_text().split("## U-Net\n")[1].split("\n#")[0]
    lines = [line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|")]
    return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]


def main() -> None:
    figure, panels = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
    for panel, step in zip(panels, ("inference", "training"), strict=True):
        rows = [row for row in read_table() if row["step"] == step]
        places = -np.arange(len(rows))
        for shift, (column, (name, colour)) in zip((0.19, -0.19), SERIES.items(), strict=True):
            times = [float(row[column]) for row in rows]
            bars = panel.barh(places + shift, times, 0.36, label=name, color=colour)
            panel.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
        panel.set_yticks(places, [row["scan"] for row in rows])
        panel.set(title=f"U-Net {step}", xlabel="ms on 2 CPU threads")
        panel.margins(x=0.12)
        panel.spines[["top", "right"]].set_visible(False)
    panels[1].legend(frameon=False, loc="center right")
    figure.savefig(DOCS / "unet.png", dpi=100)


if __name__ == "__main__":
    main()
