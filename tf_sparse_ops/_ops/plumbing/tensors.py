"""Turns arguments, as users bring them, into tensors."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tf_sparse_ops._ops.plumbing.placement import on_host

TensorLike = Any  # A tensor, a variable, a NumPy array or nested lists.


def as_tensor(value: TensorLike, name: str) -> tf.Tensor:
    """Python numbers become float64 or int64, so that none is rounded."""
    if isinstance(value, tf.Tensor):
        return value
    if np.ma.is_masked(value):
        raise ValueError(
            f"`{name}` is a masked array, and a tensor would lose its mask. Drop the masked rows, "
            "or make padding of masked points with `.filled(np.nan)`."
        )
    try:
        if not any(tf.is_tensor(part) for part in _parts(value)):
            value = np.asarray(value)
        return tf.convert_to_tensor(value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"`{name}` must be a rectangular array of numbers: {error}") from None


def _parts(value: TensorLike) -> list[Any]:
    """The first few leaves of a nested list, which are enough to tell whether it holds tensors.

    A list with tensors in it is a short one, such as a shape or a pair of corners. Flattening a
    whole list of points would be slow.
    """
    return tf.nest.flatten(value[:8] if isinstance(value, list | tuple) else value)


def has_dtype(value: TensorLike) -> bool:
    """False for plain Python numbers, whose precision is ours to choose."""
    return hasattr(value, "dtype") or any(hasattr(part, "dtype") for part in _parts(value))


def as_floats(value: TensorLike, name: str, dtype: tf.DType | None = None) -> tf.Tensor:
    """Converts to `dtype`.

    Without one, floating-point arrays keep theirs and all else becomes float32. Since the caller
    did not ask for that, integers that float32 would round are an error.
    """
    if isinstance(value, tf.Tensor) and value.dtype.is_floating and dtype in (None, value.dtype):
        return value
    if type(value) is float and value == 0:  # A usual default, which needs no op to round it.
        return tf.constant(np.array(value, (dtype or tf.float32).as_numpy_dtype))
    tensor = as_tensor(value, name)
    if not (tensor.dtype.is_floating or tensor.dtype.is_integer or tensor.dtype.is_bool):
        raise TypeError(f"`{name}` must hold real numbers, but has dtype {tensor.dtype.name}.")
    if dtype is None and tensor.dtype.is_integer:
        return checked_exact(tf.cast(tensor, tf.float32), tensor, name)
    if dtype is None:
        dtype = tensor.dtype if tensor.dtype.is_floating and has_dtype(value) else tf.float32
    return tensor if tensor.dtype == dtype else tf.cast(tensor, dtype)


def checked_exact(result: tf.Tensor, integers: tf.Tensor, name: str) -> tf.Tensor:
    """Returns `result`, behind a check that float32 holds all `integers`. They may be ids."""
    if integers.dtype.size <= 2:
        return result
    integers = widened(integers)
    floats = tf.cast(integers, tf.float32)
    # The largest integers round up past their own type, and casting those back is undefined.
    in_range = floats < float(integers.dtype.max + 1)
    restored = tf.cast(tf.where(in_range, floats, 0.0), integers.dtype)
    first_rounded = tf.gather_nd(integers, tf.where(restored != integers)[:1])
    message = (
        f"`{name}` has an integer that float32 would round. To keep it exact, pass float64, and "
        'give layers `dtype="float64"`. To allow the rounding, cast it yourself. The integer is:'
    )
    return guarded(result, tf.size(first_rounded) == 0, message, first_rounded)


def widened(integers: tf.Tensor) -> tf.Tensor:
    """Turns int32 into int64. Stock ops disagree on which memory holds a GPU's int32 tensors."""
    return tf.cast(integers, tf.int64) if integers.dtype == tf.int32 else integers


def as_integers(
    value: TensorLike, name: str, dtypes: Sequence[tf.DType] = (tf.int64,)
) -> tf.Tensor:
    """Keeps any of `dtypes`, and otherwise casts to the first."""
    tensor = as_tensor(value, name)
    if tensor.dtype in dtypes:
        return tensor
    if not tensor.dtype.is_integer and tensor.shape.num_elements() != 0:
        raise TypeError(
            f"`{name}` must be integers (int32 or int64), but has dtype {tensor.dtype.name}."
        )
    if tensor.dtype == tf.uint64:  # Left to wrap, a huge value would pass for a negative one.
        tensor = tf.minimum(tensor, tf.constant(dtypes[0].max, tf.uint64))
    return tf.cast(tensor, dtypes[0])


def require_rank(tensor: tf.Tensor, name: str, ranks: Sequence[int], form: str) -> None:
    """An unknown rank is left for the kernel to check."""
    if tensor.shape.rank is not None and tensor.shape.rank not in ranks:
        raise ValueError(f"`{name}` must have shape {form}, but has {tensor.shape}.")


def guarded(tensor: tf.Tensor, condition: tf.Tensor, message: str, *values: Any) -> tf.Tensor:
    """`tensor`, behind a check that raises InvalidArgumentError and that a graph cannot prune."""
    with tf.control_dependencies([tf.Assert(condition, [message, *values], summarize=32)]):
        return tf.identity(tensor)


def real_of(dtype: tf.DType) -> tf.DType:
    """The type that features of this type are summed in."""
    return tf.float64 if dtype == tf.float64 else tf.float32


def row_count(tensor: tf.Tensor) -> tf.Tensor:
    """As an int64 scalar on the host."""
    rows = tensor.shape[0]
    if rows is not None:
        with on_host():
            return tf.constant(rows, tf.int64)
    shape = tf.shape(tensor, tf.int64)  # This runs where the tensor is, and answers on the host.
    with on_host():
        return shape[0]


def shape_on_host(tensor: tf.Tensor) -> tf.Tensor:
    """As int64. Where the shape is known, `tf.shape` would make a constant on the GPU."""
    if not tensor.shape.is_fully_defined():
        return tf.shape(tensor, tf.int64)
    with on_host():
        return tf.constant(tensor.shape.as_list(), tf.int64)


def no_channels(like: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Features `[N, 0]`, with as many rows as `like` has."""
    rows = like.shape[0]
    return tf.zeros([tf.shape(like)[0] if rows is None else rows, 0], dtype)


def optional(tensor: tf.Tensor | None) -> list[tf.Tensor]:
    """An op's optional input is a list of at most one tensor."""
    return [] if tensor is None else [tensor]


def unneeded_inputs(op: tf.Operation) -> Collection[int]:
    """The inputs whose gradient an eager tape will not use. A graph prunes those itself."""
    return getattr(op, "skip_input_indices", None) or ()
