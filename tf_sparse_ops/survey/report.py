"""Compares predicted classes with true ones, as a table and as a picture."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.survey.spill import UNLABELLED, Spill, are_finite

_PICTURE_POINTS = 100_000
_PICTURE_FILES = 4
# The standard classes of LAS, with the colours that maps usually give them.
_LAS_CLASSES = {
    0: ("never classified", "#444444"),
    1: ("other", "#aaaaaa"),
    2: ("ground", "#b5835a"),
    3: ("low vegetation", "#d3e878"),
    4: ("medium vegetation", "#6cc24a"),
    5: ("high vegetation", "#1b6b35"),
    6: ("building", "#d63a2f"),
    7: ("noise", "#ff66cc"),
    9: ("water", "#2f7fd6"),
    17: ("bridge", "#f2b705"),
}


class Comparison(NamedTuple):
    """Of one file."""

    pairs: Counter[tuple[int, int]]  # The count of each true class with each predicted one.
    shown: np.ndarray  # Some points, lowest first: x, y, the true class and the predicted one.


def compare(spill: Spill, predicted: np.ndarray) -> Comparison:
    pairs: Counter[tuple[int, int]] = Counter()
    shown, start, step = [np.zeros((0, 5))], 0, spill.size // _PICTURE_POINTS + 1
    for records in spill.chunks():
        rows = np.column_stack(
            [records["points"], records["label"], predicted[start:][: len(records)]]
        )
        rows = rows[are_finite(rows)]
        truth, found = rows[rows[:, 3] != UNLABELLED, 3:].astype(np.int64).T
        keys, counts = np.unique(truth << 32 | found, return_counts=True)
        pairs.update({divmod(int(k), 1 << 32): int(n) for k, n in zip(keys, counts, strict=True)})
        shown.append(rows[::step].copy())
        start += len(records)
    points = np.concatenate(shown)
    return Comparison(pairs, points[np.argsort(points[:, 2])][:, [0, 1, 3, 4]])


def class_name(code: int, is_las: bool) -> str:
    return f"{code} {_LAS_CLASSES[code][0]}" if is_las and code in _LAS_CLASSES else str(code)


def print_scores(comparisons: Sequence[Comparison], is_las: bool) -> None:
    """The mean is over the classes that the files have."""
    true, found, right = Counter[int](), Counter[int](), Counter[int]()
    for comparison in comparisons:
        for (truth, prediction), count in comparison.pairs.items():
            true[truth] += count
            found[prediction] += count
            right[truth] += count if truth == prediction else 0
    if not true:
        print("The test files have no labelled point.")
        return
    ious = {code: right[code] / (true[code] + found[code] - right[code]) for code in true | found}
    for code, iou in sorted(ious.items()):
        print(f"class {class_name(code, is_las):<20} IoU {iou:.3f} {true[code]:>14,} points")
    mean, accuracy = np.mean([ious[code] for code in true]), right.total() / true.total()
    print(f"mean IoU {mean:.3f}, accuracy {accuracy:.3f}")


def draw(comparisons: Mapping[Path, Comparison], is_las: bool, path: Path) -> None:
    """The first few files from above, as they are classified and as predicted."""
    from matplotlib import colormaps
    from matplotlib.colors import to_rgba
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    files = sorted(comparisons.items())[:_PICTURE_FILES]
    codes = np.unique(np.concatenate([comparison.shown[:, 2:] for _, comparison in files]))
    codes = codes[codes != UNLABELLED].astype(int)
    palette = colormaps["tab10" if len(codes) <= 10 else "tab20"]
    colours = palette(np.arange(len(codes)) % palette.N)
    for index, code in enumerate(codes if is_las else ()):
        unusual = colormaps["cool"](code * 37 % 256)  # No standard class has a colour like these.
        colours[index] = to_rgba(_LAS_CLASSES[code][1] if code in _LAS_CLASSES else unusual)

    figure = Figure(figsize=(12, 5 * len(files)), layout="constrained")
    for panels, (source, comparison) in zip(
        figure.subplots(len(files), 2, squeeze=False), files, strict=True
    ):
        for panel, title, column in zip(panels, ("truth", "prediction"), (2, 3), strict=True):
            x, y, classes = comparison.shown[comparison.shown[:, column] != UNLABELLED][
                :, [0, 1, column]
            ].T
            panel.scatter(x, y, s=3, c=colours[np.searchsorted(codes, classes)], linewidths=0)
            panel.set(title=f"{source.name}: {title}", aspect="equal")
    patches = [
        Patch(color=c, label=class_name(code, is_las))
        for code, c in zip(codes, colours, strict=True)
    ]
    figure.legend(handles=patches, loc="outside right upper", title="class")
    with replacing(path) as unfinished:
        figure.savefig(unfinished, dpi=110)
