"""From a file's fields to what a model sees and learns, and which points it must leave alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tf_sparse_ops._survey import spellings
from tf_sparse_ops._survey.sources import Source
from tf_sparse_ops.io.files import is_las
from tf_sparse_ops.io.records import Cloud

UNLABELLED = -1
KEPT = np.dtype([("row", np.int64), ("class", np.int32)])

# Of LAS. In other formats a class is only a number.
_NOISE = (7, 18)
_NOT_A_CLASS = (0, 12)  # Never classified, and in the overlap of two flight lines.
_LARGEST_CLASS = np.iinfo(np.int32).max

Renames = Sequence[tuple[int, int]]  # Old and new classes.


def renamed(classes: np.ndarray, renames: Renames) -> np.ndarray:
    """All at once, so two classes can change places."""
    result = classes.astype(np.int64)
    for old, new in renames:
        result[classes == old] = new
    return result


class Fields(NamedTuple):
    """What a job takes from each file."""

    features: Sequence[str]
    without: Sequence[str] = ()  # Features that count as missing.
    as_stored: bool = False  # The model was trained on values just as its files had them.
    labels: Sequence[str] = ()  # The first of these that a file has is its label.
    renames: Renames = ()
    ignored: Sequence[int] = ()  # Labels that count as none.
    kept: Sequence[int] = ()  # Classes that a point keeps, though the model sees it.

    def record_type(self) -> np.dtype:
        fields = [("points", np.float64, (3,)), ("features", np.float32, (len(self.features),))]
        return np.dtype([*fields, ("label", np.int32)] if self.labels else fields)

    def problems_in(self, source: Source) -> Iterator[str]:
        own = f"Its fields are {spellings.single_fields(source.fields)}."
        for name in self.features:
            if name not in self.without and spellings.values_of(name, source.fields) is None:
                yield (
                    f"{source.path} lacks the feature `{name}`. {own} To do without it, pass "
                    f"--without {name}."
                )
        if self.labels and self.label_in(source) is None:
            lack = "has no classes" if self.labels[1:] else f"lacks the label `{self.labels[0]}`"
            yield f"{source.path} {lack}. {own} Name one with --label."
        singles = spellings.single_fields(source.fields)
        found = [name for label in self.labels for name in spellings.spellings_of(label, singles)]
        if self.labels[1:] and found[1:]:  # One of them may well be a model's own prediction.
            yield f"{source.path} has several fields of classes, {found}. Name one with --label."

    def label_in(self, source: Source) -> str | None:
        return spellings.first_of(self.labels, source.fields)

    def has_las_classes(self, source: Source) -> bool:
        return is_las(source.path) and self.label_in(source) == spellings.CLASSES

    def records(self, source: Source, cloud: Cloud) -> tuple[np.ndarray, np.ndarray]:
        """A record for each point, and as `KEPT` those points that keep their class.

        A point that the model must not see has no position.
        """
        records = np.empty(len(cloud["points"]), self.record_type())
        across, up = source.factors
        is_converted = source.factors != (1, 1)
        records["points"] = (
            cloud["points"] * [across, across, up] if is_converted else cloud["points"]
        )
        for column, name in enumerate(self.features):
            records["features"][:, column] = self._feature(name, cloud)
        is_hidden = self._is_hidden(source, cloud)
        records["points"][is_hidden] = np.nan
        if self.labels:
            records["label"] = np.where(is_hidden, UNLABELLED, self._labels(source, cloud))
        return records, self._kept(source, cloud, is_hidden)

    def _feature(self, name: str, cloud: Cloud) -> np.ndarray:
        values = None if name in self.without else spellings.values_of(name, cloud)
        if values is None:
            values = np.full(len(cloud["points"]), np.nan, np.float32)
        if self.as_stored:
            return values
        if name in spellings.RETURNS:  # Returns count from 1. A sensor that has none has one.
            return np.where(values > 0, values, 1)
        if name in spellings.COLOURS and values.dtype == np.uint8:  # LAS has 16 bits.
            return values * np.float32(256)
        return values

    def _is_hidden(self, source: Source, cloud: Cloud) -> np.ndarray:
        withheld = spellings.values_of("withheld", cloud)
        is_hidden = np.zeros(len(cloud["points"]), bool) if withheld is None else withheld > 0
        if is_las(source.path):
            renames = self.renames if not self.labels or self.has_las_classes(source) else ()
            is_noise = np.isin(renamed(np.arange(256), renames), _NOISE)
            is_hidden |= is_noise[cloud[spellings.CLASSES]]
        return is_hidden

    def _labels(self, source: Source, cloud: Cloud) -> np.ndarray:
        classes = _classes(source, cloud, str(self.label_in(source)))
        labels = renamed(classes, self.renames)
        ignored = [*self.ignored, *(_NOT_A_CLASS if self.has_las_classes(source) else ())]
        old_names = set(self.ignored) - {new for _, new in self.renames}
        is_ignored = np.isin(labels, ignored) | np.isin(classes, list(old_names))
        return np.where(is_ignored, UNLABELLED, labels)

    def _kept(self, source: Source, cloud: Cloud, is_hidden: np.ndarray) -> np.ndarray:
        name = spellings.first_of(spellings.LABELS, cloud)
        if self.labels or name is None or not (self.kept or is_hidden.any()):
            return np.zeros(0, KEPT)
        classes = _classes(source, cloud, name)
        rows = np.flatnonzero((is_hidden | np.isin(classes, self.kept)) & (classes >= 0))
        kept = np.empty(len(rows), KEPT)
        kept["row"], kept["class"] = rows, classes[rows]
        return kept


def _classes(source: Source, cloud: Cloud, name: str) -> np.ndarray:
    """A negative value or NaN is no class."""
    classes = np.where(cloud[name] >= 0, cloud[name].astype(np.float64), UNLABELLED)
    unfit = (classes != np.floor(classes)) | (classes > _LARGEST_CLASS)
    if unfit.any():
        raise ValueError(
            f"{source.path} must have whole numbers in `{name}`, but has {classes[unfit][0]}."
        )
    return classes.astype(np.int32)
