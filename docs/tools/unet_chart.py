"""Draws docs/unet.png from the recorded benchmark: `python -m docs.tools.unet_chart`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks import records
from benchmarks.tables import median

CHART = Path(__file__).parents[1] / "unet.png"
SERIES = {"ours, ms": ("tf_sparse_ops", "#1f6fb2"), "spconv, ms": ("spconv", "#a9a9a9")}


def main() -> None:
    figure, panels = plt.subplots(1, 2, figsize=(9, 3), sharey=True, layout="constrained")
    for panel, step in zip(panels, ("inference", "training"), strict=True):
        rows = [row for row in records.read()["U-Net"] if row["step"] == step]
        places = -np.arange(len(rows))
        for shift, (column, (name, colour)) in zip((0.19, -0.19), SERIES.items(), strict=True):
            times = np.array([median(row[column]) for row in rows])
            ends = np.array([np.percentile(row[column]["duration"], [0, 100]) for row in rows])
            spread = np.abs(ends.T - times)
            bars = panel.barh(
                places + shift,
                times,
                0.36,
                xerr=spread,
                label=name,
                color=colour,
                error_kw={"linewidth": 0.8},
            )
            panel.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
        panel.set_yticks(places, [row["scan"] for row in rows])
        panel.set(title=f"U-Net {step}", xlabel="ms on 2 CPU threads")
        panel.margins(x=0.12)
        panel.spines[["top", "right"]].set_visible(False)
    panels[1].legend(frameon=False, loc="center right")
    figure.savefig(CHART, dpi=100)


if __name__ == "__main__":
    main()
