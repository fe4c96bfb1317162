"""Writes a classified copy of each file, unless the one that is there is what it would write."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tf_sparse_ops
from tf_sparse_ops._survey import clouds
from tf_sparse_ops._survey.classify import Question, Settings, checked_clouds, classify, unpack
from tf_sparse_ops._survey.fields import Fields, Renames, renamed
from tf_sparse_ops._survey.folders import work_folder
from tf_sparse_ops._survey.ledger import Ledger, digest_of, digest_of_file
from tf_sparse_ops._survey.models import LoadedModel, fields_for, load_own_copy
from tf_sparse_ops._survey.outputs import Outputs, Written, in_the_way
from tf_sparse_ops._survey.sources import Source, Stated, inspect_files, print_units, require_none
from tf_sparse_ops._survey.spill import Unpacked
from tf_sparse_ops.io.cloud_file import CloudFile
from tf_sparse_ops.io.files import take_place_of


class Request(NamedTuple):
    outputs: Outputs
    stated: Stated = Stated()
    without: Sequence[str] = ()
    renames: Renames = ()
    kept: Sequence[int] = ()


def predict_files(model: Path, paths: Sequence[Path], request: Request, settings: Settings) -> None:
    out = request.outputs.folder
    with work_folder(out) as work:
        loaded = load_own_copy(model, work)
        run = _Run(loaded, paths, request, settings, work)
        pending = run.pending()
        if len(pending) < len(paths):
            print(
                f"Skipping {len(paths) - len(pending)} of {len(paths)} files: they are up to date."
            )
        if pending:
            run.write(pending)
            count = sum(source.size for source in pending)
            print(
                f"Classified {count:,} points, and wrote {len(pending)} of {len(paths)} "
                f"files to {out}."
            )


class _Run:
    """An output's origin is a digest of the model, the options, its input and its neighbours."""

    def __init__(
        self,
        loaded: LoadedModel,
        paths: Sequence[Path],
        request: Request,
        settings: Settings,
        work: Path,
    ) -> None:
        self._loaded, self._outputs = loaded, request.outputs
        self._settings, self._work = settings, work
        self._fields: Fields = fields_for(loaded.model, request.without)._replace(
            renames=request.renames, kept=request.kept
        )
        self._ledger = Ledger(request.outputs.folder)
        self._sources = self._checked_sources(paths, request)
        self._groups = clouds.group_files(
            self._sources, separate=settings.separate, in_metres=loaded.model.in_metres
        )
        self._unpacked: dict[Path, Unpacked] = {}
        self._inputs = {source.path: self._digest_of_input(source) for source in self._sources}
        self._bounds = self._find_bounds()
        self._neighbours: dict[Path, list[Path]] = {}
        for group in self._groups:
            self._neighbours |= clouds.neighbours_in(group, self._bounds, loaded.halo)
        self._setup = tf_sparse_ops.__version__, digest_of_file(loaded.path), self._outputs[1:]

    def _checked_sources(self, paths: Sequence[Path], request: Request) -> list[Source]:
        model = self._loaded.model
        classes = renamed(np.array(model.classes), request.renames).astype(np.int32)

        def check(source: Source, file: CloudFile) -> list[str]:
            room = self._outputs.problems_in(source, file, classes)
            return [*self._fields.problems_in(source), *room]

        sources, problems = inspect_files(paths, request.stated, model.in_metres, check)
        require_none([*problems, *self._outputs.problems_with_places(sources, self._ledger)])
        print_units(sources, request.stated, model.in_metres)
        return sources

    def _digest_of_input(self, source: Source) -> str:
        contents = [digest_of_file(path) for path in (source.path, *source.companions)]
        return digest_of(contents, source.columns, source.factors, self._fields)

    def _find_bounds(self) -> Mapping[Path, np.ndarray]:
        """A header's bounds may be wrong, so a file that is new must be unpacked for them."""
        known = {path: self._ledger.bounds_of(digest) for path, digest in self._inputs.items()}
        self._unpack({path for path, bounds in known.items() if bounds is None})
        return {
            path: self._unpacked[path].spill.bounds() if bounds is None else bounds
            for path, bounds in known.items()
        }

    def _unpack(self, paths: set[Path]) -> None:
        needed = [s for s in self._sources if s.path in paths and s.path not in self._unpacked]
        if needed:
            self._unpacked |= unpack(
                needed, self._fields, self._work, self._settings, for_copies=True
            )

    def _origin(self, path: Path) -> str:
        near = [self._inputs[other] for other in self._neighbours[path]]
        return digest_of(self._setup, self._inputs[path], near)

    def pending(self) -> list[Source]:
        def is_current(source: Source) -> bool:
            origin, places = self._origin(source.path), self._outputs.places_for(source)
            return all(origin in self._ledger.origins_of(place) for place in places)

        return [source for source in self._sources if not is_current(source)]

    def write(self, pending: Sequence[Source]) -> None:
        self._unpack({other for source in pending for other in self._neighbours[source.path]})
        found = checked_clouds(self._loaded.model, self._groups, self._unpacked, self._settings)
        question = Question(self._fields.renames, self._outputs.confidence is not None)
        receivers = {source.path: self._outputs.write for source in pending}
        for path, files in classify(self._loaded, question, found, receivers, self._settings):
            self._deliver(path, files)

    def _deliver(self, path: Path, files: Sequence[Written]) -> None:
        require_none(self._unpacked[path].spill.source.changes())
        self._ledger.look_again()  # A run may take hours.
        for place, file, digest in files:
            if self._ledger.is_foreign(place):
                raise ValueError(in_the_way(place))
            self._ledger.add(
                place, digest, self._origin(path), self._inputs[path], self._bounds[path]
            )
            take_place_of(place.resolve(), file)
