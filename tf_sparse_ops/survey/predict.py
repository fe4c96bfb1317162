"""Writes a classified copy of each file."""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tf_sparse_ops import io
from tf_sparse_ops.io.files import replacing
from tf_sparse_ops.survey.classify import Settings, classify, is_sweep, load_model
from tf_sparse_ops.survey.folders import work_folder
from tf_sparse_ops.survey.spill import Columns, Spill


def predict_files(model: Path, sources: Sequence[Path], out: Path, settings: Settings) -> None:
    outputs = _outputs_of(sources, out)
    pending = [source for source in sources if not outputs[source].exists()]
    if len(pending) < len(sources):
        print(f"Skipping {len(sources) - len(pending)} of {len(sources)} files: {out} has them.")
    if not pending:
        return
    with work_folder(out) as work:
        own_copy = Path(shutil.copyfile(model, work / model.name))
        columns = Columns(load_model(own_copy).model.field_names)
        for source in sources:
            columns.require_in(source)
        receivers = {source: functools.partial(_write, outputs[source]) for source in pending}
        count = sum(
            size for _, size in classify(own_copy, sources, columns, receivers, work, settings)
        )
    print(
        f"Classified {count:,} points, and wrote {len(pending)} of {len(sources)} files to {out}."
    )


def _outputs_of(sources: Sequence[Path], out: Path) -> dict[Path, Path]:
    inputs = {source.resolve() for source in sources}
    taken: dict[Path, Path] = {}
    for source in sources:
        # A sweep has no room for a class.
        output = out.absolute() / (source.with_suffix(".ply") if is_sweep(source) else source).name
        if output.resolve() in inputs:
            raise ValueError(
                f"{output} is an input, and is never overwritten. Choose another --out."
            )
        if taken.setdefault(output, source) != source:
            raise ValueError(f"{taken[output]} and {source} would both be written to {output}.")
    return {source: output for output, source in taken.items()}


def _write(output: Path, spill: Spill, classes: np.ndarray) -> int:
    # What a killed writer leaves is then in the work folder, and not among the results.
    with replacing(output, scratch=spill.path.parent) as unfinished:
        io.write(unfinished, {"classification": classes}, like=spill.source)
    return len(classes)
