"""All that importing this package changes in Keras.

Keras's loops round float64 arrays, turn XLA on, join batches by concatenating them, and read
`class_weight` by rows. A layer has no say in any of that, so this file wraps public methods. Each
wrapper passes every argument on, and changes nothing for a model without our layers or ops.
"""

import functools
from collections.abc import Callable
from typing import Any

import keras

from tf_sparse_ops._deploy.onnx.export import export_model
from tf_sparse_ops._deploy.time_distributed import call_on_all_steps
from tf_sparse_ops._loops import feeding, predictions, scoring, step_functions
from tf_sparse_ops.layers.grids.int8_weights import quantize_model
from tf_sparse_ops.layers.points.masks import average_over_points, call_with_point_masks

# Takes Keras's method, and then `self` and the arguments of the call.
Wrapper = Callable[..., Any]

_MODEL_WRAPPERS: list[tuple[str, Wrapper]] = [
    ("fit", feeding.fit),
    ("evaluate", feeding.evaluate_or_predict),
    ("predict", feeding.evaluate_or_predict),
    ("train_on_batch", feeding.train_on_batch),
    ("predict_step", predictions.predict_step),
    ("predict", predictions.predict),
    ("predict_on_batch", predictions.predict),
    ("compute_loss", scoring.compute_loss),
    ("compute_metrics", scoring.compute_metrics),
    ("make_train_function", step_functions.maker("train_function")),
    ("make_test_function", step_functions.maker("test_function")),
    ("make_predict_function", step_functions.maker("predict_function")),
    ("load_weights", step_functions.load_weights),
    ("rematerialized_call", step_functions.rematerialized_call),
    ("quantize", quantize_model),
    ("export", export_model),
]

# These would misread a mask of points, lose it, or change their values for it.
_LAYERS_THAT_MISREAD_MASKS = [
    "Add",
    "Average",
    "Concatenate",
    "Dot",
    "Maximum",
    "Minimum",
    "Multiply",
    "Softmax",
    "Subtract",
]

# These take no notice of a mask. The other metrics do, or inherit from one of these.
_METRICS_THAT_IGNORE_MASKS = [
    "AUC",
    "BinaryIoU",
    "FalseNegatives",
    "FalsePositives",
    "IoU",
    "Precision",
    "PrecisionAtRecall",
    "Recall",
    "RecallAtPrecision",
    "RootMeanSquaredError",
    "SensitivityAtSpecificity",
    "SpecificityAtSensitivity",
    "TrueNegatives",
    "TruePositives",
]


def install() -> None:
    for method, wrapper in _MODEL_WRAPPERS:
        _wrap(keras.Model, method, wrapper)
    for layer in _LAYERS_THAT_MISREAD_MASKS:
        _wrap(getattr(keras.layers, layer), "__call__", call_with_point_masks)
    _wrap(keras.layers.GlobalAveragePooling1D, "call", average_over_points)
    _wrap(keras.layers.TimeDistributed, "call", call_on_all_steps)
    for metric in _METRICS_THAT_IGNORE_MASKS:
        _wrap(getattr(keras.metrics, metric), "update_state", scoring.update_on_counted_points)


def _wrap(owner: type, method: str, wrapper: Wrapper) -> None:
    original = getattr(owner, method)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, method, wrapped)
