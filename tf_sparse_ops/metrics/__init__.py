"""Keras metrics."""

from tf_sparse_ops.metrics.average_precision import AveragePrecision

__all__ = ["AveragePrecision"]
