"""Loads a model for the commands."""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.tiles.predict import with_rounding
from tf_sparse_ops._deploy.tiles.traced_model import TracedModel
from tf_sparse_ops._survey.fields import Fields
from tf_sparse_ops._survey.scorer import Scorer, specs_of
from tf_sparse_ops._survey.spellings import spellings_of
from tf_sparse_ops.models.segmenter import Segmenter


class LoadedModel:
    def __init__(self, path: Path) -> None:
        self.path, self.model = path, keras.saving.load_model(path, compile=False)

    @functools.cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model)

    @functools.cached_property
    def halo(self) -> np.ndarray:
        specs = [tf.TensorSpec([1, *spec.shape], spec.dtype) for spec in specs_of(self.model)]
        return with_rounding(TracedModel(self.model, specs).reach())


# A worker keeps the model between its jobs. Each run has its own copy of the file.
load_model = functools.lru_cache(1)(LoadedModel)


def load_own_copy(path: Path, work: Path) -> LoadedModel:
    """Workers can read the copy, and it stays the same while a run lasts."""
    copy = Path(shutil.copyfile(path, work / "given.keras"))
    try:
        loaded = load_model(copy)
    except Exception as error:  # Keras's errors are of many kinds, and would name the copy.
        cause = str(error).replace(str(copy), str(path)).partition("\n")[0]
        raise ValueError(f"{path} is no model from `tso train`: {cause}") from error
    if not isinstance(loaded.model, Segmenter):
        raise ValueError(
            f"{path} holds a {type(loaded.model).__name__}, which does not say what its classes "
            "and features are. Use a model from `tso train`, or `tso.predict_tiled` in Python."
        )
    return loaded


def fields_for(model: Segmenter, without: Sequence[str]) -> Fields:
    missing = [spellings_of(name, model.field_names) for name in without]
    if not all(missing):
        raise ValueError(f"--without takes the model's features, which are {model.field_names}.")
    names = [name for found in missing for name in found]
    return Fields(model.field_names, names, as_stored=not model.in_metres)
