"""Which box each site should predict, and the loss for not doing so.

Every site on an object learns its box. A LiDAR sees only surfaces, so the centre of an object often
has no site at all. A site's score learns the IoU of its own box with the true one, so that the best
scores belong to the best boxes (Li et al., "Generalized Focal Loss", 2020).
"""

import tensorflow as tf

from tf_sparse_ops._ops.boxes.points_in_boxes import points_in_boxes
from tf_sparse_ops._ops.boxes.rotated_overlaps import rotated_overlaps
from tf_sparse_ops.box_forms.labels import Labels, footprints_of
from tf_sparse_ops.models.detection.box_code import BoxCode, Proposals

# The weights of the errors in a box's code, beside 1 for the score.
_CENTRE, _SIZE, _AXIS, _HEADING = 0.5, 1.0, 0.5, 0.5


def _box_of_each_site(
    sites: Proposals, boxes: tf.Tensor, wanted: tf.Tensor, margin: float
) -> tf.Tensor:
    """An index into the flattened `boxes`, or -1. The `wanted` ones count, `margin` larger."""
    # With the sample's index as the height, one search serves the whole batch.
    sample = tf.cast(tf.range(tf.shape(boxes)[0]), tf.float64)[:, None, None]
    level = sample + tf.zeros_like(boxes[..., :1])
    thickness = tf.cast(wanted, tf.float64)[..., None] / 2
    slabs = tf.concat(
        [boxes[..., :2], level, boxes[..., 3:5] + margin, thickness, boxes[..., 6:]], -1
    )
    points = tf.concat([sites.place, tf.cast(sites.sample, tf.float64)[:, None]], 1)
    return points_in_boxes(points, tf.reshape(slabs, [-1, 7]))


def detection_loss(
    sites: Proposals, labels: Labels, cell: float, unit: float, sample_weight: tf.Tensor | None
) -> tf.Tensor:
    """A float64 scalar, whose sum over the replicas is the whole batch's loss.

    `cell` is a site's width, and `unit` the length that counts as 1.
    """
    # With this margin, even a box that is smaller than a cell holds the centre of one.
    margin = 1.5 * cell
    inside, near = (
        _box_of_each_site(sites, labels.boxes, labels.classes >= 0, m) for m in (0, margin)
    )
    owner = tf.where(inside >= 0, inside, near)  # A margin must not take a neighbour's own sites.
    is_ignored = _box_of_each_site(sites, labels.boxes, labels.ignored, margin) >= 0
    rows = tf.where(owner >= 0)
    owners = tf.gather_nd(owner, rows)
    true_boxes = tf.gather(tf.reshape(labels.boxes, [-1, 7]), owners)
    true_classes = tf.gather(tf.reshape(labels.classes, [-1]), owners)

    # An object counts by the root of its sites, so that near ones do not drown out the far.
    ones = tf.ones_like(owners, tf.float64)
    sizes = tf.math.unsorted_segment_sum(ones, owners, tf.size(labels.classes))
    shares = tf.math.rsqrt(tf.gather(sizes, owners))
    site_count, all_shares = tf.unstack(
        _over_replicas([tf.reduce_sum(ones), tf.reduce_sum(shares)])
    )
    shares *= tf.math.divide_no_nan(site_count, all_shares)
    weights = tf.tensor_scatter_nd_update(tf.cast(~is_ignored, tf.float64), rows, shares)
    weights *= tf.gather(labels.weights(sample_weight), sites.sample)

    code = BoxCode.of_columns(tf.gather_nd(sites.code.columns(), rows))
    box_loss = tf.reduce_sum(tf.gather_nd(weights, rows) * _code_errors(code, true_boxes, unit))

    ious = rotated_overlaps(footprints_of(code.boxes()), footprints_of(true_boxes), aligned=True)
    logits = tf.cast(sites.logits, tf.float64)
    places = tf.concat([rows, true_classes[:, None]], 1)
    targets = tf.tensor_scatter_nd_update(tf.zeros_like(logits), places, tf.stop_gradient(ious))
    # The squared miss turns down the many sites that are plainly background.
    misses = tf.square(targets - tf.sigmoid(logits))
    entropies = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
    score_loss = tf.reduce_sum(weights[:, None] * misses * entropies)
    # A batch with few objects or none must not get a far larger gradient than the others.
    return (score_loss + box_loss) / tf.maximum(site_count, 20)


def _over_replicas(numbers: list[tf.Tensor]) -> tf.Tensor:
    replica = tf.distribute.get_replica_context()
    return tf.stack(numbers) if replica is None else replica.all_reduce("SUM", tf.stack(numbers))


def _code_errors(code: BoxCode, true_boxes: tf.Tensor, unit: float) -> tf.Tensor:
    true = BoxCode.of_boxes(true_boxes)
    errors = [
        _CENTRE * tf.abs(code.centre - true.centre) / unit,
        _SIZE * tf.abs(code.log_size - true.log_size),
        _AXIS * tf.abs(code.axis - true.axis),
        # Squared, so that a site which cannot tell the ends apart learns 0, and so casts no vote.
        _HEADING * tf.square(code.heading - true.heading),
    ]
    return tf.reduce_sum(tf.concat(errors, 1), 1)
