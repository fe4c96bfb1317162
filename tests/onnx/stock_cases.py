"""Calls of stock ops on awkward values. Each has a function, and then lists of its arguments.

The tests leave the first axis of every argument open.
"""

import inspect

import keras
import numpy as np
import tensorflow as tf

_rng = np.random.default_rng(0)
raw, nn = tf.raw_ops, tf.nn


def normal(*shape):
    return _rng.standard_normal(shape).astype(np.float32)


EDGES = np.float32(
    [0, -0.0, 1e-9, -1e-9, 0.3, -0.5, 0.5, 1, -1, 1.5, 2.5, -7.25, 30, -30, np.inf, -np.inf, np.nan]
)
LARGE = np.int64(
    [0, 1, -1, 7, -7, 2**31, -(2**31) - 1, 2**32 - 1, 2**53 + 1, -(2**53) - 3, 2**61 + 1] * 3
)
FLAGS = np.array([True, False, True, True, False])


def all_pairs(values):
    return [np.ravel(each) for each in np.meshgrid(values, values)]


def in_both_floats(*arrays):
    return [[np.asarray(array, dtype) for array in arrays] for dtype in (np.float32, np.float64)]


_UNARY = "Abs Atan Ceil Cos Elu Erfc Exp Expm1 Floor IsFinite IsInf IsNan LeakyRelu Log Log1p Neg"
_UNARY += (
    " Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign Sin Softplus Softsign Sqrt Square"
)
_UNARY += " Tan Tanh ZerosLike OnesLike"
_BINARY = "Add AddV2 Equal Greater GreaterEqual Less LessEqual Maximum Minimum Mul NotEqual Sub"
_OF_FLOATS = "Atan2 DivNoNan FloorDiv MulNoNan Pow RealDiv SquaredDifference"


def op(name, **attrs):
    """A raw op that takes its inputs in order."""
    function = getattr(raw, name)
    names = list(inspect.signature(function).parameters)
    return lambda *inputs: function(**dict(zip(names, inputs, strict=False)), **attrs)


# Value by value. These are held to 1e-5 of each result, and not of the largest.
ELEMENTWISE = {
    **{name: (op(name), in_both_floats(EDGES)) for name in _UNARY.split()},
    **{
        name: (op(name), [*in_both_floats(*all_pairs(EDGES)), all_pairs(LARGE)])
        for name in _BINARY.split()
    },
    **{name: (op(name), in_both_floats(*all_pairs(EDGES))) for name in _OF_FLOATS.split()},
    **{f"{name} of integers": (op(name), [[LARGE]]) for name in ("Abs", "Neg", "Relu", "Sign")},
    **{
        name: (op(name), [all_pairs(LARGE)])
        for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift")
    },
    **{name: (op(name), [all_pairs(FLAGS)]) for name in ("LogicalAnd", "LogicalOr")},
    # TensorFlow's own gives NaN for an infinite float64.
    "Erf": (op("Erf"), [[EDGES], [np.float64(EDGES[~np.isinf(EDGES)])]]),
    "LogicalNot": (op("LogicalNot"), [[FLAGS]]),
    "FloorMod": (op("FloorMod"), in_both_floats(*all_pairs(EDGES[4:14]))),
    "integer division": (lambda x, y: (x // y, x % y), [all_pairs(LARGE[1:11])]),
    "clip": (
        lambda x: raw.ClipByValue(t=x, clip_value_min=-1, clip_value_max=2),
        [[EDGES], [LARGE]],
    ),
    "sum of three": (lambda x: tf.add_n([x, x, x]), [[EDGES]]),
    "select": (
        lambda c, x: tf.where(c, x, x[::-1]),
        [[FLAGS, FLAGS], [FLAGS, LARGE[5:10]], [FLAGS, np.uint8([1, 2, 3, 4, 255])]],
    ),
    "narrow types wrap": (
        lambda x: (x + x, x * x, x // 3),
        [[np.uint8([200, 7])], [np.int16([-32000, 5])]],
    ),
    "half": (lambda x: tf.tanh(x * x + x), [[np.float16(EDGES)]]),
    "casts": (
        lambda x: [tf.cast(x, t) for t in (tf.bool, tf.int32, tf.int8, tf.float16, tf.float64)],
        [[EDGES[:14]]],
    ),
}

_SPECIAL = np.float32([[1, np.nan, 3], [np.inf, 2, 2], [-np.inf] * 3, [0, 5, 5]])
_CUBE, _MAP, _VOLUME = normal(4, 5, 6), normal(2, 9, 8, 4), normal(2, 5, 6, 4, 3)
_INDICES = np.int32([[3, 0], [1, 4], [1, 4], [0, 0]])


def _reductions(reduce, axes=(0, 1, None, [], -1)):
    return lambda x: [reduce(x, axis, keepdims=keep) for axis in axes for keep in (False, True)]


def _convolutions(convolve, kernel, cases):
    return lambda x: [
        convolve(x, kernel, strides, padding, dilations=dilations)
        for strides, padding, dilations in cases
    ]


def _transposed(x):
    ndim = x.shape.rank - 2
    kernel, results = (
        np.random.default_rng(0).random((3,) * ndim + (2, x.shape[-1]), np.float32),
        [],
    )
    for stride, padding, extra in [
        (1, "SAME", 0),
        (2, "SAME", 0),
        (2, "SAME", -1),
        (2, "VALID", 2),
        (4, "SAME", 0),
        (3, "VALID", 0),
    ]:
        sizes = [tf.shape(x)[0], *(size * stride + extra for size in x.shape[1:-1]), 2]
        results.append(nn.conv_transpose(x, kernel, tf.stack(sizes), stride, padding))
    return results


def _poolings(x):
    windows = [(2, 2, "VALID"), (3, 2, "SAME"), (2, 1, "SAME"), (1, 2, "SAME"), (2, 3, "SAME")]
    return [pool(x, *window) for pool in (nn.max_pool, nn.avg_pool) for window in windows]


_WINDOWS = [(1, "SAME", 1), (2, "SAME", 1), (2, "VALID", 1), (1, "SAME", 2), (3, "SAME", 1)]
_SEGMENTS = tf.math.unsorted_segment_sum, tf.math.unsorted_segment_max, tf.math.unsorted_segment_min
_SCATTERS = tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max, tf.tensor_scatter_nd_min

# These also run with no rows.
ANY_COUNT = {
    **{
        f"reduce_{name}": (
            _reductions(getattr(tf, f"reduce_{name}")),
            [
                *in_both_floats(_SPECIAL),
                [LARGE.reshape(11, 3)[:, ::-1] // (1 if name != "prod" else 2**59)],
            ],
        )
        for name in ("sum", "mean", "prod", "max", "min")
    },
    **{
        name: (_reductions(getattr(tf, name)), [[_SPECIAL > 1]])
        for name in ("reduce_any", "reduce_all")
    },
    "argmax": (
        lambda x: (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32)),
        [[_SPECIAL[1:]], [LARGE.reshape(11, 3)]],
    ),
    "cumsum": (lambda x: (tf.cumsum(x), tf.cumsum(x, -1, exclusive=True, reverse=True)), [[_CUBE]]),
    "sort": (lambda x: (tf.argsort(x, stable=True), tf.math.top_k(x, 2)), [[_SPECIAL[1:]]]),
    "search": (
        lambda x, v: [tf.searchsorted(x, v, side) for side in ("left", "right")],
        [[np.sort(LARGE), LARGE], [np.sort(_CUBE[:, 0]), _CUBE[:, 0, :3]]],
    ),
    "softmax": (
        lambda x: (nn.softmax(x), nn.log_softmax(x), nn.softmax(x, 1)),
        in_both_floats(_CUBE),
    ),
    "bias": (
        lambda x: (
            nn.bias_add(x, np.arange(6.0, dtype="f")),
            tf.compat.v1.where(x[:, 0, 0] > 0, x, -x),
        ),
        [[_CUBE]],
    ),
    "products": (
        lambda x: (
            x[0:4, 0] @ _CUBE[0].T.astype(x.dtype.name),
            tf.matmul(x, x, adjoint_b=True),
            tf.matmul(x[:, 0], x[:, 1], transpose_a=True),
        ),
        in_both_floats(_CUBE),
    ),
    "other products": (
        lambda x: (
            raw.BatchMatMul(x=x, y=x, adj_x=True),
            raw.BatchMatMulV3(x=x, y=_CUBE[0].T, Tout=tf.float32),
        ),
        [[_CUBE]],
    ),
    "einsum": (
        lambda x: (tf.einsum("bij,bkj->bik", x, x), tf.einsum("...j,kj->...k", x, _CUBE[0])),
        [[_CUBE]],
    ),
    "sizes": (
        lambda x: (
            tf.shape(x),
            tf.size(x),
            tf.shape_n([x, x[:1]]),
            raw.Rank(input=x),
            tf.broadcast_dynamic_shape(tf.shape(x), [2, 1, 1, 1]),
        ),
        [[_CUBE]],
    ),
    "fill": (
        lambda x: (
            tf.fill(tf.shape(x), 3),
            tf.broadcast_to(x[:, :1], tf.shape(x)),
            tf.tile(x, [2, 1, 3]),
        ),
        [[_CUBE]],
    ),
    "range": (
        lambda x: (tf.range(tf.size(x), 0, -7), tf.range(0, tf.cast(tf.size(x), tf.float32), 0.7)),
        [[_CUBE]],
    ),
    "reshape": (
        lambda x: (
            tf.reshape(x, [-1, 3]),
            tf.reshape(x, [tf.shape(x)[0], -1]),
            tf.reshape(x[:0], [0, -1, 2]),
        ),
        [[_CUBE]],
    ),
    "axes": (
        lambda x: (
            tf.squeeze(tf.expand_dims(x, -2), 2),
            tf.transpose(x, [2, 0, 1]),
            tf.reverse(x, [0, 2]),
        ),
        [[_CUBE]],
    ),
    "pad": (
        lambda x: (
            tf.pad(x, [[1, 0], [0, 2], [0, 0]]),
            tf.pad(x, [[0, 1], [0, 0], [1, 1]], constant_values=4),
            tf.pad(tf.pad(x, [[0, 1], [0, 0], [0, 0]]), [[0, 0], [2, 1], [0, 3]], "REFLECT"),
        ),
        [[_CUBE]],
    ),
    "join": (
        lambda x: (tf.concat([x, x[:1]], 0), tf.concat([x, x], -1), tf.stack([x, x], -2)),
        [[_CUBE], [_CUBE > 0]],
    ),
    "cut": (
        lambda x: (
            tf.unstack(x, axis=1),
            tf.split(x, 2, -1),
            tf.split(x, [1, -1, 2], 1),
            tf.slice(x, [0, 1, 2], [-1, 2, -1]),
        ),
        [[_CUBE]],
    ),
    "index": (
        lambda x: (
            x[1:],
            x[::-1, 2],
            x[..., None, -1],
            x[None, :, 1:-1:2, None],
            x[:, -2::-2],
            x[:, -9::-1],
            x[-5::-2],
            x[: tf.size(x) // 40, ..., 9:],
            x[:, None, 0, None],
        ),
        [[_CUBE]],
    ),
    "gather": (
        lambda x, i: (
            tf.gather(x, i, axis=1),
            tf.gather(x, i, batch_dims=1),
            tf.gather(x, i[:, 0]),
            tf.gather_nd(x, i),
        ),
        [[_CUBE, _INDICES]],
    ),
    "scatter": (
        lambda x, i: (
            tf.scatter_nd(i, x[:, 0], [4, 5, 6]),
            [scatter(x, i, x[:, 1]) for scatter in _SCATTERS],
            tf.tensor_scatter_nd_update(x, i[:2], x[:2, 1]),
        ),
        [[_CUBE, _INDICES]],
    ),
    "segments": (
        lambda x, i: [merge(x, i[:, 0] - 1, 4) for merge in _SEGMENTS],
        [[_CUBE, _INDICES], [LARGE[5:9], _INDICES]],
    ),
    "mask": (lambda x: (tf.where(x > 0), tf.boolean_mask(x, x[:, 0, 0] > 0)), [[_CUBE]]),
    "roll": (
        lambda x: (tf.roll(x, [1, -7], [0, -1]), tf.pad(x, [[0, 0], [2, 5], [1, 0]], "SYMMETRIC")),
        [[_CUBE]],
    ),
    "band": (
        lambda x: [tf.linalg.band_part(x, *band) for band in ((-1, 0), (1, 2))],
        [[_CUBE], [_CUBE > 0]],
    ),
    "stated shape": (lambda x: tf.ensure_shape(x, [None, *_CUBE.shape[1:]]), [[_CUBE]]),
    "cross": (lambda x: tf.linalg.cross(x[..., :3], x[..., 3:]), [[_CUBE]]),
    "argmax of Keras": (
        lambda x: (keras.ops.argmax(x, -1), keras.ops.argmin(x, 1)),
        [[_CUBE], [_SPECIAL[:, [1, 0, 2]]]],
    ),
    "a sum that wraps": (lambda x: tf.reduce_sum(x, 1), [[np.full((2, 3), 2**30, np.int32)]]),
    "one hot": (
        lambda i: (tf.one_hot(i - 1, 3), tf.one_hot(i, 4, True, False, axis=1)),
        [[_INDICES]],
    ),
    "branches": (
        lambda x: tf.cond(
            tf.size(x) > 0, lambda: (x * 2, tf.size(x)), lambda: (x, tf.constant(-1))
        ),
        [[_CUBE]],
    ),
    "inner function": (
        lambda x: tf.function(lambda y: tf.unstack(tf.debugging.check_numerics(y, "y"), axis=1))(x)[
            2
        ],
        [[_CUBE]],
    ),
    "conv2d": (
        _convolutions(
            nn.conv2d, normal(3, 2, 4, 5), [*_WINDOWS, (1, [[0, 0], [1, 2], [0, 1], [0, 0]], 1)]
        ),
        [[_MAP]],
    ),
    "pointwise conv": (_convolutions(nn.conv2d, normal(1, 1, 4, 5), _WINDOWS[:2]), [[_MAP]]),
    "conv3d": (_convolutions(nn.convolution, normal(2, 3, 2, 3, 4), _WINDOWS[:4]), [[_VOLUME]]),
    "depthwise": (
        lambda x: [
            nn.depthwise_conv2d(x, _MAP.reshape(3, 3, 4, -1), [1, s, s, 1], p, dilations=[d, d])
            for s, p, d in _WINDOWS
        ],
        [[_MAP]],
    ),
    "transposed": (_transposed, [[_MAP], [_VOLUME]]),
    "pool": (_poolings, [[_MAP], [_VOLUME]]),
    "fused norm": (
        lambda x: tf.compat.v1.nn.fused_batch_norm(x, *np.abs(_MAP[0, :4, 0]), is_training=False)[
            0
        ],
        [[_MAP]],
    ),
    "resize": (
        lambda x: [
            tf.image.resize(x, size, method)
            for size in ([18, 16], [7, 13])
            for method in ("bilinear", "nearest")
        ],
        [[_MAP]],
    ),
}
