"""Keeps padding out of the metrics, and makes the loss over points the same on several devices."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tf_sparse_ops._loops.arguments import Call
from tf_sparse_ops._loops.padding import tidied
from tf_sparse_ops._loops.recognition import has_our_parts, losses_of
from tf_sparse_ops._ops.boxes.box_sets import are_boxes
from tf_sparse_ops.layers.points.masks import point_mask_of, with_point_mask
from tf_sparse_ops.losses.box_overlap import BoxOverlap
from tf_sparse_ops.losses.replicas import evened_out

Method = Callable[..., Any]

# With these, Keras divides a loss by the points that its own replica counts.
_MEANS = ("sum_over_batch_size", "mean")


def compute_metrics(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    """The metrics leave out what the loss's `ignore_class` does, beside the points with no site."""
    if not has_our_parts(model):
        return method(model, *args, **kwargs)
    call = Call(method, model, *args, **kwargs)
    _tidy(model, call)
    if any(_ignored_class(loss) is not None for loss in losses_of(model)):
        masked = []
        for loss, labels, output in _by_output(model, call["y"], call["y_pred"]):
            counted = _counted_points(loss, labels, output)
            masked.append(
                output if counted is None else with_point_mask(tf.identity(output), counted)
            )
        call.update(y_pred=keras.tree.pack_sequence_as(call["y_pred"], masked))
    return call.run()


def compute_loss(method: Method, model: keras.Model, /, *args: Any, **kwargs: Any) -> Any:
    """Weighs each replica by its share of the points, so that every point counts alike."""
    if not has_our_parts(model):
        return method(model, *args, **kwargs)
    call = Call(method, model, *args, **kwargs)
    _tidy(model, call)
    replica = tf.distribute.get_replica_context()
    if replica is None or replica.num_replicas_in_sync == 1:
        return call.run()
    outputs = call["y_pred"]
    given = _for_each_output(model, call["sample_weight"], outputs)
    weights = []
    for weight, (loss, labels, output) in zip(
        given, _by_output(model, call["y"], outputs), strict=True
    ):
        counted = _counted_points(loss, labels, output)
        if isinstance(loss, BoxOverlap) and labels is not None:
            counted = are_boxes(labels) if counted is None else are_boxes(labels) & counted
        if counted is not None and getattr(loss, "reduction", _MEANS[0]) in _MEANS:
            own = tf.reduce_sum(tf.cast(counted, keras.config.floatx()))
            share = tf.math.divide_no_nan(own, replica.all_reduce("MEAN", own))
            weight = share if weight is None else share * tf.cast(weight, share.dtype)
        weights.append(weight)
    if all(new is old for new, old in zip(weights, given, strict=True)):
        return call.run()
    call.update(sample_weight=keras.tree.pack_sequence_as(outputs, weights))
    return evened_out(call.run())


def _tidy(model: keras.Model, call: Call) -> None:
    """Replaces only the tensors that change, so that each nest keeps the form it was given in."""
    weights = _for_each_output(model, call["sample_weight"], call["y_pred"])
    changes: dict[int, Any] = {}
    for own, (loss, *pair) in zip(
        weights, _by_output(model, call["y"], call["y_pred"]), strict=True
    ):
        before = (*pair, own)
        changes |= {
            id(a): b for a, b in zip(before, tidied(loss, *before), strict=True) if a is not b
        }
    # One tensor that serves several outputs might not suit them all once it is changed.
    uses = Counter(map(id, [*weights, *_for_each_output(model, call["y"], call["y_pred"])]))
    changes = {key: value for key, value in changes.items() if uses[key] <= 1}
    for name in ("y", "y_pred", "sample_weight") if changes else ():
        call.update(**{name: keras.tree.map_structure(lambda x: changes.get(id(x), x), call[name])})


def update_on_counted_points(method: Method, metric: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Gives a metric only the points that its prediction's mask keeps, with a row for each."""
    if all(point_mask_of(value) is None for value in (*args, *kwargs.values())):
        return method(metric, *args, **kwargs)
    call = Call(method, metric, *args, **kwargs)
    mask, weights = point_mask_of(call["y_pred"]), call["sample_weight"]
    if mask is None:
        return call.run()
    if weights is not None:
        weights = tf.convert_to_tensor(weights)
        if weights.shape.rank < mask.shape.rank:  # One for each sample, or one for all.
            weights = tf.broadcast_to(weights[..., None], tf.shape(mask))
        call.update(sample_weight=tf.boolean_mask(weights, mask))
    call.update(**{name: tf.boolean_mask(call[name], mask) for name in ("y_true", "y_pred")})
    return call.run()


def _ignored_class(loss: Any) -> int | None:
    return loss.get_config().get("ignore_class") if isinstance(loss, keras.Loss) else None


def _counted_points(loss: Any, labels: Any, output: Any) -> tf.Tensor | None:
    """Which rows of an output count, or `None` for all."""
    mask, ignored = point_mask_of(output), _ignored_class(loss)
    if ignored is None or not isinstance(labels, tf.Tensor) or not isinstance(output, tf.Tensor):
        return mask
    labelled = tf.cast(labels, tf.float32) != ignored
    if labelled.shape.rank == output.shape.rank:
        labelled = labelled[..., 0]
    return labelled if mask is None else labelled & mask


def _by_output(model: keras.Model, y: Any, y_pred: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each output's loss, labels and values."""
    losses = _for_each_output(model, getattr(model, "loss", None), y_pred)
    return zip(losses, _for_each_output(model, y, y_pred), keras.tree.flatten(y_pred), strict=True)


def _for_each_output(model: keras.Model, values: Any, outputs: Any) -> list[Any]:
    """From one value for all, a dict by name, or a nest like the outputs. Otherwise `None`s."""
    count = len(keras.tree.flatten(outputs))
    if not keras.tree.is_nested(values):
        return [values] * count
    if isinstance(values, dict) and not isinstance(outputs, dict):
        values = [values.get(name) for name in getattr(model, "output_names", ())]
    elif isinstance(values, dict):
        values = {name: values.get(name) for name in outputs}
    flat = keras.tree.flatten(values)
    return flat if len(flat) == count else [None] * count
