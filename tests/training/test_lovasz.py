import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT, assert_close, assert_equal, check_gradients, with_gradients

Lovasz = tso.losses.LovaszSoftmax


def by_definition(labels, probabilities):
    """The mean over thresholds of 1 - IoU, if exactly the points with a larger error were wrong."""
    losses = []
    for label in np.unique(labels):
        truth = labels == label
        errors = np.abs(truth - probabilities[:, label])
        levels = np.unique([0, *errors])
        wrong = errors > levels[:-1, None]
        losses.append(np.diff(levels) @ (wrong.sum(1) / (truth | wrong).sum(1)))
    return np.mean(losses)


def test_against_the_definition_with_padding_and_an_absent_class(rng):
    labels, logits = rng.integers(-1, 4, (3, 50)), rng.normal(0, 2, (3, 50, 5))
    probabilities = tf.nn.softmax(logits).numpy()
    logits[labels < 0] = np.nan
    wanted = by_definition(labels[labels >= 0], probabilities[labels >= 0])
    assert float(Lovasz(True, -1)(labels, logits)) == pytest.approx(wanted, rel=1e-5)
    assert float(Lovasz()(labels[..., None], probabilities, labels >= 0)) == pytest.approx(
        wanted, rel=1e-5
    )


def test_hard_predictions_give_one_less_the_mean_iou():
    assert float(Lovasz()([0, 0, 0, 1, 1], np.eye(2)[[0, 0, 1, 1, 1]])) == pytest.approx(1 / 3)


def test_a_weight_counts_a_point_so_many_times(rng):
    labels, logits, counts = (
        rng.integers(0, 3, 20),
        rng.normal(size=(20, 3)),
        rng.integers(0, 4, 20),
    )
    loss = Lovasz(True, crossentropy=0.5)
    repeated = np.repeat(labels, counts), np.repeat(logits, counts, 0)
    entropy = keras.losses.SparseCategoricalCrossentropy(True)(*repeated)
    assert float(loss(labels, logits, counts)) == pytest.approx(
        float(Lovasz(True)(*repeated) + entropy / 2)
    )


def test_a_weight_for_each_sample(rng):
    labels, logits = rng.integers(0, 3, (2, 2)), rng.normal(size=(2, 2, 3))
    assert float(Lovasz(True)(labels, logits, [0, 1])) == float(Lovasz(True)(labels[1], logits[1]))


def test_the_gradient(rng):
    labels, loss = rng.integers(0, 3, 30), Lovasz(True, crossentropy=1, dtype="float64")
    check_gradients(lambda logits: loss(labels, logits), [rng.normal(size=(30, 3))])


@pytest.mark.parametrize("count", [0, 4])
def test_a_batch_with_no_label(count):
    loss = Lovasz(True, 255, crossentropy=1)
    value, [grad] = with_gradients(lambda x: loss([255] * count, x), [tf.ones([count, 3])], 1)
    assert float(value) == 0
    assert_equal(tf.convert_to_tensor(grad), np.zeros((count, 3)))


@pytest.mark.parametrize("label", [-1, 3, 0.5])
def test_a_stray_label_is_refused(label):
    with pytest.raises(BAD_INPUT, match="`ignore_class`"):
        Lovasz()([0, label], np.full((2, 3), 1 / 3))


def test_it_is_saved_with_its_settings():
    config = keras.saving.serialize_keras_object(Lovasz(True, 7, crossentropy=2))
    loss = keras.saving.deserialize_keras_object(config)
    assert (loss.from_logits, loss.ignore_class, loss.crossentropy) == (True, 7, 2)


def test_logits_given_as_probabilities_are_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="`from_logits=True`"):
        tso.losses.LovaszSoftmax()([0, 1], [[4.0, -1.0], [0.5, 0.5]])


def test_a_logit_of_minus_infinity_rules_its_class_out():
    loss, logits = Lovasz(True, crossentropy=1), tf.constant([[1, 0, -np.inf], [0, 2, -np.inf]])
    value, [grad] = with_gradients(lambda x: loss([0, 1], x), [logits], 1)
    expected, [narrow] = with_gradients(lambda x: loss([0, 1], x), [logits[:, :2]], 1)
    assert_close(value, expected.numpy())
    assert_close(tf.convert_to_tensor(grad), np.pad(tf.convert_to_tensor(narrow), [(0, 0), (0, 1)]))


def test_only_the_ratios_of_the_weights_count(rng):
    loss, logits = Lovasz(True, crossentropy=1), rng.standard_normal((3, 2))
    assert_close(loss([0, 1, 1], logits, [3e38] * 3), loss([0, 1, 1], logits).numpy())


def test_a_negative_weight_is_refused():
    with pytest.raises(BAD_INPUT, match="must not be negative"):
        Lovasz()([0, 1], np.full((2, 2), 0.5), [1, -1])
