"""A model on points as a graph, which is read for its reach and its need of memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_sparse_ops._deploy.time_distributed import steps_as_a_batch
from tf_sparse_ops._graphs.graph_reader import GraphReader
from tf_sparse_ops._graphs.reach import USES_A_COUNT, Frame, Known, Rows, RowSet, Sizes, Whole
from tf_sparse_ops._ops.grids.grid import GRID_KEYS
from tf_sparse_ops._ops.records.index import records_by_type

_INPUTS = RowSet("inputs")


def declared_inputs(model: keras.Model) -> list[tf.TensorSpec] | None:
    """What a Functional or Sequential model takes: points and any features, or a grid."""
    if not getattr(model, "inputs", None):
        return None
    inputs = model.inputs
    if isinstance(model, keras.Function) and isinstance(model.input, Mapping):
        inputs = [model.input[key] for key in _keys_of(model.input)]
    return [tf.TensorSpec(part.shape, part.dtype) for part in inputs]


def _keys_of(inputs: Mapping[str, Any]) -> Sequence[str]:
    for keys in (("points",), ("points", "features"), GRID_KEYS):
        if set(keys) == set(inputs):
            return keys
    raise ValueError(f"The model must take `points` and `features`, but takes {list(inputs)}.")


def call_model(model: keras.Model, *tensors: tf.Tensor) -> Any:
    """The model's inference, on tensors in the order of `declared_inputs`."""
    inputs: Any = list(tensors) if len(tensors) > 1 else tensors[0]
    if len(tensors) == len(GRID_KEYS):
        inputs = dict(zip(GRID_KEYS, tensors, strict=True))
    elif isinstance(model, keras.Function) and isinstance(model.input, Mapping):
        inputs = dict(zip(_keys_of(model.input), tensors, strict=True))
    with steps_as_a_batch():
        return model(inputs, training=False)


class TracedModel:
    """`specs` are those of points and any features with a batch of one, or of a grid."""

    def __init__(self, model: keras.Model, specs: Sequence[tf.TensorSpec]) -> None:
        def outputs(*tensors: tf.Tensor) -> list[tf.Tensor]:
            return tf.nest.flatten(call_model(model, *tensors))

        # Unlike a `tf.function`, this form can compute any one of its tensors.
        self._function = tf.compat.v1.wrap_function(outputs, specs)
        self._input_count = len(specs)
        self._is_on_grid = len(specs) == len(GRID_KEYS)
        self._ndim = specs[1].shape[-1] - 1 if self._is_on_grid else specs[0].shape[-1]

    def widest_row(self) -> int:
        """The most bytes that any tensor holds for one point or site."""
        tensors = [t for op in self._function.graph.get_operations() for t in op.outputs]
        return max(
            tensor.shape[-1] * tensor.dtype.size
            for tensor in tensors
            if tensor.shape.rank and tensor.shape[-1] and None in tensor.shape.as_list()
        )

    def reach(self, points: np.ndarray | None = None) -> np.ndarray:
        """See `receptive_field`.

        Args:
            points: Those that are to be scored in tiles. The reach then covers how far float32
                rounds their positions, and the output must have their rows, in their order.
        """
        cloud = None if points is None else _corners_of(points)
        known = GraphReader(self._function, self._known_of_inputs(), cloud, records_by_type()).known
        reach = np.zeros(self._ndim)
        for tensor in self._function.outputs:
            result = known.get(tensor.name)
            cause = _fault_of_output(result, must_follow_points=points is not None)
            if cause is not None:
                raise ValueError(
                    f"The model has no receptive field that can be worked out: {cause}. To run it "
                    "in tiles, pass `predict_tiled` an explicit `halo`. The scores then differ "
                    "from the untiled ones if the model looks further than that."
                )
            if isinstance(result, Rows):
                reach = np.maximum(reach, np.maximum(-result.reach.low, result.reach.high))
        return reach

    def _known_of_inputs(self) -> dict[str, Known]:
        frame = Frame.of_input(self._ndim)
        known: list[Known] = [Rows(_INPUTS, 1, frame=frame), Rows(_INPUTS, 1)]
        if self._is_on_grid:
            known = [Rows(_INPUTS, 0), Rows(_INPUTS, 0, frame=frame, lists_sites=True), Sizes()]
        tensors = self._function.inputs[: self._input_count]  # The weights follow them.
        return {tensor.name: own for tensor, own in zip(tensors, known, strict=False)}


def _corners_of(points: np.ndarray) -> np.ndarray:
    """`[2, D]`: a box that holds the origin and every finite coordinate."""
    ends = [end(points, 0, where=np.isfinite(points), initial=0) for end in (np.min, np.max)]
    return np.array(ends, np.float64)


def _fault_of_output(output: Known, *, must_follow_points: bool) -> str | None:
    if isinstance(output, Whole):
        return output.cause
    if isinstance(output, Sizes) and output.counts_rows:
        return f"its output {USES_A_COUNT}"
    if isinstance(output, Rows) and output.numbers is not None:
        return "its output holds row numbers, such as `site`, which differ from tile to tile"
    follows_points = isinstance(output, Rows) and (output.of, output.axis) == (_INPUTS, 1)
    if must_follow_points and not follows_points:
        return "its output's rows are not the points, as those of `ToPoints` are"
    return None
