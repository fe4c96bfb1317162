import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.helpers import assert_close
from tests.loops.models import L, clouds, cross_entropy, points_input, segmenter

WEIGHTS = {1: 10.0}


class Batches(keras.utils.PyDataset):
    def __init__(self, *arrays):
        super().__init__()
        self.arrays = arrays

    def __len__(self):
        return len(self.arrays[0])

    def __getitem__(self, index):
        return tuple(array[index : index + 1] for array in self.arrays)


FEEDS = {
    "arrays": lambda model, x, y, **options: model.fit(x, y, 1, verbose=0, **options),
    "dataset": lambda model, x, y, **options: model.fit(
        tf.data.Dataset.from_tensors((x, y)), shuffle=False, verbose=0, **options
    ),
    "PyDataset": lambda model, x, y, **options: model.fit(Batches(x, y), verbose=0, **options),
    "one batch": lambda model, x, y, **options: model.train_on_batch(x, y, **options),
}


def loss_of(model, feed, points, labels, loss):
    model.compile(keras.optimizers.SGD(0.0), loss)
    FEEDS[feed](model, points, labels, class_weight=WEIGHTS)
    return np.float32(model.get_metrics_result()["loss"])


@pytest.mark.parametrize("feed", FEEDS)
def test_each_point_is_weighted(rng, feed):
    model, (points, labels) = segmenter(), clouds(rng, 2)
    points[:, 15:], labels[:, 15:] = np.nan, -1
    errors = cross_entropy(reduction=None)(labels[:, :15], model(points)[:, :15])
    expected = np.mean(errors * np.where(labels[:, :15], 10, 1))
    assert_close(loss_of(model, feed, points, labels, cross_entropy(ignore_class=-1)), expected)


@pytest.mark.parametrize("form", ["one-hot", "last axis of 1"])
def test_other_forms_of_labels(rng, form):
    model, (points, labels) = segmenter(), clouds(rng, 2)
    errors = cross_entropy(reduction=None)(labels, model(points))
    given, loss = labels[..., None], cross_entropy()
    if form == "one-hot":
        given, loss = np.eye(2)[labels], keras.losses.CategoricalCrossentropy(from_logits=True)
    expected = np.mean(errors * np.where(labels, 10, 1))
    assert_close(loss_of(model, "arrays", points, given, loss), expected)


def test_a_classifier_of_clouds_is_weighted_by_sample(rng):
    symbol, (points, _), labels = points_input(), clouds(rng, 2), np.eye(2)
    grid, _ = L.Voxelize(0.25, offsets=True)(symbol)
    model = keras.Model(symbol, L.GlobalPool()(L.Linear(2)(grid)))
    loss = keras.losses.CategoricalCrossentropy(from_logits=True)
    expected = loss(labels, model(points), np.array([1, 10]))
    assert_close(loss_of(model, "arrays", points, labels, loss), expected)


def test_an_output_without_a_class_axis_is_refused(rng):
    symbol = points_input()
    model = keras.Model(symbol, segmenter()(symbol)[..., 0])
    points, labels = clouds(rng, 1)
    with pytest.raises(ValueError, match="`sample_weight`"):
        loss_of(model, "arrays", points, labels, "binary_crossentropy")
