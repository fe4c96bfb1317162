"""Jitter, crops and mixing. Each point's label is its number, so that misalignment shows."""

import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_equal

A = tso.augment


def numbered(rng, count, first=0):
    labels = np.arange(first, first + count)
    return {
        "points": rng.normal(0, 5, (count, 3)),
        "labels": labels,
        "colour": np.c_[labels, -labels],
    }


def dataset_of(scenes):
    specs = {k: tf.TensorSpec([None, *v.shape[1:]], v.dtype) for k, v in scenes[0].items()}
    return tf.data.Dataset.from_generator(lambda: iter(scenes), output_signature=specs)


def test_jitter_has_its_spread_and_its_limit(rng):
    scene = numbered(rng, 5000)
    moves = A.Jitter(0.1, 0.3)(scene, (0, 1))["points"].numpy() - scene["points"]
    assert moves.std() == pytest.approx(0.1, rel=0.05)
    assert np.abs(moves).max() == pytest.approx(0.3)


@pytest.mark.parametrize(("shape", "axes"), [("sphere", 3), ("cylinder", 2)])
def test_a_crop_is_the_points_nearest_one_of_them(rng, shape, axes):
    scene = numbered(rng, 300)
    scene["points"] += [512_000, 5_400_000, 0]
    scene["points"][::9] = np.nan
    crop = A.Crop(40, shape=shape, center=True)(scene, (0, 1))
    [middle] = scene["points"][crop["labels"].numpy()[~crop["points"].numpy()[:, :2].any(1)]]
    distances = np.linalg.norm((scene["points"] - middle)[:, :axes], axis=1)
    assert_equal(crop["labels"], np.sort(np.argsort(distances)[:40]))
    assert_equal(crop["colour"], scene["colour"][crop["labels"]])
    assert_equal(crop["points"], scene["points"][crop["labels"]] - middle * [1, 1, 0])


@pytest.mark.parametrize("count", [0, 5])
def test_a_small_scene_is_not_cropped(rng, count):
    assert_equal(A.Crop(9, center=True)(numbered(rng, count), (0, 0))["labels"], np.arange(count))


def test_boxes_follow_a_centred_crop():
    scene = {"points": [[5.0, 6, 7]], "boxes": [[5.0, 8, 7, 1, 1, 1, 0]] * 2, "classes": [0, 1]}
    assert_equal(A.Crop(1, center=True)(scene, (0, 0))["boxes"], [[0, 2, 7, 1, 1, 1, 0]] * 2)


def test_an_entry_that_does_not_fit_the_points_must_be_named(rng):
    scene = {**numbered(rng, 9), "pose": np.eye(4), "frame": 17}
    with pytest.raises(BAD_INPUT, match=r"`pose`.*`others`"):
        A.Crop(5)(scene, (0, 0))
    assert_equal(A.Crop(5, others=["pose"])(scene, (0, 0))["pose"], np.eye(4))


def test_mixing_adds_the_scene_before_with_the_given_probability(rng):
    scenes = [numbered(rng, 1 + i % 3, 10 * i) for i in range(200)]
    for scene in scenes:
        scene |= {"boxes": np.ones((1, 7)), "classes": scene["labels"][:1]}
    mixed = 0
    for index, scene in enumerate(A.mix(dataset_of(scenes), 0.25, seed=0)):
        sources = [scenes[index], scenes[index - 1]][: len(scene["classes"])]
        mixed += len(sources) - 1
        for name, values in scene.items():
            assert_equal(values, np.concatenate([source[name] for source in sources]))
    assert 30 < mixed < 70


def test_a_recipe_keeps_labels_aligned_and_follows_its_seed(rng):
    scenes = dataset_of([numbered(rng, 50, 100 * i) for i in range(6)])
    steps = [A.Crop(30), A.Turn(), A.Flip("x"), A.Scale(), A.Jitter()]

    def two_epochs(seed):
        recipe = A.mix(A.randomly(scenes, steps, seed), 0.5, seed=seed)
        results = [*recipe.as_numpy_iterator(), *recipe.as_numpy_iterator()]
        for scene in results:
            assert_equal(scene["colour"][:, 0], scene["labels"])
        return [scene["points"].tobytes() for scene in results]

    first = two_epochs(1)
    assert len(set(first)) == 12
    assert two_epochs(1) == first != two_epochs(2)


def test_a_crop_can_be_centred_in_height_too():
    scene = {"points": np.array([[512_000, 5_400_000, 731.5]])}
    assert_equal(A.Crop(1, center="xyz")(scene, (0, 0))["points"], [[0, 0, 0]])
    assert_equal(A.Crop(1, center=True)(scene, (0, 0))["points"], [[0, 0, 731.5]])


def test_zero_padding_does_not_bring_a_far_scene_near_the_sensor(rng):
    points = np.zeros((100, 3))
    points[:40] = rng.uniform(0, 50, (40, 3)) + np.array([512_000, 5_400_000, 0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="far from the origin"):
        A.Turn()({"points": points}, (0, 0))
