import keras
import numpy as np
import pytest

import tf_sparse_ops as tso
from tests.helpers import BAD_INPUT
from tests.rotated_reference import footprints

AveragePrecision = tso.metrics.AveragePrecision


def car(x, z=0.0):
    return [x, 0, z, 4, 2, 1.5, 0]


def labels_at(*places, **more):
    return {"boxes": [[car(x) for x in places]], "classes": [[0] * len(places)], **more}


def found_at(*places):
    """With falling scores."""
    return {**labels_at(*places), "scores": [np.linspace(0.9, 0.1, len(places))]}


def by_the_book(labels, found, kind, threshold):
    """Goes through all detections of a class in order of score."""
    outcomes = []
    for sample in range(len(found["scores"])):
        true = labels["boxes"][sample][labels["classes"][sample] == kind]
        taken = set()
        for index in np.argsort(-found["scores"][sample]):
            if found["classes"][sample, index] == kind:
                box = footprints(found["boxes"][sample, index : index + 1])
                ious = np.append(tso.rotated_overlaps(box, footprints(true))[0], 0)
                is_right = ious.max() >= threshold and ious.argmax() not in taken
                taken |= {ious.argmax()} if is_right else set()
                outcomes.append((found["scores"][sample, index], is_right))
    right = np.cumsum([is_right for _, is_right in sorted(outcomes, reverse=True)])
    precision = right / np.arange(1, len(right) + 1)
    total = np.sum(labels["classes"] == kind)
    return np.mean(
        [precision[40 * right >= level * total].max(initial=0) for level in range(1, 41)]
    )


@pytest.mark.parametrize("threshold", [0.5, 0.7])
def test_against_a_plain_loop_over_several_batches(rng, threshold):
    boxes = np.tile([car(6.0 * x) for x in range(8)], (4, 1, 1))
    labels = {"boxes": boxes, "classes": rng.integers(-1, 2, (4, 8))}
    guesses = np.tile(boxes, (1, 2, 1)) + rng.normal(0, 0.2, (4, 16, 7))
    scores = rng.permutation(64).reshape(4, 16) / 63
    found = {"boxes": guesses, "scores": scores, "classes": rng.integers(-1, 2, (4, 16))}
    metric = AveragePrecision(3, threshold)
    for part in (slice(0, 1), slice(1, 4)):
        metric.update_state(
            *({name: values[part] for name, values in x.items()} for x in (labels, found))
        )
    expected = [by_the_book(labels, found, kind, threshold) for kind in (0, 1)]
    assert 0 < min(expected) < max(expected) < 1
    np.testing.assert_allclose(metric.per_class(), [*expected, np.nan], rtol=1e-6)
    assert float(metric.result()) == pytest.approx(np.mean(expected))
    metric.reset_state()
    assert metric.result() == 0


def test_a_second_detection_of_one_object_is_wrong():
    assert float(AveragePrecision(1)(labels_at(0, 9), found_at(0, 0.1, 9))) == pytest.approx(5 / 6)


def test_an_ignored_box_is_neither_missed_nor_wrong_to_find():
    labels = labels_at(0, 9, ignored=[[False, True]])
    assert AveragePrecision(1)(labels, found_at(0)) == 1
    assert AveragePrecision(1)(labels, found_at(11, 0)) == 1  # An IoU of a third.
    assert AveragePrecision(1)(labels, found_at(12, 0)) == 0.5


def test_volumes_must_agree_in_height_too():
    found = {**found_at(0), "boxes": [[car(0, z=1)]]}
    assert AveragePrecision(1)(labels_at(0), found) == 1
    assert AveragePrecision(1, volumes=True)(labels_at(0), found) == 0


def test_scenes_with_no_object_or_no_detection():
    nothing = {"boxes": [[]], "classes": [[]], "scores": [[]]}
    metric = AveragePrecision(1)
    assert metric(labels_at(0), nothing) == 0
    assert metric(nothing, found_at(0)) == 0
    assert metric({"boxes": np.zeros((1, 2, 7)), "classes": [[0, 0]]}, nothing) == 0
    assert metric(labels_at(0), found_at(0)) == 0.25


def test_a_sample_weight_counts_a_scene_so_many_times():
    weighted, repeated = AveragePrecision(1), AveragePrecision(1)
    for metric in (weighted, repeated, repeated):
        metric.update_state(labels_at(0, 9), found_at(20, 0), [2] if metric is weighted else None)
    for metric in (weighted, repeated):
        metric.update_state(labels_at(0), found_at(0))
    assert weighted.result() == repeated.result()


def test_fractional_weights_still_reach_full_recall(rng):
    labels, found = (
        {name: np.concatenate([values] * 4) for name, values in x(*range(0, 63, 9)).items()}
        for x in (labels_at, found_at)
    )
    for _ in range(8):
        assert AveragePrecision(1)(labels, found, rng.random(4)) == 1


def test_its_config():
    metric = AveragePrecision(2, 0.7, volumes=True, name="ap")
    assert (
        keras.metrics.deserialize(keras.metrics.serialize(metric)).get_config()
        == metric.get_config()
    )


@pytest.mark.parametrize(
    ("labels", "found", "message"),
    [
        (
            labels_at(0),
            {name: [values[0]] * 2 for name, values in found_at(0).items()},
            "one batch size",
        ),
        (labels_at(0), {**found_at(0), "scores": [[3.5]]}, "`scores` from 0 to 1"),
        ({**labels_at(0), "classes": [[1]]}, found_at(0), "`classes` must be below 1"),
        ({"boxes": [[car(0)]]}, found_at(0), "must be a dict of `boxes`"),
        ({"boxes": [car(0)], "classes": [0]}, found_at(0), r"\[batch, boxes, 7\]"),
    ],
)
def test_bad_input_is_named(labels, found, message):
    with pytest.raises(BAD_INPUT, match=message):
        AveragePrecision(1)(labels, found)
