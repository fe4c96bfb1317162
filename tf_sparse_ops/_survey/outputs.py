"""Where the classified copy of a file goes, and which of its fields change."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tf_sparse_ops._survey import spellings
from tf_sparse_ops._survey.classify import Answer
from tf_sparse_ops._survey.folders import new_folder_in
from tf_sparse_ops._survey.ledger import Ledger, digest_of_file
from tf_sparse_ops._survey.sources import Source
from tf_sparse_ops._survey.spill import Spill
from tf_sparse_ops.io.cloud_file import CloudFile
from tf_sparse_ops.io.files import is_sweep, write_aside


class Written(NamedTuple):
    """A finished file, which still lies in the work folder."""

    place: Path
    file: Path
    digest: str


class Outputs(NamedTuple):
    folder: Path
    field: str = spellings.CLASSES
    confidence: str | None = None

    def path_for(self, source: Path) -> Path:
        """A sweep has no room for a class."""
        return self.folder / (source.with_suffix(".ply") if is_sweep(source) else source).name

    def places_for(self, source: Source) -> list[Path]:
        return [self.path_for(source.path), *(self.folder / c.name for c in source.companions)]

    def problems_in(self, source: Source, file: CloudFile, classes: np.ndarray) -> Iterator[str]:
        """Whether the copy can hold the `classes`, and a confidence."""
        for name in _names_in(source, self.field):
            try:
                file.require_room(name, classes)
            except ValueError as error:
                yield (
                    f"{source.path} has no room for the model's classes: {error} Rename them with "
                    f"--map, as in --map {classes.max()}=1, or name another field with --field."
                )
        for name in _names_in(source, self.confidence) if self.confidence else ():
            try:
                file.require_room(name, np.array([0.54321], np.float32))
            except ValueError as error:
                yield (
                    f"{source.path} has no room for the confidence: {error} Give --confidence "
                    "another name."
                )

    def problems_with_places(self, sources: Sequence[Source], ledger: Ledger) -> Iterator[str]:
        inputs = {source.path.resolve() for source in sources}
        taken: dict[Path, Path] = {}
        for source in sources:
            output = self.path_for(source.path)
            if output.resolve() in inputs:
                yield f"{output} is an input, and is never overwritten. Choose another --out."
            elif taken.setdefault(output, source.path) != source.path:
                yield f"{taken[output]} and {source.path} would both be written to {output}."
            else:
                yield from map(in_the_way, filter(ledger.is_foreign, self.places_for(source)))

    def write(self, spill: Spill, answer: Answer) -> list[Written]:
        source = spill.source
        cloud = dict.fromkeys(_names_in(source, self.field), answer.classes)
        if self.confidence and answer.confidence is not None:
            cloud |= dict.fromkeys(_names_in(source, self.confidence), answer.confidence)
        folder = new_folder_in(spill.path.parent)
        files = write_aside(
            self.path_for(source.path), cloud, spill.open_source(), source.columns, folder
        )
        return [Written(place, file, digest_of_file(file)) for place, file in files.items()]


def _names_in(source: Source, name: str) -> list[str]:
    """Every spelling that the file has is written, so that none goes stale."""
    return spellings.spellings_of(name, source.fields) or [name]


def in_the_way(path: Path) -> str:
    return (
        f"{path} was not written by `tso predict`, or has been changed since, so it is not "
        "replaced. Move it away, or choose another --out."
    )
