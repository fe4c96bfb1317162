"""Compares predicted classes with true ones, as tables and as JSON."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tf_sparse_ops._survey.fields import UNLABELLED
from tf_sparse_ops._survey.spill import Spill, are_finite

Pairs = Counter[tuple[int, int]]  # The count of each true class with each predicted one.

_LAS_NAMES = {
    1: "other",
    2: "ground",
    3: "low vegetation",
    4: "medium vegetation",
    5: "high vegetation",
    6: "building",
    7: "noise",
    9: "water",
    17: "bridge",
}


def class_name(code: int, is_las: bool) -> str:
    return f"{code} {_LAS_NAMES[code]}" if is_las and code in _LAS_NAMES else str(code)


def count_pairs(spill: Spill, predicted: np.ndarray) -> Pairs:
    pairs, start = Pairs(), 0
    for records in spill.chunks():
        counts = are_finite(records["points"]) & (records["label"] != UNLABELLED)
        truth, found = records["label"][counts], predicted[start : start + len(records)][counts]
        keys, sizes = np.unique(truth.astype(np.int64) << 32 | found, return_counts=True)
        pairs.update({divmod(int(k), 1 << 32): int(n) for k, n in zip(keys, sizes, strict=True)})
        start += len(records)
    return pairs


class Scores:
    """A row of `confusion` is a true class, and a column a predicted one."""

    def __init__(self, pairs: Pairs) -> None:
        self.classes = sorted({code for pair in pairs for code in pair})
        counts = [[pairs[truth, found] for found in self.classes] for truth in self.classes]
        self.confusion = np.array(counts, np.int64).reshape(len(counts), len(counts))
        self.points, right = self.confusion.sum(1), self.confusion.diagonal()
        self.ious = right / (self.points + self.confusion.sum(0) - right)
        # The mean is over the classes that the files have.
        self.mean_iou = float(self.ious[self.points > 0].mean()) if pairs else None
        self.accuracy = float(right.sum() / self.points.sum()) if pairs else None

    def as_json(self) -> dict[str, Any]:
        return {
            "points": int(self.points.sum()),
            "accuracy": self.accuracy,
            "mean_iou": self.mean_iou,
            "iou": dict(zip(map(str, self.classes), self.ious.tolist(), strict=True)),
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
        }

    def summary(self) -> str:
        if self.accuracy is None:
            return "no labelled point"
        return f"mean IoU {self.mean_iou:.3f}, accuracy {self.accuracy:.3f}"


class Report:
    def __init__(self, pairs: Mapping[Path, Pairs]) -> None:
        self.total = Scores(sum(pairs.values(), Pairs()))
        names = short_names(pairs)
        self.files = {names[path]: Scores(own) for path, own in pairs.items()}

    def as_json(self) -> dict[str, Any]:
        files = {name: scores.as_json() for name, scores in self.files.items()}
        return {**self.total.as_json(), "files": files}

    def print(self, is_las: bool) -> None:
        total = self.total
        for code, iou, count in zip(total.classes, total.ious, total.points, strict=True):
            print(f"class {class_name(code, is_las):<20} IoU {iou:.3f} {count:>14,} points")
        print(total.summary())
        if total.classes:
            print("\nPoints of each true class (row), by their predicted class (column):")
            width = 2 + max(len(f"{total.confusion.max():,}"), len(str(total.classes[-1])))
            print(" " * 20 + "".join(f"{code:>{width}}" for code in total.classes))
            for code, row in zip(total.classes, total.confusion, strict=True):
                print(f"{class_name(code, is_las):<20}" + "".join(f"{n:>{width},}" for n in row))
        print()
        for name, scores in self.files.items():
            print(f"{printable(name)}: {scores.summary()}")


def short_names(paths: Iterable[Path]) -> dict[Path, str]:
    """A file's name, or its whole path if another has that name too."""
    files = list(paths)
    uses = Counter(path.name for path in files)
    return {path: path.name if uses[path.name] == 1 else str(path) for path in files}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
