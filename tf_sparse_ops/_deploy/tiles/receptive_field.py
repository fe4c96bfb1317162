"""How far a model looks."""

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.tiles.traced_model import TracedModel, declared_inputs
from tf_sparse_ops._ops.grids.grid import GRID_KEYS
from tf_sparse_ops.models.network import Network


def receptive_field(model: keras.Model) -> np.ndarray:
    """For each axis, the distance beyond which no point can change another's result.

    The distance is worked out from the model's graph at inference, so it holds for any weights and
    any cloud. The graph may mix our layers with stock layers that treat each row alone. The
    distance is `inf` along an axis that some grid leaves out, such as the height in a bird's-eye
    view.

    A model that looks at a whole sample has no such distance. It raises a `ValueError` that names
    the op. So does a model with an op whose reach is not known.

    Args:
        model: A built model that takes `points` or `[points, features]`. It may also take a grid,
            and the distance is then in voxels.

    Returns:
        float64 `[D]`, in the points' units.

    >>> points = keras.Input((None, 2))
    >>> grid, site = tso.layers.Voxelize([0.5, 2.0])(points)
    >>> grid = tso.layers.SubmanifoldConv(8, 3)(grid)
    >>> tso.receptive_field(keras.Model(points, tso.layers.ToPoints()(grid, site))).tolist()
    [1.0, 4.0]
    """
    specs = declared_inputs(model) or _built_inputs(model)
    if len(specs) != len(GRID_KEYS):
        specs = [tf.TensorSpec([1, None, *spec.shape[2:]], spec.dtype) for spec in specs]
    is_on_points = len(specs) <= 2 and specs[0].shape.rank == 3
    if not is_on_points and [spec.shape.rank for spec in specs] != [2, 2, 1]:
        raise ValueError(
            "The model must take points [batch, points, axes] and at most their features, or one "
            f"grid. Its inputs are {model.inputs}."
        )
    return TracedModel(model, specs).reach()


def _built_inputs(model: keras.Model) -> list[tf.TensorSpec]:
    """The inputs of a subclassed model, which declares none."""
    config = model.get_build_config() if model.built else None
    if not config or "input_shape" not in config:
        raise ValueError("The model's inputs are not known yet. Call it once, to build it.")
    if isinstance(model, Network):
        signature = model.export_signature()
        return [signature[key] for key in GRID_KEYS] if isinstance(signature, dict) else signature
    shapes = config["input_shape"]
    shapes = shapes if isinstance(shapes[0], list | tuple) else [shapes]
    return [tf.TensorSpec(shape, model.variable_dtype) for shape in shapes]
