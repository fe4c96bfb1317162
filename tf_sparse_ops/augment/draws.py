"""Random numbers that follow from one seed, and that no two steps share."""

import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from tf_sparse_ops._ops.plumbing.tensors import TensorLike
from tf_sparse_ops.augment.scenes import Scene, as_scene

Step = Callable[[Scene, TensorLike], Scene]

# Each random stage adds this to its dataset's list of the frameworks that made it. `tf.data` hands
# that list on through every transformation, so a later stage can count those before it.
_STAGE = "tf_sparse_ops.augment"


def split_seed(seed: TensorLike, count: int) -> list[tf.Tensor]:
    return tf.unstack(tf.random.split(tf.cast(seed, tf.int64), count))


def seed_for(purpose: str, seed: TensorLike) -> tf.Tensor:
    """A seed that is independent of those which the same one gives for other purposes."""
    return tf.random.fold_in(tf.cast(seed, tf.int64), tf.cast(_number_of(purpose), tf.int64))


def _number_of(text: str) -> int:
    return zlib.crc32(text.encode()) >> 1  # Python's own `hash` changes from run to run.


def uniform(seed: TensorLike, shape: Any, low: float = 0, high: float = 1) -> tf.Tensor:
    return tf.random.stateless_uniform(shape, seed, low, high, tf.float64)


def with_seeds(scenes: tf.data.Dataset, seed: int | None) -> tf.data.Dataset:
    """Pairs each scene with a seed of two integers, which is new in every epoch.

    Stages that follow each other differ by their count of earlier stages. Pipelines that run side
    by side differ by their scenes' points. A counter in the process would tell both apart too, but
    a pipeline that is built again would then not repeat.
    """
    with warnings.catch_warnings():
        # In a graph, it warns that it knows only the options set from Python, as these are.
        warnings.filterwarnings("ignore", "To make it possible to preserve tf.data options")
        earlier_stages = list(scenes.options().framework_type or ()).count(_STAGE)

    def paired(scene: Scene, number: tf.Tensor) -> tuple[Scene, tf.Tensor]:
        digest = tf.fingerprint(tf.reshape(as_scene(scene)["points"], [1, -1]))[0]
        own = tf.stack([number, tf.bitcast(digest, tf.int64)])
        return scene, seed_for(f"stage {earlier_stages}", own)

    # A function that `interleave` calls would otherwise start the same numbers again in each call.
    with tf.init_scope():
        numbers = tf.data.Dataset.random(seed, rerandomize_each_iteration=True)
    options = tf.data.Options()
    options.framework_type = [_STAGE]
    pairs = tf.data.Dataset.zip(scenes, numbers)
    return pairs.map(tf.autograph.experimental.do_not_convert(paired)).with_options(options)


def randomly(
    scenes: tf.data.Dataset, steps: Sequence[Step], seed: int | None = None
) -> tf.data.Dataset:
    """Applies the steps to each scene, with new random choices for every scene and every epoch.

    A scene is a dict with `points [P, 3]`, and for detection `boxes [N, 7]` and `classes [N]`.
    `features`, `labels` and `normals` follow their points. `ignored` and `velocity` follow their
    boxes. The sensor is at the origin, or at the entry `sensor`. Each step's `entries` says what
    [any other entry](detection.md#other-entries) is.

    Args:
        scenes: Single scenes, not batches.
        steps: Functions of a scene and a seed of two integers, which return a scene. The seed alone
            decides what this module's steps do, so they may also be called directly.
        seed: With a number, the same call on the same scenes makes the same choices in every run.
            As in TensorFlow, a seed given to `keras.utils.set_random_seed` is mixed in. You can
            reuse one number: later calls of `randomly` or `mix` on the result, and calls on other
            scenes, still make independent choices. With `None`, the choices differ in each call.

    >>> scenes = tf.data.Dataset.from_tensors({"points": [[3.0, 4.0, 0.0]]})
    >>> steps = [tso.augment.Flip("y"), tso.augment.Turn()]
    >>> [scene] = tso.augment.randomly(scenes, steps, seed=0)
    >>> round(float(tf.norm(scene["points"])), 3)
    5.0
    """

    def apply(scene: Scene, scene_seed: tf.Tensor) -> Scene:
        for index, step in enumerate(steps):
            scene = step(scene, seed_for(f"step {index}", scene_seed))
        return scene

    return with_seeds(scenes, seed).map(tf.autograph.experimental.do_not_convert(apply))
