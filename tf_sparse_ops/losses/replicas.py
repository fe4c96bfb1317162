"""The loss that each of several replicas reports."""

import tensorflow as tf


def evened_out(share: tf.Tensor) -> tf.Tensor:
    """The mean of all replicas' shares of a loss, with the gradient of this one's.

    Keras reports the replicas' mean, weighted by their samples. That is the batch's loss only if
    the shares are equal.
    """
    replica = tf.distribute.get_replica_context()
    if replica is None or replica.num_replicas_in_sync == 1:
        return share
    fixed = tf.stop_gradient(share)
    return share + (replica.all_reduce("MEAN", fixed) - fixed)
