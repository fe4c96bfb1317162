"""Every layer, in models that the contract tests then put through the same steps.

A recorded release holds these models too. To add a layer, use it in one of `BODIES`, or in a new
one. A body maps a grid to a grid on the same sites.
"""

import json
import re

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso

L = tso.layers
CLASSES = 3


def _down_and_up(x):
    skip = L.BatchNormalization(activation="relu")(L.SubmanifoldConv(8, 3, use_bias=False)(x))
    x = L.SparseConv(8, 2, strides=2, activation="relu")(skip)
    x = L.SparseConvTranspose(4, 2, strides=2)(x, target=skip)
    return L.Concat()([x, skip])


def _every_option(x):
    window = {"padding": [0, (1, 0), 2], "dilation_rate": (1, 1, 2)}
    y = L.SubmanifoldConv(4, (1, 2, 3), groups=2, **window)(x)
    y = L.BatchNormalization(activation="gelu", center=False, scale=False, epsilon=0.1)(y)
    y = L.SparseConv(4, 3, 2, "same", kernel_regularizer="l2", activation=keras.layers.PReLU())(y)
    y = L.BatchNormalization(activation=keras.layers.LeakyReLU(0.1))(y)
    y = L.SparseConvTranspose(4, 3, 2, 1, groups=4, output_padding=1, bias_initializer="ones")(y)
    y = L.SparseConv(4, 1, kernel_constraint="max_norm")(y, target=x)
    return L.Add()([x, y, y])


def _sequential():
    inner = keras.Sequential([keras.layers.Dense(6), keras.layers.LayerNormalization()])
    return keras.Sequential(
        [
            L.SubmanifoldConv(8, 3),
            L.BatchNormalization(activation="relu"),
            L.Pointwise(inner),
            tso.models.UNet([4, 4], blocks=1),
        ]
    )


def _sequential_down(x):
    block = keras.Sequential([L.SparseConvTranspose(4, 2, 2), L.SparseConv(4, 4, 4, "same")])
    return L.SparseConvTranspose(4, 2, 2)(block(x), target=x)


def _pooling(x):
    x = L.PermutohedralConv(4, groups=2)(x)
    y, starts = L.RandomizedStrideConv(4, 2, 2, seed=1, return_starts=True)(x)
    z, more = L.RandomizedStrideMaxPool(2, padding="same", return_starts=True)(y)
    y = L.Unpool(2, padding="same")(z, target=y, starts=more)
    y = L.SparseConvTranspose(4, 2, 2)(y, target=x, starts=starts)
    z = L.MaxPool(3, 2, 1)(x, target=L.Coarsen(2)(x))
    z = L.Unpool(2)(L.AvgPool(2, 1, "same", divisor="window")(z), x)
    context = L.Broadcast()(keras.layers.Dense(2)(L.GlobalPool("max")(x)), x)
    return L.Concat()([x, y, z, context])


def _dense_and_back(x):
    x = L.SubmanifoldConv(4, 1)(x)
    kept = L.Prune()(x, L.Match()(x, L.Prune()(x, x["coords"][:, 1] > 3)) < 0)
    image = keras.layers.Conv3D(4, 1, use_bias=False)(L.ToDense(extent=(12, 12, 10))(kept))
    both = L.Add()([L.FromDense()(image), L.FromSparseTensor()(L.ToSparseTensor((12, 12, 10))(x))])
    return L.SparseConv(4, 1)(both, target=x)


def _other_networks(x):
    image = tso.models.SecondBackbone((12, 12, 10), [4, 4], blocks=1, filters=2)(x)
    logits = tso.models.ResNet(2, [4, 4], blocks=1)(x)
    summary = L.Concat()([keras.layers.GlobalMaxPooling2D()(image), logits])
    return L.Concat()([x, L.Broadcast()(summary, x)])


def _boxes(x):
    """Two grids give a box for each sample, and their overlap goes back to the sample's sites."""
    y = L.SubmanifoldConv(4, 1)(x)
    corners = keras.ops.tanh(L.GlobalPool()(L.Append()([x, y]))) + np.float32([0, 0, 3, 3])
    first, second = L.Unpack(axis=0)(keras.ops.reshape(corners, (2, -1, 4)))
    overlaps = L.BboxOverlaps("giou", aligned=True)(first, second)
    return L.Concat()([y, L.Broadcast()(overlaps[:, None], x)])


def _rotated_boxes(x):
    """Each sample gives two footprints, and what the layers say of them goes back to its sites."""
    y = L.SubmanifoldConv(10, 1)(x)
    boxes = keras.ops.reshape(keras.ops.tanh(L.GlobalPool()(y)), (-1, 2, 5)) + np.float32(
        [0, 0, 3, 3, 0]
    )
    overlaps = L.RotatedOverlaps("diou")(boxes, boxes)[:, 0]
    kept = L.NMS(0.5, max_output=2)(boxes, boxes[..., 0])
    holders = L.PointsInBoxes()(keras.ops.cast(boxes[..., :2], "float32"), boxes)
    indices = [keras.ops.cast(values, overlaps.dtype) for values in (kept, holders)]
    return L.Concat()([y, L.Broadcast()(L.Concat()([overlaps, *indices]), x)])


def _attention(x):
    y = L.PatchAttention(2, 8, curve="hilbert", depth=6, shuffle=True, seed=1)(L.Linear(4)(x))
    above = L.ToPoints()(y, L.Lookup()(y, y["coords"] + np.array([0, 0, 0, 1])))
    is_odd = keras.ops.equal(L.CurveCodes("z-trans")(y)[:, None] % 2, 1)
    return L.Concat()([x, {**y, "features": keras.ops.where(is_odd, above, y["features"])}])


BOUNDED = ("unet", "dense and back", "other networks")
BODIES = {
    "pooling": _pooling,
    "dense and back": _dense_and_back,
    "other networks": _other_networks,
    "down and up": _down_and_up,
    "every option": _every_option,
    "sequential": lambda x: _sequential()(x),
    "sequential strides": _sequential_down,
    "unet": lambda x: tso.models.UNet([4, 8, 8], blocks=[2, 1, 1])(x),
    "residual unet": lambda x: tso.models.UNet([4, 8], blocks=1, residual=True)(x),
    "boxes": _boxes,
    "rotated boxes": _rotated_boxes,
}


def _functional(body, first_layer, positions):
    features = keras.Input((None, 4), name="features")
    grid, site = first_layer(positions, features)
    grid = L.Pointwise(keras.layers.Dense(CLASSES))(body(grid))
    return keras.Model([positions, features], L.ToPoints(dtype="float32")(grid, site))


def _padded():
    """Stock layers work on the points of a padded batch, before they are voxelized."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    masked = L.MaskPadding()(points, features)
    masked = keras.layers.BatchNormalization()(keras.layers.Dense(4, use_bias=False)(masked))
    grid, site = L.Voxelize(0.5)(points, masked)
    grid = L.GroupNormalization(2)(L.SubmanifoldConv(8, 3)(grid))
    grid = L.Pointwise(keras.layers.Dense(CLASSES))(grid)
    return keras.Model([points, features], L.ToPoints(dtype="float32")(grid, site))


@keras.saving.register_keras_serializable("tests")
class Subclassed(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**{**kwargs, "autocast": False})
        self.voxelize = L.Voxelize(0.5, reduce="max")
        self.block = _sequential()
        self.down = L.SparseConv(4, 2, 2)
        self.up = L.SparseConvTranspose(4, 2, 2)
        self.add = L.Add()
        self.join = L.Concat()
        self.head = L.Pointwise(keras.layers.Dense(CLASSES))
        self.to_points = L.ToPoints(dtype="float32")

    def call(self, inputs):
        grid, site = self.voxelize(*inputs)
        skip = self.block(grid)
        grid = self.add([self.up(self.down(skip), target=skip), skip])
        return self.to_points(self.head(self.join([grid, skip])), site)


def detector():
    """It gives boxes, so it is recorded, but has its own contract tests in test_detector.py."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    sizes = {"channels": (4, 4, 4), "map_channels": (4, 4), "max_boxes": 3}
    found = tso.models.Detector(CLASSES, 0.25, (0, 6), score_threshold=0, **sizes)(
        [points, features]
    )
    # The boxes are float64, but only as exact as the float32 network that made them.
    return keras.Model([points, features], keras.ops.cast(found["boxes"], "float32"))


def _between_points_and_sites():
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    grid = _attention(L.Voxelize(0.5)(points, features)[0])
    read = L.Interpolate(0.5, anchor="corner", normalize=True)(grid, points)
    modes, _ = L.Voxelize(0.5, reduce="mode")(points, read, target=grid)
    logits = L.Linear(CLASSES)(L.Concat()([grid, modes]))
    return keras.Model([points, features], L.Interpolate(0.5, dtype="float32")(logits, points))


def _with_a_map(x):
    image = tso.models.VoxelBackbone8x((24, 24, 24))(x)
    return L.Concat()([x, L.Broadcast()(keras.layers.GlobalAveragePooling2D()(image), x)])


def _published(name):
    """These are slow to trace, so they have their own tests in test_published_networks.py."""
    points = keras.Input((None, 3), dtype="float64", name="points")
    if name == "spvcnn":
        inputs = [points, keras.Input((None, 4), name="features")]
        return keras.Model(inputs, tso.models.SPVCNN(CLASSES, 0.25, width=1 / 16)(inputs))
    if name == "segmenter":
        inputs = [points, keras.Input((None, 4), name="features")]
        fields = [(field, 0.1, 2.0) for field in ("red", "green", "blue", "nir")]
        return keras.Model(
            inputs, tso.models.Segmenter([2, 5, 6], 0.25, fields, channels=(4, 4))(inputs)
        )
    sizes = [3, 1], [4, 8], [2, 1], [1], [4], [1]
    bodies = {
        "minkunet": lambda x: tso.models.MinkUNet(4, width=1 / 16)(x),
        "voxel backbone": _with_a_map,
        "transformer": lambda x: tso.models.PointTransformerV3(*sizes, patch_size=8, depth=6)(x),
    }
    return _functional(bodies[name], L.Voxelize(0.25, bounds=(0, 6)), points)


PUBLISHED = ["minkunet", "spvcnn", "voxel backbone", "transformer"]
FUNCTIONAL = [*BODIES, "from coords", "padded", "attention"]
RECORDED = [*FUNCTIONAL, "detector", *PUBLISHED, "segmenter", "int8"]
MODELS = [*FUNCTIONAL, "subclassed"]


def make_model(name):
    if name == "detector":
        return detector()
    if name in (*PUBLISHED, "segmenter"):
        return _published(name)
    if name == "int8":
        wide = _functional(
            lambda x: _down_and_up(_down_and_up(x)),
            L.Voxelize(0.5),
            keras.Input((None, 3), dtype="float64"),
        )
        return tso.quantize(wide, [make_batch(name, 2, 300)[0]])
    if name == "attention":
        return _between_points_and_sites()
    if name == "subclassed":
        return Subclassed()
    if name == "padded":
        return _padded()
    if name == "from coords":
        coords = keras.Input((None, 3), dtype="int32", name="points")
        return _functional(_down_and_up, L.FromCoords((None, 6, 6, 6), reduce="sum"), coords)
    voxelize = L.Voxelize([0.5, 0.5, 0.6], bounds=(0, [6, 6, 6]) if name in BOUNDED else None)
    return _functional(
        BODIES[name], voxelize, keras.Input((None, 3), dtype="float64", name="points")
    )


def signature(name):
    positions = tf.int32 if name == "from coords" else tf.float64
    return [tf.TensorSpec([None, None, 3], positions), tf.TensorSpec([None, None, 4])]


def make_batch(name, batch, count):
    """Inputs, and labels that a network can learn from the features."""
    rng = np.random.default_rng(count)
    points = rng.uniform(0, 6, (batch, count, 3)).astype(signature(name)[0].dtype.as_numpy_dtype)
    features = rng.standard_normal((batch, count, 4), np.float32)
    if name == "padded":
        points[:, 1::10] = np.nan
    return [points, features], features[..., :CLASSES].argmax(-1)


def disturbed(name):
    """A model in which no weight, moving statistics included, has its initial value."""
    model, rng = make_model(name), np.random.default_rng(0)
    model(make_batch(name, 2, 50)[0])
    model.set_weights([w + rng.uniform(0.01, 0.1, w.shape) for w in model.get_weights()])
    return model


def layers_missing_from(config):
    """The public layers and models that a serialized model, or a list of them, does not use."""
    public = {
        name
        for module in (tso.layers, tso.models)
        for name in module.__all__
        if isinstance(getattr(module, name), type)
    }
    return sorted(public - set(re.findall(r"tf_sparse_ops>(\w+)", json.dumps(config))))
