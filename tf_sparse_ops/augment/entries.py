"""What each entry of a scene is, which decides how it follows its points or boxes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import as_floats, as_tensor, guarded
from tf_sparse_ops.augment.scenes import Scene

OWNERS = ("point", "box", "scene")
QUANTITIES = ("values", "directions", "normals", "vectors", "positions")

Entries = Mapping[str, str]  # As the user writes them: {"flow": "point vectors"}.


class Kind(NamedTuple):
    owner: str  # It has a row for each of these, unless that is the scene.
    quantity: str


POINT_VALUES, BOX_VALUES, SCENE_VALUES = (Kind(owner, "values") for owner in OWNERS)
SENSOR = Kind("scene", "positions")


def checked_entries(entries: Entries | None, others: Collection[str] = ()) -> dict[str, Kind]:
    """The kinds that the user has stated. `others` are the scene's own values."""
    if not isinstance(entries, Mapping | None):
        raise TypeError(
            f'`entries` must be a dict, such as {{"flow": "point vectors"}}, but is {entries!r}.'
        )
    stated = dict.fromkeys([others] if isinstance(others, str) else others, SCENE_VALUES)
    for name, words in (entries or {}).items():
        if name in ("points", "boxes"):
            raise ValueError(f"`entries` cannot change what `{name}` are.")
        owner, _, quantity = str(words).partition(" ")
        if owner not in OWNERS or quantity not in QUANTITIES:
            raise ValueError(
                f"`entries` must give `{name}` one of {OWNERS} and one of {QUANTITIES}, as in "
                f'"point vectors", but gives it {words!r}.'
            )
        stated[name] = Kind(owner, quantity)
    return stated


def kinds_of(scene: Scene, stated: Mapping[str, Kind]) -> dict[str, Kind]:
    """Of the entries that are stated, well known or single numbers. The rest are left out."""
    labelled = "box" if "boxes" in scene else "point"
    known = {
        "points": Kind("point", "positions"),
        "features": POINT_VALUES,
        "labels": POINT_VALUES,
        "normals": Kind("point", "normals"),
        "boxes": BOX_VALUES,  # Each step moves these itself.
        "classes": Kind(labelled, "values"),
        "ignored": Kind(labelled, "values"),
        "velocity": Kind(labelled, "vectors"),
        "sensor": SENSOR,
    }
    single = {name: SCENE_VALUES for name, value in scene.items() if _is_single(value)}
    kinds = known | single | dict(stated)
    return {name: kinds[name] for name in scene if name in kinds}


def _is_single(value: Any) -> bool:
    if tf.is_tensor(value) or isinstance(value, tf.TensorSpec):
        return value.shape.rank == 0
    return not isinstance(value, list | tuple | Mapping) and np.ndim(value) == 0


def unknown_entry(name: str, reason: str) -> ValueError:
    return ValueError(
        f"{reason} Say what `{name}` is in this step's `entries`, as in "
        f'`entries={{"{name}": "point values"}}`. The first word is one of {OWNERS}, and the '
        f"second one of {QUANTITIES}."
    )


def refuse_unknown_vectors(scene: Scene, kinds: Mapping[str, Kind]) -> None:
    """For a step that moves a scene. Colours and a flow look alike, and only the flow may move."""
    for name, value in scene.items():
        if name not in kinds and _could_be_vectors(value):
            raise unknown_entry(
                name,
                f"`{name}` has floats in twos or threes, which may have to move with the scene.",
            )


def _could_be_vectors(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(_could_be_vectors, value.values()))
    try:
        array = value if tf.is_tensor(value) else as_tensor(value, "")
    except ValueError:  # It is no array.
        return False
    shape = array.shape
    if not array.dtype.is_floating or shape.rank == 0:
        return False
    return shape.rank is None or shape[-1] in (2, 3) or (shape[-1] is None and shape.rank > 1)


def checked_rows(scene: Scene, name: str, owner: str) -> tf.Tensor:
    """An entry, behind a check that it has a row for each point or for each box."""
    if owner == "box" and "boxes" not in scene:
        raise ValueError(f"`{name}` is said to belong to boxes, but the scene has no `boxes`.")
    values = as_tensor(scene[name], name)
    if values.shape.rank == 0:
        raise ValueError(f"`{name}` must have a row for each {owner}, but is a single value.")
    rows, count = tf.shape(values)[0], tf.shape(scene["boxes" if owner == "box" else "points"])[0]
    message = (
        f"`{name}` must have a row for each {owner}. If it is something else, say so in `entries`, "
        "or name it in `others` where the step has that. The counts:"
    )
    return guarded(values, rows == count, message, rows, count)


def changed(values: Any, name: str, change: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Applies a function of float64 `[..., 3]` to an entry of x, y and perhaps z.

    Floats keep their dtype.
    """
    vectors = as_tensor(values, name)
    if not vectors.dtype.is_floating:
        vectors = as_floats(vectors, name, tf.float64)
    if vectors.shape.rank == 1 and vectors.shape[0] == 0:  # An empty list has no width.
        return vectors
    width = vectors.shape[-1] if vectors.shape.rank else None
    if width not in (2, 3):
        raise unknown_entry(
            name,
            f"To move with the scene, `{name}` must end with an axis of x, y and perhaps z, but "
            f"it has shape {vectors.shape}.",
        )
    exact = tf.cast(vectors, tf.float64)
    if width == 2:
        exact = tf.concat([exact, tf.zeros_like(exact[..., :1])], -1)
    return tf.cast(change(exact)[..., :width], vectors.dtype)
