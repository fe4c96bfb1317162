"""Random stages never share their numbers, and a seed repeats them."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import assert_equal

A = tso.augment
COUNT = 300


def scenes_at(x, count=COUNT):
    return tf.data.Dataset.from_tensors({"points": np.array([[x, 1.0, 0]])}).repeat(count)


def are_flipped(scenes):
    return np.array([scene["points"][0, 1] < 0 for scene in scenes.as_numpy_iterator()])


def is_about(share, flags):
    return abs(np.mean(flags) - share) < 0.12


def test_crops_do_not_decide_what_is_mixed():
    line = {"points": np.arange(50.0)[:, None] * [1, 0, 0]}
    crops = A.randomly(tf.data.Dataset.from_tensors(line).repeat(COUNT), [A.Crop(1)], seed=0)
    mixed = [scene["points"] for scene in A.mix(crops, 0.5, seed=0).as_numpy_iterator()]
    assert is_about(0.5, [points[0, 0] < 25 for points in mixed if len(points) == 1])


def mapped_and_joined(scenes):
    return scenes.map(dict).prefetch(2).concatenate(scenes_at(1, 0))


def zipped(scenes):
    return tf.data.Dataset.zip(scenes_at(1), scenes).map(lambda _, scene: scene)


@pytest.mark.parametrize("between", [lambda scenes: scenes, mapped_and_joined, zipped])
def test_the_same_stage_twice(between):
    once = A.randomly(scenes_at(1), [A.Flip()], seed=0)
    assert is_about(0.5, are_flipped(A.randomly(between(once), [A.Flip()], seed=0)))


def test_mixing_twice():
    twice = A.mix(A.mix(scenes_at(1), 0.5, seed=0), 0.5, seed=0)
    counts = np.array([len(scene["points"]) for scene in twice.as_numpy_iterator()])
    # Equal draws would never leave two points: the second stage would mix what the first had.
    assert is_about(0.375, counts == 2)
    assert is_about(0.25, counts == 1)


def test_pipelines_side_by_side():
    first, second = (are_flipped(A.randomly(scenes_at(x), [A.Flip()], seed=0)) for x in (1, 2))
    turned = are_flipped(A.randomly(scenes_at(1), [A.Turn()], seed=0))
    assert is_about(0.5, first == second)
    assert is_about(0.5, first == turned)


def test_steps_that_are_called_with_one_seed():
    def signs(seed):
        scene = A.Flip("x")(A.Flip("y")({"points": [[1, 1, 0]]}, seed), seed)
        return tuple(scene["points"].numpy()[0])

    assert len({signs((number, 0)) for number in range(20)}) == 4


def test_without_a_seed_each_call_differs_and_follows_the_global_one():
    def run():
        keras.utils.set_random_seed(5)
        return [are_flipped(A.randomly(scenes_at(1), [A.Flip()])) for _ in range(2)]

    first, second = run()
    assert is_about(0.5, first == second)
    assert_equal(run(), [first, second])


@pytest.mark.filterwarnings("error:To make it possible")
def test_each_pass_draws_anew():
    def make(_=None):
        return A.randomly(scenes_at(1), [A.Flip()], seed=0)

    scenes = make()
    for twice in (make().repeat(2), scenes.concatenate(scenes), scenes_at(0, 2).flat_map(make)):
        flipped = are_flipped(twice)
        assert is_about(0.5, flipped[:COUNT] == flipped[COUNT:])


def test_a_scene_without_points():
    empty = tf.data.Dataset.from_tensors({"points": np.zeros((0, 3))})
    [scene] = A.mix(A.randomly(empty, [A.Turn()], seed=0), seed=0)
    assert scene["points"].shape == (0, 3)
