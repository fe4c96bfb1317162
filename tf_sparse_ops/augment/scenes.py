"""What a scene is."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.boxes.box_sets import as_rows
from tf_sparse_ops._ops.plumbing.tensors import as_floats, has_dtype

Scene = dict[str, Any]


def as_scene(scene: Mapping[str, Any]) -> Scene:
    """A copy whose `points` and `boxes` are tensors of float32 or float64."""
    if not isinstance(scene, Mapping) or "points" not in scene:
        raise ValueError(
            f"A scene must be a dict with `points`, but is a {type(scene).__name__} without."
        )
    checked = dict(scene)
    for name, columns in (("points", 3), ("boxes", 7)):
        if name not in scene:
            continue
        rows = as_rows(scene[name], name, columns)
        if not rows.shape.is_compatible_with([None, columns]):
            raise ValueError(
                f"`{name}` must have shape [{name}, {columns}], but has {rows.shape}. Augment "
                "single scenes, before they are batched."
            )
        is_float32 = has_dtype(scene[name]) and rows.dtype == tf.float32
        checked[name] = rows if is_float32 else as_floats(rows, name, tf.float64)
    return checked
