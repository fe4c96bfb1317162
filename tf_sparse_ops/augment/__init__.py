"""Random changes to labelled scenes, as steps of a `tf.data` pipeline."""

from tf_sparse_ops.augment.draws import randomly
from tf_sparse_ops.augment.moves import Flip, Scale, Turn
from tf_sparse_ops.augment.paste import Paste
from tf_sparse_ops.augment.points import Crop, Jitter, mix

__all__ = ["Crop", "Flip", "Jitter", "Paste", "Scale", "Turn", "mix", "randomly"]
