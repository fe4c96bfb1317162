"""Every layer, in models that the contract tests then put through the same steps.

A recorded release holds these models too. To add a layer, add a file to `bodies`.
"""

import importlib
import json
import pkgutil
import re

import keras
import numpy as np
import tensorflow as tf

import tf_sparse_ops as tso
from tests.layers import bodies
from tests.layers.bodies.convolutions import down_and_up, sequential

L = tso.layers
CLASSES = 3


def _attention(x):
    options = {"rotary_base": 10, "curve": "hilbert", "depth": 6, "shuffle": True, "seed": 1}
    y = L.PatchAttention(2, 8, **options)(L.Linear(12)(x))
    above = L.ToPoints()(y, L.Lookup()(y, y["coords"] + np.array([0, 0, 0, 1])))
    is_odd = keras.ops.equal(L.CurveCodes("z-trans")(y)[:, None] % 2, 1)
    return L.Concat()([x, {**y, "features": keras.ops.where(is_odd, above, y["features"])}])


BOUNDED = ("unet", "dense and back", "other networks")
BODIES = {
    name: body
    for module in pkgutil.iter_modules(bodies.__path__, f"{bodies.__name__}.")
    for name, body in importlib.import_module(module.name).BODIES.items()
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
        self.block = sequential()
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


def _between_neighbors():
    points = keras.Input((None, 3), dtype="float64", name="points")
    features = keras.Input((None, 4), name="features")
    centers, pooled = L.SetAbstraction(12, 4, [4, 4], radius=3)(points, features)
    taken = L.FarthestPoints(8)(centers)
    fewer = L.GatherPoints(fill=np.nan)(centers, taken)
    nearest, distances = L.KNN(2, radius=5)(fewer, points)
    context = keras.ops.sum(L.GatherPoints()(L.GatherPoints()(pooled, taken), nearest), 2)
    nearness = keras.ops.cast(keras.ops.exp(-distances), "float32")
    joined = keras.layers.Concatenate()([L.MaskPadding()(points, features), context, nearness])
    logits = keras.layers.Dense(CLASSES)(joined)
    return keras.Model([points, features], keras.ops.cast(logits, "float32"))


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
    lite_sizes = [1, 3], [4, 12], [1, 1], [0], [4], [1]
    networks = {
        "minkunet": lambda x: tso.models.MinkUNet(4, width=1 / 16)(x),
        "voxel backbone": _with_a_map,
        "transformer": lambda x: tso.models.PointTransformerV3(*sizes, patch_size=8, depth=6)(x),
        "litept": lambda x: tso.models.LitePT(*lite_sizes, conv_levels=1, patch_size=8)(x),
    }
    return _functional(networks[name], L.Voxelize(0.25, bounds=(0, 6)), points)


PUBLISHED = ["minkunet", "spvcnn", "voxel backbone", "transformer", "litept"]
FUNCTIONAL = [*BODIES, "from coords", "padded", "attention", "neighbors"]
RECORDED = [*FUNCTIONAL, "detector", *PUBLISHED, "segmenter", "int8"]
MODELS = [*FUNCTIONAL, "subclassed"]


def make_model(name):
    if name == "detector":
        return detector()
    if name in (*PUBLISHED, "segmenter"):
        return _published(name)
    if name == "int8":
        wide = _functional(
            lambda x: down_and_up(down_and_up(x)),
            L.Voxelize(0.5),
            keras.Input((None, 3), dtype="float64"),
        )
        return tso.quantize(wide, [make_batch(name, 2, 300)[0]])
    if name == "attention":
        return _between_points_and_sites()
    if name == "neighbors":
        return _between_neighbors()
    if name == "subclassed":
        return Subclassed()
    if name == "padded":
        return _padded()
    if name == "from coords":
        coords = keras.Input((None, 3), dtype="int32", name="points")
        return _functional(down_and_up, L.FromCoords((None, 6, 6, 6), reduce="sum"), coords)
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
