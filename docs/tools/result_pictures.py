"""Draws the product's results on its made-up scenes: `python -m docs.tools.result_pictures`.

Run `make demo` and `python examples/detect.py` first. This reads what they leave in `out`.
"""

import shutil
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tf_sparse_ops as tso
from tf_sparse_ops._command.main import main as run_command

DOCS = Path(__file__).parents[1]
OUT = DOCS.parent / "out"
SCENE = "scene8.laz"
CLASSES = {2: ("ground", "#c9b18a"), 5: ("trees", "#2e8b46"), 6: ("buildings", "#d1492e")}


def draw_classified_scene() -> None:
    """The README's picture: a held-out scene from the side, before and after `tso predict`."""
    cloud = tso.io.read(OUT / "demo/classified" / SCENE)
    x, y, z = (cloud["points"] - cloud["points"].min(0)).T
    depth = 0.5 * x + 0.87 * y
    across, up, order = 0.87 * x - 0.5 * y, 0.6 * depth + z, np.argsort(-depth)
    colours = np.array([CLASSES[code][1] for code in cloud["classification"]])

    figure = Figure(figsize=(11, 3.9), layout="constrained")
    before, after = figure.subplots(1, 2)
    before.scatter(across[order], up[order], s=5, c=z[order], cmap="Greys", vmin=-12, linewidths=0)
    after.scatter(across[order], up[order], s=5, c=colours[order], linewidths=0)
    for name, colour in CLASSES.values():
        after.scatter([], [], c=colour, label=name)
    after.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=len(CLASSES))
    for panel, title in (
        (before, "A scan that the model has not seen"),
        (after, "After tso predict"),
    ):
        panel.set(title=title, aspect="equal")
        panel.axis("off")
    figure.savefig(DOCS / "classified.png", dpi=100)


def main() -> None:
    draw_classified_scene()
    arguments = "evaluate", OUT / "demo/model.keras", OUT / "demo/test" / SCENE
    run_command([*map(str, arguments), "--picture", str(OUT / "survey.png")])
    for name in ("survey.png", "detections.png"):
        shutil.copy(OUT / name, DOCS / name)


if __name__ == "__main__":
    main()
